"""Finds a time zone that a schedule names in its own text: 北京时间, UTC+8, London time, Asia/Tokyo."""

import re
from functools import cache
from zoneinfo import available_timezones

from scheduler.reasons import Refusal

# Abbreviations such as CST and IST are left out: each is used for several zones.
_NAMES = {
    "Asia/Shanghai": "北京时间|北京時間|中国时间|中国标准时间|上海时间|东八区|beijing time|china time",
    "Asia/Hong_Kong": "香港时间|香港時間|hong kong time",
    "Asia/Taipei": "台北时间|台北時間|taipei time",
    "Asia/Singapore": "新加坡时间|singapore time",
    "Asia/Tokyo": "东京时间|日本时间|tokyo time|japan time",
    "Europe/London": "伦敦时间|英国时间|london time|uk time",
    "America/New_York": "纽约时间|美东时间|美国东部时间|new york time|eastern time",
    "America/Los_Angeles": "洛杉矶时间|美西时间|美国西部时间|太平洋时间|los angeles time|pacific time",
}
_ZONE_OF = {name: tz for tz, names in _NAMES.items() for name in names.split("|")}
_AREAS = "africa|america|antarctica|asia|atlantic|australia|europe|indian|pacific"
_NAMED_ZONE = re.compile(
    r"(?:(?<![a-z])in |按照?|以)?(?:"
    rf"(?P<name>{'|'.join(_ZONE_OF)})"
    r"|(?<![a-z])(?:utc|gmt)(?:(?P<offset>[+-][0-9]{1,2})(?::00)?(?![0-9:]))?(?![a-z+-])(?: time|时间)?"
    rf"|(?<![a-z/])(?P<key>(?:{_AREAS})/[a-z_/-]+)"
    r")"
)


def split_zone(text: str) -> tuple[str, str | None]:
    """Return a lower-case text with spaces in place of the zone that it names, and that zone or None."""
    match = _NAMED_ZONE.search(text)
    if not match:
        return text, None
    start, end = match.span()
    if text[:start].endswith("(") and text.startswith(")", end):
        start, end = start - 1, end + 1
    return text[:start] + " " * (end - start) + text[end:], _zone_of(match)


def _zone_of(match: re.Match[str]) -> str:
    if match["name"]:
        return _ZONE_OF[match["name"]]
    key = match["key"]
    if not key:
        hours = int(match["offset"] or 0)
        if hours == 0:
            return "UTC"
        key = f"etc/gmt{-hours:+}"  # these names have the sign reversed
    if key not in _zones_by_lower_case():
        raise Refusal("schedule.zone", tz=match[0][:60])
    return _zones_by_lower_case()[key]


@cache
def _zones_by_lower_case() -> dict[str, str]:
    return {tz.lower(): tz for tz in available_timezones()}
