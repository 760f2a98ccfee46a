"""One try at sending a rendered message to a target of any kind."""

import asyncio
from collections.abc import Awaitable, Mapping

from bot.alerts import push, webhooks
from bot.alerts.addresses import Address
from bot.alerts.render import Rendered
from bot.alerts.targets import TargetKind, kind_of
from bot.channel_registry import channel_of
from bot.channels.base import Channel, Undelivered
from scheduler.reasons import make_reason

SEND_TIMEOUT = 90
Outcome = Undelivered | str | None
"""The refusal, or else the chat service's ID of the message, where it gives one."""


def find_channel(chat: str, channels: Mapping[str, Channel]) -> Channel | None:
    """Return the chat's channel, if that is turned on in this process."""
    return channels.get(channel_of(chat))


def bare_id(chat: str) -> str:
    """Return the chat's ID as its own service writes it."""
    return chat.partition(":")[2]


async def send(
    target: str, address: Address | None, rendered: Rendered, channels: Mapping[str, Channel], now: float
) -> Outcome:
    """Try once. `address` is None for a chat, and for a URL that is no longer in the settings."""
    if kind_of(target) is TargetKind.CHAT:
        if not (channel := find_channel(target, channels)):
            return Undelivered(make_reason("alert.channel_off"))
        return await outcome_of(channel.send(bare_id(target), rendered.reply, rendered.key))
    if not address:
        return Undelivered(make_reason("alert.gone"))
    if address.missing:
        return Undelivered(make_reason("alert.missing_key", key=address.missing), "give_up")
    if kind_of(target) is TargetKind.PROGRAM:
        return await outcome_of(webhooks.to_program(address.url, rendered.json))
    if address.service:
        return await outcome_of(webhooks.to_service(address.service, address.url, rendered.read_only, now))
    return await outcome_of(push.send(address.url, rendered.read_only))


async def outcome_of(sending: Awaitable[str | None]) -> Outcome:
    """Wait for a call to a target, and return any failure as a refusal."""
    try:
        async with asyncio.timeout(SEND_TIMEOUT):
            return await sending
    except Undelivered as refusal:
        return refusal
    except Exception as error:  # only its kind is told, because its text may hold a URL
        return Undelivered(make_reason("alert.send_failed", error=type(error).__name__))
