"""`import --yes` works on a copy of the jobs, and takes the write lock only to store the result whole."""

import json
import time
from contextlib import contextmanager

import pytest

from bot.cli import transfer
from scheduler import jobs as job_changes
from scheduler.config import read_catalog
from scheduler.reasons import Refusal
from storage import dependencies, jobs, scratch_jobs
from storage.db import database, signals
from storage.queries import history


class Home:
    def __init__(self, folder, capsys):
        self.file, self._capsys = folder / "jobs.json", capsys
        self.catalog = read_catalog("", home=folder, tz="UTC")
        self.take()

    def take(self, **schedules):
        """Import a reminder with each name and schedule, and return the names of those that were added."""
        reminder = {"tz": "UTC", "skill": "remind", "chats": ["feishu:ops"]}
        listed = [
            {"name": name, "schedule": schedule, "params": {"text": name}, **reminder}
            for name, schedule in schedules.items()
        ]
        self.file.write_text(json.dumps({"cronbeat": 1, "jobs": listed}))
        transfer.import_(str(self.file), yes=True, as_json=True)
        return [job["name"] for job in json.loads(self._capsys.readouterr().out)["added"]]

    def add(self, name, schedule="manual"):
        with database.transaction():
            return job_changes.add(
                self.catalog, time.time(), name, schedule, "remind", {"text": "own"}, {}, chats=["feishu:ops"]
            )

    def follower_of_a_removed_job(self, name):
        leader, follower = self.add(name), self.add("follower", f"after {name}")
        with database.transaction():
            job_changes.remove(leader, self.catalog, time.time())
        return follower


@pytest.fixture
def home(database_url, tmp_path, capsys, monkeypatch):
    if database_url:
        monkeypatch.setenv("CRONBEAT_DATABASE_URL", database_url)
    yield Home(tmp_path, capsys)
    database.disconnect()


def meanwhile(monkeypatch, change):
    """Have a change committed after the import has worked on its copy, and before it stores anything."""
    on_a_copy = scratch_jobs.on_a_copy

    @contextmanager
    def then_change(*given):
        with on_a_copy(*given) as additions:
            yield additions
        with database.transaction():
            change()

    monkeypatch.setattr(scratch_jobs, "on_a_copy", then_change)


def leaders_of(name):
    return [each.leader_id for each in dependencies.of(jobs.by_name(name))]


def test_the_jobs_arrive_with_their_chats_and_leaders_and_are_not_added_twice(home, monkeypatch):
    home.follower_of_a_removed_job("first")
    merges, merge, version = [], transfer.merge, signals.counts()["jobs"]
    monkeypatch.setattr(transfer, "merge", lambda *given, **more: merges.append(merge(*given, **more)))
    assert home.take(second="after first", first="0 1 * * *") == ["second", "first"]
    assert len(merges) == 1 and signals.counts()["jobs"] == version + 1
    first = jobs.by_name("first")
    assert first.pause_ends(time.time())
    assert leaders_of("second") == leaders_of("follower") == [first.id]
    home.add("later")
    in_chat = history.job_summaries(chat="feishu:ops")
    assert [each.name for each in in_chat] == ["follower", "first", "second", "later"]


def test_a_job_that_is_added_meanwhile_keeps_its_name(home, monkeypatch):
    meanwhile(monkeypatch, lambda: home.add("first"))
    assert home.take(first="0 1 * * *", second="0 2 * * *") == ["second"]
    assert {job.name: job.params["text"] for job in jobs.live()} == {"first": "own", "second": "second"}


def test_an_ending_that_is_counted_meanwhile_is_kept(home, monkeypatch):
    follower = home.follower_of_a_removed_job("first")
    meanwhile(monkeypatch, lambda: dependencies.note_ended(dependencies.of(follower)[0], None, time.time()))
    assert home.take(first="0 1 * * *") == ["first"]
    [dependency] = dependencies.of(follower)
    assert (dependency.leader_id, dependency.times_ended) == (jobs.by_name("first").id, 1)


def test_no_job_is_stored_if_the_files_cannot_be_written(home, monkeypatch):
    def refuse(*_):
        raise Refusal("transfer.unwritable", file=".env", why="full")

    monkeypatch.setattr(transfer, "_write_files", refuse)
    with pytest.raises(Refusal):
        home.take(first="0 1 * * *", second="after first")
    assert jobs.names() == []
