"""The verbs, in one table that serves the chats, the command line, the API and the dashboard.

    parser.py, lines.py    text to words and pairs; a message to its commands
    registry.py            the table, and how to add a verb
    call.py                one command: who may, then check, write and word
    dispatch.py            one command, on the service's event loop
    context.py             what a verb is given; permissions.py and selection.py add to it

The other modules hold the verbs.
"""

from bot.commands.call import Call
from bot.commands.context import Context
from bot.commands.dispatch import perform
from bot.commands.model import Caller, Deferred, NeedsConfirmation, Refused, Write, refused
from bot.commands.parser import Args
from bot.commands.registry import command, commands
from bot.rendering.buttons import button

__all__ = [
    "Args",
    "Call",
    "Caller",
    "Context",
    "Deferred",
    "NeedsConfirmation",
    "Refused",
    "Write",
    "button",
    "command",
    "commands",
    "perform",
    "refused",
]
