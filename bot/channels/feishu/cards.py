"""Draws a Reply as a card of schema 2.0. All text is `plain_text`, which Feishu never reads as markup."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bot.channels.sending import fit
from bot.reply import Button, Reply, Section, cut

Json = dict[str, Any]
MAX_BYTES = 18_000  # an app may send 30 KB, a group webhook 20 KB
MAX_ELEMENTS = 190  # of 200; the rest is for the header, the link and the overflow
TITLE_BYTES = 200
SUMMARY_BYTES = 300  # all that a lock screen and the list of chats show of a card
COLOURS = {"info": "blue", "good": "green", "warn": "orange", "bad": "red"}


def draw(reply: Reply, *, buttons: bool = True) -> Json:
    """A group webhook gets no clicks, so it asks for no `buttons`. The link stays."""
    return _card(fit(reply, lambda shorter: _size(_card(shorter, buttons)), MAX_BYTES), buttons)


def _size(card: Json) -> int:
    """The larger of its two forms: an object in escaped JSON, or a JSON string inside JSON."""
    nested = json.dumps(json.dumps(card, ensure_ascii=False), ensure_ascii=False)
    return max(len(json.dumps(card)), len(nested.encode(errors="replace")))


def _card(reply: Reply, buttons: bool) -> Json:
    first, _, rest = reply.title.partition("\n")
    title = cut(first, TITLE_BYTES) or "cronbeat"
    sections = [Section(rest if title == first else reply.title), *reply.sections]
    elements: list[Json] = []
    room = MAX_ELEMENTS
    for index, section in enumerate(sections):
        row = section.buttons if buttons else ()
        room -= 2 * bool(section.text) + bool(row) + 3 * len(row)
        if room < 0:
            elements.append(_text("\n".join(each.text for each in sections[index:])))
            break
        if section.text:
            elements.append(_text(section.text, small=section.output))
        if row:
            elements.append(_row(row))
    if reply.link:
        elements.append(_button(reply.link, {"type": "open_url", "default_url": reply.link.command}))
    summary = cut(replace(reply, link=None).text, SUMMARY_BYTES) or title
    return {
        "schema": "2.0",
        "config": {"update_multi": True, "summary": {"content": summary}},
        "header": {"template": COLOURS[reply.tone], "title": _plain(title)},
        "body": {"elements": elements},
    }


def _plain(text: str) -> Json:
    return {"tag": "plain_text", "content": text}


def _text(text: str, *, small: bool = False) -> Json:
    return {"tag": "div", "text": _plain(text) | ({"text_size": "notation"} if small else {})}


def _button(button: Button, behavior: Json) -> Json:
    kind = "danger" if button.danger else "default"
    return {"tag": "button", "type": kind, "text": _plain(cut(button.label, 100)), "behaviors": [behavior]}


def _row(buttons: Sequence[Button]) -> Json:
    drawn = (_button(each, {"type": "callback", "value": {"command": each.command}}) for each in buttons)
    columns = [{"tag": "column", "width": "auto", "elements": [button]} for button in drawn]
    return {"tag": "column_set", "flex_mode": "flow", "columns": columns}
