"""Health, the webhook bot, and jobs and tasks as JSON."""

import asyncio
import re
from contextlib import suppress
from functools import partial
from typing import cast

from aiohttp import web

from bot import commands, conversation, shapes, views
from bot.channels.base import Incoming
from bot.channels.bridge import drawing
from bot.locales import hide_url_passwords
from bot.reply import Reply
from bot.web import bridged
from bot.web.auth import matches_secret, require, role_of, token_of, unauthorized
from bot.web.base import RUNTIME, HttpRefusal, job_named, json_response, parse_number
from bot.web.bodies import off_loop_if_large, read_body
from bot.web.parsing import parse_json
from scheduler import fields
from scheduler.reasons import Refusal
from storage import jobs, tasks
from storage.queries import dashboard
from storage.states import Trigger

routes = web.RouteTableDef()
CLOSING = web.AppKey("closing", asyncio.Event)
LONGEST_WAIT = 600
SENDER = "http:token"


@routes.get("/healthz")
async def health(request: web.Request) -> web.Response:
    checks = request.app[RUNTIME].health()
    ok = all(checks.values())
    return json_response(cast(shapes.Health, {"ok": ok, **checks}), 200 if ok else 503)


@routes.post("/chat")
async def chat(request: web.Request) -> web.Response:
    """Answer one message. The bridge's token is accepted here, and by no other route."""
    runtime = request.app[RUNTIME]
    is_bridged = matches_secret(token_of(request), runtime.settings.bridge_token)
    if not is_bridged:
        require(request, "admin")
    body = await read_body(request)
    try:
        given = await off_loop_if_large(body, partial(parse_json, body, runtime.settings.hook_depth))
        text, dry_run = fields.text(given["text"]), given.get("dry_run", False)
    except (ValueError, LookupError, TypeError, Refusal):
        raise Refusal("http.chat_shape") from None
    if not isinstance(dry_run, bool):  # a guess at what "no" means could make a change
        raise Refusal("http.dry_run_shape")
    key = request.headers.get("Idempotency-Key")
    if is_bridged:
        incoming = bridged.read_message(text, given, key)
    else:
        incoming = Incoming(text, SENDER, id=f"http:{key!a}" if key else None, trusted=True)
    answer = await conversation.respond(runtime, incoming, dry_run=dry_run)
    if answer is None:
        return json_response(shapes.ChatAnswer(text=runtime.tr()("http.repeated"), understood=[], asks=False))
    reply = answer.reply
    understood = [
        shapes.Understood(verb=each.verb, job=each.job, command=each.command) for each in answer.understood
    ]
    result = shapes.ChatAnswer(text=reply.text, understood=understood, asks=answer.asks)
    if reply.refused:
        result["error"] = reply.text
    if is_bridged:
        result["markdown"] = await asyncio.to_thread(drawing.markdown, reply, asks=answer.asks)
    return json_response(result, _status(reply, 200))


@routes.get("/api/jobs")
async def list_jobs(request: web.Request) -> web.Response:
    runtime = require(request, "reader")
    is_admin = role_of(runtime, token_of(request)) == "admin"

    def answer() -> web.Response:
        found = views.jobs(jobs.live(), runtime.catalog, runtime.tr())
        if not is_admin:
            for job in found:
                job["params"] = {key: _without_password(value) for key, value in job["params"].items()}
        return json_response(found)

    return await runtime.store.read(answer)


def _without_password(value: object) -> object:
    return hide_url_passwords(value) if isinstance(value, str) else value


@routes.get("/api/tasks")
async def list_tasks(request: web.Request) -> web.Response:
    runtime, query = require(request, "reader"), request.query
    most = fields.at_key("limit", fields.whole(1, 1000), query.get("limit", 1000))
    before = query.get("before", "").lstrip("Tt")
    below = fields.at_key("before", fields.whole(1, 10**18), before) if before else None

    def read() -> web.Response:
        job = job_named(name) if (name := query.get("job")) else None
        found = dashboard.page_of_tasks(job.id if job else None, below, most)
        return json_response(views.tasks(found, runtime.catalog, runtime.tr()))

    return await runtime.store.read(read)


@routes.get("/api/explain")
async def explain(request: web.Request) -> web.Response:
    runtime, query = require(request, "reader"), dict(request.query)
    # In a URL, the + of an offset reads as a space.
    query["after"] = re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", query.get("after", ""))
    pairs = [f"{key}={query[key]}" for key in ("tz", "after", "count") if query.get(key)]
    caller = commands.Caller(SENDER, "reader", lang=runtime.settings.lang, json=True)
    reply = await commands.perform(runtime, ["explain", query.get("schedule", ""), *pairs], caller)
    return json_response(reply.data, _status(reply, 422))


@routes.get("/api/openapi.json")
async def describe(_: web.Request) -> web.Response:
    from bot.web import openapi

    return json_response(await asyncio.to_thread(openapi.describe))


@routes.get("/metrics")
async def show_metrics(request: web.Request) -> web.Response:
    runtime = require(request, "reader")

    def read() -> bytes:
        from bot.web import metrics

        return metrics.render(runtime)

    kind = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
    return web.Response(body=await runtime.store.read(read), headers=kind)


@routes.get("/api/tasks/{task}")
async def show_task(request: web.Request) -> web.Response:
    """Show one task. A job's secret opens the tasks that webhooks made for that job, and no others."""
    runtime, token = request.app[RUNTIME], token_of(request)
    task_id = parse_number(request.match_info["task"])

    def opens() -> bool:
        task = tasks.by_id(task_id)
        job = jobs.by_id(task.job_id) if task and task.trigger is Trigger.WEBHOOK else None
        return bool(job and not job.is_removed and matches_secret(token, job.hook_secret))

    allowed = role_of(runtime, token) is not None
    if token and not allowed:
        allowed = await runtime.store.read(opens)
    if not allowed:
        raise unauthorized()
    return json_response(await wait_for_task(request, task_id, wait_of(request)))


def wait_of(request: web.Request) -> float:
    """Return the seconds that `?wait=` asks for: a number or a duration, or with no value the longest."""
    if not request.query_string or "wait" not in request.query:
        return 0
    text = request.query["wait"]
    if not text:
        return LONGEST_WAIT
    if text[-1].isdigit():
        text += "s"
    return min(fields.at_key("wait", fields.duration, text), LONGEST_WAIT)


async def wait_for_task(request: web.Request, task_id: int, wait: float) -> shapes.Task:
    """Return the task's JSON once it has ended or the wait is over. Any machine may end it, so this polls."""
    runtime, closing, loop = request.app[RUNTIME], request.app[CLOSING], asyncio.get_running_loop()
    until, pause = loop.time() + wait, 0.02
    while task := await runtime.store.read(lambda: tasks.by_id(task_id)):
        if task.finished_at or loop.time() >= until or closing.is_set() or not request.transport:
            return await runtime.store.read(partial(views.task, task, runtime.catalog, runtime.tr()))
        pause = min(pause * 1.5, 0.5)
        with suppress(TimeoutError):
            async with asyncio.timeout(min(pause, until - loop.time())):
                await closing.wait()
    raise HttpRefusal(404, "http.no_task", task=request.match_info.get("task", "")[:30])


async def stop_waiting(app: web.Application) -> None:
    app[CLOSING].set()


def _status(reply: Reply, if_refused: int) -> int:
    if not isinstance(reply, commands.Refused):
        return 200
    return {"database.unavailable": 503, "command.bug": 500}.get(reply.code, if_refused)
