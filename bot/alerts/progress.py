"""One card for a long task, in chats that can edit it. Calls are few, because Feishu counts them."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from bot.alerts import incidents, targets
from bot.alerts.routing import quiet_until
from bot.channels.base import Undelivered
from bot.rendering.tasks import task_card
from bot.reply import Reply
from scheduler.definitions import options_of
from scheduler.log import log, log_bug
from storage import jobs, outbox, tasks
from storage.db.errors import Unavailable
from storage.models import Task
from storage.outbox import Card
from storage.states import NEVER

if TYPE_CHECKING:
    from bot.runtime import Runtime

LOOK_EVERY = 15
LONG = 300
CALLS, LAST_CALLS = 12, 3  # for one card: while the task runs, and to show its end
IN_A_CHAT = 3  # cards of running tasks


async def follow(runtime: "Runtime") -> None:
    while any(channel.can_edit for channel in runtime.channels.values()):
        await asyncio.sleep(LOOK_EVERY)
        try:
            with suppress(Unavailable):
                await look(runtime)
        except Exception:
            log_bug("a progress card failed")


async def look(runtime: "Runtime") -> None:
    store, now = runtime.store, runtime.now()
    if new := await store.read(partial(_long_tasks, runtime, now)):
        await store.write(partial(_begin, new, now))
    for card in await store.read(partial(outbox.due_cards, now)):
        task = await store.read(partial(tasks.by_id, card.task_id))
        channel, chat = targets.channel_of(card.chat, runtime.channels)
        ended = not task or task.finished_at is not None
        receipt, again = card.receipt, False
        try:
            if task and channel and (receipt or not ended):
                reply = await store.read(partial(_drawn, runtime, task))
                if receipt:
                    await channel.edit(receipt, reply)
                else:
                    receipt = await channel.send(chat, reply, f"card-{card.id}-{task.dispatch_id}")
            again = not ended
        except Undelivered as error:
            log("progress card not sent", "warning", target=card.chat, why=error.why)
            again = error.remedy == "retry"
        calls = card.calls + 1
        if ended and not (again and calls < CALLS + LAST_CALLS):
            await store.write(card.delete_instance)
        else:
            age = now - (task.opened_at or now) if task else 0
            due = now + max(LONG, age / 2) if again and calls < CALLS else NEVER
            await store.write(partial(card.change, receipt=receipt, calls=calls, due_at=due))


def _long_tasks(runtime: "Runtime", now: float) -> list[tuple[Task, list[str]]]:
    if quiet_until(runtime.settings, now) > now:
        return []
    found = []
    for task in outbox.without_card(now - LONG):
        job = jobs.by_id(task.job_id)
        notify = runtime.catalog.options(job.skill, job.options, task.options or {}).notify
        if notify != "never" and job.muted_until <= now and not job.is_monitor:
            chats = targets.for_notices(job, runtime.catalog)
            channels = (targets.channel_of(chat, runtime.channels)[0] for chat in chats)
            found.append(
                (task, [chat for chat, to in zip(chats, channels, strict=True) if to and to.can_edit])
            )
    return [(task, chats) for task, chats in found if chats]


def _begin(new: list[tuple[Task, list[str]]], now: float) -> None:
    for task, chats in new:
        roomy = [chat for chat in chats if outbox.cards_in(chat) < IN_A_CHAT]
        if roomy and incidents.now_and_then(outbox.incident(task.job_id), "card", now, task):
            for chat in roomy:
                Card.create(task_id=task.id, chat=chat, due_at=now)


def _drawn(runtime: "Runtime", task: Task) -> Reply:
    zone = options_of(jobs.by_id(task.job_id), runtime.catalog).tz
    return task_card(task, runtime.catalog, runtime.tr().in_zone(zone))
