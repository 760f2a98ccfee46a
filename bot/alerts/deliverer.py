"""Makes a target's next request, and stores its outcome."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal, TypeVar, cast

from bot.alerts import delivery, held, transport
from bot.alerts.environment import Environment, renderer_for
from bot.alerts.files import Attacher
from bot.alerts.transport import Outcome
from bot.channels.base import Undelivered
from scheduler.log import log_bug
from scheduler.reasons import make_reason
from storage.db.errors import Unavailable
from storage.db.store import Store
from storage.outbox.models import BUZZES, Delivery

T = TypeVar("T")


async def write_until_stored(store: Store, change: Callable[[], T]) -> T:
    """Make a change, and try again each second for as long as the database is unavailable."""
    while True:
        with suppress(Unavailable):
            return await store.write(change)
        await asyncio.sleep(1)


class Deliverer:
    """Sends what is due at a target. The sender decides when, and runs one call at a time for each target."""

    def __init__(self, environment: Environment, attacher: Attacher, now: Callable[[], float]) -> None:
        self._environment, self._store = environment, environment.store
        self._attacher, self._now = attacher, now

    async def deliver_next(self, target: str) -> None:
        """Send the target's next message, summary or buzz, if any is due."""
        chosen = await self._store.read(partial(delivery.choose, target, self._now()))
        if chosen and chosen[0].topic in BUZZES:
            await self._buzz(chosen[0])
        elif chosen:
            await self._send(chosen)

    async def _send(self, chosen: Sequence[Delivery]) -> None:
        """Word and send the chosen deliveries, and store the outcome. A bug in the wording shortens them."""
        outcome: Outcome
        try:
            request = await self._store.read(
                partial(delivery.prepare, chosen, renderer_for(self._environment))
            )
        except Unavailable:
            raise
        except Exception as error:
            log_bug("a message could not be worded", message=chosen[0].message_id)
            why = make_reason("reason.internal", error=type(error).__name__)
            address, outcome = None, Undelivered(why, "shorten")
        else:
            address, outcome = request.address, await self._request(chosen[0], request)

        def record() -> None:
            delivery.record(chosen, outcome, address, self._now())
            if isinstance(outcome, Undelivered) and outcome.remedy == "hold":
                held.forward(chosen, self._environment.settings, self._environment.catalog, self._now())

        await write_until_stored(self._store, record)

    async def _request(self, first: Delivery, request: delivery.DeliveryRequest) -> Outcome:
        """Upload the message's files, if it has any, and then send it."""
        channels = self._environment.channels
        channel = None if request.address else transport.find_channel(first.target, channels)
        try:
            reply = await self._attacher.for_target(request.rendered.reply, first, channel)
        except Undelivered as not_ready:
            return not_ready
        rendered = replace(request.rendered, reply=reply)
        return await transport.send(first.target, request.address, rendered, channels, self._now())

    async def _buzz(self, buzz: Delivery) -> None:
        """Make a buzz, which is settled before the call: a repeat would ring again, and costs money."""
        channel = transport.find_channel(buzz.target, self._environment.channels)
        settings = self._environment.settings
        admins = await self._store.write(partial(delivery.begin_buzz, buzz, settings, self._now()))
        if channel and admins and buzz.receipt:
            how = cast(Literal["app", "sms", "phone"], buzz.topic.value)
            outcome = await transport.outcome_of(channel.buzz(buzz.receipt, admins, how))
            await write_until_stored(self._store, partial(delivery.end_buzz, buzz, outcome))
