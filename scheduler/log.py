"""Logging for code that runs in transactions, or in a quick command.

It hands its lines to the logger that `bot.logs` sets up for structlog. A command that sets up none logs
nothing, and so never pays for importing structlog.
"""

import traceback
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from storage.db.database import on_commit

sinks: list[Callable[[str, str, Iterable[dict[str, Any]]], None]] = []


def log(event: str, level: str = "info", /, **data: Any) -> None:
    """Log one line. Inside a transaction, it is written only after the commit."""
    log_each(event, [data], level)


def log_each(event: str, lines: Iterable[dict[str, Any]], level: str = "info") -> None:
    """Log many lines of one event, as `log` does. A generator is run later, by the log's own thread."""
    for sink in sinks:
        on_commit(partial(sink, event, level, lines))


def log_bug(event: str, **data: Any) -> None:
    """Log the exception that is being handled, even if the transaction is then undone."""
    for sink in sinks:
        sink(event, "error", [{**data, "exception": traceback.format_exc()}])
