"""A step's key `expect`: a pattern that its output must hold."""

from collections.abc import Callable

from scheduler.executor.failure import Failed
from scheduler.executor.output import decode
from scheduler.executor.spec import StepSpec
from scheduler.executor.supervisor.attempt import AttemptContext


def check(attempt: AttemptContext, step: StepSpec, text: str, code: str = "guard.unexpected") -> None:
    """Fail if the step has `expect`, and the text does not match it.

    A pattern can take for ever on some text, so the supervisor does not run it itself.
    """
    pattern = step["extra"].get("expect")
    if pattern and not attempt.call_io_child("search", pattern, text):
        raise Failed(code, step=step["label"], expect=pattern)


def perform_and_check(
    perform: Callable[[AttemptContext, StepSpec], None], attempt: AttemptContext, step: StepSpec
) -> None:
    """Run a step, and then check its standard output, also the part that is too long for the log."""
    printed = attempt.output.searched = bytearray()
    perform(attempt, step)
    check(attempt, step, decode(printed).replace("\r\n", "\n").rstrip("\n"))
