"""Limits on what webhooks add: tasks a minute for each job, and the disk space of all payloads."""

import asyncio
from dataclasses import dataclass

from bot.web.base import HttpRefusal
from storage import payloads
from storage.db import database


@dataclass(slots=True)
class RateLimit:
    """A token bucket that holds a minute's worth of one job's tasks. Only the writer's thread uses it."""

    left: float
    updated_at: float

    def spend(self, per_minute: int, now: float) -> None:
        """Take one task from the bucket, or refuse with the time until there is one."""
        refill = max(now - self.updated_at, 0) * per_minute / 60
        self.left = min(per_minute, self.left + refill)
        self.updated_at = now
        if self.left < 1:
            retry_after = int((1 - self.left) * 60 / per_minute) + 1
            raise HttpRefusal(429, "hook.rate", limit=per_minute, retry_after=retry_after)
        self.left -= 1


class PayloadQuota:
    """Keeps the stored payloads within `CRONBEAT_KEEP_PAYLOADS`.

    Adding them up reads every row, so room is made for a tenth of the limit at a time.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._room = 0
        self._making_room = asyncio.Lock()

    async def reserve(self, size: int) -> None:
        """Make room for a payload by dropping those of ended tasks. Refuses if open tasks hold all of it."""
        if size > self._limit:
            raise HttpRefusal(413, "hook.payload_over_quota", limit=self._limit)
        if size > self._room or self._making_room.locked():
            await self._make_room(size)
        if size > self._room:
            raise HttpRefusal(429, "hook.payloads_full", limit=self._limit, retry_after=60)
        self._room -= size

    async def _make_room(self, size: int) -> None:
        async with self._making_room:
            if size > self._room:  # again, because another request may have made some meanwhile
                wanted = max(size, self._limit // 10)
                used = await asyncio.to_thread(database.read, lambda: payloads.trim(self._limit - wanted))
                self._room = min(wanted, self._limit - used)
