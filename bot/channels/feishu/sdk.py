"""lark-oapi's long-connection client, with its traps mended. The only file that uses its private names."""

import asyncio
import base64
import contextlib
import json
import logging
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module, util
from types import SimpleNamespace
from typing import Any

from bot.channels.feishu.api import TIMEOUT
from bot.channels.feishu.connection import Receive
from bot.channels.link import LinkLost, Timing, first_to_end, keep_alive
from bot.settings import Settings
from scheduler.reasons import make_reason


def _load_client() -> Any:
    """Alone: the package and its dispatcher, which we do not use, take 130 MB for all of Feishu's API."""
    for name in ("lark_oapi", "lark_oapi.event.dispatcher_handler"):
        if name not in sys.modules and (spec := util.find_spec(name)):
            sys.modules[name] = empty = util.module_from_spec(spec)
            vars(empty)["EventDispatcherHandler"] = object
    return import_module("lark_oapi.ws.client")


lark = _load_client()
logging.getLogger("Lark").disabled = True  # it prints the socket's URL, credentials included, to stdout
lark.loop = SimpleNamespace(create_task=asyncio.create_task)  # it would keep the first thread's loop for good
lark.requests = SimpleNamespace(post=partial(lark.requests.post, timeout=TIMEOUT))  # it sets no timeout


class Client(lark.Client):  # type: ignore[name-defined, misc]
    def __init__(self, settings: Settings, domain: str, receive: Receive, timing: Timing) -> None:
        super().__init__(
            settings.feishu_app_id, settings.feishu_app_secret, domain=domain, auto_reconnect=False
        )
        self._receive, self._timing = receive, timing
        self._closed, self._pong = asyncio.Event(), asyncio.Event()
        self._ping_due = 0.0

    async def run(self, connected: Callable[[], None]) -> None:
        try:
            async with asyncio.timeout(self._timing.connect):
                await self._connect()
        except (lark.ClientException, lark.ServerException) as error:
            raise LinkLost(make_reason("channel.feishu_handshake", number=error.code)) from None
        socket = self._conn
        socket.close_timeout = 0.5  # a dead peer never answers the goodbye
        try:
            connected()
            await first_to_end(self._closed.wait(), keep_alive(self._ping, self._timing))
        finally:
            await socket.close()

    async def _ping(self) -> None:
        """Feishu's own ping as often as it asks, about every 2 min, and WebSocket pings in between."""
        if time.monotonic() < self._ping_due:
            await (await self._conn.ping())
            return
        self._pong.clear()
        await self._write_message(lark._new_ping_frame(int(self._service_id)).SerializeToString())
        await self._pong.wait()
        self._ping_due = time.monotonic() + (self._ping_interval or 0)

    async def _receive_message_loop(self) -> None:
        with contextlib.suppress(Exception):
            await super()._receive_message_loop()
        self._closed.set()

    async def _handle_control_frame(self, frame: Any) -> None:
        self._pong.set()
        await super()._handle_control_frame(frame)

    async def _handle_data_frame(self, frame: Any) -> None:
        """The SDK's handles events one at a time, so a burst is acked late, and it drops `card` frames."""
        began = time.monotonic()
        headers = {header.key: header.value for header in frame.headers}
        payload = frame.payload
        if (parts := int(headers["sum"])) > 1:
            payload = self._combine(headers["message_id"], parts, int(headers["seq"]), payload)
            if payload is None:
                return
        answer = await self._receive(json.loads(payload))
        ack: dict[str, Any] = {"code": 500 if answer is None else 200}
        if answer:
            ack["data"] = base64.b64encode(json.dumps(answer).encode()).decode()
        frame.headers.add(key="biz_rt", value=str(round((time.monotonic() - began) * 1000)))
        frame.payload = json.dumps(ack).encode()
        await self._write_message(frame.SerializeToString())
