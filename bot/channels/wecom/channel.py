"""The WeCom channel. A robot may have only one connection, so all sending goes through the listener's."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

import aiohttp
import structlog

from bot.channels.base import Channel, Door, Incoming, Undelivered
from bot.channels.link import Timing, first_to_end, keep_alive, stay_connected
from bot.channels.sending import Answers, Pacer, say
from bot.channels.wecom import drawing, messages
from bot.channels.wecom.connection import Connection, Rejected
from bot.reply import Button, Reply
from bot.settings import Settings
from scheduler.reasons import make_reason

log = structlog.get_logger()
Json = dict[str, Any]
Question = tuple[Connection, str]  # a message's `req_id` is good only on the connection that brought it
CARDS_KEPT = 500


class WeCom(Channel):
    name = "wecom"
    timing = Timing(ping_every=30, patience=5)
    rates = ((30, 61.0), (1000, 3601.0))  # for each chat, replies and sends together

    def __init__(self, settings: Settings, door: Door | None = None) -> None:
        self._settings = settings
        self._connection: Connection | None = None
        self._pacer = Pacer(*self.rates)
        self._answers = Answers(self.name, self.timing)
        self._cards: dict[str, Json] = {}  # an update after a click must repeat the whole card

    async def listen(self, door: Door) -> None:
        await stay_connected(self.name, door, partial(self._connect, door), self.timing)

    async def send(self, chat: str, reply: Reply, key: str) -> None:
        await self._post(chat, None, reply)

    async def close(self) -> None:
        await self._answers.close()

    async def _connect(self, door: Door, up: Callable[[], None]) -> None:
        async def stay(connection: Connection) -> None:
            await connection.subscribe(self._settings.wecom_bot_id, self._settings.wecom_bot_secret)
            self._connection = connection
            up()
            await keep_alive(connection.ping, self.timing)

        def receive(frame: Json) -> None:
            self._answers.start(self._receive(door, connection, frame))

        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(self.timing.connect), trust_env=True) as http,
            http.ws_connect(
                self._settings.wecom_ws_url, timeout=aiohttp.ClientWSTimeout(ws_close=1)
            ) as socket,
        ):
            connection = Connection(socket, self.timing.patience)
            try:
                await first_to_end(stay(connection), connection.read(receive))
            finally:
                self._connection = None

    async def _receive(self, door: Door, connection: Connection, frame: Json) -> None:
        body, question = frame["body"], (connection, frame["headers"]["req_id"])
        if frame["cmd"] == "aibot_msg_callback":
            if reply := await self._handle(door, messages.from_message(body, self._settings.wecom_bot_name)):
                self._answers.deliver(partial(self._post, messages.chat_of(body), question), reply)
        elif "template_card_event" in body.get("event", {}):
            reply = await self._handle(door, messages.from_click(body))
            if reply and not (await self._update_card(question, body, reply) and reply.refused):
                # A click's `req_id` cannot carry a message.
                self._answers.deliver(partial(self._post, messages.chat_of(body), None), reply)

    async def _handle(self, door: Door, incoming: Incoming) -> Reply | None:
        try:
            return await door.handle(incoming)
        except Exception:  # WeCom will not send it again, so the person has to
            log.exception("message not handled", channel=self.name)
            return Reply(say(self._settings.lang, "channel.failed"), tone="bad", refused=True)

    async def _update_card(self, question: Question, body: Json, reply: Reply) -> bool:
        """Notes the outcome on the card, and a refusal only on the clicker's. False when it came too late."""
        connection, req_id = question
        click = body["event"]["template_card_event"]
        again = Button(click["event_key"], click["event_key"])
        card = self._cards.get(click["task_id"]) or drawing.card("cronbeat", [again]) or {}
        outcome = drawing.plain(reply.text if reply.refused else reply.title, 300)
        update = {
            "response_type": "update_template_card",
            "template_card": card | {"task_id": click["task_id"], "sub_title_text": outcome},
            **({"userids": [body["from"]["userid"]]} if reply.refused else {}),
        }
        try:
            await connection.request("aibot_respond_update_msg", update, req_id)
        except Undelivered:
            return False
        return True

    async def _post(self, chat: str, question: Question | None, reply: Reply) -> None:
        await self._message(chat, question, "markdown", {"content": drawing.markdown(reply)})
        if card := drawing.card(reply.title, [each for part in reply.sections for each in part.buttons]):
            self._cards[card["task_id"]] = card
            if len(self._cards) > CARDS_KEPT:
                del self._cards[next(iter(self._cards))]
            with contextlib.suppress(Undelivered):  # a retry would repeat the text, and buttons can be typed
                await self._message(chat, question, "template_card", card)

    async def _message(self, chat: str, question: Question | None, kind: str, content: Json) -> None:
        connection = self._connection
        if not connection:
            raise Undelivered(make_reason("channel.wecom_offline"))
        await self._pacer.turn(chat)
        body = {"msgtype": kind, kind: content}
        if question and question[0] is connection:
            try:
                return await connection.request("aibot_respond_msg", body, question[1])
            except Rejected as error:
                if error.remedy != "give_up":
                    raise
        chat_type = 1 if chat.startswith(messages.DIRECT) else 2
        to = {"chatid": chat.removeprefix(messages.DIRECT), "chat_type": chat_type}
        return await connection.request("aibot_send_msg", to | body)
