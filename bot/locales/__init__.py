"""Chinese and English texts. The code `job.added` is the table `[added]` of `job.toml`, with `en` and `zh`.

A text is a `str.format` template with a few more format specs:

    {at:time}        2026-12-25 02:00 Asia/Shanghai      {at:when}    the same, and "in 3 h"
    {at:instant}     the same, with seconds              {at:ago}     only "in 3 h" or "5 min ago"
    {seconds:span}   1 h 30 min                          {n:item|items}   "1 item", "2 items"
    {bytes:size}     1.2 GB                              {who:person}     "the dashboard" for its token
    {at:past}        as `ago`, for a time that is ahead only because it was read later or from another clock

A list is joined, None is nothing, and a `Reason` value is worded in turn. A password in a URL is hidden.

Some texts tell people what to type. `web_wording.toml` has what the dashboard says instead, by their codes.
"""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any, Literal, overload
from zoneinfo import ZoneInfo

Lang = Literal["en", "zh"]
FOLDER = Path(__file__).parent
_UNITS = (("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
_TOKEN_SENDERS = {"web:token": "people.dashboard", "http:token": "people.api"}
# Terminal escapes, control characters, direction overrides, and the bytes of names that are not UTF-8.
_UNPRINTABLE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_URL_PASSWORD = re.compile(r"(://[^\s/:]*:)[^\s/]+@")
_UNDECODED = re.compile(r"[\ud800-\udfff]")


@cache
def catalogue(area: str) -> dict[str, dict[str, str]]:
    return tomllib.loads((FOLDER / f"{area}.toml").read_text(encoding="utf-8"))


def printable(text: str) -> str:
    """Return a text without control characters, and with a mark for each byte that was not UTF-8."""
    return _UNDECODED.sub("\ufffd", _UNPRINTABLE.sub("", text))


def hide_url_passwords(text: str) -> str:
    return _URL_PASSWORD.sub(r"\1***@", text)


def size_text(size: float) -> str:
    """Return a number of bytes in the largest unit that fits, such as `1.2 GB`."""
    for unit in ("B", "KB", "MB", "GB"):
        if size < 1024:
            return f"{round(size, 1):g} {unit}"
        size /= 1024
    return f"{round(size, 1):g} TB"


@dataclass(frozen=True)
class Translator(Formatter):
    """Words codes in one language, with times in one zone."""

    lang: Lang
    tz: str
    now: float
    on_a_page: bool = False  # the reader has buttons and forms, and types no commands

    def __call__(self, code: str, /, **data: Any) -> str:
        area, _, key = code.partition(".")
        texts = catalogue(area)[key]
        if self.on_a_page:
            texts = catalogue("web_wording").get(code, texts)
        return printable(self.vformat(texts[self.lang], (), data))

    def of(self, reason: Mapping[str, Any]) -> str:
        """Word a reason, which holds its code beside its data."""
        return self(reason["code"], **reason)

    def in_zone(self, tz: str) -> "Translator":
        return replace(self, tz=tz)

    @overload
    def iso(self, at: float, timespec: str = "seconds") -> str: ...

    @overload
    def iso(self, at: None, timespec: str = "seconds") -> None: ...

    def iso(self, at: float | None, timespec: str = "seconds") -> str | None:
        return None if at is None else self._local(at).isoformat(timespec=timespec)

    def time(self, at: float, *, seconds: bool = False) -> str:
        local = self._local(at)
        clock = "%H:%M:%S" if seconds or local.second else "%H:%M"
        return f"{local:%Y-%m-%d {clock}} {self.tz}"

    def ago(self, at: float) -> str:
        return self("common.ahead" if at > self.now else "common.ago", span=round(abs(at - self.now)))

    def past(self, at: float) -> str:
        return self.ago(min(at, self.now))

    def span(self, seconds: float) -> str:
        """Word a duration in its two largest units, which is as exact as a person wants it."""
        if seconds < 10:
            return self("common.seconds", n=f"{round(seconds, 1 if seconds >= 1 else 3):g}")
        rest = round(seconds)
        parts: list[str] = []
        for unit, size in _UNITS:
            n, rest = divmod(rest, size)
            if n or parts:
                parts.append(self(f"common.{unit}", n=n) if n else "")
        return (" " if self.lang == "en" else "").join(filter(None, parts[:2]))

    def person(self, name: str) -> str:
        """Return a person's name or ID as it is. A token stands for no person, so say where it was used."""
        return self(_TOKEN_SENDERS[name]) if name in _TOKEN_SENDERS else name

    def format_field(self, value: Any, format_spec: str) -> str:
        if value is None:
            return ""
        if isinstance(value, Mapping) and "code" in value:
            return self.of(value)
        if isinstance(value, list | tuple):
            return self("common.comma").join(self.format_field(each, format_spec) for each in value)
        match format_spec.split("|"):
            case ["time" | "instant"]:
                return self.time(value, seconds=format_spec == "instant")
            case ["when"]:
                return self("common.when", at=value)
            case ["ago"]:
                return self.ago(value)
            case ["past"]:
                return self.past(value)
            case ["span"]:
                return self.span(value)
            case ["size"]:
                return size_text(value)
            case ["person"]:
                return self.person(value)
            case [one, many]:
                return f"{value} {one if value == 1 else many}"
        return hide_url_passwords(format(value, format_spec))

    def _local(self, at: float) -> datetime:
        return datetime.fromtimestamp(at, ZoneInfo(self.tz))
