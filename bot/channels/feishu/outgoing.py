"""Posts, edits and buzzes Feishu messages, within its rate limits."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from urllib.parse import quote

from bot.channels.base import Json, Undelivered
from bot.channels.caches import put_bounded
from bot.channels.feishu import cards, media, text
from bot.channels.feishu.api import (
    BAD_CARD,
    NO_CARDS,
    OPEN_ID_REFUSED,
    ORIGINAL_GONE,
    UNKNOWN_UPLOAD,
    Api,
    FeishuError,
)
from bot.channels.sending import RateLimiter
from bot.channels.uploads import FileRefused, PostedParts, Upload, Uploads
from bot.reply import File, Reply, cut
from scheduler.reasons import make_reason

TEXTS_KEPT = 500
MAX_BUZZED = 200


class Outgoing:
    """Everything that the bot writes. IDs are Feishu's own, without `feishu:`."""

    def __init__(self, api: Api, chat_rate: tuple[int, float], app_rate: tuple[int, float]) -> None:
        self._api = api
        self._chat_limit, self._app_limit = RateLimiter(chat_rate), RateLimiter(app_rate)
        self.uploads = Uploads(media.KINDS, partial(media.upload, api))
        self._parts = PostedParts(self.uploads)
        self.direct_chats: dict[str, str] = {}  # by open ID, of the people who have written to the bot
        self.recent_texts: dict[str, str] = {}  # by message ID: a reply does not carry what it quotes

    async def send(self, chat: str, reply: Reply, key: str) -> str:
        """Post to a chat or to a person's open ID, and return the message's ID."""
        kind = "open_id" if chat.startswith("ou_") else "chat_id"
        try:
            return await self._post(
                chat, f"im/v1/messages?receive_id_type={kind}", reply, key, receive_id=chat
            )
        except FeishuError as error:
            if error.code != OPEN_ID_REFUSED or chat not in self.direct_chats:
                raise
        return await self.send(self.direct_chats[chat], reply, key)

    async def answer(self, chat: str, message: str, key: str, reply: Reply) -> None:
        """Reply to a message, or post to its chat if that message can no longer be replied to."""
        try:
            await self._post(chat, f"{_path(message)}/reply", reply, key)
        except FeishuError as error:
            if error.code not in ORIGINAL_GONE:
                raise
            await self.send(chat, reply, key)

    async def edit(self, message: str, reply: Reply) -> None:
        await self._call(message, "PATCH", _path(message), {"content": _encode(cards.draw(reply))})

    async def buzz(self, message: str, people: Sequence[str], how: str) -> None:
        """Buzz people about a message. A failure is final: it may have rung, and a repeat costs money."""
        path = f"{_path(message)}/urgent_{how}?user_id_type=open_id"
        try:
            answer = await self._call(message, "PATCH", path, {"user_id_list": people[:MAX_BUZZED]})
        except Undelivered as error:
            raise Undelivered(error.why, "give_up") from None
        if missed := (answer.get("data") or {}).get("invalid_user_id_list"):
            raise Undelivered(make_reason("channel.feishu_not_buzzed", people=missed), "give_up")

    async def _post(self, chat: str, path: str, reply: Reply, key: str, **address: str) -> str:
        """Post a reply's videos and files, then its card with the pictures, and return the card's ID.

        If Feishu refuses the card itself, a plainer form is posted. One mention that the chat does not allow
        fails a whole card, so the next form only names people. The last is a text message, which needs no
        support for cards at all.
        """

        async def post(kind: str, content: Json, part: str = "") -> str:
            # Feishu drops a repeat of this within the hour.
            uuid = sha256(f"{chat} {key}{part}".encode(errors="replace")).hexdigest()[:40]
            body = {"msg_type": kind, "content": _encode(content), "uuid": uuid, **address}
            return str((await self._call(chat, "POST", path, body))["data"]["message_id"])

        async def post_file(file: File, upload: Upload) -> None:
            try:
                await post(upload.kind, media.content(upload.kind, upload.key), file.path)
            except FeishuError as error:
                if error.code in UNKNOWN_UPLOAD:
                    raise FileRefused(error.why, "give_up") from None
                raise

        uploads = {file: await self.uploads.get(file) for file in reply.files}
        pictures = {file: upload for file, upload in uploads.items() if upload.kind == media.PICTURE}
        others = {file: upload for file, upload in uploads.items() if file not in pictures}
        await self._parts.post((chat, key), others, post_file)
        reply = replace(reply, files=())
        picture_names = {upload.key: file.name for file, upload in pictures.items()}
        versions = [reply]
        if reply.mentions:
            versions.append(replace(replace(reply, form=None).flattened(), form=reply.form))
        for version in versions:
            try:
                card = cards.draw(version, pictures=picture_names)
                return self._remember(await post("interactive", card), reply)
            except FeishuError as error:
                if error.code not in (BAD_CARD, NO_CARDS):
                    raise
        await self._parts.post((chat, key), pictures, post_file)
        return self._remember(await post("text", text.draw(reply)), reply)

    def _remember(self, message: str, reply: Reply) -> str:
        put_bounded(self.recent_texts, message, cut(reply.text, 1000), TEXTS_KEPT)
        return message

    async def _call(self, target: str, method: str, path: str, body: Json) -> Json:
        await self._chat_limit.acquire(target)
        await self._app_limit.acquire("")
        return await self._api.call(method, path, body)


def _path(message: str) -> str:
    return f"im/v1/messages/{quote(message, safe='')}"


def _encode(content: Json) -> str:
    return json.dumps(content, ensure_ascii=False)
