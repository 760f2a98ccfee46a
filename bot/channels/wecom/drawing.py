"""Draws a Reply for WeCom: its text as markdown, and its buttons as a card that follows."""

import re
from typing import Any
from uuid import uuid4

from bot.channels.sending import fit
from bot.reply import Button, Reply, cut

MAX_BYTES = 20_000  # of 20,480; a group webhook takes 4096
MAX_BUTTONS = 6
MAX_KEY = 1024
MARKS = {"info": "", "good": "✅ ", "warn": "⚠️ ", "bad": "🔴 "}

# WeCom may act on these even inside code, so their first character is swapped for its full-width twin.
_ACTIVE = re.compile(r"`|<(?=[@/!A-Za-z])|\](?=[(:])|(?<!\w)@(?=all\b|所有人)", re.ASCII)
_WORD = re.compile(r"[!-~]+")
_MARKUP = re.compile(r"[*~\\<]|&[#\w]+;|://|www\.|\w@\w|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
_BLOCK = re.compile(r"\s*(?:[#>|]|(?:[-=+:|]+|\d+[.)])(?:\s|$))")  # a heading, quote, table, rule or list


def escape(text: str) -> str:
    """WeCom has no escape, so words that could be markup go in inline code, from which they copy intact."""
    return "\n".join(_escape_line(line) for line in _defuse(text).splitlines())


def markdown(reply: Reply, limit: int = MAX_BYTES) -> str:
    """Only markup that both the smart robot and a group webhook draw."""
    return _markdown(fit(reply, lambda shorter: len(_markdown(shorter).encode()), limit))


def card(title: str, buttons: list[Button]) -> dict[str, Any] | None:
    usable = list({each.command: each for each in buttons if len(each.command.encode()) <= MAX_KEY}.values())
    if len(usable) > MAX_BUTTONS:
        usable[MAX_BUTTONS - 1 : -1] = []  # the last one turns the page
    if not usable:
        return None
    # Away from its job's line, one "Pause" of several says nothing, so it shows its command.
    labels = [each.label for each in buttons]
    return {
        "card_type": "button_interaction",
        "task_id": uuid4().hex,
        "main_title": {"title": plain(title, 78)},
        "button_list": [
            {
                "text": plain(each.label if labels.count(each.label) == 1 else each.command, 30),
                "key": each.command,
                "style": 3 if each.danger else 2,
            }
            for each in usable
        ],
    }


def plain(text: str, limit: int) -> str:
    """For the fields of a card, which are not markdown."""
    return cut(_defuse(text), limit)


def _defuse(text: str) -> str:
    return _ACTIVE.sub(lambda sign: chr(ord(sign[0]) + 0xFEE0), text.encode(errors="replace").decode())


def _escape_line(line: str) -> str:
    block = len(line) - len(line.lstrip()) if _BLOCK.match(line) else None

    def word(match: re.Match[str]) -> str:
        return f"`{match[0]}`" if match.start() == block or _MARKUP.search(match[0]) else match[0]

    # Four leading spaces would start a code block, which shows our backticks.
    return re.sub(r"^\s+", "  ", _WORD.sub(word, line).replace("` `", " "))


def _markdown(reply: Reply) -> str:
    first, _, rest = escape(reply.title.strip()).partition("\n")
    parts = [f"{MARKS[reply.tone]}**{first.strip()}**" if first else "", rest]
    for section in reply.sections:
        text = escape(section.text)
        parts.append(re.sub(r"(?m)^", "> ", text) if section.output and text else text)
    if reply.link:
        parts.append(f"[{escape(reply.link.label)}]({reply.link.command})")
    return "\n\n".join(filter(None, parts))
