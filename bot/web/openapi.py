"""The OpenAPI description of every route that programs use. A test holds it against the real ones."""

from importlib.metadata import version
from typing import Any

Schema = dict[str, Any]
_TEXT, _COUNT, _FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
_TIME = {"type": "string", "format": "date-time"}
_MEANINGS = {
    400: "A bad exit status or rid",
    401: "A missing or wrong credential",
    403: "The token can only read",
    404: "Not found",
    409: "The job is paused",
    413: "Too large",
    422: "Bad input",
    429: "Over the rate or the backlog; see Retry-After",
    503: "The database is not available",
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
    "signal": "start, fail, log, or an exit status",
    "rid": "A UUID that pairs a start with its end",
    "Idempotency-Key": "A request with a key that was seen before is not acted on again",
}


def _object(*optional: str, **fields: Schema) -> Schema:
    return {
        "type": "object",
        "properties": fields,
        "required": [name for name in fields if name not in optional],
    }


def _or_null(schema: Schema) -> Schema:
    return schema | {"type": [schema["type"], "null"]}


def _array(schema: Schema) -> Schema:
    return {"type": "array", "items": schema}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


_STATUSES = ["queued", "running", "stuck", "succeeded", "partial", "failed", "cancelled", "skipped", "missed"]
_SCHEMAS = {
    "Job": _object(
        "unbound",
        name=_TEXT,
        schedule=_TEXT,
        tz=_TEXT,
        skill=_TEXT,
        params={"type": "object"},
        paused=_FLAG,
        next=_or_null(_TIME),
        unbound=_TEXT,
    ),
    "Task": _object(
        "firings",
        "last_firing",
        id=_TEXT,
        job=_TEXT,
        status=_TEXT | {"enum": _STATUSES},
        scheduled_at=_TIME,
        **dict.fromkeys(("started_at", "finished_at", "last_heartbeat"), _or_null(_TIME)),
        batch=_or_null(_COUNT),
        anomalies=_COUNT,
        reason=_or_null(_TEXT),
        degraded=_FLAG,
        waiting=_or_null(_object(why=_TEXT, until=_or_null(_TIME))),
        items=_object(**dict.fromkeys(("total", "pending", "running", "done", "skipped", "failed"), _COUNT)),
        firings=_COUNT,
        last_firing=_TIME,
    ),
    "Explanation": _object(description=_TEXT, tz=_TEXT, next=_array(_TIME), warnings=_array(_TEXT)),
    "Health": _object(ok=_FLAG, clock=_FLAG, watchdog=_FLAG, database=_FLAG),
    "Error": _object(error=_TEXT),
}
_OURS = _object("items", "params", items=_array(_TEXT), params={"type": "object"})
_PING = {"answers": {200: _TEXT}, "refusals": "400 404 503", "takes": "rid", "security": ""}
_ROUTES: dict[str, dict[str, Any]] = {
    "get /healthz": {
        "summary": "Whether the clock, the watchdog and the database work",
        "answers": {200: _named("Health"), 503: _named("Health")},
        "refusals": "",
        "security": "",
    },
    "post /chat": {
        "summary": "Run a command as an admin. A refused one also has `error`",
        "body": _object(text=_TEXT),
        "answers": {200: _object("error", text=_TEXT, error=_TEXT)},
        "refusals": "401 403 413 422 503",
        "takes": "Idempotency-Key",
    },
    "post /hooks/{job}": {
        "summary": "Start a task. Any other body is a payload for its steps",
        "body": _OURS,
        "answers": {
            200: {"anyOf": [_named("Task"), _object(id={"type": "null"}, ignored=_TEXT)]},
            202: {"anyOf": [_named("Task"), _object(id=_TEXT)]},
        },
        "refusals": "401 404 409 413 422 429 503",
        "takes": "wait Idempotency-Key",
        "security": "bearer basic github gitlab standard",
    },
    "post /feishu/events": {
        "summary": "Feishu's events and card buttons, where they are taken over HTTP",
        "answers": {200: {"type": "object"}},
        "refusals": "401 413",
        "security": "feishu",
    },
    "get /api/jobs": {"summary": "Every job", "answers": {200: _array(_named("Job"))}, "refusals": "401 503"},
    "get /api/tasks": {
        "summary": "Tasks, newest first",
        "answers": {200: _array(_named("Task"))},
        "takes": "job limit before",
    },
    "get /api/tasks/{task}": {
        "summary": "One task. A job's secret opens those that its webhooks made",
        "answers": {200: _named("Task")},
        "takes": "wait",
    },
    "get /api/explain": {
        "summary": "What a schedule means, and its next times",
        "answers": {200: _named("Explanation")},
        "refusals": "401 422",
        "takes": "schedule tz after count",
    },
    "get /api/openapi.json": {
        "summary": "This",
        "answers": {200: {"type": "object"}},
        "refusals": "",
        "security": "",
    },
    "get /metrics": {"summary": "Prometheus metrics", "answers": {200: _TEXT}, "refusals": "401 503"},
    **{
        f"{method} /ping/{{key}}{signal}": {"summary": f"A monitored job reports {what}", **_PING}
        for signal, what in (("", "success"), ("/{signal}", "a start, a failure, a log or its exit status"))
        for method in ("get", "post")
    },
}


def describe() -> Schema:
    paths: Schema = {}
    for route, about in _ROUTES.items():
        method, path = route.split()
        paths.setdefault(path, {})[method] = _operation(path, **about)
    headers = {"github": "X-Hub-Signature-256", "gitlab": "X-Gitlab-Token", "standard": "webhook-signature"}
    headers["feishu"] = "X-Lark-Signature"
    schemes = {name: {"type": "apiKey", "in": "header", "name": header} for name, header in headers.items()}
    schemes |= {name: {"type": "http", "scheme": name} for name in ("bearer", "basic")}
    return {
        "openapi": "3.1.0",
        "info": {"title": "cronbeat", "version": version("cronbeat")},
        "paths": paths,
        "components": {"schemas": _SCHEMAS, "securitySchemes": schemes},
    }


def _operation(
    path: str,
    summary: str,
    answers: dict[int, Schema],
    refusals: str = "401 404 422 503",
    takes: str = "",
    security: str = "bearer",
    body: Schema | None = None,
) -> Schema:
    places = {name: "header" if "-" in name else "query" for name in takes.split()}
    places |= {name: "path" for name in _PARAMETERS if f"{{{name}}}" in path}
    responses = answers | {int(status): _named("Error") for status in refusals.split()}
    operation = {
        "summary": summary,
        "security": [{scheme: []} for scheme in security.split()],
        "parameters": [
            {"name": name, "in": place, "description": _PARAMETERS[name], "schema": _TEXT}
            | {"required": place == "path" or name == "schedule"}
            for name, place in places.items()
        ],
        "responses": {
            str(status): {"description": _MEANINGS.get(status, "Done")} | _content(schema)
            for status, schema in responses.items()
        },
    }
    return operation | (
        {"requestBody": _content(body) | {"required": bool(body["required"])}} if body else {}
    )


def _content(schema: Schema) -> Schema:
    return {"content": {"text/plain" if schema is _TEXT else "application/json": {"schema": schema}}}
