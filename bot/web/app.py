"""Collects the routes, and turns every failure into an answer."""

import asyncio
import re
from collections.abc import Awaitable

from aiohttp import web
from aiohttp.hdrs import EXPECT
from aiohttp.typedefs import Handler

from bot import shapes
from bot.runtime import Runtime
from bot.web import api, files, pings
from bot.web.base import RUNTIME, HttpRefusal, json_response
from bot.web.dashboard import routes as dashboard
from bot.web.dashboard import task_files
from bot.web.webhooks.route import Webhooks
from scheduler.log import log_bug
from scheduler.reasons import Reason, Refusal, make_reason
from storage.db.errors import Unavailable

_WEBHOOKS = web.AppKey("webhooks", Webhooks)
_HOOK_ROUTE = "/hooks/{job}"
_PLAIN_HOOK_PATH = re.compile(r"/hooks/([\w-]+)")
_STATUS_BY_CODE = {"task.backlog": 429, "hook.paused": 409}
_CODE_BY_STATUS = {404: "http.not_found", 405: "http.method", 413: "http.too_large"}


def make_app(runtime: Runtime) -> web.Application:
    app = web.Application(middlewares=[_middleware])
    app[RUNTIME] = runtime
    app[_WEBHOOKS] = Webhooks(runtime)
    app[api.CLOSING] = asyncio.Event()
    app.on_shutdown.append(api.stop_waiting)
    app.add_routes([web.post(_HOOK_ROUTE, _receive_webhook), *api.routes, *dashboard.routes])
    app.add_routes([web.get("/files/{token}", files.download), *task_files.routes])
    for path in ("/ping/{key}", "/ping/{key}/{signal:[^/]*}"):
        app.add_routes([web.get(path, pings.receive), web.post(path, pings.receive)])
    for channel in runtime.channels.values():
        app.add_routes(channel.routes())
    return app


def with_webhook_shortcut(app: web.Application, dispatch: Handler) -> Handler:
    """Return a handler that takes plain webhooks straight to `Webhooks`, and gives `dispatch` all else.

    aiohttp's router and middlewares are a tenth of a webhook's cost. A plain one has arrived whole, with
    no query and no `Expect`. So it needs neither the body's timeout nor anything that the router does.
    """
    runtime, webhooks = app[RUNTIME], app[_WEBHOOKS]

    def handle(request: web.Request) -> Awaitable[web.StreamResponse]:
        url = request.rel_url
        found = _PLAIN_HOOK_PATH.fullmatch(url.path_safe)
        is_plain = not url.raw_query_string and request.content.is_eof() and EXPECT not in request.headers
        if found and is_plain and request.method == "POST":
            return _answer_failures(runtime, request, _HOOK_ROUTE, webhooks.receive(request, found[1]))
        return dispatch(request)

    return handle


async def _receive_webhook(request: web.Request) -> web.Response:
    return await request.app[_WEBHOOKS].receive(request, request.match_info["job"])


@web.middleware
async def _middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Give a routed request its body's timeout, and an answer if it fails."""
    resource = request.match_info.route.resource
    route = resource.canonical if resource else None
    handling = handler(request) if request.content.is_eof() else _with_body_timeout(request, handler)
    return await _answer_failures(request.app[RUNTIME], request, route, handling)


async def _with_body_timeout(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Handle a request, but refuse it if its body has not arrived within `CRONBEAT_HTTP_TIMEOUT`."""
    content = request.content
    timeout = request.app[RUNTIME].settings.http_timeout

    def give_up() -> None:
        if not content.is_eof():
            content.set_exception(TimeoutError())

    timer = asyncio.get_running_loop().call_later(timeout, give_up)
    try:
        return await handler(request)
    except TimeoutError as error:
        if error is not content.exception():
            raise
        raise HttpRefusal(408, "http.too_slow", timeout=timeout) from None
    finally:
        timer.cancel()


async def _answer_failures(
    runtime: Runtime, request: web.Request, route: str | None, handling: Awaitable[web.StreamResponse]
) -> web.StreamResponse:
    """Answer an exception with its status and its reason: as a page for a browser, and else as JSON.

    A bug is logged with `route`, the path's pattern, because the path itself can hold a key.
    """
    headers: dict[str, str] = {}
    why: Reason
    try:
        return await handling
    except HttpRefusal as refusal:
        status, why = refusal.status, refusal.reason
    except Refusal as refusal:
        status, why = _STATUS_BY_CODE.get(refusal.code, 422), refusal.reason
    except Unavailable:  # its cause may name a host, and anyone can be asking
        status, why = 503, make_reason("http.unavailable")
    except web.HTTPError as error:
        status = error.status
        why = make_reason(_CODE_BY_STATUS.get(status, "http.unreadable"), limit=request.client_max_size)
        if status == 405:
            headers["Allow"] = error.headers["Allow"]
    except (web.RequestPayloadError, ConnectionError):
        status, why = 400, make_reason("http.unreadable")
    except web.HTTPException:
        raise
    except Exception:
        log_bug("a request failed", route=route)
        status, why = 500, make_reason("http.failed")
    if dashboard.is_browser(request):
        return await asyncio.to_thread(dashboard.failure, request, status, why)
    if status in (429, 503):
        headers["Retry-After"] = str(why.get("retry_after", 5))
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return json_response(shapes.Error(error=runtime.tr().of(why)), status, headers)
