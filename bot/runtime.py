"""What the HTTP server, the chats and the alerts share in one process."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from bot import conversation, service_reports
from bot.alerts import held
from bot.alerts.render import Renderer
from bot.channels.base import Channel, HeldMessage, Incoming, LinkState
from bot.declared import Declarations
from bot.locales import Translator
from bot.reply import Reply
from bot.settings import Settings
from scheduler.config import Catalog
from scheduler.log import log
from scheduler.reasons import Reason, make_reason
from storage import key_values, outbox
from storage.db.errors import Unavailable
from storage.db.store import Store
from storage.messages import ServiceAlert
from storage.outbox import deliveries

# The background parts of `serve`, by their names in `/healthz`.
PARTS = (
    "clock",
    "watchdog",
    "database",
    "sender",
    "links",
    "config",
    "signals",
    "writer",
    "new_files",
    "cleanup",
    "ping",
)


@dataclass
class Runtime:
    """A running process's settings, database, catalog and channels. It is also the channels' handler."""

    settings: Settings
    store: Store
    declarations: Declarations
    now: Callable[[], float] = time.time
    channels: dict[str, Channel] = field(default_factory=dict)
    checks: dict[str, Callable[[], bool]] = field(default_factory=dict)  # of health, by the name of the part

    @property
    def catalog(self) -> Catalog:
        return self.declarations.catalog

    def tr(self) -> Translator:
        """Return a translator in the service's own language and zone, for texts such as alerts."""
        return self.settings.translator(self.now())

    def health(self) -> dict[str, bool]:
        """Return whether each background part works. It costs no query."""
        return {name: check() for name, check in self.checks.items()}

    def links(self) -> dict[str, Any]:
        """Read the stored state of the connection of each channel that is turned on."""
        return {name: link for name, link in key_values.with_prefix("link.").items() if name in self.channels}

    async def handle(self, incoming: Incoming) -> Reply | None:
        answer = await conversation.respond(self, incoming)
        return answer.reply if answer else None

    def link_changed(self, channel: str, state: LinkState, why: Reason | None = None) -> None:
        """Store and log the state of a channel's connection, and alert if it is refused."""

        def change() -> None:
            last = key_values.get(f"link.{channel}", {})
            # A refused link keeps trying. It alerts again only if it was up in between.
            alerted = last.get("alerted", False) and state != "up"
            if state == "refused" and not alerted:
                outbox.post(ServiceAlert(make_reason("service.link", channel=channel, why=why)), self.now())
            if state == "up":  # what could not be sent while it was down need not wait any longer
                deliveries.end_backoffs(f"{channel}:")
            alerted = alerted or state == "refused"
            key_values.put(
                f"link.{channel}", {"state": state, "why": why, "at": self.now(), "alerted": alerted}
            )

        log(
            "link",
            "info" if state in ("up", "connecting") else "warning",
            channel=channel,
            state=state,
            why=why,
        )
        self._store_in_background(change)

    def count_call(self, channel: str) -> None:
        """Count one call of a channel's API against its monthly quota."""
        key = service_reports.calls_prefix(self.now()) + channel
        self._store_in_background(lambda: key_values.put(key, key_values.get(key, 0) + 1))

    async def load_state(self, channel: str) -> dict[str, Any] | None:
        state: dict[str, Any] | None = await self.store.read(partial(key_values.get, f"channel.{channel}"))
        return state

    async def save_state(self, channel: str, state: dict[str, Any]) -> None:
        with suppress(Unavailable):  # the channel must still be able to tell of the outage
            await self.store.write(partial(key_values.put, f"channel.{channel}", state))

    async def held_messages(self, chat: str) -> tuple[list[HeldMessage], int]:
        renderer = Renderer(self.settings, self.catalog, self.tr())
        try:
            return await self.store.read(partial(held.for_answer, chat, renderer))
        except Unavailable:
            return [], 0

    async def release_held(self, carried: Sequence[HeldMessage]) -> None:
        with suppress(Unavailable):  # they then go with the next answer too
            await self.store.write(partial(held.release, carried, self.now()))

    def _store_in_background(self, change: Callable[[], None]) -> None:
        """Store something that is only shown, and so is worth no waiting and no second try."""
        self.store.write(change).add_done_callback(asyncio.Future.exception)
