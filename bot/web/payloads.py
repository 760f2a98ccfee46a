"""What a webhook's body means: our `items` and `params`, or a third party's payload."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import parse_qsl

from bot.web.base import HttpRefusal
from bot.web.parsing import parse_json
from bot.web.senders import Delivery, event_name
from scheduler.config import Options
from scheduler.reasons import Refusal

_OURS = {"items", "params"}
_SLIPS = {"item", "param", "parms", "parameters", *_OURS}
_FORM = "application/x-www-form-urlencoded"
_UNSAID = (_FORM, "application/octet-stream", "text/plain")  # what clients send when they are not told


@dataclass(slots=True)
class Body:
    items: list[str] | None = None
    params: dict[str, Any] = field(default_factory=dict)
    payload: bytes | None = None
    fields: Any = None  # the payload, parsed


def understand(delivery: Delivery, body: bytes) -> Body:
    if not body or body.isspace():
        return Body()
    settings, kind = delivery.runtime.settings, delivery.request.content_type
    looks_like_json = body[:64].lstrip(b"\xef\xbb\xbf \t\r\n'").startswith((b"{", b"["))
    if kind == _FORM and not looks_like_json:
        return _form(body, settings.hook_depth)
    try:
        fields = parse_json(body, settings.hook_depth)
    except ValueError as error:
        if kind == "application/json" or (looks_like_json and kind in _UNSAID and not delivery.third_party):
            raise Refusal("http.not_json", why=str(error)[:200]) from None
        return Body(payload=body)
    if not delivery.third_party and isinstance(fields, dict):
        if fields.keys() <= _OURS:
            return _ours(fields.get("items"), fields.get("params"), settings.hook_items)
        # Taken for a payload, a slip of the pen would run the job on its whole source.
        if delivery.admin and {key.lower() for key in fields} <= _SLIPS:
            raise Refusal("hook.shape")
    return Body(payload=body, fields=fields)


def _form(body: bytes, depth: int) -> Body:
    """GitHub's form holds its JSON in one field. Steps get that JSON, as with its other type."""
    try:
        fields = dict(parse_qsl(body.decode(errors="replace"), max_num_fields=10_000))
    except ValueError:
        return Body(payload=body)
    if fields.keys() == {"payload"}:
        with suppress(ValueError):
            return Body(payload=(inner := fields["payload"].encode()), fields=parse_json(inner, depth))
    return Body(payload=body, fields=fields)


def _ours(items: Any, params: Any, most: int) -> Body:
    if not isinstance(items, list | None) or not isinstance(params, dict | None):
        raise Refusal("hook.shape")
    if items and len(items) > most:
        raise HttpRefusal(413, "hook.too_many_items", count=len(items), limit=most)
    if items and not all(type(each) in (str, int) for each in items):
        raise Refusal("hook.shape")
    return Body(items and [str(each) for each in items], params or {})


def ignored(event: str, fields: Any, options: Options) -> str | None:
    """Why this delivery starts no task: `event` or `filter`."""
    if options.hook_events:
        names = [event, *(f"{event}.{action.lower()}" for action in _values(fields, ["action"]))]
        if not any(fnmatchcase(name, event_name(each)) for name in names for each in options.hook_events):
            return "event"
    wanted: dict[str, bool] = {}
    for entry in options.hook_filter:
        path, _, pattern = entry.partition("=")
        found = any(fnmatchcase(value, pattern) for value in _values(fields, path.rstrip("!").split(".")))
        if not path.endswith("!"):
            wanted[path] = found or wanted.get(path, False)
        elif found:
            return "filter"
    return None if all(wanted.values()) else "filter"


def _values(value: Any, path: Sequence[str]) -> Iterator[str]:
    """The texts at a dotted path. A list stands for each of its entries, unless a number picks one."""
    if isinstance(value, list):
        picks = bool(path) and path[0].isdecimal()
        for each in value[int(path[0]) :][:1] if picks else value:
            yield from _values(each, path[picks:])
    elif isinstance(value, dict):
        if path and path[0] in value:
            yield from _values(value[path[0]], path[1:])
    elif not path:
        yield value if isinstance(value, str) else json.dumps(value)
