"""The end of a task from `try`: it reports its results, and what the job's other items will need."""

from typing import NamedTuple

from scheduler.config import Catalog
from scheduler.lifecycle import rules
from scheduler.lifecycle.events import TaskEnded
from storage import attempts, workers
from storage.messages import MessageKind, TrialReport
from storage.models import Task
from storage.outbox import Message, messages
from storage.states import NEVER, TaskStatus

_MOST_OUTPUT = 2000  # characters


class Estimate(NamedTuple):
    seconds: float
    bytes: int


def estimate_rest(task: Task, count: int, catalog: Catalog) -> Estimate | None:
    """Return the time and disk that so many more items will need, if they are like the trial's."""
    if not task.done or not count:
        return None
    skill = catalog.find(task.skill or "")
    limits = [workers.capacity(), task.concurrency, task.skill_concurrency]
    limits += [catalog.resources.get(name) for name in (skill.resources if skill else ())]
    at_once = min(filter(None, limits), default=1)
    published = sum(size for _, size in task.results or ())
    return Estimate(
        rules.estimate(task.work_seconds / task.done, count, at_once), published * count // task.done
    )


def coming_report(task: Task, now: float) -> Message:
    """Return the trial's report, which is held until it ends, so that its items can attach their files."""
    if message := _held_report(task):
        return message
    message = messages.post(TrialReport(), now, task.job_id, task.id)
    messages.hold(message, NEVER)
    return message


def _held_report(task: Task) -> Message | None:
    waiting = messages.unrouted_of_job(task.job_id, MessageKind.TRIAL)
    return next((each for each in waiting if each.task_id == task.id and each.held_until >= NEVER), None)


def report(event: TaskEnded) -> None:
    """Post a trial's results. It takes the place of the task's alerts and notices."""
    task = event.task
    if not task.is_trial:
        return
    if task.status is TaskStatus.CANCELLED:
        if message := _held_report(task):
            messages.mark_routed(message)
        return
    # Without `dedupe`, the next task cannot tell which items the trial has done.
    rest = task.left_out
    if rest and not event.options.dedupe:
        rest += task.total
    estimate = estimate_rest(task, rest, event.catalog)
    body = TrialReport(
        status=task.status,
        reason=task.reason,
        done=task.done,
        failed=task.failed,
        seconds=event.seconds,
        output=attempts.standard_output(task.id, _MOST_OUTPUT),
        files=[path for path, _ in task.results or ()],
        rest=rest,
        repeats=not event.options.dedupe,
        rest_seconds=estimate.seconds if estimate else None,
        rest_bytes=estimate.bytes if estimate else None,
        params=task.params or {},
    )
    message = coming_report(task, event.now)
    messages.replace_body(message, body)
    messages.hold(message, 0)
