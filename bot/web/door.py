"""What every route shares: who is calling, the body, and how a request is turned down."""

import base64
import hmac
import json
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any, Literal

from aiohttp import web

from bot.runtime import Runtime
from scheduler.reasons import Refusal
from storage import jobs
from storage.models import Job

RUNTIME = web.AppKey("runtime", Runtime)
Role = Literal["admin", "reader"]


class Denied(Refusal):
    """A refusal with an HTTP status of its own. Any other is 422."""

    def __init__(self, status: int, code: str, /, **data: Any) -> None:
        super().__init__(code, **data)
        self.status = status


def unauthorized() -> Denied:
    """The same for every cause, so that it tells a stranger nothing."""
    return Denied(401, "http.unauthorized")


def answer(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    body = json.dumps(value, ensure_ascii=False).encode(errors="replace")
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")


def raw(text: str) -> bytes:
    """A header as it was sent, UTF-8 or not."""
    return text.encode(errors="surrogateescape")


def same(given: str, secret: str | None) -> bool:
    return hmac.compare_digest(raw(given), raw(secret or "")) and bool(secret)


def token_of(request: web.Request) -> str:
    """From `Bearer`, or the password of `Basic`, which is all that some senders can give."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(token).decode().partition(":")[2]
    return token.strip() if scheme.lower() == "bearer" else ""


def role_of(runtime: Runtime, token: str) -> Role | None:
    if same(token, runtime.settings.api_token):
        return "admin"
    return "reader" if same(token, runtime.settings.read_token) else None


def require(request: web.Request, role: Role) -> Runtime:
    runtime = request.app[RUNTIME]
    if not (found := role_of(runtime, token_of(request))):
        raise unauthorized()
    if role == "admin" != found:
        raise Denied(403, "http.read_only")
    return runtime


async def chunks(request: web.Request, limit: int) -> AsyncIterator[bytes]:
    """The body. One that is too large is refused as soon as that is known."""
    size = 0
    while max(size, request.content_length or 0) <= limit:
        if not (chunk := await request.content.readany()):
            return
        size += len(chunk)
        yield chunk
    raise Denied(413, "http.too_large", limit=limit)


async def body_of(request: web.Request, limit: int = 1 << 20) -> bytes:
    return b"".join([chunk async for chunk in chunks(request, limit)])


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


def job_named(name: str) -> Job:
    if name.isprintable() and (job := jobs.by_name(name)):
        return job
    raise Denied(404, "job.unknown", name=name[:100], hint=None)


def task_number(text: str) -> int:
    """From `T42`, `t42` or `42`. Anything else gives 0, which no task has."""
    found = re.fullmatch(r"[Tt]?([0-9]{1,18})", text)
    return int(found[1]) if found else 0
