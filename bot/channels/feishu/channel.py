"""The Feishu channel: events in, by long connection or HTTP, and cards out."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import structlog
from aiohttp import web

from bot.channels.base import Channel, Handler, Incoming, Json, Quote, Undelivered
from bot.channels.feishu import callbacks, checks, messages
from bot.channels.feishu.api import WRONG_DOMAIN, Api, other_domain
from bot.channels.feishu.connection import Receiver
from bot.channels.feishu.names import Names
from bot.channels.feishu.outgoing import Outgoing
from bot.channels.link import LinkLost, Timing, stay_connected
from bot.channels.sending import AnswerTasks, translator
from bot.reply import File, Reply, cut
from bot.settings import Settings
from scheduler.reasons import Reason, Refusal, make_reason

log = structlog.get_logger()
CLICK = "card.action.trigger"
MESSAGE = "im.message.receive_v1"
ADDED_TO_GROUP = "im.chat.member.bot.added_v1"
DIRECT_CHAT_OPENED = "im.chat.access_event.bot_p2p_chat_entered_v1"


class Feishu(Channel):
    """A custom app's bot, on Feishu or Lark."""

    name = "feishu"
    can_edit = True
    timing = Timing(ping_every=4, ack_timeout=3)  # a dead link is noticed within 10 s
    ack_within = 2.5  # Feishu waits 3 s
    chat_rate = (5, 1.2)  # 5 a second, with room for the network to bunch them
    app_rate = (16, 1.0)  # under both 50 a second and 1000 a minute

    def __init__(self, settings: Settings, handler: Handler | None = None) -> None:
        self._settings, self._handler = settings, handler
        self._tr = translator(settings.lang)
        self._over_http = bool(settings.feishu_verification_token and settings.feishu_encrypt_key)
        self._api = Api(settings, self._count_call)
        self._outgoing = Outgoing(self._api, self.chat_rate, self.app_rate)
        self._names = Names(self._api)
        self._receiver = Receiver(settings, self._receive)
        self._answers = AnswerTasks(self.name, self.timing)
        self._bot_id: str | None = None
        self._bot_id_lock = asyncio.Lock()

    async def listen(self, handler: Handler) -> None:
        self._handler = handler
        try:
            await stay_connected(self.name, handler, self._connect, self.timing)
        finally:
            await self._receiver.stop()

    def routes(self) -> list[web.RouteDef]:
        async def events(request: web.Request) -> web.Response:
            return await callbacks.serve(self._settings, self._receive, request)

        return [web.post("/feishu/events", events)] if self._over_http else []

    async def check(self, *, connected: bool = True) -> Reason | None:
        try:
            await self._authenticate()
            return await checks.find_fault(self._api, None if self._over_http else int(connected))
        except (LinkLost, Undelivered) as error:
            return error.why

    async def send(self, chat: str, reply: Reply, key: str) -> str:
        return await self._outgoing.send(chat, reply, key)

    async def upload(self, file: File) -> None:
        await self._outgoing.uploads.get(file)

    async def edit(self, message: str, reply: Reply) -> None:
        await self._outgoing.edit(message, reply)

    async def buzz(self, message: str, people: Sequence[str], how: Literal["app", "sms", "phone"]) -> None:
        await self._outgoing.buzz(message, [person.removeprefix("feishu:") for person in people], how)

    async def close(self) -> None:
        await self._answers.close()
        await self._names.close()
        await self._outgoing.uploads.close()
        await self._api.close()

    def _count_call(self) -> None:
        if self._handler:
            self._handler.count_call(self.name)

    async def _authenticate(self) -> None:
        """Check the credentials with a token request, which is free, and raise LinkLost if they fail.

        The handshake is no test of them, because it can report a wrong secret as a passing fault.
        """
        if bool(self._settings.feishu_verification_token) != bool(self._settings.feishu_encrypt_key):
            raise LinkLost(make_reason("channel.feishu_half_http"), refused=True)
        try:
            await self._api.token(fresh=True)
        except Undelivered as error:
            raise LinkLost(error.why, refused=error.remedy != "retry") from None

    async def _connect(self, up: Callable[[], None]) -> None:
        await self._authenticate()
        if self._over_http:
            up()
            await asyncio.Future()
        try:
            await self._receiver.connect(self._api.domain, up, self.timing)
        except LinkLost as error:
            if error.why.get("number") != WRONG_DOMAIN:
                raise
            await self._connect_to_other_domain(up)

    async def _connect_to_other_domain(self, up: Callable[[], None]) -> None:
        """Try Lark for an app that Feishu does not know, or the reverse, and stay there if it connects."""
        wrong_domain = make_reason("channel.feishu_domain", number=WRONG_DOMAIN)
        other = other_domain(self._api.domain)
        if not other:
            raise LinkLost(wrong_domain, refused=True)

        def moved() -> None:
            self._api.use_domain(other)
            log.warning("other domain used", channel=self.name, why=self._tr.of(wrong_domain))
            up()

        try:
            await self._receiver.connect(other, moved, self.timing)
        except LinkLost as error:
            if self._api.domain == other:
                raise
            raise LinkLost(wrong_domain, refused=error.why.get("number") == WRONG_DOMAIN) from None

    async def _receive(self, envelope: Json) -> Json | None:
        """Handle an event, and return the body of its acknowledgement within Feishu's time limit.

        None has Feishu send the event again. That is the answer until a message is stored, and the
        repeat then acts only once. A click is never sent again, so a slow or failed one gets a toast.
        """
        header = envelope.get("header") or {}
        kind, event = header.get("event_type"), envelope.get("event") or {}
        toast_missed = asyncio.Event()
        if kind == MESSAGE:
            work = self._on_message(event)
        elif kind == CLICK:
            work = self._on_click(event, header["event_id"], toast_missed)
        elif kind in (ADDED_TO_GROUP, DIRECT_CHAT_OPENED):
            work = self._on_opening(event, header["event_id"], direct=kind == DIRECT_CHAT_OPENED)
        else:
            return {}
        task = self._answers.start(work)
        await asyncio.wait([task], timeout=self.ack_within)
        if task.done() and not task.cancelled() and not task.exception():
            return task.result()
        if kind != CLICK:
            return None
        toast_missed.set()
        if task.done():
            return _toast("error", self._tr("channel.failed"))
        return _toast("info", self._tr("channel.working"))

    async def _on_message(self, event: Json) -> Json:
        message = event["message"]
        bot_id = await self._own_id() if message.get("mentions") else None
        incoming = messages.from_message(event, bot_id)
        if not incoming:
            return {}
        if incoming.direct:
            self._outgoing.direct_chats[incoming.sender.removeprefix("feishu:")] = message["chat_id"]
        if reply := await self._handle(incoming):
            self._answer(message["chat_id"], message["message_id"], reply, message["message_id"])
        return {}

    async def _on_click(self, event: Json, event_id: str, toast_missed: asyncio.Event) -> Json:
        """Run a button's command, and return a toast, which only the person who clicked sees.

        The answer is also posted under the card, unless it is a refusal that the toast has shown.
        """
        try:
            incoming = messages.from_click(event, event_id)
        except Refusal as refusal:
            return _toast("error", self._tr.of(refusal.reason))
        reply = await self._handle(incoming) if incoming else None
        if not reply:
            return {}
        if not reply.refused or toast_missed.is_set():
            context = event["context"]
            self._answer(context["open_chat_id"], context["open_message_id"], reply, event_id)
        return _toast("error", reply.text) if reply.refused else _toast("success", reply.title)

    async def _on_opening(self, event: Json, event_id: str, *, direct: bool) -> Json:
        if self.welcome and (reply := await self.welcome(messages.from_opening(event, direct=direct))):
            self._answers.deliver(partial(self.send, event["chat_id"], key=event_id), reply)
        return {}

    async def _handle(self, incoming: Incoming) -> Reply | None:
        """Add what the event leaves out (the sender's name, the quoted text), and run the command."""
        assert self._handler
        for mention in incoming.mentions:
            if mention.name:
                self._names.remember(mention.id, mention.name)
        incoming = replace(incoming, sender_name=await self._names.get(incoming.sender))
        if incoming.quote and incoming.quote.receipt:
            receipt = incoming.quote.receipt
            incoming = replace(incoming, quote=Quote(receipt, self._outgoing.recent_texts.get(receipt, "")))
        return await self._handler.handle(incoming)

    async def _own_id(self) -> str | None:
        """Return the bot's open ID, which tells its own mention from others. It is fetched once."""
        async with self._bot_id_lock:
            if not self._bot_id:
                self._bot_id = (await self._api.call("GET", "bot/v3/info"))["bot"]["open_id"]
        return self._bot_id

    def _answer(self, chat: str, message: str, reply: Reply, key: str) -> None:
        self._answers.deliver(partial(self._outgoing.answer, chat, message, key), reply)


def _toast(kind: str, text: str) -> Json:
    return {"toast": {"type": kind, "content": cut(text, 300)}}
