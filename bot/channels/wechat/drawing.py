"""Draws a Reply as one WeChat message. There are no buttons, so it says what to reply to a quote of it."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bot.channels.base import HeldMessage
from bot.channels.sending import fit, translator
from bot.channels.wechat.session import SentMessage
from bot.channels.wecom.drawing import escape, markdown
from bot.reply import Button, Reply, Section, cut

MAX_LENGTH = 4000  # characters
HELD_LENGTH = 1800  # of those, for the messages that an answer brings along
MAX_BUTTONS = 12
MAX_LABEL = 40  # bytes
DIVIDER = "— — —"


def label_key(text: str) -> str:
    """Return a label, or a reply that may be one, without its case, its spaces and a closing full stop.

    A question mark stays, so that "Retry?" does not retry.
    """
    return "".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".。!").replace("#", "")


def message(reply: Reply, limit: int = MAX_LENGTH) -> str:
    """Return a reply's text, and the line that stands for its buttons, within `limit` characters."""
    labels = " / ".join(button.label for button in _buttons(reply))
    hint = escape(translator(reply.lang)("wechat.quote_to_press", labels=labels)) if labels else ""
    return _joined(_text(reply, limit - len(hint) - 2), hint)


def sent_message(reply: Reply) -> SentMessage:
    """Return what must be kept of a reply, to understand a quote of it."""
    commands = {label_key(button.label): button.command for button in _buttons(reply)}
    return SentMessage(cut(reply.title.partition("\n")[0], 200), commands)


def answer(reply: Reply, held: Sequence[HeldMessage], waiting: int) -> tuple[str, list[HeldMessage]]:
    """Return an answer's text, followed by as many held messages as fit, and which those are.

    `waiting` counts all that are held. A quote of the answer means the answer, so they show their commands.
    """
    if not held:
        return message(reply), []
    tr = translator(reply.lang)
    parts: list[str] = []
    for each in held:
        commands = " · ".join(dict.fromkeys(button.command for button in _buttons(each.reply)[:6]))
        typed = escape(cut(tr("alert.typed", commands=commands), 400)) if commands else ""
        part = _joined(_text(each.reply, HELD_LENGTH - len(typed) - 2), typed)
        if parts and len(_joined(*parts, part)) > HELD_LENGTH:
            break
        parts.append(part)
    more = tr("wechat.more_held", count=waiting - len(parts)) if waiting > len(parts) else ""
    added = _joined(f"{DIVIDER} {tr('wechat.held')}", *parts, more)
    return _joined(message(reply, MAX_LENGTH - len(added) - 2), added), list(held[: len(parts)])


def with_missed(reply: Reply, missed: Reply) -> Reply:
    """Add an earlier answer that may not have arrived to a reply."""
    heading = f"{DIVIDER} {translator(reply.lang)('wechat.missed_answer')}"
    return replace(reply, sections=[*reply.sections, Section(f"{heading}\n{cut(missed.text, 1000)}")])


def _buttons(reply: Reply) -> list[Button]:
    """Return the buttons that their label alone names. One "Pause" of several says nothing."""
    by_label: dict[str, dict[str, Button]] = defaultdict(dict)
    for section in reply.sections:
        for button in section.buttons:
            if label_key(button.label) and len(button.label.encode()) <= MAX_LABEL:
                by_label[label_key(button.label)][button.command] = button
    unique = [button for alike in by_label.values() if len(alike) == 1 for button in alike.values()]
    return unique[-MAX_BUTTONS:]  # the last ones turn the page, or answer all questions


def _text(reply: Reply, limit: int) -> str:
    """Return a reply as markdown, which is escaped as for WeCom. Its one reader needs no mention."""

    def drawn(each: Reply) -> str:
        return markdown(each, tables=True)

    # `fit` cuts by bytes, and a character has up to four.
    whole = replace(reply, mentions=()).flattened()
    return drawn(fit(whole, lambda each: 4 * len(drawn(each)), 4 * limit))


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
