"""The verbs, in one table behind every door. `table.py` says how to add one."""

from bot.commands.context import Caller, Context
from bot.commands.dispatch import Call, Refused, handle, perform, refused
from bot.commands.parser import Args
from bot.commands.registry import command, commands
from bot.rendering.buttons import button

__all__ = [
    "Args",
    "Call",
    "Caller",
    "Context",
    "Refused",
    "button",
    "command",
    "commands",
    "handle",
    "perform",
    "refused",
]
