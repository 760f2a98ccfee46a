"""The trigger `after JOB`. It is not with the other triggers, because it listens to TaskEnded."""

from scheduler.definitions import options_of
from scheduler.lifecycle.admit import Rejection, admit, reason_to_skip
from scheduler.lifecycle.events import TaskEnded
from storage import dependencies, task_queue
from storage.states import TaskStatus, Trigger
from storage.task_queue import NewTask, NotRun

_OUTCOMES = {  # as the option `on` names them
    TaskStatus.SUCCEEDED: "success",
    TaskStatus.PARTIAL: "failure",
    TaskStatus.FAILED: "failure",
}


def start(event: TaskEnded) -> None:
    """Make a task for each job that follows the ended one and wants this outcome."""
    outcome, now = _OUTCOMES.get(event.task.status), event.now
    if not outcome:
        return
    key = f"after:{event.task.id}"  # so that a task which is retried, and ends again, fires each of them once
    for follower in dependencies.followers(event.job):
        options = options_of(follower, event.catalog)
        if options.on not in ("any", outcome) or task_queue.with_keys(follower.id, [key], since=0):
            continue
        [result] = admit(
            follower, options, [NewTask(follower.id, Trigger.AFTER, now, key)], event.catalog, now
        )
        if result is Rejection.BACKLOG:
            skipped = NotRun(TaskStatus.SKIPPED, reason_to_skip(result, follower, options), now, now)
            task_queue.record_not_run(follower.id, skipped, now)
