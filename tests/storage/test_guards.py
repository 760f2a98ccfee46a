"""A row changes only from a state that allows it, and what is asked for is always written."""

import pytest

from storage import task_queue, tasks
from storage.db import database
from storage.db.errors import Unavailable
from storage.models import Task
from storage.states import IllegalMove, TaskStatus, Trigger


@pytest.fixture
def task(any_database):
    with database.transaction():
        [(task_id, _)] = task_queue.insert([task_queue.NewTask(1, Trigger.RUN, 0)], 0, may_start=1)
    return tasks.get(task_id)


def test_a_task_cannot_end_twice_even_through_a_row_that_was_read_earlier(task):
    with database.transaction():
        tasks.end(task.reload(), TaskStatus.CANCELLED, None, 1)
    with pytest.raises(IllegalMove), database.transaction():
        tasks.end(task, TaskStatus.SUCCEEDED, None, 2)
    assert task.reload().status is TaskStatus.CANCELLED


def test_a_change_is_written_when_its_failed_commit_is_tried_again(task):
    with pytest.raises(Unavailable), database.transaction():
        tasks.mark_running(task)
        raise Unavailable("disk I/O error")
    assert task.reload().status is TaskStatus.QUEUED
    with database.transaction():
        tasks.mark_running(task)
    assert task.reload().status is TaskStatus.RUNNING


@pytest.mark.parametrize(
    "run", [database.execute, lambda sql: list(Task.raw(sql))], ids=["prebuilt", "through peewee"]
)
def test_a_mistake_in_sql_is_a_bug_and_no_outage(any_database, run):
    with pytest.raises(Exception, match="typo") as caught, database.transaction():
        run("SELECT typo FROM task")
    assert not isinstance(caught.value, Unavailable)
