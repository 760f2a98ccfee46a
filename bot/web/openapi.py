"""The OpenAPI document: a table of the routes that programs use, with schemas derived from `bot.shapes`.

It imports pydantic, so import it only when the document is asked for. A test compares it with the real
routes and their answers.
"""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from bot import shapes

Schema = dict[str, Any]
_REFERENCE = "#/components/schemas/{model}"
_MEANINGS = {
    400: "A bad exit status or rid",
    401: "A missing or wrong credential",
    403: "The token can only read",
    404: "Not found",
    408: "The body did not arrive in time",
    409: "The job is paused",
    413: "Too large",
    422: "Bad input",
    429: "Over the rate, the backlog or the room for payloads; see Retry-After",
    503: "The database is not available, or the service is too busy; see Retry-After",
}
_PARAMETERS = {
    "wait": "How long to wait for the task to end, such as 90s; at most 10m",
    "job": "A job's name",
    "task": "A task's ID, such as T42",
    "limit": "How many; 1000 is the default and the most",
    "before": "Only tasks older than this ID",
    "schedule": "Cron, or a phrase in English or Chinese",
    "tz": "A zone such as Asia/Shanghai",
    "after": "ISO 8601; default now",
    "count": "How many times",
    "key": "The monitor's key",
    "token": "The secret in a link to a file",
    "signal": "start, fail, log, or an exit status",
    "rid": "A UUID that pairs a start with its end",
    "Idempotency-Key": "A request with a key that was seen before is not acted on again",
}
_CREDENTIAL_HEADERS = {
    "github": "X-Hub-Signature-256",
    "gitlab": "X-Gitlab-Token",
    "gitee": "X-Gitee-Token",
    "standard": "webhook-signature",
    "svix": "svix-signature",
    "feishu": "X-Lark-Signature",
}


@dataclass(frozen=True)
class _Route:
    method: str
    path: str
    summary: str
    answers: dict[int, Any]  # for each status the type of the JSON, `str` for plain text, or `bytes`
    refusals: tuple[int, ...] = (401, 404, 422, 503)
    query: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()
    security: tuple[str, ...] = ("bearer",)
    body: Any = None


def _ping_route(method: str, path: str, what: str) -> _Route:
    summary = f"A monitored job reports {what}"
    return _Route(method, path, summary, {200: str}, (400, 404, 408, 429, 503), query=("rid",), security=())


_ROUTES = [
    _Route(
        "get",
        "/healthz",
        "Whether the parts of this process work",
        {200: shapes.Health, 503: shapes.Health},
        refusals=(),
        security=(),
    ),
    _Route(
        "post",
        "/chat",
        "Send a sentence or a command as an admin or, with the bridge's token, as its sender",
        {200: shapes.ChatAnswer},
        refusals=(401, 403, 408, 413, 422, 503),
        headers=("Idempotency-Key",),
        body=shapes.ChatRequest,
    ),
    _Route(
        "post",
        "/hooks/{job}",
        "Start a task. Any other body is a payload for its steps",
        {200: shapes.Task | shapes.WebhookIgnored, 202: shapes.Task | shapes.WebhookAccepted},
        refusals=(401, 404, 408, 409, 413, 422, 429, 503),
        query=("wait",),
        headers=("Idempotency-Key",),
        security=("bearer", "basic", "github", "gitlab", "gitee", "standard", "svix"),
        body=shapes.WebhookBody,
    ),
    _Route(
        "post",
        "/feishu/events",
        "Feishu's events and card buttons, where they are taken over HTTP",
        {200: dict[str, Any]},
        refusals=(401, 408, 413),
        security=("feishu",),
    ),
    _Route("get", "/api/jobs", "Every job", {200: list[shapes.Job]}, refusals=(401, 503)),
    _Route(
        "get", "/api/tasks", "Tasks, newest first", {200: list[shapes.Task]}, query=("job", "limit", "before")
    ),
    _Route(
        "get",
        "/api/tasks/{task}",
        "One task. A job's secret opens those that its webhooks made",
        {200: shapes.Task},
        query=("wait",),
    ),
    _Route(
        "get",
        "/api/explain",
        "What a schedule means, and its next times",
        {200: shapes.Explanation},
        refusals=(401, 422),
        query=("schedule", "tz", "after", "count"),
    ),
    _Route("get", "/api/openapi.json", "This document", {200: dict[str, Any]}, refusals=(), security=()),
    _Route("get", "/metrics", "Prometheus metrics", {200: str}, refusals=(401, 503)),
    _Route(
        "get",
        "/files/{token}",
        "A file that a message links to, or the part of it that Range names",
        {200: bytes, 206: bytes},
        refusals=(404, 503),
        security=(),
    ),
    _ping_route("get", "/ping/{key}", "success"),
    _ping_route("post", "/ping/{key}", "success"),
    _ping_route("get", "/ping/{key}/{signal}", "a start, a failure, a log or its exit status"),
    _ping_route("post", "/ping/{key}/{signal}", "a start, a failure, a log or its exit status"),
]


def describe() -> Schema:
    """Return the whole document."""
    schemas: Schema = {}
    paths: Schema = {}
    for route in _ROUTES:
        paths.setdefault(route.path, {})[route.method] = _operation(route, schemas)
    schemes: Schema = {name: {"type": "http", "scheme": name} for name in ("bearer", "basic")}
    for name, header in _CREDENTIAL_HEADERS.items():
        schemes[name] = {"type": "apiKey", "in": "header", "name": header}
    return {
        "openapi": "3.1.0",
        "info": {"title": "cronbeat", "version": version("cronbeat")},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": schemes},
    }


def _operation(route: _Route, schemas: Schema) -> Schema:
    """Describe one route. The named schemas that it refers to are added to `schemas`."""
    parameters = [_parameter(name, "query") for name in route.query]
    parameters += [_parameter(name, "header") for name in route.headers]
    parameters += [_parameter(name, "path") for name in _PARAMETERS if f"{{{name}}}" in route.path]
    responses = route.answers | dict.fromkeys(route.refusals, shapes.Error)
    operation: Schema = {
        "summary": route.summary,
        "security": [{scheme: []} for scheme in route.security],
        "parameters": parameters,
        "responses": {
            str(status): {"description": _MEANINGS.get(status, "Done"), "content": _content(shape, schemas)}
            for status, shape in responses.items()
        },
    }
    if route.body:
        content = _content(route.body, schemas)
        required = "required" in schemas[route.body.__name__]
        operation["requestBody"] = {"content": content, "required": required}
    return operation


def _parameter(name: str, place: str) -> Schema:
    return {
        "name": name,
        "in": place,
        "description": _PARAMETERS[name],
        "schema": {"type": "string"},
        "required": place == "path" or name == "schedule",
    }


def _content(shape: Any, schemas: Schema) -> Schema:
    """Describe a body of this type. The named schemas that it refers to are added to `schemas`."""
    by_key, shared = TypeAdapter.json_schemas(
        [("body", "validation", TypeAdapter(shape))], ref_template=_REFERENCE
    )
    schemas.update(shared.get("$defs", {}))
    media_type = "application/json"
    if shape in (str, bytes):
        media_type = "text/plain" if shape is str else "*/*"
    return {media_type: {"schema": by_key["body", "validation"]}}
