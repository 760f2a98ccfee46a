"""The leader: the one process that sends the outbox. A standby takes over by itself."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress

from bot.alerts.sender import Sender
from bot.app.parts import Parts
from bot.runtime import Runtime
from scheduler.reasons import Reason, make_reason
from scheduler.worker import leases
from storage.db import database
from storage.db.errors import Unavailable
from storage.db.locks import Lock, LockName
from storage.outbox import messages

_FLUSH_TIMEOUT = 10  # seconds for alerts to go out before the process ends


class Leadership:
    """Competes for the leader lock, and runs the sender while it holds it."""

    def __init__(self, runtime: Runtime, parts: Parts) -> None:
        self._runtime, self._sender, self._parts = runtime, Sender(runtime), parts
        self._loop, self._lease = asyncio.get_running_loop(), runtime.settings.lease
        self._lock: Lock | None = None
        self._was_leader = False  # when last we could tell: during an outage, nobody can be asked
        self._worked_at = 0.0  # when the database last answered a try for the lock, or stored an all-clear
        self._alerting = asyncio.Lock()
        self._all_clear: asyncio.Task[None] | None = None  # it waits for the end of the last outage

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

    def alert_outage(self, reason: Reason, tried_at: float) -> None:
        """Alert without the database, if this process is the leader. Any thread may call this.

        `tried_at` is when the call that failed began, by the monotonic clock.
        """
        if self._was_leader:
            asyncio.run_coroutine_threadsafe(self._alert_once(reason, tried_at), self._loop)

    async def close(self) -> None:
        """Send what is waiting, unless another process leads, and give up the lock."""
        if self._all_clear:
            self._all_clear.cancel()
        with suppress(Unavailable, OSError):
            if await self._acquire():
                await self._sender.flush(_FLUSH_TIMEOUT)
        await self._release()
        await self._sender.close()

    async def _alert_once(self, reason: Reason, tried_at: float) -> None:
        """Send an outage's one alert, or wait while it is being sent.

        A call that hung on a cut link can fail after the outage is over, and is then no news.
        """
        async with self._alerting:
            if tried_at > self._worked_at and (self._all_clear is None or self._all_clear.done()):
                alerted_at = time.monotonic()
                await self._sender.emergency(reason)
                self._all_clear = asyncio.create_task(self._give_all_clear(alerted_at))

    async def _give_all_clear(self, alerted_at: float) -> None:
        """Store the outage's alert and its all-clear once the database works, whoever leads by then."""

        def post() -> None:
            down = time.monotonic() - alerted_at
            why = make_reason("reason.database_back", machine=socket.gethostname(), down=down)
            messages.post_all_clear(why, self._runtime.now())

        while True:
            await asyncio.sleep(1)
            if self._runtime.health()["database"]:
                with suppress(Unavailable):
                    await self._sender.record_emergency()
                    await self._runtime.store.write(post)
                    self._worked_at = time.monotonic()
                    return

    async def _hold(self, defer_to_service: bool) -> None:
        """Return once another process is to lead.

        A lost lock is tried for again during one lease, so the chat links stay up to tell of the outage.
        The alert goes out before they close, even if the worker still hangs on a connection that was cut.
        """

        def must_step_down(lock: Lock) -> bool:
            lock.check()
            return _must_defer(defer_to_service)

        confirmed_at = time.monotonic()
        while True:
            await asyncio.sleep(1)
            is_retry = self._lock is None  # the first failure may only mean that this process was frozen
            tried_at = time.monotonic()
            try:
                lock = await self._acquire()
                if lock is None or await asyncio.to_thread(must_step_down, lock):
                    return
                confirmed_at = time.monotonic()
            except (Unavailable, OSError) as error:
                await self._release()
                if is_retry and time.monotonic() - confirmed_at > self._lease:
                    reason = make_reason("reason.database", cause=str(error), at=time.time())
                    await self._alert_once(reason, tried_at)
                    return  # if it is we who are cut off, a standby leads now

    async def _acquire(self) -> Lock | None:
        if self._lock is None:
            self._lock = await asyncio.to_thread(database.try_lock, LockName.LEADER)
            self._was_leader, self._worked_at = self._lock is not None, time.monotonic()
        return self._lock

    async def _release(self) -> None:
        lock, self._lock = self._lock, None
        if lock:
            await asyncio.to_thread(lock.release)


def _must_defer(defer_to_service: bool) -> bool:
    return defer_to_service and database.read(leases.service_is_up)
