"""What is special about a backfill's tasks once they are queued: they give way, and they report together."""

from collections import defaultdict

from scheduler.config import Catalog, TaskSnapshot
from scheduler.lifecycle.admit import pass_turn_on
from scheduler.lifecycle.events import TaskEnded
from storage import outbox, task_queue, tasks
from storage.messages import BackfillReport
from storage.models import Job, Task
from storage.queries import days, progress
from storage.states import TaskStatus

_NAMED = 10  # failed tasks in a report


def give_way(task: Task, job: Job, snapshot: TaskSnapshot | None, catalog: Catalog) -> bool:
    """Let a live task of the job go first, if one waits for this backfill task. Tells whether it does.

    The task starts no more items, and hands its turn over when those that run have ended. One that has begun
    a skill with `before` or `after` goes on to its end, as the live task's could undo what it has set up.
    """
    if snapshot and (snapshot.skill.before or snapshot.skill.after):
        return False
    waiting = task_queue.next_in_line(job.id)
    if not waiting or waiting.backfill_id:
        return False
    if progress.count_running(task.id):
        tasks.clear_wakeup(task)
    else:
        tasks.give_up_turn(task)
        pass_turn_on(job, catalog)
    return True


def report(event: TaskEnded) -> None:
    """When a backfill's last task has ended, post one report for each job that took part."""
    backfill_id = event.task.backfill_id
    if not backfill_id or days.backfill_is_open(backfill_id):
        return
    by_job: dict[int, list[Task]] = defaultdict(list)
    for task in days.of_backfill(backfill_id):
        by_job[task.job_id].append(task)
    for job_id, found in by_job.items():
        cancelled = [task for task in found if task.status is TaskStatus.CANCELLED]
        failed = [task for task in found if task.status in (TaskStatus.FAILED, TaskStatus.PARTIAL)]
        if len(cancelled) == len(found):  # whoever cancelled it knows of it
            continue
        body = BackfillReport(
            first=min(str(task.day) for task in found),
            last=max(str(task.day) for task in found),
            succeeded=len(found) - len(failed) - len(cancelled),
            failed=len(failed),
            cancelled=len(cancelled),
            failures=[(task.label, str(task.day)) for task in failed[:_NAMED]],
            reason=failed[0].reason if failed else None,
        )
        outbox.post(body, event.now, job_id, (failed or found)[0].id)
