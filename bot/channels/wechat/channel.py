"""The personal WeChat channel. A bot may write only a few messages, for a while after its owner has."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import NoReturn
from uuid import uuid4

import msgspec
import structlog

from bot.channels.base import Channel, Handler, Incoming, Json, Undelivered
from bot.channels.link import LinkLost, Timing, stay_connected
from bot.channels.sending import AnswerTasks, translator
from bot.channels.uploads import PostedParts, Upload, Uploads
from bot.channels.wechat import drawing, media, messages
from bot.channels.wechat.api import STALE, Answer, Client, NotTaken, Refused, TimedOut
from bot.channels.wechat.messages import Message, Updates
from bot.channels.wechat.session import Session
from bot.reply import File, Reply
from bot.settings import Settings
from scheduler.reasons import Reason, make_reason

log = structlog.get_logger()
POLL_TIME = 35  # seconds for which WeChat holds a poll, unless it names another time
COMMAND_WAIT = 5  # seconds after which the next poll no longer waits for a slow command


class WeChat(Channel):
    """A bot in the direct chat of the one person who scanned its code."""

    name = "wechat"
    most_files = 2  # each is a message, and with their text they must leave room for an alert
    # Polls take the place of pings. One that stays open for `ack_timeout` shows that the token is good.
    timing = Timing(ping_every=1, ack_timeout=2, first_wait=2, refused_wait=3600)

    def __init__(self, settings: Settings, handler: Handler | None = None) -> None:
        self._settings, self._handler = settings, handler
        self._owner = settings.wechat_user_id
        self._client = Client.of_bot(settings)
        self._session = Session(sha256(settings.wechat_token.encode()).hexdigest()[:16])
        self._is_listening = False
        self._is_loaded = False  # while it listens, no other process changes the stored session
        self._answers = AnswerTasks(self.name, self.timing)
        self._answering = asyncio.Lock()  # so that two answers do not bring the same held messages
        self._missed: tuple[str, Reply] | None = None  # the last answer, by key, if it was not confirmed
        self._uploads = Uploads(media.KINDS, partial(media.upload, self._client, settings))
        self._parts = PostedParts(self._uploads)

    async def listen(self, handler: Handler) -> None:
        self._handler, self._is_listening = handler, True
        try:
            await stay_connected(self.name, handler, partial(self._connect, handler), self.timing)
        finally:
            self._is_listening = self._is_loaded = False
            with suppress(Undelivered):
                await self._client.call("msg/notifystop", Answer, {}, seconds=1)

    async def send(self, chat: str, reply: Reply, key: str) -> str:
        if chat != messages.chat_of(self._owner):
            raise Undelivered(make_reason("wechat.other_chat"), "give_up")
        await self._load()
        needs_a_human = reply.tone in ("bad", "warn") and not reply.files
        self._session.require_room(time.time(), unprompted=len(reply.files) + 1, needs_a_human=needs_a_human)

        async def post_file(file: File, upload: Upload) -> None:
            await self._post(json.loads(upload.key), f"{key}-{reply.files.index(file)}")

        await self._parts.post(key, {file: await self._uploads.get(file) for file in reply.files}, post_file)
        return await self._post_text(drawing.message(replace(reply, files=())), reply, key)

    async def upload(self, file: File) -> None:
        await self._load()
        self._session.require_room(time.time(), unprompted=2)  # the file, and the text that follows it
        await self._uploads.get(file)

    async def check(self, *, connected: bool = True) -> Reason | None:
        """Try the token on a call that only reads. A poll would take the service's messages."""
        try:
            await self._client.call("getconfig", Answer, {"ilink_user_id": self._owner})
        except Refused as refusal:  # any other code may only mean that the owner has not written yet
            return refusal.why if refusal.is_stale else None
        except Undelivered as error:
            return error.why
        return None

    async def close(self) -> None:
        await self._answers.close()
        await self._uploads.close()
        await self._client.close()

    async def _connect(self, handler: Handler, up: Callable[[], None]) -> None:
        """Poll for messages until a poll fails.

        The link counts as up once the first poll has returned, or has stayed open for `ack_timeout`.
        """
        await self._load()
        with suppress(Undelivered):
            await self._client.call("msg/notifystart", Answer, {}, seconds=self.timing.ack_timeout)
        seconds: float = POLL_TIME
        if why := await self.check():
            await self._lose_link(why)
        up_timer = asyncio.get_running_loop().call_later(self.timing.ack_timeout, up)
        is_first = True
        try:
            while True:
                next_poll_at = time.monotonic() + self.timing.ping_every
                updates = await self._poll(seconds)
                if is_first:
                    is_first = False
                    if self._session.refusal == STALE:
                        self._session.refusal = None
                    up()
                await self._receive_all(handler, updates)
                if updates.longpolling_timeout_ms and updates.longpolling_timeout_ms > 0:
                    seconds = updates.longpolling_timeout_ms / 1000
                if not updates.msgs:  # a server that answers at once must not be asked without a pause
                    await asyncio.sleep(next_poll_at - time.monotonic())
        finally:
            up_timer.cancel()

    async def _poll(self, seconds: float) -> Updates:
        body = {"get_updates_buf": self._session.cursor}
        try:
            return await self._client.call("getupdates", Updates, body, seconds=seconds + 5)
        except TimedOut:
            return Updates()
        except Undelivered as error:
            await self._lose_link(error.why)

    async def _lose_link(self, why: Reason) -> NoReturn:
        """End the connection. With a stale token, nothing is sent until a poll works again."""
        is_stale = why == STALE
        if is_stale:
            self._session.refusal = why
            await self._save()
        raise LinkLost(why, refused=is_stale)

    async def _receive_all(self, handler: Handler, updates: Updates) -> None:
        """Handle a poll's messages, and only then store its cursor, so that a crash loses none of them."""
        commands = []
        for raw in updates.msgs:
            try:
                message = msgspec.json.decode(raw, type=Message, strict=False)
            except (msgspec.DecodeError, UnicodeDecodeError):
                log.warning("message not understood", channel=self.name)
                continue
            if not message.is_direct_from_a_person:
                continue
            if message.from_user_id != self._owner:
                self._answers.start(self._refuse_stranger(message))
                continue
            sent_at = min(message.sent_at or time.time(), time.time())
            self._session.note_incoming(message.id, message.context_token or "", sent_at)
            incoming = messages.read(message, self._session.posted)
            commands.append(self._answers.start(self._handle(handler, incoming, message.id or uuid4().hex)))
        if commands:
            await asyncio.wait(commands, timeout=COMMAND_WAIT)
        cursor = updates.get_updates_buf or self._session.cursor
        if commands or cursor != self._session.cursor:
            self._session.cursor = cursor
            await self._save()

    async def _refuse_stranger(self, message: Message) -> None:
        """Tell someone else that the bot is not theirs. Their message reaches no command."""
        tr, user = translator(self._settings.lang), message.from_user_id
        text = drawing.message(Reply(tr("wechat.owner_only", person=messages.person_of(user))))
        if message.context_token:
            client_id = f"cronbeat-{_answer_key(message.id)}"
            await self._client.send(user, message.context_token, _text_item(text), client_id)

    async def _handle(self, handler: Handler, incoming: Incoming, message_id: str) -> None:
        tr = translator(self._settings.lang)
        try:
            if not incoming.text:
                code = "wechat.no_transcript" if incoming.spoken else "wechat.only_words"
                reply: Reply | None = Reply(tr(code), lang=tr.lang)
            else:
                reply = await handler.handle(incoming)
        except Exception:  # WeChat will not send it again, so the person has to
            log.exception("message not handled", channel=self.name)
            reply = Reply(tr("channel.failed"), tone="bad", refused=True)
        if reply:
            self._answers.deliver(partial(self._answer, handler, _answer_key(message_id)), reply)

    async def _answer(self, handler: Handler, key: str, reply: Reply) -> None:
        """Post an answer as one message, together with what could not be sent before it."""
        chat = f"{self.name}:{messages.chat_of(self._owner)}"
        async with self._answering:
            missed, self._missed = self._missed, (key, reply)
            if missed and missed[0] != key:
                reply = drawing.with_missed(reply, missed[1])
            self._session.require_room(time.time())
            text, carried = drawing.answer(reply, *await handler.held_messages(chat))
            await self._post_text(text, reply, key, is_answer=True)
            self._missed = None
            if carried:
                await handler.release_held(carried)

    async def _post_text(self, text: str, reply: Reply, key: str, *, is_answer: bool = False) -> str:
        receipt = await self._post(_text_item(text), key, is_answer=is_answer)
        self._session.remember(receipt, drawing.sent_message(reply))
        await self._save()
        return receipt

    async def _post(self, item: Json, key: str, *, is_answer: bool = False) -> str:
        """Send one message to the owner. It is counted beforehand, so that no crash stretches the limits."""
        context_token = self._session.context_token
        self._session.count(1, is_answer=is_answer)
        await self._save()
        try:
            return await self._client.send(self._owner, context_token, item, f"cronbeat-{key}")
        except (NotTaken, Refused) as error:
            if context_token == self._session.context_token:  # otherwise the owner has written meanwhile
                if isinstance(error, Refused):
                    self._session.refusal = error.why
                else:
                    self._session.count(-1, is_answer=is_answer)
                await self._save()
            raise

    async def _load(self) -> None:
        """Read the stored session, unless it is from another login or this process has the newest."""
        if self._is_loaded:
            return
        if not self._handler:
            raise Undelivered(make_reason("wechat.needs_service"))
        stored = await self._handler.load_state(self.name)
        if stored and stored["login"] == self._session.login and not self._is_loaded:
            self._session = msgspec.convert(stored, Session)
        self._is_loaded = self._is_listening

    async def _save(self) -> None:
        assert self._handler
        await self._handler.save_state(self.name, msgspec.to_builtins(self._session))


def _text_item(text: str) -> Json:
    return {"type": 1, "text_item": {"text": text}}


def _answer_key(message_id: str) -> str:
    return f"answer-{message_id}"
