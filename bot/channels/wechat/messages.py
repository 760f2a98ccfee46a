"""Turns what WeChat delivers into `Incoming`. Pure."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec

from bot.channels.base import Incoming, Quote
from bot.channels.wechat import drawing
from bot.channels.wechat.api import Answer, Id, id_text
from bot.channels.wechat.session import SentMessage

_FROM_A_PERSON = 1


class _Words(msgspec.Struct):
    text: str | None = None


class _Quoted(msgspec.Struct):
    svr_id: Id = None  # newer phones give only this
    message_item: "_Item | None" = None
    title: str | None = None


class _Item(msgspec.Struct):
    msg_id: Id = None
    text_item: _Words | None = None
    voice_item: _Words | None = None  # its text is WeChat's transcript
    ref_msg: _Quoted | None = None

    @property
    def text(self) -> str:
        return "".join(words.text or "" for words in (self.text_item, self.voice_item) if words)


class Message(msgspec.Struct):
    from_user_id: str
    message_id: Id = None
    message_type: int = _FROM_A_PERSON
    create_time_ms: int | None = None
    context_token: str | None = None
    group_id: Id = None
    item_list: list[_Item] = []

    @property
    def id(self) -> str:
        ids = map(id_text, [self.message_id, *(item.msg_id for item in self.item_list)])
        return next(filter(None, ids), "")

    @property
    def sent_at(self) -> float | None:
        return self.create_time_ms / 1000 if self.create_time_ms else None

    @property
    def is_direct_from_a_person(self) -> bool:
        return self.message_type == _FROM_A_PERSON and not self.group_id


class Updates(Answer):
    msgs: tuple[msgspec.Raw, ...] = ()  # each is read by itself, so that an odd one costs no other
    get_updates_buf: str | None = None
    longpolling_timeout_ms: int | None = None


def person_of(user: str) -> str:
    """Return our name for a WeChat user. It drops the domain, whose `@` would read as a mention."""
    return f"wechat:{user.partition('@')[0]}"


def chat_of(user: str) -> str:
    """Return the ID of the direct chat with a WeChat user, without `wechat:`."""
    return f"dm-{user.partition('@')[0]}"


def read(message: Message, posted: Mapping[str, SentMessage]) -> Incoming:
    """Read a message. One that quotes ours, and says the label of one of its buttons, is that button."""
    incoming = Incoming(
        text=" ".join(item.text for item in message.item_list).strip(),
        sender=person_of(message.from_user_id),
        chat=f"wechat:{chat_of(message.from_user_id)}",
        id=f"wechat:{message.id}" if message.id else None,
        sent_at=message.sent_at,
        spoken=any(item.voice_item for item in message.item_list),
    )
    quoted = next((item.ref_msg for item in message.item_list if item.ref_msg), None)
    if not quoted:
        return incoming
    item = quoted.message_item or _Item()
    receipt = id_text(quoted.svr_id) or id_text(item.msg_id)
    ours = posted.get(receipt)
    if ours and (command := ours.commands.get(drawing.label_key(incoming.text))):
        return replace(incoming, text=command, exact=True)
    # What was added to an answer is about other things than its title.
    text = (item.text or quoted.title or "").partition(drawing.DIVIDER)[0]
    return replace(incoming, quote=Quote(receipt or None, ours.title if ours else text))
