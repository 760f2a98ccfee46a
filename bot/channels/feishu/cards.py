"""Draws a Reply as a card of schema 2.0.

All text is `plain_text`, which Feishu never reads as markup. The one Markdown element holds only the IDs of
the people to mention.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from uuid import uuid4

from bot.channels import forms
from bot.channels.base import Json
from bot.channels.sending import fit
from bot.reply import EVERYONE, Button, Field, Form, Mention, Reply, Section, cut

MAX_BYTES = 18_000  # an app may send 30 KB, a group webhook 20 KB
MAX_ELEMENTS = 190  # of 200; the rest is for the header, the link and the overflow
TITLE_BYTES = 200
SUMMARY_BYTES = 300  # all that a lock screen and the list of chats show of a card
MAX_FORM_BYTES = 12_000
MAX_FORM_ELEMENTS = 150
MAX_MENTIONS = 50
MAX_INPUT = 1000  # characters
COLOURS = {"info": "blue", "good": "green", "warn": "orange", "bad": "red"}


def draw(reply: Reply, *, buttons: bool = True, pictures: Mapping[str, str] | None = None) -> Json:
    """Return the card for a reply, shortened to fit. A form too large for a card is shown as text.

    A group webhook gets no clicks, so it asks for no `buttons`. Its mentions and form become text too, since
    it is not the app that knows those people. The link stays. `pictures` maps the key of each uploaded
    picture to its name.
    """
    reply = replace(reply, mentions=reply.mentions[:MAX_MENTIONS])
    if not buttons:
        reply = reply.flattened()
    elif reply.form and not _fits(reply.form):
        reply = replace(reply, sections=[*reply.sections, Section(reply.form.text)], form=None)
    images = [
        {"tag": "img", "img_key": key, "alt": _plain(name), "scale_type": "fit_horizontal"}
        for key, name in (pictures or {}).items()
    ]
    shorter = fit(reply, lambda each: _size(_card(each, buttons, images)), MAX_BYTES)
    return _card(shorter, buttons, images)


def field_name(index: int) -> str:
    """Return the name under which a form's field is submitted."""
    return f"field{index}"


def _fits(form: Form) -> bool:
    drawn = _form(form)
    return _count(drawn) <= MAX_FORM_ELEMENTS and _size(drawn) <= MAX_FORM_BYTES


def _size(card: Json) -> int:
    """Return a card's size in the larger of its two encodings: escaped JSON, or a string inside JSON."""
    nested = json.dumps(json.dumps(card, ensure_ascii=False), ensure_ascii=False)
    return max(len(json.dumps(card)), len(nested.encode(errors="replace")))


def _card(reply: Reply, buttons: bool, images: list[Json]) -> Json:
    first, _, rest = reply.title.partition("\n")
    title = cut(first, TITLE_BYTES) or "cronbeat"
    sections = [Section(rest if title == first else reply.title), *reply.sections]
    elements = _mentions(reply) + images
    form = [_form(reply.form)] if reply.form else []
    room = MAX_ELEMENTS - _count(elements + form)
    for index, section in enumerate(sections):
        drawn = []
        if section.rows:
            drawn.append(_table(section.rows))
        elif section.link:
            drawn.append(_link(section.link))
        elif section.text:
            drawn.append(_text(section.text, small=section.output))
        if buttons and section.buttons:
            drawn.append(_row(section.buttons))
        room -= _count(drawn)
        if room < 0:
            elements.append(_text("\n".join(each.text for each in sections[index:])))
            break
        elements += drawn
    elements += form
    if reply.link:
        elements.append(_link(reply.link))
    summary = cut(replace(reply, link=None, form=None, mentions=()).text, SUMMARY_BYTES) or title
    return {
        "schema": "2.0",
        "config": {"update_multi": True, "summary": {"content": summary}},
        "header": {"template": COLOURS[reply.tone], "title": _plain(title)},
        "body": {"elements": elements},
    }


def _count(node: Any) -> int:
    """Count the elements in part of a card as Feishu does: everything that has a `tag`."""
    if isinstance(node, list):
        return sum(map(_count, node))
    if isinstance(node, dict):
        return int("tag" in node) + _count(list(node.values()))
    return 0


def _mentions(reply: Reply) -> list[Json]:
    """Draw real mentions of Feishu's people, and the names of those from other channels."""
    ids, names = [], []
    for mention in reply.mentions:
        if at_id := _at_id(mention):
            ids.append(at_id)
        else:
            names.append(mention.label(reply.lang))
    elements: list[Json] = []
    if ids:
        elements.append({"tag": "markdown", "content": " ".join(f"<at id={each}></at>" for each in ids)})
    if names:
        elements.append(_text(" ".join(names)))
    return elements


def _at_id(mention: Mention) -> str | None:
    if mention.id == EVERYONE.id:
        return "all"
    match = re.fullmatch(r"feishu:(ou_[\w-]+)", mention.id, re.ASCII)  # it goes into Markdown unescaped
    return match[1] if match else None


def _form(form: Form) -> Json:
    elements: list[Json] = []
    for index, field in enumerate(form.fields):
        elements += _field(field, field_name(index))
    value = {"command": form.command, "fields": forms.layout(form)}
    submit = _button(Button(form.submit, form.command), {"type": "callback", "value": value})
    elements.append(submit | {"type": "primary", "name": "submit", "form_action_type": "submit"})
    # The client locks a form whose name it has already seen submitted.
    return {"tag": "form", "name": f"form{uuid4().hex[:12]}", "elements": elements}


def _field(field: Field, name: str) -> list[Json]:
    control: Json = {"name": name, "required": field.required, "width": "fill"}
    if field.hint:
        control["placeholder"] = _plain(field.hint[:100])
    if not field.choices:
        control |= {"tag": "input", "label": _plain(field.label), "max_length": MAX_INPUT}
        if field.default:
            control["default_value"] = field.default
        return [control]
    choices = list(dict.fromkeys(field.choices))
    control |= {
        "tag": "select_static",
        "options": [{"text": _plain(each), "value": each} for each in choices],
    }
    if field.default in choices:
        control["initial_index"] = choices.index(field.default) + 1
    return [_text(field.label), control]  # a drop-down has no label of its own


def _plain(text: str) -> Json:
    return {"tag": "plain_text", "content": text}


def _text(text: str, *, small: bool = False) -> Json:
    content = _plain(text)
    if small:
        content["text_size"] = "notation"
    return {"tag": "div", "text": content}


def _button(button: Button, behavior: Json) -> Json:
    kind = "danger" if button.danger else "default"
    return {"tag": "button", "type": kind, "text": _plain(cut(button.label, 100)), "behaviors": [behavior]}


def _link(link: Button) -> Json:
    return _button(link, {"type": "open_url", "default_url": link.command})


def _table(rows: Sequence[Sequence[str]]) -> Json:
    """Draw a table. Cells of the type `text` are never read as markup."""
    heading, *body = rows
    names = [f"c{index}" for index in range(len(heading))]
    return {
        "tag": "table",
        "page_size": 10,  # the most that Feishu allows
        "columns": [
            {"name": name, "display_name": title, "data_type": "text"}
            for name, title in zip(names, heading, strict=True)
        ],
        "rows": [dict(zip(names, row, strict=True)) for row in body],
    }


def _row(buttons: Sequence[Button]) -> Json:
    drawn = (_button(each, {"type": "callback", "value": {"command": each.command}}) for each in buttons)
    columns = [{"tag": "column", "width": "auto", "elements": [button]} for button in drawn]
    return {"tag": "column_set", "flex_mode": "flow", "columns": columns}
