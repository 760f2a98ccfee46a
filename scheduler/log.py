"""The scheduler's log lines. `bot/logs.py` supplies the sink, so a quick command loads no logging library."""

import traceback
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from storage.db.database import on_commit

sinks: list[Callable[[str, str, Iterable[dict[str, Any]]], None]] = []


def log(event: str, level: str = "info", /, **data: Any) -> None:
    log_each(event, [data], level)


def log_each(event: str, lines: Iterable[dict[str, Any]], level: str = "info") -> None:
    """Inside a transaction, lines are written only once they are true."""
    for sink in sinks:
        on_commit(partial(sink, event, level, lines))


def log_bug(event: str, **data: Any) -> None:
    """For the exception being handled. It is written even if the transaction is undone."""
    for sink in sinks:
        sink(event, "error", [{**data, "exception": traceback.format_exc()}])
