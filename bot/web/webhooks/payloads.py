"""Reads a webhook's body: our `items` and `params`, or a third party's payload."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from bot.settings import Settings
from bot.web.base import HttpRefusal
from bot.web.parsing import JsonText, parse_form
from bot.web.webhooks import filters
from bot.web.webhooks.credentials import FORM, WebhookRequest
from scheduler.config import Options
from scheduler.reasons import Refusal

_OUR_KEYS = {"items", "params"}
_OUR_KEYS_MISSPELT = {"item", "param", "parms", "parameters", *_OUR_KEYS}
_DEFAULT_TYPES = (FORM, "application/octet-stream", "text/plain")  # what clients send when not told a type


@dataclass(slots=True)
class Body:
    items: list[str] | None = None
    params: dict[str, Any] = field(default_factory=dict)
    payload: bytes | None = None
    fields: Any = None  # the payload, parsed; of a large one, only what the filters read


def read(request: WebhookRequest, raw: bytes, options: Options, settings: Settings) -> Body:
    """Work out what a body holds. Refuses one that was clearly meant to be JSON, or ours, and is not."""
    if not raw or raw.isspace():
        return Body()
    looks_like_json = raw[:64].lstrip(b"\xef\xbb\xbf \t\r\n'").startswith((b"{", b"["))
    if not looks_like_json and request.http.content_type == FORM:
        return _read_form(raw, options, settings)
    try:
        text = JsonText(raw, settings.hook_depth)
        if not request.is_third_party and (ours := _read_ours(request, text, settings)):
            return ours
        return Body(payload=raw, fields=_fields_for_filters(text, options))
    except ValueError as error:
        content_type = request.http.content_type
        meant_as_json = content_type in _DEFAULT_TYPES and looks_like_json and not request.is_third_party
        if content_type == "application/json" or meant_as_json:
            raise Refusal("http.not_json", why=str(error)[:200]) from None
        return Body(payload=raw)


def _fields_for_filters(text: JsonText, options: Options) -> Any:
    if not text.is_large:
        return text.value
    return text.with_keys(filters.keys_read(options), whole_list=bool(options.hook_filter))


def _read_form(raw: bytes, options: Options, settings: Settings) -> Body:
    """Read a form. GitHub's has its JSON in one field, and steps get that JSON, as with its other type."""
    form = parse_form(raw)
    if form is None:
        return Body(payload=raw)
    if form.keys() == {"payload"}:
        with suppress(ValueError):
            text = JsonText(form["payload"], settings.hook_depth)
            return Body(payload=form["payload"], fields=_fields_for_filters(text, options))
    keys = filters.keys_read(options)
    fields = {name: value.decode(errors="replace") for name, value in form.items() if name in keys}
    return Body(payload=raw, fields=fields)


def _read_ours(request: WebhookRequest, text: JsonText, settings: Settings) -> Body | None:
    """Return the items and parameters, or None if the body has any other key."""
    fields = text.unless_other_keys(_OUR_KEYS_MISSPELT)
    if not isinstance(fields, dict):
        return None
    if not fields.keys() <= _OUR_KEYS:
        # Taken for a payload, a misspelt key would run the job on its whole source.
        if request.is_admin and {key.lower() for key in fields} <= _OUR_KEYS_MISSPELT:
            raise Refusal("hook.shape")
        return None
    items, params = fields.get("items"), fields.get("params")
    if not isinstance(items, list | None) or not isinstance(params, dict | None):
        raise Refusal("hook.shape")
    if items is None:
        return Body(None, params or {})
    if len(items) > settings.hook_items:
        raise HttpRefusal(413, "hook.too_many_items", count=len(items), limit=settings.hook_items)
    if not all(type(each) in (str, int) for each in items):
        raise Refusal("hook.shape")
    return Body([str(each) for each in items], params or {})
