"""Checks real answers against the OpenAPI document. A key that it does not list fails the check."""

import re
from datetime import datetime

from bot.web.openapi import describe

SPEC = describe()
_TYPES = {dict: "object", list: "array", str: "string", int: "integer", bool: "boolean", type(None): "null"}


def fits(value, schema):
    if "$ref" in schema:
        return fits(value, SPEC["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    if "anyOf" in schema:
        return any(fits(value, each) for each in schema["anyOf"])
    if _TYPES.get(type(value), "number") != schema["type"] or value not in schema.get("enum", [value]):
        return False
    if isinstance(value, list):
        return all(fits(each, schema["items"]) for each in value)
    if fields := schema.get("properties"):
        if set(schema["required"]) - value.keys() or value.keys() - fields.keys():
            return False
        return all(fits(value[key], fields[key]) for key in value)
    if "format" in schema:
        return datetime.fromisoformat(value).tzinfo is not None
    return True


async def as_described(request, send):
    response = await send(request)
    for path, operations in SPEC["paths"].items():
        operation = operations.get(request.method.lower())
        if operation and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", path), request.url.raw_path):
            assert request.url.query.keys() <= {each["name"] for each in operation["parameters"]}
            schema = operation["responses"][str(response.status)]["content"][response.content_type]["schema"]
            value = await (response.json() if "json" in response.content_type else response.text())
            assert fits(value, schema), (path, value)
    return response
