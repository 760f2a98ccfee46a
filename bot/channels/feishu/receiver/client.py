"""lark-oapi's long-connection client, as the receiver uses it."""

import asyncio
import base64
import contextlib
import json
import time
from collections.abc import Awaitable, Callable
from typing import Any

from bot.channels.base import Json
from bot.channels.feishu.receiver.sdk import ws
from bot.channels.link import LinkLost, Timing, first_to_end, keep_alive
from scheduler.reasons import make_reason


class Client(ws.Client):  # type: ignore[misc]
    """One connection. The SDK does the handshake, the frames and the joining of split events.

    Its public `start()` cannot be used, so four private methods are called and three are overridden.
    `start()` never returns, says nothing when the connection is up or lost for good, and does not check
    that pings are answered. It also runs handlers one at a time, so a burst would be acknowledged late.
    """

    def __init__(
        self, app_id: str, app_secret: str, domain: str, forward: Callable[[Json], Awaitable[Json | None]]
    ) -> None:
        # At its default level the SDK logs the socket's URL, which holds credentials.
        super().__init__(app_id, app_secret, ws.LogLevel.CRITICAL, domain=domain, auto_reconnect=False)
        self._forward = forward
        self._closed, self._pong = asyncio.Event(), asyncio.Event()
        self._next_feishu_ping = 0.0

    async def run(self, timing: Timing, report: Callable[[str], None]) -> None:
        """Connect, report `up` and then `alive` after each ping, and return when the connection ends."""
        try:
            await self._connect()
        except (ws.ClientException, ws.ServerException) as error:
            raise LinkLost(make_reason("channel.feishu_handshake", number=error.code)) from None
        socket = self._conn
        socket.close_timeout = 0.5  # a dead peer never answers the closing handshake

        async def ping() -> None:
            await self._ping(socket)
            report("alive")

        try:
            report("up")
            await first_to_end(self._closed.wait(), keep_alive(ping, timing))
        finally:
            await socket.close()

    async def _ping(self, socket: Any) -> None:
        """Send Feishu's own ping if it is due (about every 2 minutes) or else a WebSocket ping, and wait."""
        if time.monotonic() < self._next_feishu_ping:
            pong = await socket.ping()
            await pong
            return
        self._pong.clear()
        await self._write_message(ws._new_ping_frame(int(self._service_id)).SerializeToString())
        await self._pong.wait()
        self._next_feishu_ping = time.monotonic() + (self._ping_interval or 0)

    async def _receive_message_loop(self) -> None:
        with contextlib.suppress(Exception):
            await super()._receive_message_loop()
        self._closed.set()

    async def _handle_control_frame(self, frame: Any) -> None:
        self._pong.set()
        await super()._handle_control_frame(frame)

    async def _handle_data_frame(self, frame: Any) -> None:
        """Forward an event, and acknowledge it once the service has answered.

        Unlike the SDK's own method, this lets events overlap, and takes clicks that come as `card` frames.
        """
        began = time.monotonic()
        headers = {header.key: header.value for header in frame.headers}
        payload, parts = frame.payload, int(headers["sum"])
        if parts > 1:
            payload = self._combine(headers["message_id"], parts, int(headers["seq"]), payload)
            if payload is None:
                return
        answer = await self._forward(json.loads(payload))
        ack: Json = {"code": 500 if answer is None else 200}
        if answer:
            ack["data"] = base64.b64encode(json.dumps(answer).encode()).decode()
        frame.headers.add(key="biz_rt", value=str(round((time.monotonic() - began) * 1000)))
        frame.payload = json.dumps(ack).encode()
        await self._write_message(frame.SerializeToString())
