"""Who is looking: logging in and out, and the proof that a request came from one of our own pages."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from aiohttp import web

from bot.commands import Caller
from bot.locales import Lang
from bot.runtime import Runtime
from bot.web import door, passes
from bot.web.door import RUNTIME, Denied
from storage import people

COOKIE = "cronbeat_session"


@dataclass(frozen=True)
class Visitor:
    sender: str
    role: door.Role
    csrf: str = ""

    @property
    def admin(self) -> bool:
        return self.role == "admin"

    def caller(self, lang: Lang) -> Caller:
        return Caller(self.sender, self.role, lang=lang)


async def visitor_of(request: web.Request) -> Visitor | None:
    runtime = request.app[RUNTIME]
    if role := door.role_of(runtime, door.token_of(request)):
        return Visitor("web:token", role)
    if not (code := request.cookies.get(COOKIE)):
        return None
    return await runtime.store.read(
        lambda: _admit(runtime, passes.holder_of("session", code, runtime.now()), code)
    )


def _admit(runtime: Runtime, holder: dict[str, Any] | None, code: str) -> Visitor | None:
    """A session lasts only as long as what it was opened with: that token, and that person as an admin."""
    settings = runtime.settings
    if not holder or (holder["person"] and holder["person"] not in people.admins(settings.admins)):
        return None
    for token in (settings.api_token, settings.read_token):
        if holder["token"] == passes.digest(token) and (role := door.role_of(runtime, token)):
            return Visitor(holder["person"] or "web:token", role, passes.digest(f"csrf {code}"))
    return None


async def form_of(request: web.Request) -> dict[str, str]:
    if request.headers.get("Sec-Fetch-Site", "same-origin") not in ("same-origin", "none"):
        raise Denied(403, "web.forged")
    body = await door.body_of(request, 1 << 18)
    return dict(parse_qsl(body.decode(errors="replace")))


async def acting(request: web.Request) -> tuple[Visitor, dict[str, str]]:
    """For a request that may change something."""
    if not (visitor := await visitor_of(request)):
        raise door.unauthorized()
    form = await form_of(request)
    if not door.same(form.get("csrf", ""), visitor.csrf):
        raise Denied(403, "web.forged")
    return visitor, form


async def open_session(runtime: Runtime, token: str, link_code: str) -> str | None:
    """The new session's code, if the token or the link is good. The link is then spent."""
    now = runtime.now()

    def from_link() -> str | None:
        holder = passes.holder_of("login", link_code, now)
        passes.revoke("login", link_code)
        return passes.issue("session", now, holder) if holder and _admit(runtime, holder, "") else None

    if door.role_of(runtime, token):
        holder = {"token": passes.digest(token), "person": ""}
        return await runtime.store.write(lambda: passes.issue("session", now, holder))
    # Read first, so that a stranger's guesses never take the writer's time.
    if await runtime.store.read(lambda: passes.holder_of("login", link_code, now)):
        return await runtime.store.write(from_link)
    return None
