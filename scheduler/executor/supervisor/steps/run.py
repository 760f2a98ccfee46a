"""The `run` step: a program with its arguments, or a line for the shell."""

from collections.abc import Callable

from scheduler.executor.failure import exit_failure
from scheduler.executor.output import encode
from scheduler.executor.spec import StepSpec
from scheduler.executor.supervisor.attempt import AttemptContext
from scheduler.placeholders import fill


def perform(attempt: AttemptContext, step: StepSpec, sink: Callable[[bytes], None] | None = None) -> None:
    """Run the step's command, and fail unless it exits with 0. `sink` takes its standard output."""
    argv, extra = step["value"], step["extra"]
    if isinstance(argv, str):
        # Nothing is filled: a value must not become code.
        argv = [extra.get("shell") or "/bin/sh", "-c", argv]
    elif any("{" in argument or "}" in argument for argument in argv):
        values = attempt.values()
        argv = [fill(argument, values) for argument in argv]
    stdin = attempt.scratch.write("stdin", encode(extra["stdin"])) if extra.get("stdin") else None
    if status := attempt.execute(step, argv, stdin=stdin, sink=sink):
        raise exit_failure(status, step["label"])
