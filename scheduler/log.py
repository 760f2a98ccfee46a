"""The scheduler's log lines. `bot/logs.py` supplies the sink, so a quick command loads no logging library."""

import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from storage.database import on_commit

sinks: list[Callable[[str, str, dict[str, Any]], None]] = []


def log(event: str, level: str = "info", /, **data: Any) -> None:
    """Inside a transaction, the line is written only once it is true."""
    for sink in sinks:
        on_commit(partial(sink, event, level, data))


def log_bug(event: str, **data: Any) -> None:
    """For the exception being handled. It is written even if the transaction is undone."""
    for sink in sinks:
        sink(event, "error", {**data, "exception": traceback.format_exc()})
