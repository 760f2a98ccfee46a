"""Parses the JSON and the forms that requests carry, in bounded time and memory.

`json.loads` keeps the GIL until it is done, so a thread does not protect the event loop from it, and what it
builds can be thirty times the size of the text. It is therefore never given more than `MAX_DELIMITERS`.
"""

import codecs
import json
import re
from collections.abc import Collection
from typing import Any
from urllib.parse import unquote_to_bytes

from bot.web.base import HttpRefusal
from scheduler.reasons import Refusal

PARSED_WHOLE = 1 << 20  # bytes of JSON. Of a larger text, only the parts that are needed are parsed
MAX_DELIMITERS = 1_000_000  # commas, colons and brackets in those parts
MAX_FORM_FIELDS = 10_000
_UNQUOTED_AT_ONCE = 1 << 16


def parse_json(text: bytes, depth: int) -> Any:
    """Parse a whole JSON text. Raises ValueError if it is not JSON, and refuses too deep a nesting."""
    try:
        # A function of ours lets other threads run between numbers: a long one is slow to convert.
        value = json.loads(text, parse_int=_parse_int) if len(text) > PARSED_WHOLE else json.loads(text)
    except RecursionError:
        raise Refusal("http.too_deep", limit=depth) from None
    if text.count(b"{") + text.count(b"[") > depth and _is_deeper(value, depth):
        raise Refusal("http.too_deep", limit=depth)
    return value


class JsonText:
    """A JSON text, of which only some keys may be needed. Its methods raise ValueError if it is not JSON.

    A small text is parsed whole, once. A large one is scanned without building anything, and only the values
    of the needed keys are parsed.
    """

    def __init__(self, text: bytes, depth: int) -> None:
        self._text = text.removeprefix(codecs.BOM_UTF8)
        self._depth = depth
        self.is_large = len(text) > PARSED_WHOLE
        self.value = None if self.is_large else parse_json(text, depth)

    def with_keys(self, keys: Collection[str], *, whole_list: bool) -> Any:
        """Return a large text's value with only these keys at its top. A list is parsed if asked for."""
        if whole_list and re.match(rb"\s*\[", self._text):
            _check_delimiters({"[…]": self._text})
            return parse_json(self._text, self._depth)
        return self._parse_parts(keys, allow_others=True)

    def unless_other_keys(self, keys: Collection[str]) -> Any:
        """Return the value, or None in place of a large one that has any key but these."""
        if not self.is_large:
            return self.value
        return self._parse_parts(keys, allow_others=False)

    def _parse_parts(self, keys: Collection[str], *, allow_others: bool) -> dict[str, Any] | None:
        import msgspec  # only a large body pays for this import

        names = {f"field{number}": key for number, key in enumerate(keys)}
        fields = [(name, msgspec.Raw, msgspec.Raw()) for name in names]
        shape = msgspec.defstruct("Parts", fields, rename=names, forbid_unknown_fields=not allow_others)
        try:
            try:
                found = msgspec.json.decode(self._text, type=shape)
            except msgspec.ValidationError:  # it is no object, or has another key
                if allow_others:
                    msgspec.json.decode(self._text, type=msgspec.Raw)  # it must still be JSON
                return None
        except RecursionError:
            raise Refusal("http.too_deep", limit=self._depth) from None
        parts = {key: bytes(getattr(found, name)) for name, key in names.items()}
        _check_delimiters(parts)
        return {key: parse_json(part, self._depth) for key, part in parts.items() if part}


def _check_delimiters(parts: dict[str, bytes]) -> None:
    """Refuse parts with too many values. Delimiters inside strings count too, which errs on the safe side."""
    count = 0
    for key, part in parts.items():
        count += sum(part.count(delimiter) for delimiter in b",:[]{}")
        if count > MAX_DELIMITERS:
            raise HttpRefusal(413, "http.too_many_values", key=key, limit=MAX_DELIMITERS)


def _parse_int(digits: str) -> int:
    return int(digits)


def _is_deeper(value: Any, depth: int) -> bool:
    """Tell whether objects and lists are nested more than `depth` levels deep."""
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(depth):
        contents = (each.values() if isinstance(each, dict) else each for each in level)
        level = [each for values in contents for each in values if isinstance(each, dict | list)]
    return bool(level)


def parse_form(body: bytes) -> dict[str, bytes] | None:
    """Return the fields of a URL-encoded form that have a value, or None if there are too many."""
    if body.count(b"&") >= MAX_FORM_FIELDS:
        return None
    fields = {}
    for pair in body.split(b"&"):
        name, _, value = pair.partition(b"=")
        if value:
            fields[_unquote(name).decode(errors="replace")] = _unquote(value)
    return fields


def _unquote(text: bytes) -> bytes:
    """Undo a form's escapes a piece at a time, because `urllib` makes an object for every escape."""
    pieces = []
    start = 0
    while start < len(text):
        end = start + _UNQUOTED_AT_ONCE
        cut_escape = text.find(b"%", end - 2, end)
        if cut_escape != -1:
            end = cut_escape
        pieces.append(unquote_to_bytes(text[start:end].replace(b"+", b" ")))
        start = end
    return b"".join(pieces)
