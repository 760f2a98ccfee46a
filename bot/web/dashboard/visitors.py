"""Who is looking at the dashboard: sessions, and the proof that a request came from one of our own pages."""

from dataclasses import dataclass
from urllib.parse import parse_qsl

from aiohttp import web

from bot.commands import Caller
from bot.locales import Lang
from bot.runtime import Runtime
from bot.web.auth import Role, matches_secret, role_of, token_of, unauthorized
from bot.web.base import RUNTIME, HttpRefusal
from bot.web.bodies import read_body
from storage import logins, people
from storage.logins import Login, LoginKind

COOKIE = "cronbeat_session"
_TOKEN_SENDER = "web:token"
_MAX_FORM_BYTES = 1 << 18
_MAX_FORM_FIELDS = 1000


@dataclass(frozen=True)
class Visitor:
    sender: str
    role: Role
    csrf: str = ""

    @property
    def admin(self) -> bool:
        return self.role == "admin"

    def caller(self, lang: Lang) -> Caller:
        return Caller(self.sender, self.role, lang=lang, on_a_page=True)


async def visitor_of(request: web.Request) -> Visitor | None:
    """Return who sent the request, by its token or else by its session cookie."""
    runtime = request.app[RUNTIME]
    if role := role_of(runtime, token_of(request)):
        return Visitor(_TOKEN_SENDER, role)
    code = request.cookies.get(COOKIE)
    if not code:
        return None

    def from_session() -> Visitor | None:
        session = logins.find(LoginKind.SESSION, code, runtime.now())
        if session and (role := _current_role(runtime, session)):
            return Visitor(session.person or _TOKEN_SENDER, role, logins.digest(f"csrf {code}"))
        return None

    return await runtime.store.read(from_session)


def _current_role(runtime: Runtime, login: Login) -> Role | None:
    """Return the role that a login gives: none once its token has changed, or its person is no admin."""
    settings = runtime.settings
    if login.person and login.person not in people.admins(settings.admins):
        return None
    for token in (settings.api_token, settings.read_token):
        if login.token_digest == logins.digest(token):
            return role_of(runtime, token)
    return None


async def form_of(request: web.Request) -> dict[str, str]:
    """Return the fields of a posted form. Refuses one that the browser says came from another site."""
    if request.headers.get("Sec-Fetch-Site", "same-origin") not in ("same-origin", "none"):
        raise HttpRefusal(403, "web.forged")
    body = await read_body(request, _MAX_FORM_BYTES)
    try:
        return dict(parse_qsl(body.decode(errors="replace"), max_num_fields=_MAX_FORM_FIELDS))
    except ValueError:
        raise HttpRefusal(400, "http.unreadable") from None


async def checked_form(request: web.Request) -> tuple[Visitor, dict[str, str]]:
    """Return the visitor and the form of a request that may change something, if its CSRF token is right."""
    visitor = await visitor_of(request)
    if not visitor:
        raise unauthorized()
    form = await form_of(request)
    if not matches_secret(form.get("csrf", ""), visitor.csrf):
        raise HttpRefusal(403, "web.forged")
    return visitor, form


async def open_session(runtime: Runtime, token: str, link_code: str) -> str | None:
    """Open a session if the token or the login link is good, and return its code. The link is then spent."""
    now = runtime.now()

    def from_token() -> str:
        return logins.issue(LoginKind.SESSION, logins.digest(token), None, now)

    def from_link() -> str | None:
        link = logins.find(LoginKind.LINK, link_code, now)
        if not link:
            return None
        logins.revoke(link_code)
        if not _current_role(runtime, link):
            return None
        return logins.issue(LoginKind.SESSION, link.token_digest, link.person, now)

    if role_of(runtime, token):
        return await runtime.store.write(from_token)
    # Read first, so that a stranger's guesses never take the writer's time.
    if await runtime.store.read(lambda: logins.find(LoginKind.LINK, link_code, now)):
        return await runtime.store.write(from_link)
    return None
