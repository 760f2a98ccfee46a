"""The end of a task from `try`: it reports its results, and what the job's other items will need."""

from scheduler.config import TaskSnapshot
from scheduler.lifecycle import workload
from scheduler.lifecycle.events import TaskEnded
from scheduler.lifecycle.forecast import Forecast, Work, forecast
from storage import attempts
from storage.messages import MessageKind, TrialReport
from storage.models import Task
from storage.outbox import Message, messages
from storage.states import NEVER, TaskStatus

_MOST_OUTPUT = 2000  # characters


def _forecast_rest(event: TaskEnded, count: int) -> Forecast | None:
    """Return the time that so many more items will need, if they are like the trial's."""
    task, skill = event.task, event.catalog.find(event.task.skill or "")
    if not (skill and task.done and count):
        return None
    snapshot = TaskSnapshot(skill, {}, event.options)
    speed = workload.speed_of(task.job_id, snapshot, task)
    room = workload.room_for(snapshot, event.catalog, slots=1)
    return forecast(speed, Work(more=count), room) if speed else None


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
    expected = _forecast_rest(event, rest)
    published = sum(size for _, size in task.results or ())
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
        rest_seconds=expected.seconds if expected else None,
        rest_range=(expected.low, expected.high) if expected else None,
        rest_bytes=published * rest // task.done if expected else None,
        params=task.params or {},
    )
    message = coming_report(task, event.now)
    messages.replace_body(message, body)
    messages.hold(message, 0)
