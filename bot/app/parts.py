"""Runs the background parts of a process: restarts one that fails, with backoff, and reports its health."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from scheduler.log import log, log_bug
from storage.db import database
from storage.db.errors import Unavailable

FIRST_BACKOFF = 0.5  # seconds. It doubles with each failure in a row
LONGEST_BACKOFF = 60
RECOVERED_AFTER = 2  # a restarted part counts as healthy once it has run for this long
_POLL_THREADS = 1

Check = Callable[[], bool]


class ThreadedPart(Protocol):
    """A part with a thread of its own. Each start gets a new one of these."""

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def has_ended(self) -> bool: ...


@dataclass
class Callbacks:
    """Makes a `ThreadedPart` of something whose methods have other names or arguments."""

    start: Callable[[], None]
    stop: Callable[[], None]
    has_ended: Check


class Parts:
    """The background parts of one process. Several may share a name, which is healthy if all of them are."""

    def __init__(self, checks: dict[str, Check]) -> None:
        """`checks` gets an entry for each name."""
        self._published = checks
        self._checks: dict[str, list[Check]] = defaultdict(list)

    def declare(self, *names: str) -> None:
        """List names that may have no running part, as on a standby. They are then healthy."""
        for name in names:
            self._published[name] = partial(self._is_healthy, name)

    def add_check(self, name: str, check: Check) -> None:
        """Make a name's health depend on this check too. It runs on the event loop, so it must be quick."""
        self.declare(name)
        self._checks[name].append(check)

    def _is_healthy(self, name: str) -> bool:
        return all(check() for check in tuple(self._checks[name]))

    @asynccontextmanager
    async def running(self, name: str, run: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
        """Run a coroutine function beside the block, and run it again whenever it raises."""
        restarter = _Restarter(name, run)
        self.add_check(name, restarter.is_healthy)
        task = asyncio.create_task(restarter.keep_running())
        try:
            await asyncio.sleep(0)
            yield
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
            self._checks[name].remove(restarter.is_healthy)

    @asynccontextmanager
    async def running_thread(
        self, name: str, make: Callable[[], ThreadedPart | Callbacks]
    ) -> AsyncIterator[None]:
        """Run a threaded part beside the block, and make another whenever its thread ends.

        The first one is started before the block, and an error in that is the caller's.
        """
        current = make()
        await asyncio.to_thread(current.start)

        has_failed = False

        async def watch() -> None:
            nonlocal current, has_failed
            if has_failed:  # not `has_ended`, or a thread that fails at once would be replaced unreported
                await asyncio.to_thread(current.stop)
                current = make()
                await _finish_even_if_cancelled(current.start)
            while not current.has_ended():
                # All parts look at the same moment, so that an idle service wakes once for them.
                await asyncio.sleep(_POLL_THREADS - time.monotonic() % _POLL_THREADS)
            has_failed = True
            raise RuntimeError("its thread has ended")

        try:
            async with self.running(name, watch):
                yield
        finally:
            await asyncio.to_thread(current.stop)


async def _finish_even_if_cancelled(action: Callable[[], None]) -> None:
    """Run an action in a thread, and let a cancel wait for it, so that nothing is stopped half started."""
    running = asyncio.ensure_future(asyncio.to_thread(action))
    try:
        await asyncio.shield(running)
    finally:
        await asyncio.wait([running])


class _Restarter:
    def __init__(self, name: str, run: Callable[[], Awaitable[object]]) -> None:
        self._name, self._run = name, run
        self._healthy_from = 0.0  # by the monotonic clock

    def is_healthy(self) -> bool:
        return time.monotonic() >= self._healthy_from

    async def keep_running(self) -> None:
        """Run the part until it returns. After a long run, its backoff starts afresh."""
        backoff = FIRST_BACKOFF
        while True:
            started = time.monotonic()
            try:
                await self._run()
                return
            except Exception:
                if time.monotonic() - started > LONGEST_BACKOFF:
                    backoff = FIRST_BACKOFF
                log_bug("a part of the service failed", part=self._name, restart_in=backoff)
            self._healthy_from = time.monotonic() + backoff + RECOVERED_AFTER
            await asyncio.sleep(backoff)
            log("restarting a part", part=self._name)
            backoff = min(backoff * 2, LONGEST_BACKOFF)


class Periodic:
    """A threaded part that calls a function at an interval, and waits out outages of the database.

    It has a thread because a hop from the event loop and back would be most of an idle service's work.
    """

    def __init__(self, name: str, interval: float, action: Callable[[], object]) -> None:
        self._interval, self._action = interval, action
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join(1)

    def has_ended(self) -> bool:
        return not self._thread.is_alive()

    def _run(self) -> None:
        try:
            while not self._stop.is_set():
                with suppress(Unavailable):  # the worker alerts on an outage
                    database.read(self._action)
                self._stop.wait(self._interval)
        finally:
            database.disconnect()
