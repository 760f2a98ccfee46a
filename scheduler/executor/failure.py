"""The exception that fails an attempt."""

import signal
from typing import Any

from scheduler.reasons import make_reason


class Failed(Exception):
    """Ends an attempt as failed, with a reason for the user.

    `final` says that a retry cannot help. An exit or HTTP `status` in the data is what the option `no_retry`
    is compared with.
    """

    def __init__(self, code: str, /, *, final: bool = False, **data: Any) -> None:
        super().__init__(code)
        self.reason = make_reason(code, **data)
        self.final = final


def exit_failure(status: int, step: str) -> Failed:
    """Return the failure for an exit status. A negative status is a signal, as in `subprocess`."""
    if status >= 0:
        return Failed("step.exit", step=step, status=status)
    if status == -signal.SIGKILL:
        return Failed("step.killed", step=step)
    names = {-each: each.name for each in signal.Signals}
    return Failed("step.signal", step=step, signal=names.get(status, str(-status)))


def file_failure(error: OSError) -> Failed:
    """Return the failure for an error in one of cronbeat's own file operations."""
    return Failed("step.file_error", path=error.filename, error=error.strerror)
