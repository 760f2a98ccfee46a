"""What happens to a log line on its way out: its formatting, and the masking of secrets."""

import json
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from zoneinfo import ZoneInfo

import structlog
from structlog.typing import EventDict, Processor

from bot.locales import Lang, Translator, hide_url_passwords, printable
from bot.settings import Settings
from scheduler.executor.service.secrets import SHORTEST_SERVICE_SECRET, service_secrets

_HEAD_KEYS = {"timestamp", "level", "event"}
_secrets: tuple[str, ...] = ()  # longest first, since one may hold another


def mask_secrets(settings: Settings) -> None:
    """Mask these settings' secrets from now on, as well as those that were masked before."""
    global _secrets
    in_file = [value for _, value in service_secrets(settings.environ, settings.step_environ)]
    forms = set(_secrets)
    for secret in (*settings.secrets, *in_file):
        if len(secret) >= SHORTEST_SERVICE_SECRET:
            forms |= {secret, json.dumps(secret, ensure_ascii=False)[1:-1], repr(secret)[1:-1]}
    _secrets = tuple(sorted(forms, key=len, reverse=True))


def forget_secrets() -> None:
    global _secrets
    _secrets = ()


def masked(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, "***")
    return text


class EventFormatter:
    """Writes times in ISO form, words reasons, and leaves out values that are None."""

    def __init__(self, lang: Lang, tz: str) -> None:
        self._lang, self._tz = lang, tz

    def lines(self, at: float, level: str, event: str, group: Iterable[EventDict]) -> list[EventDict]:
        """Return the lines of one event, which share their time, level and name."""
        head = self._add({}, {"timestamp": at, "level": level, "event": event}, at)
        return [self._add({**head}, data, at) for data in group]

    def _add(self, line: EventDict, data: EventDict, at: float) -> EventDict:
        for key, value in data.items():
            if type(value) is str:  # as most are
                line[key] = hide_url_passwords(value) if key == "item" else value
            elif isinstance(value, float) and (key == "timestamp" or key.endswith("_at")):
                line[key] = _iso_time(value, self._tz)
            elif isinstance(value, dict) and "code" in value:
                line[key] = value["code"]
                with suppress(LookupError, OSError, TypeError, ValueError):
                    line[key] = Translator(self._lang, self._tz, at).of(value)
            elif isinstance(value, StrEnum):  # the console would show its class
                line[key] = value.value
            elif value is not None:
                line[key] = value
        return line


@lru_cache(64)  # the lines of a burst share their times
def _iso_time(at: float, tz: str) -> str:
    return datetime.fromtimestamp(at, ZoneInfo(tz)).isoformat(timespec="milliseconds")


def console_renderer(*, is_terminal: bool) -> Processor:
    """Return a renderer with colours for a terminal, or else one that gives one plain line for each event."""
    coloured = structlog.dev.ConsoleRenderer(pad_event_to=14, sort_keys=False)

    def for_terminal(logger: object, level: str, line: EventDict) -> str:
        shown = {key: printable(value) if isinstance(value, str) else value for key, value in line.items()}
        return coloured(logger, level, shown)

    def plain(_logger: object, _level: str, line: EventDict) -> str:
        pairs = [f"{key}={value!r}" for key, value in line.items() if key not in _HEAD_KEYS]
        return f"{line['timestamp']} [{line['level']}] {line['event']} {' '.join(pairs)}"

    return for_terminal if is_terminal else plain
