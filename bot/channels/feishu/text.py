"""Draws a Reply as a `text` message: the last resort, for when Feishu refuses a card."""

import re

from bot.channels.sending import fit, full_width
from bot.reply import Reply

MAX_BYTES = 18_000
# Feishu reads tags, links, `**`, `~~` and `@_all` in a text message, and has no way to escape them.
_MARKUP = re.compile(r"<(?=[/A-Za-z])|\](?=\()|\*(?=\*)|~(?=~)|@(?=_)")


def draw(reply: Reply) -> dict[str, str]:
    """Return the content of the message. Buttons become the commands to type, and mentions become names."""
    shorter = fit(reply.flattened(), lambda each: len(_text(each).encode(errors="replace")), MAX_BYTES)
    return {"text": _text(shorter)}


def _text(reply: Reply) -> str:
    text = reply.text
    commands = [button.command for section in reply.sections for button in section.buttons]
    if commands:
        text += "\n→ " + " · ".join(commands)
    return _MARKUP.sub(full_width, text)
