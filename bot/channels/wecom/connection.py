"""One connection to the smart robot's gateway.

WeCom's own SDK is not used, because it stays offline after the server closes the connection cleanly.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass
from uuid import uuid4

import aiohttp

from bot.channels.base import Json, Remedy, Undelivered
from bot.channels.link import LinkLost, Timing, unreachable
from bot.reply import cut
from scheduler.reasons import make_reason

BAD_CREDENTIALS, NOT_SUBSCRIBED = 853000, 846609
UNKNOWN_MEDIA = 40007
ERRORS: dict[int, tuple[str, Remedy, float | None]] = {
    -1: ("channel.busy", "retry", None),
    NOT_SUBSCRIBED: ("channel.busy", "retry", None),
    45009: ("channel.too_fast", "retry", 60),
    45033: ("channel.too_fast", "retry", None),
    846607: ("channel.wecom_rate_or_new", "retry", 60),
    40058: ("channel.content", "shorten", None),
    40201: ("channel.content", "shorten", None),  # taken for spam
    UNKNOWN_MEDIA: ("channel.file_refused", "give_up", None),
    93001: ("channel.wecom_removed", "give_up", None),
    93006: ("channel.wecom_no_chat", "give_up", None),
}


def proxy_for(url: str) -> str | None:
    """Return the environment's proxy for a WebSocket URL. aiohttp alone would ignore HTTPS_PROXY."""
    parts, proxies = urlsplit(url), getproxies()
    if proxy_bypass(parts.hostname or ""):
        return None
    if parts.scheme == "wss":
        return proxies.get("wss") or proxies.get("https")
    return proxies.get("ws")


class NoAck(Undelivered):
    """A frame was sent, but not acknowledged in time. WeCom may still have taken it."""


class WeComError(Undelivered):
    """WeCom acknowledged a frame with an error code."""

    def __init__(self, code: int, detail: str) -> None:
        text, remedy, wait = ERRORS.get(code, ("channel.rejected", "give_up", None))
        super().__init__(make_reason(text, number=code, detail=cut(detail, 200)), remedy, wait)
        self.code = code


class Connection:
    """Sends frames on a socket, and matches each with its acknowledgement."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse, ack_timeout: float) -> None:
        self._socket, self._ack_timeout = socket, ack_timeout
        self._acks: dict[str, asyncio.Future[Json]] = {}

    async def read(self, receive: Callable[[Json], None]) -> None:
        """Pass each callback to `receive` and each acknowledgement to its request, until the socket ends."""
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

    def abandon_uploads(self) -> None:
        """Fail the uploads under way once the socket has ended, since their timeout is long."""
        for req_id, ack in self._acks.items():
            if req_id.startswith("aibot_upload") and not ack.done():
                ack.set_exception(ConnectionResetError())

    async def subscribe(self, bot_id: str, secret: str) -> None:
        """Log in as the robot, or raise LinkLost."""
        try:
            await self.request("aibot_subscribe", {"bot_id": bot_id, "secret": secret})
        except Undelivered as error:
            if isinstance(error, WeComError) and error.code == BAD_CREDENTIALS:
                raise LinkLost(make_reason("channel.wecom_credentials"), refused=True) from None
            raise LinkLost(error.why) from None

    async def ping(self) -> None:
        await self._exchange("ping")

    async def is_alive(self) -> bool:
        """Return whether a ping is answered in time, which shows that earlier frames have arrived too."""
        try:
            async with asyncio.timeout(self._ack_timeout):
                await self.ping()
        except (aiohttp.ClientError, OSError):
            return False
        return True

    async def request(
        self, command: str, body: Json, req_id: str | None = None, *, seconds: float = 0
    ) -> Json:
        """Send a frame and return its acknowledgement's body. Raise Undelivered if it is late or bad."""
        try:
            async with asyncio.timeout(seconds or self._ack_timeout):
                ack = await self._exchange(command, req_id, body=body)
        except TimeoutError as error:
            raise NoAck(unreachable(error)) from None
        except (aiohttp.ClientError, OSError) as error:
            raise Undelivered(unreachable(error)) from None
        if ack.get("errcode"):
            raise WeComError(ack["errcode"], str(ack.get("errmsg", "")))
        return ack.get("body") or {}

    async def _exchange(self, command: str, req_id: str | None = None, **body: Json) -> Json:
        req_id = req_id or f"{command}_{uuid4().hex}"
        ack = self._acks[req_id] = asyncio.Future[Json]()
        try:
            await self._socket.send_json({"cmd": command, "headers": {"req_id": req_id}, **body})
            return await ack
        finally:
            self._acks.pop(req_id, None)


@asynccontextmanager
async def open_connection(url: str, timing: Timing) -> AsyncIterator[Connection]:
    """Hold a socket to the gateway during the block. It is not yet logged in."""
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(timing.connect_timeout)) as http,
        http.ws_connect(url, proxy=proxy_for(url), timeout=aiohttp.ClientWSTimeout(ws_close=1)) as socket,
    ):
        yield Connection(socket, timing.ack_timeout)
