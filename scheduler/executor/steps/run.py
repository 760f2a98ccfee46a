"""`run`: a program with its arguments, or a line for the shell."""

from collections.abc import Callable

from scheduler.executor.failure import exited
from scheduler.executor.output import encode
from scheduler.executor.spec import StepSpec
from scheduler.executor.supervisor.attempt import Attempt
from scheduler.placeholders import fill


def perform(attempt: Attempt, step: StepSpec, sink: Callable[[bytes], None] | None = None) -> None:
    argv, extra = step["value"], step["extra"]
    if isinstance(argv, str):
        argv = [
            extra.get("shell") or "/bin/sh",
            "-c",
            argv,
        ]  # nothing is filled: a value must not become code
    elif "{" in (whole := "".join(argv)) or "}" in whole:
        values = attempt.values()
        argv = [fill(argument, values) for argument in argv]
    stdin = attempt.scratch.write("stdin", encode(extra["stdin"])) if extra.get("stdin") else None
    if status := attempt.execute(step, argv, stdin=stdin, sink=sink):
        raise exited(status, step["label"])
