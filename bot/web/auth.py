"""Finds a request's token, and the role that it gives."""

import base64
import hmac
from contextlib import suppress
from typing import Literal

from aiohttp import web

from bot.runtime import Runtime
from bot.web.base import RUNTIME, HttpRefusal

Role = Literal["admin", "reader"]


def unauthorized() -> HttpRefusal:
    """Return the refusal for a bad credential. It is the same for every cause, so that it reveals nothing."""
    return HttpRefusal(401, "http.unauthorized")


def header_bytes(text: str) -> bytes:
    """Return a header's value as it was sent, UTF-8 or not."""
    return text.encode(errors="surrogateescape")


def matches_secret(given: str, secret: str | None) -> bool:
    """Compare a text with a secret in constant time. Nothing matches a secret that is not set."""
    return hmac.compare_digest(header_bytes(given), header_bytes(secret or "")) and bool(secret)


def token_of(request: web.Request) -> str:
    """Return the `Bearer` token, or the password of `Basic`, which is all that some senders can give."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(token).decode().partition(":")[2]
    return token.strip() if scheme.lower() == "bearer" else ""


def role_of(runtime: Runtime, token: str) -> Role | None:
    if matches_secret(token, runtime.settings.api_token):
        return "admin"
    if matches_secret(token, runtime.settings.read_token):
        return "reader"
    return None


def require(request: web.Request, needed: Role) -> Runtime:
    """Refuse the request unless its token gives this role or more. Returns the runtime."""
    runtime = request.app[RUNTIME]
    role = role_of(runtime, token_of(request))
    if role is None:
        raise unauthorized()
    if needed == "admin" and role != "admin":
        raise HttpRefusal(403, "http.read_only")
    return runtime
