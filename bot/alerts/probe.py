"""`alerts test`: one try at each target, by the way that real alerts take."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from bot import channels
from bot.alerts.sender import Sender
from bot.channels.base import Channel
from bot.settings import Settings
from scheduler.config import Catalog
from scheduler.reasons import make_reason
from storage.db import database
from storage.db.locks import LockName
from storage.db.store import Store
from storage.messages import ServiceAlert
from storage.outbox import deliveries, messages
from storage.outbox.models import Delivery, DeliveryState, Topic

ANSWER_TIMEOUT = 25  # the longest pause between two messages to a target, and then the request's own timeout


@dataclass(frozen=True)
class _Standalone:
    """The environment of a sender that runs only for a test."""

    settings: Settings
    catalog: Catalog
    store: Store
    channels: Mapping[str, Channel]
    now: Callable[[], float] = time.time


async def through_service(wanted: Mapping[str, int | None], store: Store, now: float) -> list[Delivery]:
    """Have the running sender try these targets, and return their answers. The wait occupies no thread."""
    message_id = await store.write(lambda: _post(wanted, now))
    with suppress(TimeoutError):
        async with asyncio.timeout(ANSWER_TIMEOUT):
            while await store.read(lambda: _is_unanswered(message_id)):
                await asyncio.sleep(0.1)
    return await store.write(lambda: _conclude(message_id, now))


async def from_command_line(
    wanted: Mapping[str, int | None], settings: Settings, catalog: Catalog, now: float, *, service_is_up: bool
) -> list[Delivery]:
    """Try these targets from this process, unless a service runs: WeCom allows only one connection."""
    async with AsyncExitStack() as stack:
        store = Store()
        stack.push_async_callback(store.close)
        lock = None if service_is_up else await asyncio.to_thread(database.try_lock, LockName.LEADER)
        if not lock:
            return await through_service(wanted, store, now)
        stack.callback(lock.release)
        turned_on = channels.configured(settings)
        sender = Sender(_Standalone(settings, catalog, store, turned_on))
        for channel in turned_on.values():
            stack.push_async_callback(channel.close)
        stack.push_async_callback(sender.close)
        message_id = await store.write(lambda: _post(wanted, now))
        await sender.flush(ANSWER_TIMEOUT)
        return await store.write(lambda: _conclude(message_id, now))


def _post(wanted: Mapping[str, int | None], now: float) -> int:
    message = messages.post(ServiceAlert(make_reason("alert.test"), test=True), now)
    messages.mark_routed(message)
    for target, job_id in wanted.items():
        deliveries.add(message, target, Topic.TEST, now, job_id=job_id)
    return int(message.id)


def _is_unanswered(message_id: int) -> bool:
    return any(each.state is DeliveryState.PENDING for each in deliveries.deliveries_of(message_id))


def _conclude(message_id: int, now: float) -> list[Delivery]:
    deliveries.give_up_waiting(message_id, make_reason("alert.no_answer"), now)
    return deliveries.deliveries_of(message_id)
