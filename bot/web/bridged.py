"""Reads the body of a `POST /chat` in which a bridge speaks for someone else."""

import json
import re
from typing import Any

from bot.channels.base import Incoming, Quote
from bot.locales import printable
from scheduler.reasons import Refusal

LONGEST_ID = 200
LONGEST_QUOTE = 5000


def read_message(text: str, given: dict[str, Any], key: str | None) -> Incoming:
    """Read a bridge's message. Unless it says that the chat is direct, it is a group and gets no secret."""
    sender = _id(given, "sender")
    if not sender:
        raise Refusal("bridge.no_sender")
    chat = _id(given, "chat") or sender
    message_id = _id(given, "id") or key
    quote = Quote(_id(given, "quote_id"), (_optional(given, "quote", str) or "")[:LONGEST_QUOTE])
    sent_at = _optional(given, "sent_at", int, float)
    if sent_at is not None and not 0 <= sent_at < 10**11:
        raise Refusal("bridge.bad_field", field="sent_at")
    return Incoming(
        text,
        f"bridge:{sender}",
        f"bridge:{chat}",
        direct=bool(_optional(given, "direct", bool)),
        # Some services number the messages of each chat from 1.
        id=f"bridge:{json.dumps([chat, sender, message_id])}" if message_id else None,
        sent_at=sent_at,
        sender_name=printable(_optional(given, "name", str) or "")[:100],
        quote=quote if quote.receipt or quote.text else None,
    )


def _id(given: dict[str, Any], field: str) -> str | None:
    """Read an ID. That of a person or a chat must be one word, so that `allow` and `chat=` can name it."""
    value = _optional(given, field, str, int)
    if value is None or value == "":
        return None
    word = str(value)
    is_several_words = field in ("sender", "chat") and re.search(r"[ ,，、]", word)
    if len(word) > LONGEST_ID or not word.isprintable() or is_several_words:
        raise Refusal("bridge.bad_id", field=field, limit=LONGEST_ID)
    return word


def _optional(given: dict[str, Any], field: str, *kinds: type) -> Any:
    value = given.get(field)
    if value is not None and type(value) not in kinds:
        raise Refusal("bridge.bad_field", field=field)
    return value
