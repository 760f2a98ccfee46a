"""`/ping/KEY`: the ping API of Healthchecks, so that its clients work unchanged."""

import re
from typing import Literal

from aiohttp import web

from bot.web.base import RUNTIME, HttpRefusal
from scheduler.triggers import pings
from storage import jobs
from storage.models import Job

BODY_LIMIT = 100_000
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_WORDS: dict[str, Literal["start", "log", "fail"]] = {"start": "start", "log": "log", "fail": "fail"}


async def receive(request: web.Request) -> web.Response:
    runtime, key = request.app[RUNTIME], request.match_info["key"].lower()
    await runtime.store.read(lambda: _monitor(key))
    word = request.match_info.get("signal") or "0"
    rid = request.query.get("rid", "").lower() or None
    if word not in _WORDS and not (re.fullmatch(r"[0-9]{1,3}", word) and int(word) <= 255):
        raise HttpRefusal(400, "hook.ping_signal")
    if rid and not _UUID.fullmatch(rid):
        raise HttpRefusal(400, "hook.ping_rid")
    body = bytearray()
    async for chunk in request.content.iter_any():  # a log's end says what went wrong, so that is kept
        body += chunk
        del body[:-BODY_LIMIT]

    def store() -> None:
        log = body.decode(errors="replace")
        pings.ping(_monitor(key), runtime.catalog, runtime.now(), _WORDS.get(word) or int(word), rid, log)

    await runtime.store.write(store)
    return web.Response(text="OK", headers={"Ping-Body-Limit": str(BODY_LIMIT), "Cache-Control": "no-store"})


def _monitor(key: str) -> Job:
    if _UUID.fullmatch(key) and (job := jobs.by_ping_key(key)) and job.is_monitor:
        return job
    raise HttpRefusal(404, "http.not_found")
