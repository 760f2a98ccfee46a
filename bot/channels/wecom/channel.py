"""The WeCom channel. A robot may have only one connection, so all sending goes through the listener's."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from uuid import uuid4

import structlog

from bot.channels.base import Channel, Handler, Incoming, Json, Undelivered
from bot.channels.caches import put_bounded
from bot.channels.link import Timing, first_to_end, keep_alive, stay_connected
from bot.channels.sending import AnswerTasks, RateLimiter, translator
from bot.channels.uploads import FileRefused, PostedParts, Upload, Uploads
from bot.channels.wecom import drawing, media, messages
from bot.channels.wecom.connection import UNKNOWN_MEDIA, Connection, NoAck, WeComError, open_connection
from bot.reply import Button, File, Reply, Section
from bot.settings import Settings
from scheduler.reasons import make_reason

log = structlog.get_logger()
CARDS_KEPT = 500


@dataclass(frozen=True)
class Callback:
    """The address for responding to a callback. Its `req_id` is good only on its own connection."""

    connection: Connection
    req_id: str


class WeCom(Channel):
    """A smart robot, on its long connection."""

    name = "wecom"
    timing = Timing(ping_every=30, ack_timeout=5)
    rates = ((30, 61.0), (1000, 3601.0))  # for each chat, replies and sends together

    def __init__(self, settings: Settings, handler: Handler | None = None) -> None:
        self._settings = settings
        self._connection: Connection | None = None
        self._rate_limit = RateLimiter(*self.rates)
        self._answers = AnswerTasks(self.name, self.timing)
        self._upload_limit = RateLimiter(*self.rates)  # the same figures, for the whole robot
        self._uploads = Uploads(media.KINDS, self._upload)
        self._parts = PostedParts(self._uploads)
        self._cards: dict[str, Json] = {}  # an update after a click must repeat the whole card

    async def listen(self, handler: Handler) -> None:
        await stay_connected(self.name, handler, partial(self._connect, handler), self.timing)

    async def send(self, chat: str, reply: Reply, key: str) -> None:
        await self._post(chat, None, key, reply)

    async def upload(self, file: File) -> None:
        await self._uploads.get(file)

    async def close(self) -> None:
        await self._answers.close()
        await self._uploads.close()

    async def _connect(self, handler: Handler, up: Callable[[], None]) -> None:
        async def log_in_and_ping(connection: Connection) -> None:
            await connection.subscribe(self._settings.wecom_bot_id, self._settings.wecom_bot_secret)
            self._connection = connection
            up()
            await keep_alive(connection.ping, self.timing)

        def receive(frame: Json) -> None:
            self._answers.start(self._receive(handler, connection, frame))

        async with open_connection(self._settings.wecom_ws_url, self.timing) as connection:
            try:
                await first_to_end(log_in_and_ping(connection), connection.read(receive))
            finally:
                self._connection = None
                connection.abandon_uploads()

    async def _receive(self, handler: Handler, connection: Connection, frame: Json) -> None:
        body, callback = frame["body"], Callback(connection, frame["headers"]["req_id"])
        if frame["cmd"] == "aibot_msg_callback":
            incoming = messages.from_message(body, self._settings.wecom_bot_name)
            if reply := await self._handle(handler, incoming):
                self._answer(messages.chat_of(body), callback, reply)
        elif "template_card_event" in body.get("event", {}):
            await self._on_click(handler, callback, body)
        elif body.get("event", {}).get("eventtype") == "enter_chat":
            await self._on_opening(callback, body)

    async def _on_click(self, handler: Handler, callback: Callback, body: Json) -> None:
        """Run a button's command. The answer is posted, unless it is a refusal that the card has shown."""
        reply = await self._handle(handler, messages.from_click(body))
        if not reply:
            return
        shown_on_card = await self._update_card(callback, body, reply)
        if not (reply.refused and shown_on_card):
            self._answer(messages.chat_of(body), None, reply)  # a click's `req_id` cannot carry a message

    async def _on_opening(self, callback: Callback, body: Json) -> None:
        """Greet a person. Until they write, this response is the only message that WeCom lets through."""
        if self.welcome and (reply := await self.welcome(messages.from_opening(body))):
            text = {"msgtype": "text", "text": {"content": drawing.plain(reply.text, 2048)}}
            await callback.connection.request("aibot_respond_welcome_msg", text, callback.req_id)

    async def _handle(self, handler: Handler, incoming: Incoming) -> Reply | None:
        try:
            return await handler.handle(incoming)
        except Exception:  # WeCom will not send it again, so the person has to
            log.exception("message not handled", channel=self.name)
            return Reply(translator(self._settings.lang)("channel.failed"), tone="bad", refused=True)

    async def _update_card(self, callback: Callback, body: Json, reply: Reply) -> bool:
        """Show a click's result on its card, and return False if it is too late for that.

        A refusal is shown only to the person who clicked.
        """
        click = body["event"]["template_card_event"]
        card = self._cards.get(click["task_id"])
        if not card:  # it is from before a restart, so only the pressed button is known
            card = drawing.card("cronbeat", [Button(click["event_key"], click["event_key"])])
        result = drawing.plain(reply.text if reply.refused else reply.title, 300)
        update: Json = {
            "response_type": "update_template_card",
            "template_card": card | {"task_id": click["task_id"], "sub_title_text": result},
        }
        if reply.refused:
            update["userids"] = [body["from"]["userid"]]
        try:
            await callback.connection.request("aibot_respond_update_msg", update, callback.req_id)
        except Undelivered:
            return False
        return True

    def _answer(self, chat: str, callback: Callback | None, reply: Reply) -> None:
        self._answers.deliver(partial(self._post, chat, callback, uuid4().hex, is_answer=True), reply)

    async def _post(
        self, chat: str, callback: Callback | None, key: str, reply: Reply, *, is_answer: bool = False
    ) -> None:
        """Post a reply's files, its text, and then a card with its buttons.

        WeCom's acknowledgements can be late, and it cannot drop repeats. So an answer counts as posted if
        the connection is still alive. An alert does not: better twice than never.
        """
        uploads = {file: await self._uploads.get(file) for file in reply.files}
        await self._parts.post((chat, key), uploads, partial(self._post_file, chat, callback))
        reply = replace(reply, files=())
        buttons, legend = drawing.card_buttons(reply)
        text = drawing.markdown(replace(reply, sections=[*reply.sections, Section(legend)]), tables=True)
        connection = self._connection
        try:
            await self._send_message(chat, callback, "markdown", {"content": text})
        except NoAck:
            if not (is_answer and connection and await connection.is_alive()):
                raise
        if not buttons:
            return
        card = drawing.card(reply.title, buttons)
        put_bounded(self._cards, card["task_id"], card, CARDS_KEPT)
        with contextlib.suppress(Undelivered):  # a retry would repeat the text, and buttons can be typed
            await self._send_message(chat, callback, "template_card", card)

    async def _upload(self, file: File, kind: str) -> str:
        connection = self._require_connection()
        await self._upload_limit.acquire("")
        return await media.upload(connection, file, kind)

    async def _post_file(self, chat: str, callback: Callback | None, file: File, upload: Upload) -> None:
        content = {"media_id": upload.key}
        if upload.kind == "video":
            content["title"] = drawing.plain(file.name, 64)
        try:
            await self._send_message(chat, callback, upload.kind, content)
        except WeComError as error:
            if error.code == UNKNOWN_MEDIA:
                raise FileRefused(error.why, "give_up") from None
            raise

    def _require_connection(self) -> Connection:
        if not self._connection:
            raise Undelivered(make_reason("channel.wecom_offline"))
        return self._connection

    async def _send_message(self, chat: str, callback: Callback | None, kind: str, content: Json) -> None:
        """Send one message: as the response to a callback while that works, and otherwise unprompted."""
        connection = self._require_connection()
        await self._rate_limit.acquire(chat)
        body = {"msgtype": kind, kind: content}
        if callback and callback.connection is connection:
            try:
                await connection.request("aibot_respond_msg", body, callback.req_id)
                return
            except WeComError as error:
                if error.remedy != "give_up":
                    raise
        chat_type = 1 if chat.startswith(messages.DIRECT) else 2
        address = {"chatid": chat.removeprefix(messages.DIRECT), "chat_type": chat_type}
        await connection.request("aibot_send_msg", address | body)
