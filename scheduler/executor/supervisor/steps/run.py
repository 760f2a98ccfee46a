"""The `run` step: a program with its arguments, or a line for the shell."""

from collections.abc import Callable

from scheduler.executor.failure import Failed, exit_failure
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
    if status := attempt.execute(step, argv, stdin=_input_file(attempt, step), sink=sink):
        raise exit_failure(status, step["label"])


def _input_file(attempt: AttemptContext, step: StepSpec) -> str | None:
    """Write the step's standard input to a file and return its path, or return None if it has none."""
    if step["pipes_previous"]:
        content = attempt.output.last_stdout
        if content is None:
            raise Failed("step.stdin_cut", final=True, step=step["label"], most=attempt.spec["output_cap"])
    else:
        content = encode(step["extra"].get("stdin", ""))
    return attempt.scratch.write("stdin", content) if content else None
