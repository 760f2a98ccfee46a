"""The entry point of the I/O child: it calls the operation that its supervisor names, one at a time."""

import marshal
import re
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from scheduler.executor import folders
from scheduler.executor.failure import Failed, file_failure
from scheduler.executor.io_child import disk, item_folder, sending, sources
from scheduler.executor.mounts import open_source
from scheduler.executor.wire import frame
from scheduler.reasons import Refusal

SEARCH_SECONDS = 2  # of CPU time


def _request(*arguments: Any) -> Any:
    from scheduler.executor.io_child.request import send  # urllib and ssl are slow to import

    return send(*arguments)


def _check_site(*arguments: Any) -> str:
    from scheduler.executor.io_child.site import check

    return check(*arguments)


def _search(pattern: str, text: str) -> bool:
    """Tell whether the pattern matches anywhere in the text, and fail if finding out takes too long.

    This process has only the standard library, whose `re` can be interrupted by a signal.
    """

    def give_up(*_: object) -> None:
        raise Failed("skill.pattern_too_slow", pattern=pattern, seconds=SEARCH_SECONDS)

    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, SEARCH_SECONDS)
    try:
        return bool(re.search(pattern, text))
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


OPERATIONS: dict[str, Callable[..., Any]] = {
    **folders.QUICK_OPERATIONS,
    "open source": open_source,
    "list output": folders.files_in,
    "compare": sources.was_rewritten,
    "prune": folders.prune,
    "discard": folders.discard,
    "create item folder": item_folder.create,
    "save": item_folder.save,
    "restore": item_folder.restore,
    "scan": sources.scan,
    "list": sources.list_given,
    "read": sources.read_item,
    "keep": sending.keep,
    "request": _request,
    "search": _search,
    "find disk": disk.is_local,
    "measure disk": disk.shortage,
    "check disk": disk.check,
    "check site": _check_site,
}


def _call(name: str, arguments: tuple[Any, ...]) -> tuple[Any, dict[str, Any] | None, bool]:
    """Run an operation, and return (its result, the reason if it failed, whether that failure is final)."""
    try:
        return OPERATIONS[name](*arguments), None, False
    except OSError as error:
        return None, file_failure(error).reason, False
    except Refusal as refusal:
        return None, refusal.reason, True
    except Failed as failure:
        return None, failure.reason, failure.final


def main(requests: str, replies: str) -> None:
    """Answer requests until the supervisor closes the pipe. The arguments are file descriptors."""
    sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    with open(int(requests), "rb") as reader, suppress(BrokenPipeError), open(int(replies), "wb") as writer:
        while header := reader.read(4):
            name, arguments = marshal.loads(reader.read(int.from_bytes(header, "big")))
            writer.write(frame(_call(name, arguments)))
            writer.flush()
