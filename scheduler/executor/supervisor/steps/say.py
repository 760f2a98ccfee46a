"""The `say` step: a notice for the job's chats."""

from scheduler.executor.spec import StepSpec, say_text
from scheduler.executor.supervisor.attempt import AttemptContext
from scheduler.executor.supervisor.steps import expect


def perform(attempt: AttemptContext, step: StepSpec) -> None:
    """Hand the step's text to the worker, which posts it."""
    text = say_text(step, attempt.values(), attempt.spec["secrets"])
    expect.check(attempt, step, text)
    if text:
        attempt.report({"kind": "say", "text": text})
