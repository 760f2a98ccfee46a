"""One connection to the smart robot's gateway. The maker's SDK stays offline after a clean close."""

import asyncio
import json
from collections.abc import Callable
from typing import Any, Literal
from uuid import uuid4

import aiohttp

from bot.channels.base import Undelivered
from bot.channels.link import LinkLost, unreachable
from bot.reply import cut
from scheduler.reasons import make_reason

Json = dict[str, Any]
BAD_CREDENTIALS, NOT_SUBSCRIBED = 853000, 846609
ERRORS: dict[int, tuple[str, Literal["retry", "shorten", "give_up"], float | None]] = {
    -1: ("channel.busy", "retry", None),
    NOT_SUBSCRIBED: ("channel.busy", "retry", None),
    45009: ("channel.too_fast", "retry", 60),
    846607: ("channel.wecom_rate_or_new", "retry", 60),
    40058: ("channel.content", "shorten", None),
    93006: ("channel.wecom_no_chat", "give_up", None),
}


class Rejected(Undelivered):
    def __init__(self, code: int, detail: str) -> None:
        text, remedy, wait = ERRORS.get(code, ("channel.rejected", "give_up", None))
        super().__init__(make_reason(text, number=code, detail=cut(detail, 200)), remedy, wait)
        self.code = code


class Connection:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse, patience: float) -> None:
        self._socket, self._patience = socket, patience
        self._acks: dict[str, asyncio.Future[Json]] = {}

    async def read(self, receive: Callable[[Json], None]) -> None:
        """Hands on each callback, until the connection ends."""
        async for message in self._socket:
            try:
                frame = json.loads(message.data)
                ack = None if frame.get("cmd") else self._acks.get(frame["headers"]["req_id"])
                event = ((frame.get("body") or {}).get("event") or {}).get("eventtype")
            except (ValueError, KeyError, TypeError, AttributeError):
                continue
            if event == "disconnected_event":
                raise LinkLost(make_reason("channel.wecom_evicted"), refused=True)
            if frame.get("cmd"):
                receive(frame)
            elif ack and not ack.done():
                ack.set_result(frame)
            if frame.get("errcode") == NOT_SUBSCRIBED:
                return

    async def subscribe(self, bot_id: str, secret: str) -> None:
        try:
            await self.request("aibot_subscribe", {"bot_id": bot_id, "secret": secret})
        except Undelivered as error:
            if isinstance(error, Rejected) and error.code == BAD_CREDENTIALS:
                raise LinkLost(make_reason("channel.wecom_credentials"), refused=True) from None
            raise LinkLost(error.why) from None

    async def ping(self) -> None:
        await self._exchange("ping")

    async def request(self, command: str, body: Json, req_id: str | None = None) -> None:
        try:
            async with asyncio.timeout(self._patience):
                ack = await self._exchange(command, req_id, body=body)
        except (aiohttp.ClientError, OSError) as error:
            raise Undelivered(unreachable(error)) from None
        if ack.get("errcode"):
            raise Rejected(ack["errcode"], str(ack.get("errmsg", "")))

    async def _exchange(self, command: str, req_id: str | None = None, **body: Json) -> Json:
        req_id = req_id or f"{command}_{uuid4().hex}"
        ack = self._acks[req_id] = asyncio.Future[Json]()
        try:
            await self._socket.send_json({"cmd": command, "headers": {"req_id": req_id}, **body})
            return await ack
        finally:
            self._acks.pop(req_id, None)
