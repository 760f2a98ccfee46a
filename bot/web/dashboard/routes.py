"""The dashboard's addresses. Pages only read; whatever changes something is a command."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote

from aiohttp import web

from bot import links
from bot.web.auth import unauthorized
from bot.web.base import RUNTIME, HttpRefusal, parse_number
from bot.web.dashboard import actions, pages, visitors
from bot.web.dashboard.pages.request import PageRequest
from bot.web.dashboard.templating import CHOICES, FOLDER, HEADERS, render_page, root_of, translator_of
from bot.web.dashboard.visitors import COOKIE, Visitor
from scheduler.reasons import Reason
from storage import logins
from storage.logins import LoginKind

routes = web.RouteTableDef()


def is_browser(request: web.Request) -> bool:
    """Tell whether to answer with a page. Some HTTP libraries accept HTML too, so the route decides first."""
    for_programs = request.path.startswith(("/api/", "/hooks/", "/ping/", "/chat", "/metrics"))
    return "text/html" in request.headers.get("Accept", "") and not for_programs


def _page(
    template: str, read: Callable[[PageRequest], dict[str, Any]]
) -> Callable[..., Awaitable[web.Response]]:
    async def show(request: web.Request) -> web.Response:
        runtime, visitor = request.app[RUNTIME], await visitors.visitor_of(request)
        task_id, key = parse_number(request.match_info.get("task", "")), request.query.get("key", "")
        if not visitor and not (task_id and links.opens_task(runtime.settings, task_id, key, runtime.now())):
            if not is_browser(request):
                raise unauthorized()
            return _redirect(request, _login_page(request, expired=bool(key)))
        page_request = PageRequest(
            runtime, visitor, translator_of(request), {**request.query, **request.match_info}
        )

        def make() -> web.Response:
            try:
                return render_page(request, template, visitor=visitor, **read(page_request))
            except HttpRefusal as denied:
                return failure(request, denied.status, denied.reason, visitor)

        return await runtime.store.read(make)

    return show


def _login_page(request: web.Request, *, expired: bool) -> str:
    """Return the address of a login page that leads back to the page that was asked for."""
    wanted = quote(request.rel_url.raw_path[1:])
    if not wanted:
        return "login"
    return f"login?to={wanted}&expired" if expired else f"login?to={wanted}"


def failure(request: web.Request, status: int, why: Reason, visitor: Visitor | None = None) -> web.Response:
    title = "web.missing" if status == 404 else "web.failed"
    return render_page(request, "failure", status, visitor=visitor, title=title, why=why)


for _path, (_template, _read) in pages.PAGES.items():
    routes.get(_path)(_page(_template, _read))


@routes.get(r"/static/{file:[a-z_]+\.(?:css|js|svg)}")
async def static(request: web.Request) -> web.StreamResponse:
    return web.FileResponse(
        FOLDER / "static" / request.match_info["file"], headers=HEADERS | {"Cache-Control": "no-cache"}
    )


@routes.get("/login")
async def login_form(request: web.Request) -> web.Response:
    """Show the login form. For a login link it is only a button, lest a chat's preview spend the link."""
    code, to = request.query.get("code"), request.query.get("to", "")
    error = "web.link_expired" if "expired" in request.query else None
    return await asyncio.to_thread(render_page, request, "login", code=code, to=to, error=error)


@routes.post("/login")
async def log_in(request: web.Request) -> web.Response:
    form = await visitors.form_of(request)
    token, to = form.get("token", "").strip(), form.get("to", "")
    if not (session := await visitors.open_session(request.app[RUNTIME], token, form.get("code", ""))):
        error = "web.wrong_token" if token else "web.link_expired"
        return await asyncio.to_thread(render_page, request, "login", 401, code=None, to=to, error=error)
    if earlier := request.cookies.get(COOKIE):
        # The browser is about to forget that session, so nobody could log it out.
        await request.app[RUNTIME].store.write(lambda: logins.revoke(earlier))
    response = _redirect(request, to)
    secure = request.secure or request.headers.get("X-Forwarded-Proto") == "https"
    response.set_cookie(
        COOKIE,
        session,
        max_age=logins.LIFETIME[LoginKind.SESSION],
        httponly=True,
        samesite="Lax",
        secure=secure,
    )
    return response


@routes.post("/logout")
async def log_out(request: web.Request) -> web.Response:
    if await visitors.visitor_of(request):
        await visitors.checked_form(request)
        await request.app[RUNTIME].store.write(lambda: logins.revoke(request.cookies[COOKIE]))
    return _redirect(request, "login")


@routes.post("/prefer")
async def prefer(request: web.Request) -> web.Response:
    form = await visitors.form_of(request)
    response = _redirect(request, form.get("to", ""))
    for name, choices in CHOICES.items():
        if form.get(name) in choices:
            response.set_cookie(f"cronbeat_{name}", form[name], max_age=365 * 86400, samesite="Lax")
    return response


routes.post("/do")(actions.do)
routes.post("/say")(actions.say)
routes.post("/explain")(actions.explain)
routes.post("/add")(actions.save)


def _redirect(request: web.Request, to: str) -> web.Response:
    """Redirect to one of our pages. The address starts with a dot, so no `to` can lead to another site."""
    return web.Response(status=303, headers={"Location": root_of(request) + re.sub(r"[^!-~]", "", to)})
