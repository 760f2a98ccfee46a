"""Sets aside files that keep failing while others succeed, so that they do not fail every night."""

from scheduler.lifecycle import rules
from scheduler.lifecycle.events import TaskEnded
from scheduler.reasons import make_reason
from storage import fingerprints, outbox
from storage.messages import Notice
from storage.queries import progress
from storage.states import ContentState, ItemStatus, TaskStatus

_NAMED = 5  # files in the notice


def count(event: TaskEnded) -> None:
    """Give a strike to each failed file of a task in which another succeeded, and set it aside at the limit.

    With `limit`, a failure is recorded even without a strike, so that the next task takes other files first.
    """
    task = event.task
    if task.status is TaskStatus.CANCELLED or not task.failed or not (task.done or event.options.limit):
        return
    set_aside = []
    for item in progress.with_status(task.id, ItemStatus.FAILED):
        if not item.fingerprint:
            continue
        earlier = fingerprints.get(item.fingerprint, task.job_id)
        if earlier and (earlier.state is not ContentState.FAILED or earlier.task_id == task.id):
            continue
        strikes = (earlier.strikes if earlier else 0) + (1 if task.done else 0)
        state = ContentState.SET_ASIDE if strikes >= rules.STRIKES else ContentState.FAILED
        fingerprints.record(item.fingerprint, task.job_id, task.id, state, strikes=strikes)
        if state is ContentState.SET_ASIDE:
            set_aside.append(item.value)
    if set_aside:
        reason = make_reason(
            "reason.set_aside", count=len(set_aside), items=set_aside[:_NAMED], task=task.label
        )
        outbox.post(Notice(reason), event.now, task.job_id, task.id)
