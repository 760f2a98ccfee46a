"""Wires the parts into a process: the whole service, a worker alone, or one job's work for `run --wait`."""

import asyncio
import socket
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any

from bot import channels
from bot.alerts import Sender, ping_while_healthy
from bot.channels.base import Channel
from bot.declared import Declarations
from bot.logs import logging_to
from bot.runtime import Runtime
from bot.settings import Settings
from scheduler.log import log, log_bug
from scheduler.reasons import Reason, Refusal
from scheduler.worker import cleanup, leases
from scheduler.worker.loop import WorkerLoop, WorkerSettings
from storage import pruning
from storage.db import database, signals
from storage.db.dialects import LeaderLock
from storage.db.errors import Unavailable
from storage.db.store import Store

_FLUSH = 10  # seconds for alerts to go out before the process ends


def take_door(settings: Settings) -> socket.socket:
    try:
        family = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)[0][0]
        return socket.create_server((settings.host, settings.port), family=family, backlog=1024)
    except OSError as error:
        why = (error.strerror or str(error)).partition(" (while")[0]
        raise Refusal("service.port", host=settings.host, port=settings.port, why=why) from None


@asynccontextmanager
async def serving(
    settings: Settings, declarations: Declarations, door: socket.socket, terminal: Channel | None = None
) -> AsyncIterator[Runtime]:
    """The service, for as long as the block lasts. Its parts stop in the reverse of this order."""
    from aiohttp import web

    from bot.web.app import make_app
    from scheduler.triggers.clock import Clock

    async with _process(settings, declarations, terminal) as (runtime, sending, stack):
        clock = Clock(lambda: runtime.catalog)
        # First, so that the report of an unclean stop can say what was missed.
        await asyncio.to_thread(clock.start)
        stack.push_async_callback(asyncio.to_thread, clock.stop)
        runtime.checks["clock"] = clock.is_alive
        await stack.enter_async_context(_working(runtime, "serve", sending.emergency))
        stack.push_async_callback(asyncio.to_thread, clock.stop)  # nothing new fires during the drain

        runner = web.AppRunner(make_app(runtime), access_log=None, shutdown_timeout=1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.SockSite(runner, door, backlog=1024).start()

        def as_leader() -> list[Coroutine[Any, Any, None]]:
            links = [each.listen(runtime) for each in runtime.channels.values() if each is not terminal]
            return [*links, _every(3600, lambda: _tidy(runtime)), ping_while_healthy(runtime)]

        await stack.enter_async_context(
            _running(
                sending.lead(as_leader),
                _every(0.5, lambda: declarations.refresh(time.time(), serving=True)),
            )
        )
        log(
            "serving",
            tz=settings.tz,
            door=f"{settings.host}:{door.getsockname()[1]}",
            workers=settings.workers,
        )
        yield runtime
        log("stopping", drain=settings.drain)


@asynccontextmanager
async def working(settings: Settings, declarations: Declarations) -> AsyncIterator[Runtime]:
    """More workers for a service that runs elsewhere."""
    async with _process(settings, declarations) as (runtime, _, stack):
        await stack.enter_async_context(_working(runtime, "worker"))
        await stack.enter_async_context(_running(_every(1, declarations.follow)))
        log("working", tz=settings.tz, workers=settings.workers)
        yield runtime


@contextmanager
def working_on(settings: Settings, declarations: Declarations, job_id: int) -> Iterator[None]:
    """Do one job's work, alerts included, in the background. For `run --wait` while no service is up."""
    from bot.channels.terminal import Terminal

    up, done = threading.Event(), threading.Event()
    failure: list[BaseException] = []

    async def work() -> None:
        async with _process(settings, declarations, Terminal(sys.stderr)) as (runtime, sending, stack):
            await stack.enter_async_context(_running(sending.lead(list, unless=leases.service_is_up)))
            await stack.enter_async_context(_working(runtime, "run", sending.emergency, job_id))
            up.set()
            await asyncio.to_thread(done.wait)

    def run() -> None:
        try:
            asyncio.run(work())
        except BaseException as error:
            failure.append(error)
        up.set()

    thread = threading.Thread(target=run, daemon=True)
    with logging_to(settings, console=None):
        thread.start()
        try:
            up.wait()
            if failure:
                raise failure[0]
            yield
        finally:
            done.set()
            thread.join()


class _Sending:
    """The outbox has one sender, in whichever process holds that duty. A standby takes over by itself."""

    def __init__(self, runtime: Runtime) -> None:
        self._sender = Sender(runtime)
        self._loop, self._lease = asyncio.get_running_loop(), runtime.settings.lease
        self._duty: LeaderLock | None = None
        self._led_last = False  # as far as we know: during an outage nobody can be asked

    async def lead(
        self, also: Callable[[], list[Coroutine[Any, Any, None]]], unless: Callable[[], bool] = bool
    ) -> None:
        while True:
            with suppress(Unavailable):
                if not await asyncio.to_thread(database.read, unless) and await self._take():
                    async with _running(self._sender.run(), *also()):
                        await self._hold(unless)
            self._release()
            await asyncio.sleep(1)

    def emergency(self, reason: Reason) -> None:
        if self._led_last:
            asyncio.run_coroutine_threadsafe(self._sender.emergency(reason), self._loop)

    async def close(self, *, flush: bool) -> None:
        with suppress(Unavailable):
            if flush and (self._duty or await self._take()):
                await self._sender.flush(_FLUSH)
        self._release()
        await self._sender.close()

    async def _hold(self, unless: Callable[[], bool]) -> None:
        """Returns once another process is to lead. The links outlast an outage's start, to tell of it."""

        def must_yield(duty: LeaderLock) -> bool:
            duty.check()
            return database.read(unless)

        sure_at = time.monotonic()
        while True:
            await asyncio.sleep(1)
            try:
                if not self._duty:
                    await self._take()
                if not self._duty or await asyncio.to_thread(must_yield, self._duty):
                    return
                sure_at = time.monotonic()
            except Unavailable:
                self._release()
                if time.monotonic() - sure_at > self._lease:
                    return  # if it is we who are cut off, a standby leads now

    async def _take(self) -> bool:
        self._duty = await asyncio.to_thread(database.take, "sender")
        self._led_last = self._duty is not None
        return self._led_last

    def _release(self) -> None:
        if self._duty:
            self._duty.release()
            self._duty = None


@asynccontextmanager
async def _process(
    settings: Settings, declarations: Declarations, terminal: Channel | None = None
) -> AsyncIterator[tuple[Runtime, _Sending, AsyncExitStack]]:
    async with AsyncExitStack() as stack:
        stack.enter_context(signals.watching())
        runtime = Runtime(settings, Store(), declarations)
        stack.push_async_callback(runtime.store.close)
        runtime.channels |= channels.configured(settings, runtime) | (
            {terminal.name: terminal} if terminal else {}
        )
        for channel in runtime.channels.values():
            stack.push_async_callback(channel.close)
        sending = _Sending(runtime)
        stack.push_async_callback(sending.close, flush=True)
        yield runtime, sending, stack


@asynccontextmanager
async def _working(
    runtime: Runtime,
    role: str,
    on_outage: Callable[[Reason], None] = lambda _: None,
    job_id: int | None = None,
) -> AsyncIterator[None]:
    settings = runtime.settings
    setup = WorkerSettings(
        role,
        settings.workers,
        settings.spare_workers,
        settings.lease,
        job_id,
        settings.environ,
        settings.step_environ,
    )
    worker = WorkerLoop(setup, lambda: runtime.catalog, on_outage)
    await asyncio.to_thread(worker.start)
    runtime.checks |= {"watchdog": worker.is_alive, "database": worker.database_works}
    try:
        yield
    finally:
        await asyncio.to_thread(worker.stop, 0 if role == "run" else settings.drain)


@asynccontextmanager
async def _running(*parts: Awaitable[None]) -> AsyncIterator[None]:
    """Run these beside the block. One that fails is logged, and takes no other with it."""

    async def apart(part: Awaitable[None]) -> None:
        try:
            await part
        except Exception:
            log_bug("a part of the service failed")

    tasks = [asyncio.ensure_future(apart(part)) for part in parts]
    try:
        await asyncio.sleep(0)
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _every(seconds: float, chore: Callable[[], object]) -> None:
    """In a thread of its own, since a hop from the loop and back would be most of an idle service's work."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            try:
                database.read(chore)
            except Unavailable:
                pass  # the worker tells people
            except Exception:
                log_bug("a chore failed")
            stop.wait(seconds)
        database.disconnect()

    (thread := threading.Thread(target=repeat, name="chore", daemon=True)).start()
    try:
        await asyncio.Future()
    finally:
        stop.set()
        await asyncio.to_thread(thread.join, 1)


def _tidy(runtime: Runtime) -> None:
    settings, now = runtime.settings, time.time()
    cleanup.sweep(runtime.catalog, now - settings.keep)
    pruning.prune(now, settings.keep, settings.keep_records, settings.keep_output)
