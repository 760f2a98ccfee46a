"""The `say` step: a notice for the job's chats."""

from scheduler.executor.spec import StepSpec, say_text
from scheduler.executor.supervisor.attempt import AttemptContext


def perform(attempt: AttemptContext, step: StepSpec) -> None:
    """Hand the step's text to the worker, which posts it."""
    if text := say_text(step, attempt.values(), attempt.spec["secrets"]):
        attempt.report({"kind": "say", "text": text})
