"""The three kinds of process: the whole service, a worker alone, and one job's work for `run --wait`."""

import asyncio
import socket
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from functools import partial

from bot import service_reports
from bot.alerts.ping import ping_while_healthy
from bot.app.chats import Chats
from bot.app.env_watcher import EnvWatcher
from bot.app.leadership import Leadership
from bot.app.parts import Callbacks, Parts, Periodic
from bot.app.presence import Presence
from bot.channels.base import Channel
from bot.channels.terminal import Terminal
from bot.declared import Declarations
from bot.logs import logging_to, mask_secrets
from bot.runtime import PARTS, Runtime
from bot.service_reports import ServiceReport
from bot.settings import Settings, ensure_token
from scheduler.config import encoding_warnings
from scheduler.log import log
from scheduler.reasons import Refusal
from scheduler.triggers.new_files.trigger import NewFiles
from scheduler.worker import cleanup, forgetting
from scheduler.worker.lookahead import Lookahead
from scheduler.worker.loop import WorkerLoop, WorkerSettings
from storage import pruning
from storage.db import database, signals
from storage.db.errors import Unavailable
from storage.db.store import Store


@asynccontextmanager
async def serving(settings: Settings, terminal: Channel | None = None) -> AsyncIterator[Runtime]:
    """Run the service during the block. What can be refused comes first; parts stop in reverse order."""
    from bot.web.server import listening

    async with AsyncExitStack() as stack:
        presence = stack.enter_context(Presence(settings.home, serving=True))
        listener = stack.enter_context(_listen(settings))
        declarations = Declarations(settings)
        declarations.refresh(time.time(), serving=True)
        settings = replace(ensure_token(settings), port=listener.getsockname()[1])
        mask_secrets(settings)
        process = _Process(stack, settings, declarations, terminal)
        runtime = process.runtime
        process.parts.declare(*PARTS)
        await process.start(presence)

        # The clock is first, so that the worker's report of an unclean stop can say what was missed.
        clock = await stack.enter_async_context(AsyncExitStack())
        await clock.enter_async_context(process.running_clock())
        await process.start_worker("serve")
        stack.push_async_callback(clock.aclose)  # nothing new fires during the drain

        await stack.enter_async_context(listening(runtime, listener))

        compete = partial(process.leadership.compete, process.running_leader_parts)
        await stack.enter_async_context(process.parts.running("sender", compete))
        await process.repeat("config", 0.5, lambda: declarations.refresh(time.time(), serving=True))
        with suppress(Unavailable):
            await runtime.store.read(process.publish_report)
        await process.repeat("database", 1, process.publish_report)
        log("serving", tz=settings.tz, door=f"{settings.host}:{settings.port}", workers=settings.workers)
        yield runtime
        log("stopping", drain=settings.drain)


@asynccontextmanager
async def working(settings: Settings, declarations: Declarations) -> AsyncIterator[Runtime]:
    """Run more workers during the block, for a service that runs elsewhere."""
    async with AsyncExitStack() as stack:
        presence = stack.enter_context(Presence(settings.home, serving=False))
        process = _Process(stack, settings, declarations)
        await process.start(presence)
        await process.start_worker("worker")
        await process.repeat("config", 1, declarations.follow)
        log("working", tz=settings.tz, workers=settings.workers)
        yield process.runtime


@contextmanager
def working_on(settings: Settings, declarations: Declarations, job_id: int) -> Iterator[None]:
    """Do one job's work, alerts included, in the background. For `run --wait` while no service is up."""
    started, done = threading.Event(), threading.Event()
    failures: list[BaseException] = []

    async def work() -> None:
        async with AsyncExitStack() as stack:
            presence = stack.enter_context(Presence(settings.home, serving=False))
            process = _Process(stack, settings, declarations, Terminal(sys.stderr))
            await process.start(presence)
            compete = partial(process.leadership.compete, defer_to_service=True)
            await stack.enter_async_context(process.parts.running("sender", compete))
            await process.start_worker("run", job_id)
            started.set()
            await asyncio.to_thread(done.wait)

    def run() -> None:
        try:
            asyncio.run(work())
        except BaseException as error:
            failures.append(error)
        started.set()

    thread = threading.Thread(target=run, daemon=True)
    with logging_to(settings, console=None):
        thread.start()
        try:
            started.wait()
            if failures:
                raise failures[0]
            yield
        finally:
            done.set()
            thread.join()


def _listen(settings: Settings) -> socket.socket:
    """Return the listening socket of the HTTP server, or refuse with the cause."""
    try:
        family = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)[0][0]
        return socket.create_server((settings.host, settings.port), family=family, backlog=1024)
    except OSError as error:
        why = (error.strerror or str(error)).partition(" (while")[0]
        raise Refusal("service.port", host=settings.host, port=settings.port, why=why) from None


class _Process:
    """What the kinds of process have in common. Whatever it starts, the stack stops."""

    def __init__(
        self,
        stack: AsyncExitStack,
        settings: Settings,
        declarations: Declarations,
        terminal: Channel | None = None,
    ) -> None:
        self._stack = stack
        self.runtime = runtime = Runtime(settings, Store(), declarations)
        stack.push_async_callback(runtime.store.close)
        self.parts = Parts(runtime.checks)
        self._chats = Chats(runtime, self.parts, terminal)
        stack.push_async_callback(self._chats.close)
        self.leadership = Leadership(runtime, self.parts)
        self._env = EnvWatcher(settings, self._use_settings)
        self._worker: WorkerLoop | None = None
        self._published: ServiceReport | None = None

    async def start(self, presence: Presence) -> None:
        """Start the parts that every process has."""
        for warning in encoding_warnings(self.runtime.settings.home):
            log("a file is not UTF-8", "warning", why=warning)
        store, enter = self.runtime.store, self._stack.enter_async_context
        writer = Callbacks(store.start_writer, lambda: None, store.writer_has_ended)  # `close` stops it
        await enter(self.parts.running_thread("writer", lambda: writer))
        await enter(self.parts.running_thread("signals", signals.Watcher))
        self._stack.push_async_callback(self.leadership.close)
        await self.repeat("database", 1, presence.renew)
        self.parts.add_check("database", presence.database_is_in_place)
        await enter(self.parts.running("config", self._chats.follow_settings))
        await self.repeat("config", 0.5, self._env.refresh)

    async def repeat(self, name: str, interval: float, action: Callable[[], object]) -> None:
        """Call a function at an interval, as a part of this name."""
        make = partial(Periodic, name, interval, action)
        await self._stack.enter_async_context(self.parts.running_thread(name, make))

    @asynccontextmanager
    async def running_clock(self) -> AsyncIterator[None]:
        from scheduler.triggers.clock import Clock

        clock: Clock

        def make() -> Clock:
            nonlocal clock
            clock = Clock(lambda: self.runtime.catalog)
            return clock

        async with self.parts.running_thread("clock", make):
            self.parts.add_check("clock", lambda: clock.is_alive())
            yield

    async def start_worker(self, role: str, job_id: int | None = None) -> None:
        worker: WorkerLoop

        def make() -> Callbacks:
            nonlocal worker
            settings = self.runtime.settings
            setup = WorkerSettings(
                role,
                settings.workers,
                settings.spare_workers,
                settings.lease,
                job_id,
                settings.environ,
                settings.step_environ,
                resources=settings.resources,
            )
            self._worker = worker = WorkerLoop(
                setup, lambda: self.runtime.catalog, self.leadership.alert_outage
            )
            drain = 0 if role == "run" else settings.drain
            return Callbacks(worker.start, partial(worker.stop, drain), worker.has_ended)

        await self._stack.enter_async_context(self.parts.running_thread("watchdog", make))
        self.parts.add_check("watchdog", lambda: worker.is_alive())
        self.parts.add_check("database", lambda: worker.database_works())

    @asynccontextmanager
    async def running_leader_parts(self) -> AsyncIterator[None]:
        """Run the leading `serve`'s other parts: chat links, new files, clean-up and the ping."""
        runtime, parts = self.runtime, self.parts
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._chats.listening())
            new_files = partial(NewFiles, lambda: runtime.catalog)
            await stack.enter_async_context(parts.running_thread("new_files", new_files))
            lookahead = Lookahead(lambda: runtime.catalog, runtime.settings.workers)
            ahead = partial(Periodic, "lookahead", Lookahead.INTERVAL, lookahead.look)
            await stack.enter_async_context(parts.running_thread("new_files", ahead))
            hourly = partial(Periodic, "cleanup", 3600, self._clean_up)
            await stack.enter_async_context(parts.running_thread("cleanup", hourly))
            await stack.enter_async_context(parts.running("ping", partial(ping_while_healthy, runtime)))
            yield

    def publish_report(self) -> None:
        """Store what `status` in another process should know of this one, if it has changed."""
        failing = [part for part, works in self.runtime.health().items() if not works]
        report = ServiceReport(self.runtime.settings.port, failing, self._env.problems())
        if report != self._published or not service_reports.is_published():
            with database.transaction(lock_timeout=0.5):
                service_reports.publish(report)
            self._published = report

    def _use_settings(self, settings: Settings) -> None:
        self.runtime.settings = settings
        self._chats.settings_changed()
        if self._worker:
            self._worker.use_environ(settings.environ)

    def _clean_up(self) -> None:
        """Delete what is past its keeping time: stray folders, history, output, and rows of deleted files."""
        settings, now = self.runtime.settings, time.time()
        cleanup.sweep(self.runtime.catalog, now - settings.keep)
        pruning.prune(now, settings.keep, settings.keep_records, settings.keep_output)
        forgetting.forget_what_is_gone(self.runtime.catalog, now)
