"""The chat services that are turned on. A new one is a folder here and a row in `_CHANNELS`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bot.channels.base import Channel, Door
    from bot.settings import Settings

# Folder, class, and the setting that turns it on. One that is off is never imported.
_CHANNELS = (
    ("feishu", "Feishu", "feishu_app_id"),
    ("wecom", "WeCom", "wecom_bot_id"),
)


def configured(settings: "Settings", door: "Door | None" = None) -> "dict[str, Channel]":
    """Opens nothing. Without a door a channel can only `send` and `check`, and its calls go uncounted."""
    return {
        name: getattr(import_module(f"bot.channels.{name}.channel"), kind)(settings, door)
        for name, kind, switch in _CHANNELS
        if getattr(settings, switch)
    }
