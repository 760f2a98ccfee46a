"""Draws a Reply for WeCom: its text as markdown, and its buttons as a card that follows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from uuid import uuid4

from bot.channels.base import Json
from bot.channels.sending import fit, full_width
from bot.reply import Button, Reply, cut

MAX_BYTES = 20_000  # of 20,480; a group webhook takes 4096
MAX_BUTTONS = 6
MAX_LABEL = 10  # characters that a phone shows on a button
MAX_KEY = 1024
MARKS = {"info": "", "good": "✅ ", "warn": "⚠️ ", "bad": "🔴 "}

# WeCom may act on these even inside code, so their first character is swapped for its full-width form.
_ACTIVE_SIGN = re.compile(r"`|<(?=[@/!A-Za-z])|\](?=[(:])|(?<!\w)@(?=all\b|所有人)", re.ASCII)
_BRACKETS = str.maketrans("[]", "［］")  # in a link's label they would end it
_WORD = re.compile(r"[!-~]+")
_MARKUP = re.compile(r"[*~\\<]|&[#\w]+;|://|www\.|\w@\w|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
_BLOCK = re.compile(r"\s*(?:[#>|]|(?:[-=+:|]+|\d+[.)])(?:\s|$))")  # a heading, quote, table, rule or list


def escape(text: str) -> str:
    """Make text safe for markdown.

    WeCom has no escape, so words that could be markup go in inline code, from which they copy intact.
    """
    return "\n".join(_escape_line(line) for line in _without_active_signs(text).splitlines())


def markdown(reply: Reply, limit: int = MAX_BYTES, *, tables: bool = False) -> str:
    """Return a reply's text within `limit` bytes. The robot draws `tables`, and a group webhook does not."""
    shorter = fit(reply.flattened(), lambda each: len(_markdown(each, tables).encode()), limit)
    return _markdown(shorter, tables)


def card_buttons(reply: Reply) -> tuple[list[Button], str]:
    """Choose the buttons for a reply's card, and label them so that they can be told apart.

    Away from its job's line, one "Pause" of several says nothing, so it shows its command instead. Where
    that is too long for a button, the button gets a number. The text that is returned explains those.
    """
    every = [button for section in reply.sections for button in section.buttons]
    usable = list({each.command: each for each in every if len(each.command.encode()) <= MAX_KEY}.values())
    shown_labels = Counter(button.label[:MAX_LABEL] for button in usable)
    if len(usable) > MAX_BUTTONS:
        # The last row is kept: it turns the page, or is the pair that answers all questions.
        last_row = next(section.buttons for section in reversed(reply.sections) if section.buttons)
        kept = 2 if len(last_row) == 2 else 1
        usable = [*usable[: MAX_BUTTONS - kept], *usable[-kept:]]
    buttons: list[Button] = []
    legend: list[str] = []
    for button in usable:
        if shown_labels[button.label[:MAX_LABEL]] == 1:
            label = button.label
        elif len(button.command) <= MAX_LABEL:
            label = button.command
        else:
            number = "①②③④⑤⑥"[len(legend)]
            label = f"{number} {button.label}"
            legend.append(f"{number} {button.command}")
        buttons.append(replace(button, label=label))
    return buttons, "\n".join(legend)


def card(title: str, buttons: list[Button]) -> Json:
    """Return a card with one to six buttons, as `card_buttons` chooses them."""
    return {
        "card_type": "button_interaction",
        "task_id": uuid4().hex,
        "main_title": {"title": plain(title, 78)},
        "button_list": [
            {"text": plain(each.label, 30), "key": each.command, "style": 3 if each.danger else 2}
            for each in buttons
        ],
    }


def plain(text: str, limit: int) -> str:
    """Return text for a place that is not markdown, such as a card's field, within `limit` bytes."""
    return cut(_without_active_signs(text), limit)


def _without_active_signs(text: str) -> str:
    """Replace the signs that WeCom would act on with their full-width forms."""
    return _ACTIVE_SIGN.sub(full_width, text.encode(errors="replace").decode())


def _escape_line(line: str) -> str:
    """Put in inline code each word that could be markup, and a first word that would start a block."""
    block_start = len(line) - len(line.lstrip()) if _BLOCK.match(line) else None

    def word(match: re.Match[str]) -> str:
        return f"`{match[0]}`" if match.start() == block_start or _MARKUP.search(match[0]) else match[0]

    # Four leading spaces would start a code block, which shows our backticks.
    return re.sub(r"^\s+", "  ", _WORD.sub(word, line).replace("` `", " "))


def _link(link: Button) -> str:
    label = escape(link.label).translate(_BRACKETS)
    return f"[{label}]({link.command})"


def _table(rows: Sequence[Sequence[str]]) -> str:
    """Draw a table. A `|` would end its cell even inside code, so it becomes full-width."""
    heading, *body = ([escape(cell.replace("|", "｜")) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *body])


def _markdown(reply: Reply, tables: bool) -> str:
    first, _, rest = escape(reply.title.strip()).partition("\n")
    parts = [f"{MARKS[reply.tone]}**{first.strip()}**" if first else "", rest]
    for section in reply.sections:
        text = escape(section.text)
        if section.rows and tables:
            text = _table(section.rows)
        elif section.link:
            text = _link(section.link)
        elif section.output and text:
            text = re.sub(r"(?m)^", "> ", text)
        parts.append(text)
    if reply.link:
        parts.append(_link(reply.link))
    return "\n\n".join(filter(None, parts))
