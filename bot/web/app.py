"""The routes of the HTTP server, and the one place where a failure becomes an answer."""

import asyncio

from aiohttp import web
from aiohttp.typedefs import Handler

from bot import shapes
from bot.runtime import Runtime
from bot.web import api, pings
from bot.web.base import RUNTIME, HttpRefusal, json_response
from bot.web.dashboard import routes as dashboard
from bot.web.hooks import Hooks
from scheduler.log import log_bug
from scheduler.reasons import Reason, Refusal, make_reason
from storage.db.errors import Unavailable

_REFUSAL_STATUSES = {"task.backlog": 429, "hook.paused": 409}
_ROUTER_SAYS = {404: "http.not_found", 405: "http.method", 413: "http.too_large"}


def make_app(runtime: Runtime) -> web.Application:
    app = web.Application(middlewares=[_failures])
    app[RUNTIME], app[api.CLOSING] = runtime, asyncio.Event()
    app.on_shutdown.append(api.stop_waiting)
    app.add_routes([web.post("/hooks/{job}", Hooks(runtime).receive), *api.routes, *dashboard.routes])
    for path in ("/ping/{key}", "/ping/{key}/{signal:[^/]*}"):
        app.add_routes([web.get(path, pings.receive), web.post(path, pings.receive)])
    for channel in runtime.channels.values():
        app.add_routes(channel.routes())
    return app


@web.middleware
async def _failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    headers: dict[str, str] = {}
    why: Reason
    try:
        return await handler(request)
    except HttpRefusal as denied:
        status, why = denied.status, denied.reason
    except Refusal as refusal:
        status, why = _REFUSAL_STATUSES.get(refusal.code, 422), refusal.reason
    except Unavailable:
        status, why = (
            503,
            make_reason("http.unavailable"),
        )  # the cause may name a host, and anyone can be asking
    except web.HTTPError as error:
        status = error.status
        why = make_reason(_ROUTER_SAYS.get(status, "http.unreadable"), limit=request.client_max_size)
        headers = {"Allow": error.headers["Allow"]} if status == 405 else {}
    except (web.RequestPayloadError, ConnectionError):
        status, why = 400, make_reason("http.unreadable")
    except web.HTTPException:
        raise
    except Exception:
        route = request.match_info.route.resource  # its pattern, because a path can hold a key
        log_bug("a request failed", route=route and route.canonical)
        status, why = 500, make_reason("http.failed")
    if dashboard.is_browser(request):
        return await asyncio.to_thread(dashboard.failure, request, status, why)
    if status in (429, 503):
        headers["Retry-After"] = str(why.get("retry_after", 5))
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return json_response(shapes.Error(error=request.app[RUNTIME].tr().of(why)), status, headers)
