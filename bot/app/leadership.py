"""The leader: the one process that sends the outbox. A standby takes over by itself."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress

from bot.alerts.sender import Sender
from bot.app.parts import Parts
from bot.runtime import Runtime
from scheduler.reasons import Reason
from scheduler.worker import leases
from storage.db import database
from storage.db.errors import Unavailable
from storage.db.locks import Lock, LockName

_FLUSH_TIMEOUT = 10  # seconds for alerts to go out before the process ends


class Leadership:
    """Competes for the leader lock, and runs the sender while it holds it."""

    def __init__(self, runtime: Runtime, parts: Parts) -> None:
        self._sender, self._parts = Sender(runtime), parts
        self._loop, self._lease = asyncio.get_running_loop(), runtime.settings.lease
        self._lock: Lock | None = None
        self._was_leader = False  # when last we could tell: during an outage, nobody can be asked

    async def compete(
        self,
        other_parts: Callable[[], AbstractAsyncContextManager[object]] = nullcontext,
        *,
        defer_to_service: bool = False,
    ) -> None:
        """Lead whenever the lock is free, running `other_parts` beside the sender. It never returns.

        With `defer_to_service`, lead only while no `serve` is up.
        """
        while True:
            with suppress(Unavailable):
                if not await asyncio.to_thread(_must_defer, defer_to_service) and await self._acquire():
                    async with self._parts.running("sender", self._sender.run), other_parts():
                        await self._hold(defer_to_service)
            await self._release()
            await asyncio.sleep(1)

    def alert_outage(self, reason: Reason) -> None:
        """Alert without the database, if this process is the leader. Any thread may call this."""
        if self._was_leader:
            asyncio.run_coroutine_threadsafe(self._sender.emergency(reason), self._loop)

    async def close(self) -> None:
        """Send what is waiting, unless another process leads, and give up the lock."""
        with suppress(Unavailable, OSError):
            if await self._acquire():
                await self._sender.flush(_FLUSH_TIMEOUT)
        await self._release()
        await self._sender.close()

    async def _hold(self, defer_to_service: bool) -> None:
        """Return once another process is to lead.

        A lost lock is tried for again during one lease, so the chat links stay up to tell of the outage.
        """

        def must_step_down(lock: Lock) -> bool:
            lock.check()
            return _must_defer(defer_to_service)

        confirmed_at = time.monotonic()
        while True:
            await asyncio.sleep(1)
            try:
                lock = await self._acquire()
                if lock is None or await asyncio.to_thread(must_step_down, lock):
                    return
                confirmed_at = time.monotonic()
            except (Unavailable, OSError):
                await self._release()
                if time.monotonic() - confirmed_at > self._lease:
                    return  # if it is we who are cut off, a standby leads now

    async def _acquire(self) -> Lock | None:
        if self._lock is None:
            self._lock = await asyncio.to_thread(database.try_lock, LockName.LEADER)
            self._was_leader = self._lock is not None
        return self._lock

    async def _release(self) -> None:
        lock, self._lock = self._lock, None
        if lock:
            await asyncio.to_thread(lock.release)


def _must_defer(defer_to_service: bool) -> bool:
    return defer_to_service and database.read(leases.service_is_up)
