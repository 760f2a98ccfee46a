"""`POST /hooks/JOB`: a webhook becomes a stored task. A hot path."""

import asyncio
import unicodedata
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from bot.runtime import Runtime
from bot.web import api
from bot.web.base import HttpRefusal, json_response
from bot.web.payloads import Body, ignored, understand
from bot.web.senders import LARGE, Delivery
from scheduler.definitions import options_of
from scheduler.reasons import Refusal
from scheduler.triggers import requests
from storage import jobs, task_queue
from storage.db import signals
from storage.models import Job
from storage.states import Trigger


class _Doubt(Exception):
    """Decide again, on the job as it is stored now."""


@dataclass(slots=True)
class _Allowance:
    """A minute's worth of tasks, which fills up again evenly. Only the writer's thread touches it."""

    left: float
    at: float

    def spend(self, rate: int, now: float) -> None:
        self.left, self.at = min(rate, self.left + max(now - self.at, 0) * rate / 60), now
        if self.left < 1:
            raise HttpRefusal(429, "hook.rate", limit=rate, retry_after=int((1 - self.left) * 60 / rate) + 1)
        self.left -= 1


@dataclass(frozen=True, slots=True, eq=False)
class _Hook:
    """A job as it was read. Deliveries that wait for the same commit are stored together."""

    runtime: Runtime
    job: Job
    allowance: _Allowance
    version: int | None = None  # of all jobs, when it was read; None if that was for this very delivery

    def __call__(self, asked: list[requests.TaskRequest]) -> list[int | Refusal]:
        if self.version is not None and self.version != signals.counts()["jobs"]:
            raise _Doubt
        now = self.runtime.now()
        spend = partial(self.allowance.spend, self.runtime.settings.hook_rate, now)
        return requests.start_all(
            self.job, self.runtime.catalog, now, Trigger.WEBHOOK, asked, check_rate=spend
        )


class Hooks:
    """Jobs are remembered to save a read, but never trusted: the transaction that stores a task checks that
    no job has changed since, and every other answer comes from a fresh read."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._known: dict[str, _Hook] = {}
        self._allowances: dict[int, _Allowance] = {}

    async def receive(self, request: web.Request) -> web.Response:
        name = unicodedata.normalize("NFKC", request.match_info["job"]).casefold()
        runtime = self._runtime
        delivery = Delivery(request, runtime)
        if known := self._known.get(name):
            try:
                await delivery.authenticate(known.job.hook_secret)
                return await self._deliver(delivery, known)
            except (Refusal, _Doubt) as why:
                if why.args[:1] == ("http.too_large",):  # part of the body is gone
                    raise
        version, job = await runtime.store.read(lambda: _look_up(name))
        await delivery.authenticate(job.hook_secret if job else None)
        if not job:
            raise HttpRefusal(404, "job.unknown", name=name[:100], hint=None)
        allowance = self._allowances.setdefault(job.id, _Allowance(runtime.settings.hook_rate, runtime.now()))
        self._known[name] = _Hook(runtime, job, allowance, version)
        return await self._deliver(delivery, _Hook(runtime, job, allowance))

    async def _deliver(self, delivery: Delivery, hook: _Hook) -> web.Response:
        runtime, request, job, version = self._runtime, delivery.request, hook.job, hook.version
        wait = api.wait_of(request)
        raw = await delivery.read()
        body = (
            await asyncio.to_thread(understand, delivery, raw)
            if len(raw) > LARGE
            else understand(delivery, raw)
        )
        pinged = request.headers.get("X-GitHub-Event") == "ping"
        options = options_of(job, runtime.catalog)
        if why := "ping" if pinged else ignored(delivery.event(body.fields), body.fields, options):
            if version is not None:
                raise _Doubt
            return json_response({"id": None, "ignored": why})
        key = delivery.key(body.fields)
        try:
            task_id = await self._start(hook, body, key)
        except Refusal:
            # A delivery that made a task gets that task, whatever would be said to a new one.
            since = runtime.now() - requests.KEY_LIFE
            if version is not None or not key:
                raise
            if not (earlier := await runtime.store.write(lambda: task_queue.with_keys(job.id, [key], since))):
                raise
            task_id = earlier[key]
        headers = {"Location": f"{runtime.settings.public_url}/api/tasks/T{task_id}"}
        if not wait:
            return json_response({"id": f"T{task_id}"}, 202, headers)
        task = await api.wait_for_task(request, task_id, wait)
        return json_response(task, 200 if task["finished_at"] else 202, headers)

    async def _start(self, hook: _Hook, body: Body, key: str | None) -> int:
        runtime, catalog, job, given = self._runtime, self._runtime.catalog, hook.job, body.items
        if job.is_monitor:
            raise Refusal("hook.monitor", name=job.name)
        for param in body.params:
            if catalog.skill(job.skill).admin_only:
                raise Refusal("hook.admin_only", skill=job.skill)
            if param not in options_of(job, catalog).hook_params:
                raise Refusal("hook.param", key=param[:100], name=job.name)
        items_json = None if given is None else "[]"
        if given:
            items_json = await asyncio.to_thread(requests.check_items, catalog.skill(job.skill), given)
        return await runtime.store.write_together(
            hook, requests.TaskRequest(body.params, items_json, body.payload, key)
        )


def _look_up(name: str) -> tuple[int, Job | None]:
    """In this order, a change in between makes the job look stale, never fresh."""
    return signals.counts()["jobs"], jobs.by_name(name) if name.isprintable() else None
