"""`POST /hooks/JOB`: a webhook becomes a stored task. A hot path."""

import asyncio
import unicodedata
from dataclasses import dataclass

from aiohttp import web

from bot.runtime import Runtime
from bot.web import api
from bot.web.door import Denied, answer
from bot.web.payloads import Body, ignored, understand
from bot.web.senders import LARGE, Delivery
from scheduler.coded import Refusal
from scheduler.definitions import options_of
from scheduler.pipeline import control, monitors
from storage import jobs, signals, tasks
from storage.models import Job


class _Doubt(Exception):
    """Decide again, on the job as it is stored now."""


@dataclass(slots=True)
class _Allowance:
    """A minute's worth of tasks, which fills up again evenly. Only the writer's thread touches it."""

    left: float
    at: float
    newest: int = 0

    def spend(self, task_id: int, rate: int, now: float) -> None:
        if task_id <= self.newest:  # a repeated delivery is free
            return
        self.left, self.at = min(rate, self.left + max(now - self.at, 0) * rate / 60), now
        if self.left < 1:
            raise Denied(429, "hook.rate", limit=rate, retry_after=int((1 - self.left) * 60 / rate) + 1)
        self.left, self.newest = self.left - 1, task_id


class Hooks:
    """Jobs are remembered to save a read, but never trusted: the transaction that stores a task checks that
    no job has changed since, and every other answer comes from a fresh read."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._known: dict[str, tuple[int, Job]] = {}
        self._allowances: dict[int, _Allowance] = {}

    async def receive(self, request: web.Request) -> web.Response:
        name = unicodedata.normalize("NFKC", request.match_info["job"]).casefold()
        delivery = Delivery(request, self._runtime)
        if known := self._known.get(name):
            try:
                await delivery.authenticate(known[1].hook_secret)
                return await self._deliver(delivery, known[1], known[0])
            except (Refusal, _Doubt) as why:
                if why.args[:1] == ("http.too_large",):  # part of the body is gone
                    raise
        version, job = await self._runtime.store.read(lambda: _look_up(name))
        await delivery.authenticate(job.hook_secret if job else None)
        if not job:
            raise Denied(404, "job.unknown", name=name[:100], hint=None)
        self._known[name] = version, job
        return await self._deliver(delivery, job, None)

    async def _deliver(self, delivery: Delivery, job: Job, version: int | None) -> web.Response:
        runtime, request = self._runtime, delivery.request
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
            return answer({"id": None, "ignored": why})
        key = delivery.key(body.fields)
        try:
            task_id = await self._start(job, version, body, key)
        except Refusal:
            # A delivery that made a task gets that task, whatever would be said to a new one.
            since = runtime.now() - control.KEY_LIFE
            if version is not None or not key:
                raise
            if not (earlier := await runtime.store.write(lambda: tasks.with_key(job.id, key, since))):
                raise
            task_id = earlier
        headers = {"Location": f"{runtime.settings.public_url}/api/tasks/T{task_id}"}
        if not wait:
            return answer({"id": f"T{task_id}"}, 202, headers)
        task = await api.ended(request, task_id, wait)
        return answer(task, 200 if task["finished_at"] else 202, headers)

    async def _start(self, job: Job, version: int | None, body: Body, key: str | None) -> int:
        runtime, given = self._runtime, body.items
        catalog, now, rate = runtime.catalog, runtime.now(), runtime.settings.hook_rate
        if job.pause_ends(now):
            raise Denied(409, "hook.paused", name=job.name)
        if job.skill == monitors.SKILL:
            raise Refusal("hook.monitor", name=job.name)
        for param in body.params:
            if catalog.skill(job.skill).admin_only:
                raise Refusal("hook.admin_only", skill=job.skill)
            if param not in options_of(job, catalog).hook_params:
                raise Refusal("hook.param", key=param[:100], name=job.name)
        if given:
            given = await asyncio.to_thread(control.check_items, catalog.skill(job.skill), given)
        allowance = self._allowances.get(job.id) or self._allowances.setdefault(job.id, _Allowance(rate, now))

        def store() -> int:
            if version is not None and version != signals.counts()["jobs"]:
                raise _Doubt
            task_id = control.start(
                job, catalog, now, "hook", params=body.params, given=given, payload=body.payload, key=key
            )
            allowance.spend(task_id, rate, now)
            return task_id

        return await runtime.store.write(store)


def _look_up(name: str) -> tuple[int, Job | None]:
    """In this order, a change in between makes the job look stale, never fresh."""
    return signals.counts()["jobs"], jobs.by_name(name) if name.isprintable() else None
