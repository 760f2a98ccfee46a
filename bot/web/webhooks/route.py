"""The handler of `POST /hooks/JOB`. A hot path."""

import asyncio
import hashlib
import json
import unicodedata
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from aiohttp import web

from bot import shapes
from bot.runtime import Runtime
from bot.web import api
from bot.web.base import HttpRefusal, json_response
from bot.web.bodies import BodyReader, off_loop_if_large
from bot.web.webhooks import filters, payloads
from bot.web.webhooks.credentials import WebhookRequest
from bot.web.webhooks.limits import PayloadQuota, RateLimit
from bot.web.webhooks.payloads import Body
from scheduler.config import Catalog, Options
from scheduler.config.catalog import param_named
from scheduler.config.untrusted import check_untrusted
from scheduler.definitions import options_of
from scheduler.reasons import Refusal
from scheduler.triggers import requests
from storage import jobs, task_queue
from storage.db import signals
from storage.models import KEY_LIFE, Job
from storage.states import Trigger


class _StaleJob(Exception):
    """The cached job may be out of date, so the request must be decided again on a fresh read."""


@dataclass(slots=True)
class _JobState:
    """What this process keeps for a job, whatever is edited in it."""

    rate: RateLimit
    # Slow checks take turns, so that one job's slow pattern or hung folder occupies one thread at most.
    checking: asyncio.Lock = field(default_factory=asyncio.Lock)


@dataclass(slots=True, eq=False)
class _Hook:
    """A job as it was read. Requests for the same one that wait for one commit are stored together."""

    runtime: Runtime
    job: Job
    state: _JobState
    cached_version: int | None = None  # of all jobs when it was read; None if it was read for this request
    catalog: Catalog = field(init=False)
    options: Options = field(init=False)

    def __post_init__(self) -> None:
        self.catalog = self.runtime.catalog
        self.options = options_of(self.job, self.catalog)

    @property
    def is_cached(self) -> bool:
        return self.cached_version is not None

    def store(self, wanted: list[requests.TaskRequest]) -> list[int | Refusal]:
        """Queue a task for each request. This runs in the transaction."""
        if self.is_cached and self.cached_version != signals.counts()["jobs"]:
            raise _StaleJob
        runtime = self.runtime
        now = runtime.now()
        spend = partial(self.state.rate.spend, runtime.settings.hook_rate, now)
        return requests.start_all(self.job, runtime.catalog, now, Trigger.WEBHOOK, wanted, check_rate=spend)


class Webhooks:
    """Turns webhooks into tasks.

    Jobs are cached to save a read, but only a stored task may rest on the cache: its transaction checks that
    no job has changed since. Every other answer comes from a fresh read.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._bodies = BodyReader(runtime.settings)
        self._quota = PayloadQuota(runtime.settings.keep_payloads)
        self._cache: dict[str, _Hook] = {}
        self._states: dict[int, _JobState] = {}

    async def receive(self, http: web.Request, job_name: str) -> web.Response:
        request = WebhookRequest(http, self._runtime, self._bodies)
        try:
            outcome = await self._accept(request, job_name)
        finally:
            request.close()  # the body is let go before any waiting for the task
        if isinstance(outcome, str):
            return json_response(shapes.WebhookIgnored(id=None, ignored=outcome))
        headers = {"Location": f"{self._runtime.settings.public_url}/api/tasks/T{outcome}"}
        if wait := api.wait_of(http):
            task = await api.wait_for_task(http, outcome, wait)
            return json_response(task, 200 if task["finished_at"] else 202, headers)
        headers["Content-Type"] = "application/json"
        return web.Response(body=b'{"id": "T%d"}' % outcome, status=202, headers=headers)

    async def _accept(self, request: WebhookRequest, job_name: str) -> int | str:
        """Return the ID of the request's task, or the word for why it is ignored."""
        runtime = self._runtime
        name = unicodedata.normalize("NFKC", job_name).casefold()
        cached = self._cache.get(name)
        if cached and cached.catalog is runtime.catalog:
            try:
                await request.authenticate(cached.job.hook_secret)
                return await self._decide(request, cached)
            except (Refusal, _StaleJob):
                if request.lost_body:
                    raise
        version, job = await runtime.store.read(lambda: _look_up(name))
        await request.authenticate(job.hook_secret if job else None)
        if not job:
            raise HttpRefusal(404, "job.unknown", name=name[:100], hint=None)
        if job.id not in self._states:
            self._states[job.id] = _JobState(RateLimit(runtime.settings.hook_rate, runtime.now()))
        self._cache[name] = _Hook(runtime, job, self._states[job.id], version)
        return await self._decide(request, _Hook(runtime, job, self._states[job.id]))

    async def _decide(self, request: WebhookRequest, hook: _Hook) -> int | str:
        """Start a task for a request that has proved itself, and return its ID or why there is none."""
        runtime, job = self._runtime, hook.job
        api.wait_of(request.http)  # a bad value must be refused before a task is stored
        raw = request.body or await request.read_body()
        body, ignored, key = await off_loop_if_large(raw, partial(self._examine, request, raw, hook.options))
        if ignored:
            if hook.is_cached:
                raise _StaleJob
            return ignored
        try:
            return await self._start(hook, body, key)
        except Refusal as refusal:
            if hook.is_cached:
                raise
            # A delivery that made a task gets that task, whatever would be said to a new one.
            if key:  # through the writer, which may hold the first copy of this delivery just now
                since = runtime.now() - KEY_LIFE
                earlier = await runtime.store.write(lambda: task_queue.with_keys(job.id, [key], since))
                if earlier:
                    return earlier[key]
            if refusal.code == "hook.paused" and request.is_from_gitlab:
                return "paused"  # GitLab switches a hook off after a few answers of 4xx
            raise

    def _examine(
        self, request: WebhookRequest, raw: bytes, options: Options
    ) -> tuple[Body, str | None, str | None]:
        """Return what the body holds, why it is ignored if it is, and the key that its copies share."""
        body = payloads.read(request, raw, options, self._runtime.settings)
        ignored = (
            "ping" if request.is_ping else filters.why_ignored(request.header_event, body.fields, options)
        )
        delivery_id = request.delivery_id or filters.alerts_id(body.fields, options)
        body.fields = None  # freed here, in the thread
        if not delivery_id:
            return body, ignored, None
        # Hashed, because a sender's text can be anything.
        digest = hashlib.sha256(delivery_id.encode(errors="surrogateescape")).hexdigest()
        return body, ignored, f"hook:{digest[:32]}"

    async def _start(self, hook: _Hook, body: Body, key: str | None) -> int:
        """Check the request, with all that is slow in a thread, and then store its task."""
        catalog, job = self._runtime.catalog, hook.job
        if job.is_monitor:
            raise Refusal("hook.monitor", name=job.name)
        params = job.params
        if body.params:
            _check_may_set(job, catalog, body.params)
            params = params | body.params
        if not catalog.patterns_checked(job.skill, params):
            async with hook.state.checking:  # the results are remembered for the transaction
                await asyncio.to_thread(catalog.snapshot, job.skill, params)
        items_json = None if body.items is None else "[]"
        if body.items:
            async with hook.state.checking:
                items_json = await asyncio.to_thread(
                    requests.check_items, catalog.skill(job.skill), body.items
                )
        if body.payload:
            await self._quota.reserve(len(body.payload))
        wanted = requests.TaskRequest(body.params, items_json, body.payload, key)
        return await self._runtime.store.write_together(hook.store, wanted)


def _check_may_set(job: Job, catalog: Catalog, params: dict[str, Any]) -> None:
    """Refuse parameters that the job does not open to webhooks, and values that only an admin may give."""
    if not params:
        return
    skill, allowed = catalog.skill(job.skill), options_of(job, catalog).hook_params
    if skill.admin_only:
        raise Refusal("hook.admin_only", skill=job.skill)
    # What no option would allow comes first, so that the advice below works.
    for name, value in params.items():
        if isinstance(value, dict | list):  # refused here, since the usual refusal would quote all of it
            raise Refusal("hook.param_not_scalar", key=name[:100])
        check_untrusted(skill, name, value)
    if closed := [name for name in params if name not in allowed]:
        for name in closed:
            param_named(skill, name[:100])
        keys = [*allowed, *closed]
        listed = ",".join(keys) if job.origin == "chat" else json.dumps(keys, ensure_ascii=False)
        raise Refusal(f"hook.param_{job.origin}", key=closed, name=job.name, keys=listed, skill=job.skill)


def _look_up(name: str) -> tuple[int, Job | None]:
    """Return the version of all jobs, and this job. In this order, a change in between counts as later."""
    version = signals.counts()["jobs"]
    return version, jobs.by_address(name) if name.isprintable() else None
