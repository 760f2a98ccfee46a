"""Turns WeCom's callbacks into `Incoming` and `ChatOpened`. Pure."""

import re
from dataclasses import replace

from bot.channels.base import ChatOpened, Incoming, Json, Quote

DIRECT = "dm-"  # a direct chat has no ID of its own: it is this and the person's
_ANY_MENTION = re.compile(
    r"(?<![A-Za-z0-9=:/])@(?!(?:yearly|annually|monthly|weekly|daily|midnight|hourly|every|reboot)\b)\S+"
)


def chat_of(body: Json) -> str:
    """Return the ID of a callback's chat, without `wecom:`."""
    return str(body["chatid"] if _in_group(body) else DIRECT + body["from"]["userid"])


def from_message(body: Json, bot_name: str) -> Incoming:
    """Read a message. WeCom gives no names, and does not say whom a mention means."""
    group = _in_group(body)
    incoming = _incoming(body, without_mention(_text(body), bot_name, group=group), direct=not group)
    quote = Quote(text=_text(body["quote"])) if body.get("quote") else None
    return replace(incoming, quote=quote, spoken=body.get("msgtype") == "voice")


def from_click(body: Json) -> Incoming:
    """Read a click on a button, whose key is its command."""
    return replace(
        _incoming(body, body["event"]["template_card_event"]["event_key"], direct=False), exact=True
    )


def from_opening(body: Json) -> ChatOpened:
    """Read `enter_chat`, which comes when a person first opens the direct chat each day."""
    return ChatOpened(f"wecom:{chat_of(body)}", f"wecom:{body['from']['userid']}", direct=not _in_group(body))


def without_mention(text: str, bot_name: str, *, group: bool) -> str:
    """Remove the bot's own mention from a message.

    WeCom does not say which `@word` is the bot. It is the one with the bot's name, or else the one that
    opens the message, or else, in a group, the last one.
    """
    name = re.escape(bot_name.removeprefix("@") or "cronbeat")
    named = rf"@{name}(?![A-Za-z0-9_.-])"
    mention = re.search(rf"(?<![A-Za-z0-9=:/]){named}", text, re.IGNORECASE)
    if not mention and (found := list(_ANY_MENTION.finditer(text))):
        if found[0].start() == 0:
            mention = found[0]
        elif group:
            mention = found[-1]
    if not mention and group:
        mention = re.search(named, text, re.IGNORECASE)  # typed with no space before it
    if not mention:
        return text
    return f"{text[: mention.start()].rstrip()} {text[mention.end() :].lstrip()}".strip()


def _text(message: Json) -> str:
    """Return the words of a text, voice or mixed message. A picture or a file has none."""
    items = message["mixed"]["msg_item"] if message.get("msgtype") == "mixed" else [message]
    spoken_or_typed = [item for item in items if item.get("msgtype") in ("text", "voice")]
    return " ".join(item[item["msgtype"]].get("content", "") for item in spoken_or_typed).strip()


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
