"""The Feishu channel: events in, by long connection or HTTP, and cards out."""

import asyncio
import json
from collections.abc import Callable, Sequence
from functools import partial
from hashlib import sha256
from typing import Any, Literal
from urllib.parse import quote

from aiohttp import web

from bot.channels.base import Channel, Door, Undelivered
from bot.channels.feishu import callbacks, cards, connection, messages
from bot.channels.feishu.api import ORIGINAL_GONE, Api, Rejected
from bot.channels.link import LinkLost, Timing, stay_connected
from bot.channels.sending import Answers, Pacer, say
from bot.reply import Reply, cut
from bot.settings import Settings
from scheduler.reasons import Reason, make_reason

Json = dict[str, Any]
CLICK = "card.action.trigger"
MESSAGE = "im.message.receive_v1"


class Feishu(Channel):
    name = "feishu"
    can_edit = True
    timing = Timing(ping_every=4, patience=3)  # a dead link is noticed within 10 s
    ack_within = 2.5  # Feishu waits 3 s
    chat_rate = (5, 1.2)  # 5 a second, with room for the network to bunch them
    app_rate = (16, 1.0)  # under both 50 a second and 1000 a minute

    def __init__(self, settings: Settings, door: Door | None = None) -> None:
        self._settings, self._door = settings, door
        self._over_http = bool(settings.feishu_verification_token and settings.feishu_encrypt_key)
        self._api = Api(settings, self._count)
        self._chats, self._app = Pacer(self.chat_rate), Pacer(self.app_rate)
        self._answers = Answers(self.name, self.timing)
        self._me: str | None = None
        self._me_lock = asyncio.Lock()

    async def listen(self, door: Door) -> None:
        self._door = door
        await stay_connected(self.name, door, self._connect, self.timing)

    def routes(self) -> list[web.RouteDef]:
        async def events(request: web.Request) -> web.Response:
            return await callbacks.serve(self._settings, self._receive, request)

        return [web.post("/feishu/events", events)] if self._over_http else []

    async def check(self) -> Reason | None:
        try:
            await self._check()
        except LinkLost as error:
            return error.why
        return None

    async def send(self, chat: str, reply: Reply, key: str) -> str:
        kind = "open_id" if chat.startswith("ou_") else "chat_id"
        return await self._post(chat, f"im/v1/messages?receive_id_type={kind}", reply, key, receive_id=chat)

    async def edit(self, message: str, reply: Reply) -> None:
        await self._paced(message, "PATCH", _path(message), {"content": _content(reply)})

    async def buzz(self, message: str, people: Sequence[str], how: Literal["app", "sms", "phone"]) -> None:
        path = f"{_path(message)}/urgent_{how}?user_id_type=open_id"
        ids = [person.removeprefix("feishu:") for person in people][:200]
        try:
            answer = await self._paced(message, "PATCH", path, {"user_id_list": ids})
        except Undelivered as error:  # never retried: it may have rung, and a repeat costs money
            raise Undelivered(error.why, "give_up") from None
        if missed := (answer.get("data") or {}).get("invalid_user_id_list"):
            raise Undelivered(make_reason("channel.feishu_not_buzzed", people=missed), "give_up")

    async def close(self) -> None:
        await self._answers.close()
        await self._api.close()

    def _count(self) -> None:
        if self._door:
            self._door.count_call(self.name)

    async def _check(self) -> None:
        """By a token request, which is free. The handshake can report a wrong secret as a passing fault."""
        if bool(self._settings.feishu_verification_token) != bool(self._settings.feishu_encrypt_key):
            raise LinkLost(make_reason("channel.feishu_half_http"), refused=True)
        try:
            await self._api.token(fresh=True)
        except Undelivered as error:
            raise LinkLost(error.why, refused=error.remedy != "retry") from None

    async def _connect(self, up: Callable[[], None]) -> None:
        await self._check()
        if self._over_http:
            up()
            await asyncio.Future()
        await connection.connect(self._settings, self._api.domain, self._receive, up, self.timing)

    async def _receive(self, envelope: Json) -> Json | None:
        """What to acknowledge an event with. None has Feishu send it again, which acts only once."""
        header = envelope.get("header") or {}
        kind = header.get("event_type")
        if kind not in (MESSAGE, CLICK):
            return {}
        late = asyncio.Event()
        event = envelope["event"]
        work = self._message(event) if kind == MESSAGE else self._click(event, header["event_id"], late)
        task = self._answers.start(work)
        await asyncio.wait([task], timeout=self.ack_within)
        if task.done() and not task.cancelled() and not task.exception():
            return task.result()
        if kind == MESSAGE:
            return None
        late.set()  # a click is never sent again
        if task.done():
            return _toast("error", say(self._settings.lang, "channel.failed"))
        return _toast("info", say(self._settings.lang, "channel.working"))

    async def _message(self, event: Json) -> Json:
        assert self._door
        message = event["message"]
        incoming = messages.from_message(event, await self._own_id() if message.get("mentions") else None)
        if incoming and (reply := await self._door.handle(incoming)):
            self._answer(message["chat_id"], message["message_id"], reply, message["message_id"])
        return {}

    async def _click(self, event: Json, event_id: str, late: asyncio.Event) -> Json:
        """The card stays, since its other buttons are still wanted. Only the clicker sees a toast."""
        assert self._door
        incoming = messages.from_click(event, event_id)
        if not incoming or not (reply := await self._door.handle(incoming)):
            return {}
        if not reply.refused or late.is_set():
            self._answer(
                event["context"]["open_chat_id"], event["context"]["open_message_id"], reply, event_id
            )
        return _toast("error", reply.text) if reply.refused else _toast("success", reply.title)

    async def _own_id(self) -> str | None:
        async with self._me_lock:
            if not self._me:
                self._me = (await self._api.call("GET", "bot/v3/info"))["bot"]["open_id"]
        return self._me

    def _answer(self, chat: str, message: str, reply: Reply, key: str) -> None:
        self._answers.deliver(partial(self._reply, chat, message, key), reply)

    async def _reply(self, chat: str, message: str, key: str, reply: Reply) -> None:
        try:
            await self._post(chat, f"{_path(message)}/reply", reply, key)
        except Rejected as error:
            if error.code not in ORIGINAL_GONE:
                raise
            await self.send(chat, reply, key)

    async def _post(self, chat: str, path: str, reply: Reply, key: str, **to: str) -> str:
        uuid = sha256(f"{chat} {key}".encode()).hexdigest()[:40]  # Feishu drops a repeat within the hour
        body = {"msg_type": "interactive", "content": _content(reply), "uuid": uuid, **to}
        return str((await self._paced(chat, "POST", path, body))["data"]["message_id"])

    async def _paced(self, target: str, method: str, path: str, body: Json) -> Json:
        await self._chats.turn(target)
        await self._app.turn("")
        return await self._api.call(method, path, body)


def _path(message: str) -> str:
    return f"im/v1/messages/{quote(message, safe='')}"


def _content(reply: Reply) -> str:
    return json.dumps(cards.draw(reply), ensure_ascii=False)


def _toast(kind: str, text: str) -> Json:
    return {"toast": {"type": kind, "content": cut(text, 300)}}
