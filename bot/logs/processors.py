"""What happens to a log line on its way out: structlog processors, and the masking of secrets."""

import json
from contextlib import suppress
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from zoneinfo import ZoneInfo

import structlog
from structlog.typing import EventDict, Processor

from bot.locales import Lang, Translator, printable
from bot.settings import Settings
from scheduler.executor.service.secrets import SHORTEST_SERVICE_SECRET, service_secrets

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
    """A processor that writes times in ISO form, words reasons, and leaves out values that are None."""

    def __init__(self, lang: Lang, tz: str) -> None:
        self._lang, self._tz = lang, tz

    def __call__(self, _logger: object, _level: str, event: EventDict) -> EventDict:
        line: EventDict = {}
        for key, value in event.items():
            if isinstance(value, float) and (key == "timestamp" or key.endswith("_at")):
                whole = _iso_second(int(value), self._tz)
                line[key] = f"{whole[:19]}.{int(value % 1 * 1000):03}{whole[19:]}"
            elif isinstance(value, dict) and "code" in value:
                line[key] = value["code"]
                with suppress(LookupError, OSError, TypeError, ValueError):
                    line[key] = Translator(self._lang, self._tz, event["timestamp"]).of(value)
            elif isinstance(value, StrEnum):  # the console would show its class
                line[key] = value.value
            elif value is not None:
                line[key] = value
        return line


@lru_cache(64)
def _iso_second(second: int, tz: str) -> str:
    return datetime.fromtimestamp(second, ZoneInfo(tz)).isoformat()


def console_renderer(*, is_terminal: bool) -> Processor:
    """Return a renderer with colours for a terminal, or else one that gives one plain line for each event."""
    coloured = structlog.dev.ConsoleRenderer(pad_event_to=14, sort_keys=False)
    pairs = structlog.processors.KeyValueRenderer()

    def for_terminal(logger: object, level: str, line: EventDict) -> str:
        shown = {key: printable(value) if isinstance(value, str) else value for key, value in line.items()}
        return coloured(logger, level, shown)

    def plain(logger: object, level: str, line: EventDict) -> str:
        data = dict(line)  # the files' thread reads the same line
        head = f"{data.pop('timestamp')} [{data.pop('level')}] {data.pop('event')}"
        return f"{head} {pairs(logger, level, data)}"

    return for_terminal if is_terminal else plain
