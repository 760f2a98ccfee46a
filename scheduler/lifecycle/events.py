"""The event that tells the rest of the scheduler that a task has ended."""

from collections.abc import Callable
from dataclasses import dataclass

from scheduler.config import Catalog, Options
from storage.models import Job, Task


@dataclass(frozen=True, slots=True)
class TaskEnded:
    """A task has got its final status, in the transaction that is still open."""

    task: Task  # with its final status
    job: Job
    options: Options  # those that the task ran with
    catalog: Catalog
    now: float
    quiet: bool  # people hear of this ending in another way. Only listeners that post messages look at it

    @property
    def seconds(self) -> float:
        return self.now - (self.task.started_at or self.now)


Listener = Callable[[TaskEnded], None]
_listeners: list[Listener] = []


def subscribe(*listeners: Listener) -> None:
    """Have these called, in this order, in the transaction that ends each task."""
    _listeners.extend(listeners)


def emit(event: TaskEnded) -> None:
    for listener in _listeners:
        listener(event)
