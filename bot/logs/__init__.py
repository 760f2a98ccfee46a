"""Structured logs: readable lines on standard error, and JSON lines in `logs/`.

Whoever logs only adds to a queue, whose thread formats the lines. The console and the files each have a
further queue, so that one of them blocking holds up nothing else.
"""

import json
import logging
import sys
import threading
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partialmethod
from typing import Any, NamedTuple, cast

import structlog
from structlog.typing import EventDict, Processor

from bot.channels.terminal import write_unbuffered
from bot.logs import processors
from bot.logs.files import LogFiles
from bot.logs.processors import mask_secrets
from bot.logs.queues import BatchQueue
from bot.settings import Settings
from scheduler import log as scheduler_log

__all__ = ["logging_to", "mask_secrets"]

_LEVELS = ["info", "warning", "error", "critical"]
_QUEUED_FOR_FILES = 200_000  # lines. Past these limits the oldest are dropped, so that memory cannot grow
_QUEUED_FOR_CONSOLE = 20_000
_GATHER = 0.05  # seconds for which lines are gathered, so that a burst costs one write
_encode = json.JSONEncoder(ensure_ascii=False, default=str, check_circular=False).encode


@contextmanager
def logging_to(settings: Settings, *, console: str | None = "info") -> Iterator[None]:
    """Write all of the process's logs during the block. `console` is the lowest level for standard error."""
    mask_secrets(settings)
    logger = _QueueLogger(settings, console)
    structlog.configure(
        processors=[structlog.processors.format_exc_info],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=lambda *_: logger,
    )
    with ExitStack() as stack:
        stack.callback(processors.forget_secrets)
        stack.callback(logger.close)
        scheduler_log.sinks.append(logger.add)
        stack.callback(scheduler_log.sinks.remove, logger.add)
        libraries = _LibraryHandler(logging.WARNING)
        logging.getLogger().addHandler(libraries)
        stack.callback(logging.getLogger().removeHandler, libraries)
        # Python would print these two to standard error, which can block, and past the masking.
        logging.captureWarnings(True)
        stack.callback(logging.captureWarnings, False)
        stack.callback(setattr, threading, "excepthook", threading.excepthook)
        threading.excepthook = _log_thread_failure
        yield


class _Entry(NamedTuple):
    at: float
    event: str
    level: str
    lines: Iterable[dict[str, Any]]  # may be a generator, which the queue's thread then runs


class _QueueLogger:
    """The logger that structlog wraps, and the sink of `scheduler.log`. Logging to it never blocks."""

    def __init__(self, settings: Settings, console: str | None) -> None:
        self._formatter = processors.EventFormatter(settings.lang, settings.tz)
        self._console_levels = _LEVELS[_LEVELS.index(console) :] if console else []
        self._as_json = structlog.processors.JSONRenderer(lambda line, **_: _encode(line))
        self._as_text = processors.console_renderer(is_terminal=sys.stderr.isatty())
        self._files = LogFiles(settings)
        self._to_files = BatchQueue("log files", self._write_files, _QUEUED_FOR_FILES)
        self._to_console = BatchQueue("log console", self._write_console, _QUEUED_FOR_CONSOLE)
        self._entries = BatchQueue("logs", self._process, _QUEUED_FOR_FILES, gather=_GATHER)

    def add(self, event: str, level: str, lines: Iterable[dict[str, Any]]) -> None:
        self._entries.put([_Entry(time.time(), event, level, lines)])

    def _log(self, level: str, /, event: str = "", **data: Any) -> None:
        self.add(event, level, [data])

    info = partialmethod(_log, "info")
    warning = partialmethod(_log, "warning")
    error = exception = partialmethod(_log, "error")
    critical = partialmethod(_log, "critical")

    def close(self) -> None:
        self._entries.close(2)
        self._to_files.close(2)
        self._to_console.close(0.5)

    def _process(self, entries: list[_Entry]) -> None:
        lines: list[EventDict] = []
        for at, event, level, group in entries:
            lines += self._formatter.lines(at, level, event, group)
        self._to_files.put(lines)
        self._to_console.put([line for line in lines if line["level"] in self._console_levels])

    def _write_files(self, lines: list[EventDict]) -> None:
        with suppress(OSError):  # as on a full disk. The console still has them
            self._files.append(_render(self._as_json, lines))

    def _write_console(self, lines: list[EventDict]) -> None:
        with suppress(OSError, ValueError):  # it is closed
            write_unbuffered(sys.stderr, _render(self._as_text, lines))


def _render(renderer: Processor, lines: list[EventDict]) -> str:
    rendered = [cast(str, renderer(None, line["level"], line)) for line in lines]
    return processors.masked("\n".join(rendered) + "\n")


class _LibraryHandler(logging.Handler):
    """Passes on what libraries log through the standard library."""

    def emit(self, record: logging.LogRecord) -> None:
        event, _, rest = self.format(record).partition("\n")
        data = {"logger": record.name, "exception": rest or None}
        for sink in scheduler_log.sinks:
            sink(event, record.levelname.lower(), [data])


def _log_thread_failure(failure: threading.ExceptHookArgs) -> None:
    trace = "".join(traceback.format_exception(failure.exc_value))
    name = failure.thread.name if failure.thread else None
    structlog.get_logger().error("a thread failed", thread=name, exception=trace)
