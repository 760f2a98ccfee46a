"""One card for a long task, in chats that can edit it. Calls are few, because chat services count them."""

import asyncio
from collections.abc import Callable
from functools import partial

from bot.alerts import folding, targets
from bot.alerts.environment import Environment, translator
from bot.alerts.timing import quiet_until
from bot.alerts.transport import bare_id, find_channel
from bot.channels.base import Undelivered
from bot.rendering.tasks import task_card
from bot.reply import Reply
from scheduler.definitions import options_of
from scheduler.log import log, log_bug
from storage import jobs, tasks
from storage.db.errors import Unavailable
from storage.models import Task
from storage.outbox import cards, incidents
from storage.outbox.models import Card
from storage.states import NEVER, WaitReason

CHECK_EVERY = 15
LONG_TASK = 300  # seconds after which a task gets a card, and the shortest time between two edits
MOST_CALLS = 12  # for one card, while its task runs
MOST_FINAL_CALLS = 3  # further ones, to show its end
MOST_CARDS_IN_A_CHAT = 3


async def keep_cards_current(environment: Environment, clock: Callable[[], float]) -> None:
    """Keep the cards up to date until cancelled. A channel that can edit may be turned on at any time."""
    while True:
        await asyncio.sleep(CHECK_EVERY)
        if not any(channel.can_edit for channel in environment.channels.values()):
            continue
        try:
            await update_cards(environment, clock())
        except Unavailable:
            pass  # the worker tells people
        except Exception:
            log_bug("a progress card failed")


async def update_cards(environment: Environment, now: float) -> None:
    """Give a card to each task that has become long, and post or edit those that are due."""
    store = environment.store
    if wanted := await store.read(partial(_long_tasks, environment, now)):
        await store.write(partial(_add_cards, wanted, now))
    for card in await store.read(partial(cards.due, now)):
        await _update(environment, card, now)


async def _update(environment: Environment, card: Card, now: float) -> None:
    """Post or edit one card, and then schedule its next edit, or forget it if its task has ended."""
    store, channel = environment.store, find_channel(card.chat, environment.channels)
    task = await store.read(partial(tasks.by_id, card.task_id))
    if not task or (task.has_ended and not card.receipt):
        await store.write(partial(cards.remove, card))
        return
    receipt, wants_another_call = card.receipt, not task.has_ended
    if channel:
        reply = await store.read(partial(_draw, environment, task))
        try:
            if receipt:
                await channel.edit(receipt, reply)
            else:
                receipt = await channel.send(bare_id(card.chat), reply, f"card-{card.id}-{task.dispatch_id}")
        except Undelivered as error:
            log("progress card not sent", "warning", target=card.chat, why=error.why)
            wants_another_call = error.remedy == "retry"

    calls_allowed = MOST_CALLS + MOST_FINAL_CALLS if task.has_ended else MOST_CALLS
    if wants_another_call and card.calls + 1 < calls_allowed:
        next_at = now + max(LONG_TASK, (now - (task.opened_at or now)) / 2)
        await store.write(partial(cards.note_call, card, receipt, next_at, now))
    elif task.has_ended:
        await store.write(partial(cards.remove, card))
    else:  # the task's end makes it due again
        await store.write(partial(cards.note_call, card, receipt, NEVER, now))


def _long_tasks(environment: Environment, now: float) -> list[tuple[Task, list[str]]]:
    """Return the tasks that should get a card, each with the chats that can show one."""
    if quiet_until(environment.settings, now) > now:
        return []
    found = []
    for task in cards.tasks_without(now - LONG_TASK):
        job = jobs.by_id(task.job_id)
        notify = environment.catalog.options(job.skill, job.options, task.options or {}).notify
        if notify == "never" or job.muted_until > now or job.is_monitor:
            continue
        if task.waiting_why is WaitReason.APPROVAL:  # its questions have a message of their own
            continue
        chats = [
            chat
            for chat in targets.for_notices(job, environment.catalog)
            if (channel := find_channel(chat, environment.channels)) and channel.can_edit
        ]
        if chats:
            found.append((task, chats))
    return found


def _add_cards(wanted: list[tuple[Task, list[str]]], now: float) -> None:
    for task, chats in wanted:
        with_room = [chat for chat in chats if cards.count_in(chat) < MOST_CARDS_IN_A_CHAT]
        if with_room and folding.admit_repeated_notice(incidents.of_job(task.job_id), "card", task, now):
            for chat in with_room:
                cards.add(task, chat, now)


def _draw(environment: Environment, task: Task) -> Reply:
    zone = options_of(jobs.by_id(task.job_id), environment.catalog).tz
    return task_card(task, environment.catalog, translator(environment).in_zone(zone))
