"""The `http` step: one request, which `io_child/request.py` sends."""

import re
from collections.abc import Mapping
from typing import Any

from scheduler.executor.failure import Failed
from scheduler.executor.output import decode, encode
from scheduler.executor.spec import StepSpec
from scheduler.executor.supervisor.attempt import AttemptContext
from scheduler.placeholders import fill, names


def perform(attempt: AttemptContext, step: StepSpec) -> None:
    """Fill in the URL, the headers and the body, and have the I/O child send them."""
    import json
    from urllib.parse import quote

    extra, values = step["extra"], attempt.values()
    origin = re.match(r"https?://[^/?#]+", step["value"], re.IGNORECASE)
    if not origin or names(origin[0]):
        raise Failed("step.bad_url", final=True)
    url = fill(step["value"], values, lambda value: quote(encode(value), safe=""))
    headers = {
        name.title(): encode(re.sub(r"[\x00-\x1f\x7f]+", " ", fill(value, values)).strip())
        for name, value in extra["headers"].items()
    }
    body = None
    if extra.get("json") is not None:
        body = json.dumps(_filled(extra["json"], values), ensure_ascii=False).encode()
        headers.setdefault("Content-Type", b"application/json")
    method = (extra.get("method") or ("GET" if body is None else "POST")).upper()
    attempt.call_io_child("request", method, url, headers, body, for_step=True)


def _filled(value: Any, values: Mapping[str, str]) -> Any:
    """Fill the placeholders in every string of a JSON value."""
    if isinstance(value, dict):
        return {key: _filled(each, values) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, values) for each in value]
    return decode(encode(fill(value, values))) if isinstance(value, str) else value
