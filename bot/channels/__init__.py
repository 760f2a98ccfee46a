"""The chat services. Each has a folder here and a row in `bot/channel_registry.py`."""

from importlib import import_module
from typing import TYPE_CHECKING

from bot.channel_registry import CHANNELS

if TYPE_CHECKING:
    from bot.channels.base import Channel, Handler
    from bot.settings import Settings


def configured(settings: "Settings", handler: "Handler | None" = None) -> "dict[str, Channel]":
    """Make each channel that the settings turn on, without connecting. One that is off is never imported.

    Without a handler a channel can only `send` and `check`, and its calls go uncounted.
    """
    channels = {}
    for name, spec in CHANNELS.items():
        if getattr(settings, spec.id_setting):
            module = import_module(f"bot.channels.{name}.channel")
            channels[name] = getattr(module, spec.class_name)(settings, handler)
    return channels
