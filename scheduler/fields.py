"""Reads what people write (settings, options, skills) into frozen dataclasses.

A field names its reader in its annotation: `retries: Annotated[int, whole(0)] = 3`. A reader takes a TOML
value or the text typed in a chat, and returns the value or raises a Refusal that says what it wants.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import MISSING, fields
from functools import cache
from typing import Any, TypeVar
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from scheduler.reasons import Refusal, did_you_mean

T = TypeVar("T")
Reader = Callable[[Any], T]

_SECONDS = {
    name: seconds
    for names, seconds in {
        "ms 毫秒": 0.001,
        "s sec secs second seconds 秒 秒钟": 1,
        "m min mins minute minutes 分 分钟": 60,
        "h hr hrs hour hours 时 小时 个小时": 3600,
        "d day days 天": 86400,
        "w week weeks 周": 604800,
    }.items()
    for name in names.split()
}
BYTES_IN = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_YES, _NO = {"true", "yes", "on", "1", "是"}, {"false", "no", "off", "0", "否"}


@cache
def readers(cls: type) -> dict[str, Reader[Any]]:
    """Return the reader of each field of a dataclass that names one."""
    annotations = {f.name: getattr(f.type, "__metadata__", ()) for f in fields(cls)}
    return {name: metadata[0] for name, metadata in annotations.items() if metadata}


def check_key(key: str, known: Collection[str]) -> None:
    """Refuse an unknown key, and suggest the nearest known one."""
    if key not in known:
        raise Refusal("field.unknown_key", key=key, hint=did_you_mean(key, known))


def read_keys(cls: type, table: Mapping[str, Any]) -> dict[str, Any]:
    """Read those of the class's keys that are given."""
    known, values = readers(cls), {}
    for key, value in table.items():
        check_key(key, known)
        values[key] = at_key(key, known[key], value)
    return values


def read(cls: type[T], table: Any, **more: Any) -> T:
    """Read a table into a dataclass. `more` are values for fields that the table does not hold."""
    values = read_keys(cls, mapping(table)) | more
    for f in fields(cls):  # type: ignore[arg-type]
        if f.name not in values and f.default is MISSING and f.default_factory is MISSING:
            raise Refusal("field.missing_key", key=f.name)
    return cls(**values)


def at_key(key: str, reader: Reader[T], value: Any) -> T:
    """Read a value; a refusal gets the path of keys that leads to it."""
    try:
        return reader(value)
    except Refusal as refusal:
        if refusal.code == "field.at":
            raise Refusal(
                "field.at", key=f"{key}.{refusal.reason['key']}", why=refusal.reason["why"]
            ) from None
        raise Refusal("field.at", key=key, why=refusal.reason) from None


def folded(value: Any) -> str:
    """Return a value as stripped, lower-case text, with full-width characters made plain."""
    return unicodedata.normalize("NFKC", str(value)).strip().casefold()


def text(value: Any) -> str:
    """Read a string that a program can be given."""
    if not isinstance(value, str) or "\0" in value:
        raise Refusal("field.text", value=repr(value))
    return value


def mapping(value: Any) -> dict[str, Any]:
    """Read a table."""
    if not isinstance(value, dict):
        raise Refusal("field.table", value=repr(value))
    return value


def flag(value: Any) -> bool:
    """Read yes or no, in any of the usual words."""
    if folded(value) not in _YES | _NO:
        raise Refusal("field.flag", value=str(value))
    return folded(value) in _YES


def whole(low: int, high: int = 1_000_000_000) -> Reader[int]:
    """Return a reader of whole numbers in a range."""

    def reader(value: Any) -> int:
        typed = folded(value)
        if not re.fullmatch(r"[0-9]{1,18}", typed) or not low <= int(typed) <= high:
            raise Refusal("field.whole", value=str(value), low=low, high=high)
        return int(typed)

    return reader


def duration(value: Any) -> float:
    """Read `90s`, `1h30m` or `30分钟` as seconds. A bare number could mean anything, so only 0 is taken."""
    typed = folded(value).replace(" ", "")[:100]
    typed = typed if typed.isascii() else _in_digits(typed)
    parts = re.findall(r"([0-9]+(?:\.[0-9]+)?)([^0-9.]+)", typed)
    if typed == "0":
        return 0.0
    if not parts or "".join(map("".join, parts)) != typed or any(unit not in _SECONDS for _, unit in parts):
        raise Refusal("field.duration", value=str(value))
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    if seconds > 3660 * 86400:
        raise Refusal("field.duration", value=str(value))
    return seconds


def _in_digits(text: str) -> str:
    """Write the Chinese numbers of a duration in digits: 一个半小时 gives 1.5小时."""
    from scheduler.schedules.tokens import chinese_number

    with suppress(Refusal):
        text = re.sub("[零一二两三四五六七八九十百]+", lambda found: str(chinese_number(found[0])), text)
    return re.sub(r"(?:([0-9]+)个|^)半", lambda found: f"{found[1] or 0}.5", text)


def positive_duration(value: Any) -> float:
    """Read a duration that is not zero."""
    if not (seconds := duration(value)):
        raise Refusal("field.duration", value=str(value))
    return seconds


def size(value: Any) -> int:
    """Read `500k` or `25MB` as bytes."""
    found = re.fullmatch(r"([0-9]{1,12}) ?([kmg]?)i?b?", folded(value))
    if not found:
        raise Refusal("field.size", value=str(value))
    return int(found[1]) * BYTES_IN[found[2]]


class Choice:
    """A reader that takes one of these words, in any letter case. A form offers its `choices`."""

    def __init__(self, choices: tuple[str, ...]) -> None:
        self.choices = choices

    def __call__(self, value: Any) -> str:
        if folded(value) not in self.choices:
            raise Refusal("field.choice", value=str(value), choices=self.choices)
        return folded(value)


def choice(*choices: str) -> Choice:
    """Return a reader that takes one of these words."""
    return Choice(choices)


def zone(value: Any) -> str:
    """Read a time zone's IANA name, in any letter case."""
    name = unicodedata.normalize("NFKC", str(value)).strip()
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        known = {each.casefold(): each for each in available_timezones()}
    if name.casefold() not in known:
        china = re.search(r"(?i)beijing|china|^cst$|北京|中国|上海|东八|\+0?8(:?00)?$", name)
        hint = did_you_mean("Asia/Shanghai" if china else name, known.values())
        raise Refusal("field.zone", value=name, hint=hint)
    return known[name.casefold()]


def several(reader: Reader[T]) -> Reader[tuple[T, ...]]:
    """Return a reader of lists: a TOML array, values separated by commas or spaces, or `none`."""

    def read_all(value: Any) -> tuple[T, ...]:
        if not isinstance(value, list | tuple):
            value = [] if folded(value) == "none" else re.findall(r"[^\s,，、]+", str(value))
        return tuple(reader(each) for each in value)

    return read_all


def url(*schemes: str) -> Reader[str]:
    """Return a reader of URLs with these schemes. A refusal never repeats one, as it may hold a secret."""

    def reader(value: Any) -> str:
        value = str(value).strip()
        try:
            parts = urlsplit(value)
            good = parts.scheme in schemes and parts.hostname and parts.port != 0
        except ValueError:
            good = False
        if not good or re.search(r"\s", value):
            raise Refusal("field.url", example=f"{schemes[0]}://example.com")
        return str(value)

    return reader


def urls(value: Any) -> tuple[str, ...]:
    """Read a list of alert targets.

    A comma separates only where another target follows, because one URL may hold commas.
    """
    start = r"(?:[A-Za-z][A-Za-z0-9+.-]*://|\$\{\w+\})"
    joined = " ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    pieces = re.split(rf"\s+|[,，、;；](?={start})", "" if folded(joined) == "none" else joined)
    found = tuple(filter(None, (piece.strip(",，、;；") for piece in pieces)))
    for n, each in enumerate(found, 1):
        if not re.match(start, each):
            raise Refusal("field.urls", n=n)
    return found


def pattern(value: Any) -> str:
    """Read a regular expression in Python's syntax."""
    try:
        return re.compile(text(value)).pattern
    except (re.error, OverflowError, RecursionError) as error:
        raise Refusal("field.pattern", value=value, why=str(error)) from None


def table_of(reader: Reader[T]) -> Reader[dict[str, T]]:
    """Return a reader of tables whose values `reader` reads."""
    return lambda value: {key: at_key(key, reader, each) for key, each in mapping(value).items()}


def optional(reader: Reader[T]) -> Reader[T | None]:
    """Return a reader that also takes `none`, which switches off what a less specific place has set."""
    return lambda value: None if value is None or folded(value) in ("none", "") else reader(value)
