"""Structured logs: readable lines on standard error, and JSON lines in `logs/`.

Our own lines, structlog's and the libraries' all join one queue. A thread writes them in lots, so neither a
slow disk nor a terminal that nobody reads holds up the work.
"""

import json
import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, MutableMapping
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn
from zoneinfo import ZoneInfo

import structlog

from bot.locales import Translator, printable
from bot.settings import Settings
from scheduler import log as scheduler_log

_BACKLOG = 200_000  # entries; past it the oldest are dropped, rather than memory growing
_FILES = 10  # the size that we keep is split into this many, so that the oldest can go
_encode = json.JSONEncoder(ensure_ascii=False, default=str, check_circular=False).encode


@contextmanager
def logging_to(settings: Settings, *, console: str | None = "info") -> Iterator[None]:
    """`console` is the lowest level that standard error gets."""
    writer = _Writer(settings, console)

    def from_structlog(_: object, level: str, line: MutableMapping[str, Any]) -> NoReturn:
        if level != "debug":
            writer.add(str(line.pop("event", "")), "error" if level == "exception" else level, [dict(line)])
        raise structlog.DropEvent

    structlog.configure(processors=[structlog.processors.format_exc_info, from_structlog])
    libraries = _FromLibraries(writer)
    logging.getLogger().addHandler(libraries)
    scheduler_log.sinks.append(writer.add)
    try:
        yield
    finally:
        scheduler_log.sinks.remove(writer.add)
        logging.getLogger().removeHandler(libraries)
        writer.close()


class _FromLibraries(logging.Handler):
    def __init__(self, writer: "_Writer") -> None:
        super().__init__(logging.WARNING)
        self._writer = writer

    def emit(self, record: logging.LogRecord) -> None:
        event, _, rest = self.format(record).partition("\n")
        self._writer.add(
            event, record.levelname.lower(), [{"logger": record.name, "exception": rest or None}]
        )


class _Writer:
    def __init__(self, settings: Settings, console: str | None) -> None:
        self._settings, self._folder = settings, settings.home / "logs"
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._secrets = [form for secret in settings.secrets if len(secret) > 5 for form in _forms(secret)]
        levels = ["info", "warning", "error", "critical"]
        self._console = set(levels[levels.index(console) :]) if console else set()
        self._pretty = sys.stderr.isatty() and structlog.dev.ConsoleRenderer(pad_event_to=14, sort_keys=False)
        self._iso = lru_cache(64)(
            lambda second: datetime.fromtimestamp(second, ZoneInfo(settings.tz)).isoformat()
        )
        self._lines: deque[tuple[float, str, str, Iterable[dict[str, Any]]]] = deque(maxlen=_BACKLOG)
        self._waiting = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="logs", daemon=True)
        self._thread.start()

    def add(self, event: str, level: str, lines: Iterable[dict[str, Any]]) -> None:
        self._lines.append((time.time(), event, level, lines))
        if not self._waiting.is_set():
            self._waiting.set()

    def close(self) -> None:
        self._closing = True
        self._waiting.set()
        self._thread.join(2)

    def _run(self) -> None:
        while self._lines or not self._closing:
            self._waiting.wait()
            time.sleep(0 if self._closing else 0.05)
            self._waiting.clear()
            lots = [self._lines.popleft() for _ in range(len(self._lines))]
            lines = [self._shape(at, event, level, data) for at, event, level, lot in lots for data in lot]
            with suppress(OSError):  # a full disk must not end the logging, least of all to the console
                self._to_file("".join([_encode(line) + "\n" for line in lines]))
            with suppress(OSError, ValueError):
                text = "".join([self._readable(line) for line in lines if line["level"] in self._console])
                sys.stderr.write(self._masked(text))
                sys.stderr.flush()

    def _shape(self, at: float, event: str, level: str, data: dict[str, Any]) -> dict[str, Any]:
        line = {"timestamp": self._time(at), "level": level, "event": event}
        for key, value in data.items():
            if isinstance(value, float) and key.endswith("_at"):
                line[key] = self._time(value)
            elif isinstance(value, dict) and "code" in value:
                line[key] = value["code"]
                with suppress(LookupError, OSError, TypeError, ValueError):
                    line[key] = Translator(self._settings.lang, self._settings.tz, at).of(value)
            elif value is not None:
                line[key] = value
        return line

    def _time(self, at: float) -> str:
        whole = self._iso(int(at))
        return f"{whole[:19]}.{int(at % 1 * 1000):03}{whole[19:]}"

    def _readable(self, line: dict[str, Any]) -> str:
        if self._pretty:
            shown = {
                key: printable(value) if isinstance(value, str) else value for key, value in line.items()
            }
            return self._pretty(None, line["level"], shown) + "\n"
        at, level, event, *_ = line.values()
        return f"{at} [{level}] {event} {' '.join([f'{k}={v!r}' for k, v in line.items()][3:])}\n"

    def _masked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    def _to_file(self, text: str) -> None:
        """Appending in one write lets several processes share the newest file."""
        if not text:
            return
        self._folder.mkdir(mode=0o700, exist_ok=True)
        stamp = self._iso(int(time.time()))[:19].replace(":", "")
        files = sorted(self._folder.glob("cronbeat-*.jsonl"))
        if (
            not files
            or stamp[:10] not in files[-1].name
            or files[-1].stat().st_size > self._settings.keep_logs / _FILES
        ):
            files.append(self._folder / f"cronbeat-{stamp}.jsonl")
            room = self._settings.keep_logs * (1 - 1 / _FILES)
            for older in reversed(files[:-1]):
                room -= (stat := older.stat()).st_size
                if room < 0 or stat.st_mtime < time.time() - self._settings.keep:
                    older.unlink()
        with open(
            files[-1], "ab", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o600)
        ) as file:
            file.write(self._masked(text).encode(errors="replace"))


def _forms(secret: str) -> set[str]:
    return {secret, _encode(secret)[1:-1], repr(secret)[1:-1]}
