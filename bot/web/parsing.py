"""Parses the JSON and the forms that requests carry."""

import json
from typing import Any

from scheduler.reasons import Refusal


def parse_json(body: bytes, depth: int) -> Any:
    """Raises ValueError if it is not JSON."""
    try:
        value = json.loads(body)
    except RecursionError:
        raise Refusal("http.too_deep", limit=depth) from None
    if body.count(b"{") + body.count(b"[") > depth:
        level = [value] if isinstance(value, dict | list) else []
        for _ in range(depth):
            inside = (each.values() if isinstance(each, dict) else each for each in level)
            level = [each for values in inside for each in values if isinstance(each, dict | list)]
        if level:
            raise Refusal("http.too_deep", limit=depth)
    return value
