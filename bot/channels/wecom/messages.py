"""Turns WeCom's callbacks into commands. Pure."""

import re
from typing import Any

from bot.channels.base import Incoming

Json = dict[str, Any]
DIRECT = "dm-"  # a direct chat has no ID of its own: it is this and the person's
_ANY_MENTION = re.compile(
    r"(?<![A-Za-z0-9=:/])@(?!(?:yearly|annually|monthly|weekly|daily|midnight|hourly|every|reboot)\b)\S+"
)


def chat_of(body: Json) -> str:
    return str(body["chatid"] if _in_group(body) else DIRECT + body["from"]["userid"])


def from_message(body: Json, bot_name: str) -> Incoming:
    items = body["mixed"]["msg_item"] if body.get("msgtype") == "mixed" else [body]
    text = " ".join(item["text"]["content"] for item in items if item.get("msgtype") == "text")
    group = _in_group(body)
    return _incoming(body, without_mention(text.strip(), bot_name, group=group), direct=not group)


def from_click(body: Json) -> Incoming:
    return _incoming(body, body["event"]["template_card_event"]["event_key"], direct=False)


def without_mention(text: str, bot_name: str, *, group: bool) -> str:
    """WeCom does not say which `@word` is the bot. Failing its name, it is the opening one or the last."""
    name = re.escape(bot_name.removeprefix("@") or "cronbeat")
    named = rf"@{name}(?![A-Za-z0-9_.-])"
    mention = re.search(rf"(?<![A-Za-z0-9=:/]){named}", text, re.IGNORECASE)
    if not mention and (found := list(_ANY_MENTION.finditer(text))):
        mention = found[0] if found[0].start() == 0 else found[-1] if group else None
    if not mention and group:
        mention = re.search(named, text, re.IGNORECASE)  # typed with no space before it
    if not mention:
        return text
    return f"{text[: mention.start()].rstrip()} {text[mention.end() :].lstrip()}".strip()


def _in_group(body: Json) -> bool:
    return body.get("chattype") != "single" and bool(body.get("chatid"))


def _incoming(body: Json, text: str, *, direct: bool) -> Incoming:
    return Incoming(
        text=text,
        sender=f"wecom:{body['from']['userid']}",
        chat=f"wecom:{chat_of(body)}",
        direct=direct,
        id=f"wecom:{body['msgid']}",
        sent_at=float(body["create_time"]) if body.get("create_time") else None,
    )
