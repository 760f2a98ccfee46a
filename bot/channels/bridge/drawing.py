"""Draws a Reply as Markdown for a bridged chat, with its buttons as the commands to type."""

import re
from dataclasses import replace

from bot.channels.sending import full_width, translator
from bot.channels.wecom import drawing
from bot.reply import Reply, Section

MAX_BYTES = 10_000  # OpenClaw splits it further where a chat service needs that
MAX_COMMANDS = 6

# OpenClaw reads these in any text as its agent's orders: `MEDIA:` attaches a file of its machine, `[[`
# opens a tag, and the two words silence a message. Chat services make a mention of `@name`.
_ACTIVE_SIGN = re.compile(
    r"(?<=media):|\[(?=\[)|(?<=no)_(?=reply)|(?<=heartbeat)_(?=ok)|(?<![\w/])@(?=[a-z])",
    re.IGNORECASE | re.ASCII,
)


def markdown(reply: Reply, *, asks: bool = False) -> str:
    """Return the message to post. With `asks` it says how to answer, since a bare yes goes to the agent."""
    tr = translator(reply.lang)
    commands = [button.command for each in reply.sections if not each.text for button in each.buttons]
    lines = [tr("bridge.command", command=command) for command in commands[:MAX_COMMANDS]]
    if asks:
        lines.append(tr("bridge.how_to_answer"))
    flat = reply.flattened()
    text = drawing.markdown(replace(flat, sections=[*flat.sections, Section("\n".join(lines))]), MAX_BYTES)
    return _ACTIVE_SIGN.sub(full_width, text)
