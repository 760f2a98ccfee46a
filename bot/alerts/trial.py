"""`alerts test`: one try at each target, by the way that real alerts take."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import AsyncExitStack

from bot import channels
from bot.alerts.sender import Sender
from bot.declared import Declarations
from bot.runtime import Runtime
from bot.settings import Settings
from scheduler.config import Catalog
from scheduler.reasons import make_reason
from storage import outbox
from storage.db import database
from storage.db.store import Store
from storage.messages import ServiceAlert
from storage.outbox import Delivery

PATIENCE = 20


def run(
    wanted: Mapping[str, int | None], settings: Settings, catalog: Catalog, now: float, *, service_is_up: bool
) -> list[Delivery]:
    """Blocks until each has answered. A running service does the sending, since WeCom allows one link."""
    with database.transaction():
        message = outbox.post(ServiceAlert(make_reason("alert.test"), test=True), now)
        message.change(routed=True)
        for target, job_id in wanted.items():
            outbox.deliver(message, target, "test", now, job_id=job_id)
    if not service_is_up and (duty := database.take("sender")):
        try:
            asyncio.run(_send_here(settings, catalog))
        finally:
            duty.release()
    else:
        end = time.monotonic() + PATIENCE
        while time.monotonic() < end and any(e.state == "pending" for e in outbox.deliveries(message.id)):
            time.sleep(0.1)
    with database.transaction():
        for each in (tried := outbox.deliveries(message.id)):
            if each.state == "pending":
                each.change(state="failed", settled_at=now, why=make_reason("alert.no_answer"))
    return tried


async def _send_here(settings: Settings, catalog: Catalog) -> None:
    declarations = Declarations(settings)
    declarations.catalog = catalog
    runtime = Runtime(settings, Store(), declarations)
    runtime.channels |= channels.configured(settings, runtime)
    sender = Sender(runtime)
    async with AsyncExitStack() as stack:
        for close in (runtime.store.close, *(each.close for each in runtime.channels.values()), sender.close):
            stack.push_async_callback(close)
        await sender.flush(PATIENCE)
