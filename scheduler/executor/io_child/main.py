"""A runner for our own functions that can hang, on a dead mount or a silent server."""

import re
from collections.abc import Callable
from typing import Any

from scheduler.executor.failure import Failed
from scheduler.executor.io_child import folders, sources
from scheduler.executor.runner import serve


def _request(*arguments: Any) -> Any:
    from scheduler.executor.io_child.request import send  # urllib and ssl are slow to import

    return send(*arguments)


TOOLS: dict[str, Callable[..., Any]] = {
    "open source": folders.open_source,
    "open output": folders.open_output,
    "list output": folders.files_in,
    "sync": folders.sync,
    "prune": folders.prune,
    "discard": folders.discard,
    "scan": sources.scan,
    "list": sources.list_given,
    "read": sources.read_item,
    "request": _request,
    "search": lambda pattern, text: bool(re.search(pattern, text)),
}


def _call(name: str, arguments: tuple[Any, ...]) -> tuple[Any, dict[str, Any] | None, bool]:
    try:
        return TOOLS[name](*arguments), None, False
    except OSError as error:
        return None, Failed("step.file_error", path=error.filename, error=error.strerror).reason, False
    except Failed as failure:
        return None, failure.reason, failure.final


def main(requests: str, replies: str) -> None:
    serve(_call, int(requests), int(replies))
