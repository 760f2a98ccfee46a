"""What people are told when a task ends. Each function listens to TaskEnded."""

from scheduler.lifecycle import anomalies
from scheduler.lifecycle.events import TaskEnded
from storage import attempts, jobs, outbox, tasks
from storage.messages import FailedAlert, Recovered, TaskOutput, TaskSummary
from storage.queries import progress
from storage.states import TaskStatus

_MOST_OUTPUT = 30_000  # characters


def alert_on_failure(event: TaskEnded) -> None:
    """Alert if the task failed, or got nothing done, and has not alerted while it ran."""
    task = event.task
    went_wrong = task.status is TaskStatus.FAILED or (task.failed and not task.done)
    if not _is_news(event) or not went_wrong or task.alerted:
        return
    culprit = progress.first_unignored_failure(task.id)
    if not culprit and progress.has_only_ignored_failures(task.id):
        return
    tasks.note_alert(task, FailedAlert.kind)
    anomalies.alert(FailedAlert, task, event.now, culprit.reason if culprit else task.reason, culprit)


def report_recovery(event: TaskEnded) -> None:
    """Say that the job is well again, at its first success after an alert."""
    if event.task.status is TaskStatus.SUCCEEDED and event.job.alerting and not event.task.has_own_report:
        jobs.set_alerting(event.job, False)
        outbox.post(Recovered(event.task.set_aside), event.now, event.job.id, event.task.id)


def post_output(event: TaskEnded) -> None:
    """Post what the task printed, for `notify=output` and `notify=change`."""
    if not _is_news(event) or not event.options.posts_output:
        return
    if event.options.notify == "change":
        _post_changed_output(event)
    elif text := attempts.standard_output(event.task.id, _MOST_OUTPUT):
        outbox.post(TaskOutput(text), event.now, event.job.id, event.task.id)


def _post_changed_output(event: TaskEnded) -> None:
    """Post the output if it is the job's first, or differs from its last. Turning empty is a change too.

    A task that failed or had nothing to do has no output to compare, and leaves the last one standing.
    """
    task, job = event.task, event.job
    if task.status is TaskStatus.FAILED or not task.done or event.options.mark_done:
        return
    digest = attempts.digest_of_output(task.id)
    if digest != job.output_digest:
        jobs.set_output_digest(job, digest)
        outbox.post(TaskOutput(attempts.standard_output(task.id, _MOST_OUTPUT)), event.now, job.id, task.id)


def post_summary(event: TaskEnded) -> None:
    """Post the task's counts: always for `notify=always`, else if it fell short and no alert has said so."""
    task, notify = event.task, event.options.notify
    if not _is_news(event) or notify == "never":
        return
    alert_said_all = task.alerted == [FailedAlert.kind] and task.total <= 1
    if notify != "always" and (task.status is TaskStatus.SUCCEEDED or alert_said_all):
        return
    summary = TaskSummary(
        status=task.status,
        reason=task.reason,
        seconds=event.seconds,
        alerted=bool(task.alerted),
        pending=task.left,
        set_aside=task.set_aside,
        **task.counts,
    )
    outbox.post(summary, event.now, event.job.id, task.id)


def _is_news(event: TaskEnded) -> bool:
    """Tell whether people have yet to hear of this ending. Whoever cancelled a task knows of it."""
    return not event.quiet and event.task.status is not TaskStatus.CANCELLED
