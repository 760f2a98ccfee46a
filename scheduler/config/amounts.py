"""Reads the values of the options that guard the machine: `memory`, `min_free` and `nice`."""

import re
from typing import Any

from scheduler import fields as f
from scheduler.reasons import Refusal

USUAL_NICENESS = 10  # as the program `nice` has it
_NUMBER = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?"

FreeSpace = tuple[float, str]  # an amount, and "bytes" or "%"


def size(value: Any) -> int:
    """Read `500MB` or `1.5G` as bytes. A bare number is refused, as it could mean bytes or megabytes."""
    found = re.fullmatch(rf"{_NUMBER}([kmgt])(?:i?b)?", f.folded(value))
    if not found or not float(found[1]):
        raise Refusal("field.size", value=str(value))
    return round(float(found[1]) * f.BYTES_IN[found[2]])


def free_space(value: Any) -> FreeSpace:
    """Read a size, or a share of the disk such as `10%`."""
    share = re.fullmatch(rf"{_NUMBER}%", f.folded(value))
    if share and 0 < float(share[1]) <= 100:
        return float(share[1]), "%"
    try:
        return size(value), "bytes"
    except Refusal:
        raise Refusal("guard.not_free_space", value=str(value)) from None


def niceness(value: Any) -> int:
    """Read a number from 0 to 19, or yes for the usual one, or no or `none` for 0."""
    try:
        if f.folded(value).isdecimal():
            return f.whole(0, 19)(value)
        return USUAL_NICENESS if f.optional(f.flag)(value) else 0
    except Refusal:
        raise Refusal("guard.not_nice", value=str(value)) from None
