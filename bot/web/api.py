"""Health, the webhook bot, and jobs and tasks as JSON."""

import asyncio
from contextlib import suppress
from typing import Any

from aiohttp import web

from bot.channels.base import Incoming
from bot.runtime import Runtime
from bot.web import door
from bot.web.door import RUNTIME, Denied, answer, require
from scheduler import fields
from scheduler.coded import Refusal
from storage import jobs, tasks

routes = web.RouteTableDef()
CLOSING = web.AppKey("closing", asyncio.Event)
LONGEST_WAIT = 600


@routes.get("/healthz")
async def health(request: web.Request) -> web.Response:
    checks = request.app[RUNTIME].health()
    return answer({"ok": all(checks.values()), **checks}, 200 if all(checks.values()) else 503)


@routes.post("/chat")
async def chat(request: web.Request) -> web.Response:
    runtime = require(request, "admin")
    try:
        text = fields.text(door.parse_json(await door.body_of(request), runtime.settings.hook_depth)["text"])
    except (ValueError, LookupError, TypeError, Refusal):
        raise Refusal("http.chat_shape") from None
    key = request.headers.get("Idempotency-Key")
    reply = await runtime.handle(Incoming(text, "http:token", id=key and f"http:{key!a}", trusted=True))
    if reply is None:
        return answer({"text": runtime.words()("http.repeated")})
    return answer({"text": reply.text} | ({"error": reply.text} if reply.refused else {}))


@routes.get("/api/jobs")
async def list_jobs(request: web.Request) -> web.Response:
    return answer(await _data(require(request, "reader"), "list"))


@routes.get("/api/tasks")
async def list_tasks(request: web.Request) -> web.Response:
    return answer(await _data(require(request, "reader"), "tasks"))


@routes.get("/api/tasks/{task}")
async def show_task(request: web.Request) -> web.Response:
    """A job's secret opens the tasks that webhooks made for that job, and no others."""
    runtime, token = request.app[RUNTIME], door.token_of(request)
    task_id = door.task_number(request.match_info["task"])

    def opens() -> bool:
        task = tasks.by_id(task_id)
        job = jobs.by_id(task.job_id) if task and task.trigger == "hook" else None
        return bool(job and job.key and door.same(token, job.hook_secret))

    if not door.role_of(runtime, token) and not (token and await runtime.store.read(opens)):
        raise door.unauthorized()
    return answer(await ended(request, task_id, wait_of(request)))


def wait_of(request: web.Request) -> float:
    """`?wait=` as seconds or a duration. With no value, it is the longest."""
    if (text := request.query.get("wait") if request.query_string else None) is None:
        return 0
    text = f"{text}s" if text[-1:].isdigit() else text or f"{LONGEST_WAIT}s"
    return min(fields.at_key("wait", fields.duration, text), LONGEST_WAIT)


async def ended(request: web.Request, task_id: int, wait: float) -> Any:
    """The task's JSON, once it has ended or the wait is over. Any machine may end it, so this polls."""
    runtime, closing, loop = request.app[RUNTIME], request.app[CLOSING], asyncio.get_running_loop()
    until, pause = loop.time() + wait, 0.02
    while task := await runtime.store.read(lambda: tasks.by_id(task_id)):
        if task.finished_at or loop.time() >= until or closing.is_set() or not request.transport:
            return await _data(runtime, f"task T{task_id}")
        with suppress(TimeoutError):
            await asyncio.wait_for(closing.wait(), min(pause := min(pause * 1.5, 0.5), until - loop.time()))
    raise Denied(404, "http.no_task", task=request.match_info.get("task", "")[:30])


async def stop_waiting(app: web.Application) -> None:
    app[CLOSING].set()


async def _data(runtime: Runtime, command: str) -> Any:
    reply = await runtime.handle(Incoming(command, "http:token", trusted=True))
    return reply and reply.data
