"""Under `on new files`, has the files that a task never began, as at its deadline, start another task."""

from scheduler.lifecycle.events import TaskEnded
from storage import arrivals
from storage.states import TaskStatus, Trigger


def renew(event: TaskEnded) -> None:
    """Count as new again the files that the task never began.

    Not if it was cancelled, or got to no file at all: the next one would do no better, and so on for ever.
    """
    task = event.task
    if task.trigger is not Trigger.NEW_FILES or task.status is TaskStatus.CANCELLED:
        return
    if task.left and (task.done or task.failed or task.skipped):
        arrivals.renew_unstarted(task)
