"""People's display names. Feishu's events do not carry the sender's, so it is looked up and cached."""

import asyncio
import time
from urllib.parse import quote

from bot.channels.base import Undelivered
from bot.channels.caches import put_bounded
from bot.channels.feishu.api import MISSING_SCOPE, Api, FeishuError
from bot.concurrency import cancel_all

KEEP_FOR = 86400  # seconds; each look-up counts against the monthly quota
RETRY_AFTER = 3600
MAX_NAMES = 5000


class Names:
    """A cache of names by person (`feishu:ou_…`). An app without the contact scopes just gets none."""

    timeout = 0.5  # seconds that a message waits for its sender's name, of the 3 that Feishu allows

    def __init__(self, api: Api) -> None:
        self._api = api
        self._cache: dict[str, tuple[str, float]] = {}  # the name, and when to look it up again
        self._lookups: dict[str, asyncio.Task[None]] = {}
        self._no_scope_until = 0.0

    def remember(self, person: str, name: str, seconds: float = KEEP_FOR) -> None:
        """Store a name, such as one that came with a mention."""
        put_bounded(self._cache, person, (name, time.time() + seconds), MAX_NAMES)

    async def get(self, person: str) -> str:
        """Return a person's name, or "" if it is unknown. A slow look-up goes on, for their next message."""
        _, expires = self._cached(person)
        if time.time() >= max(expires, self._no_scope_until) and person.startswith("feishu:ou_"):
            if person not in self._lookups:
                self._lookups[person] = asyncio.create_task(self._look_up(person))
                self._lookups[person].add_done_callback(lambda _: self._lookups.pop(person))
            await asyncio.wait([self._lookups[person]], timeout=self.timeout)
        return self._cached(person)[0]

    async def close(self) -> None:
        await cancel_all(self._lookups.values())

    def _cached(self, person: str) -> tuple[str, float]:
        return self._cache.get(person, ("", 0.0))

    async def _look_up(self, person: str) -> None:
        open_id = quote(person.removeprefix("feishu:"), safe="")
        try:
            answer = await self._api.call("GET", f"contact/v3/users/{open_id}?user_id_type=open_id")
        except Undelivered as error:
            if isinstance(error, FeishuError) and error.code == MISSING_SCOPE:
                self._no_scope_until = time.time() + RETRY_AFTER
            self.remember(person, self._cached(person)[0], RETRY_AFTER)
            return
        user = (answer.get("data") or {}).get("user") or {}
        self.remember(person, user.get("name") or self._cached(person)[0])
