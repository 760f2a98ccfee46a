"""Messages that a chat cannot take until its person writes, as in personal WeChat.

Such a delivery stays pending. The message goes to other targets now, and to the chat with its next answer.
"""

from collections.abc import Sequence
from dataclasses import replace

from bot.alerts import targets, timing
from bot.alerts.render import Renderer
from bot.channels.base import HeldMessage
from bot.reply import Reply, Section
from bot.settings import Settings
from scheduler.config import Catalog
from scheduler.log import log
from storage.outbox import attachments, deliveries, messages
from storage.outbox.models import ALERTS, Delivery, Topic

READ_AT_ONCE = 20  # more than fit in one answer


def forward(held: Sequence[Delivery], settings: Settings, catalog: Catalog, now: float) -> None:
    """Send each notice that has no other target to the private ones among its job's alert targets.

    It was meant for a direct chat, so no group may get it. An alert has gone to all targets already.
    """
    for delivery in held:
        message = messages.get(delivery.message_id)
        if not message or message.kind in ALERTS:
            continue
        if any(each.target != delivery.target for each in deliveries.deliveries_of(message.id)):
            continue
        for target in targets.for_private_notices(messages.job_of(message), settings, catalog):
            if target != delivery.target:
                timing.enqueue(message, target, delivery.topic, settings, now, urgent=True)


def for_answer(chat: str, renderer: Renderer) -> tuple[list[HeldMessage], int]:
    """Word the first messages that are held for a chat, and count all of them."""
    tr, found = renderer.tr, []
    for delivery in deliveries.held_for(chat, READ_AT_ONCE):
        if not (message := messages.get(delivery.message_id)):
            continue
        reply = renderer.render(message, minimal=delivery.minimal, again=delivery.topic is Topic.REMIND).reply
        if attachments.of_message(message.id):
            reply = Reply(reply.title, [Section(tr("alert.files_follow"))], reply.tone, lang=reply.lang)
        title = tr("alert.held_since", title=reply.title, at=message.created_at)
        found.append(HeldMessage(delivery.id, replace(reply, title=title)))
    return found, deliveries.count_held(chat)


def release(carried: Sequence[HeldMessage], now: float) -> None:
    """Record that a confirmed answer carried these. One with files was only named, and is sent again.

    They get no receipt, because a quote of that answer is about the answer.
    """
    for delivery in deliveries.by_ids([each.id for each in carried]):
        if attachments.of_message(delivery.message_id):
            deliveries.end_hold(delivery, now)
        else:
            deliveries.mark_delivered([delivery], delivery.form, None, now)
            deliveries.note_acceptance(deliveries.target(delivery.target))
            log("delivered", target=delivery.target, messages=[delivery.message_id], topic=delivery.topic)
