"""The bridge channel: posts messages to the plugin's route, and watches that the route answers."""

import asyncio
import base64
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import aiohttp
import msgspec

from bot.channels.base import Channel, Handler, Json, Undelivered
from bot.channels.bridge import drawing
from bot.channels.link import LinkLost, Timing, stay_connected
from bot.channels.uploads import MB
from bot.locales import printable
from bot.reply import File, Reply
from bot.settings import Settings
from scheduler.reasons import Reason, make_reason

T = TypeVar("T")
MAX_FILE = 20 * MB
FILE_TRIES = 3  # the bridge does not say whether a failure will pass
SEND_TIMEOUT = 60


class _Outcome(msgspec.Struct):
    """What became of a message. After `unconfirmed` the bridge may still deliver it, or may have."""

    status: Literal["sent", "unconfirmed", "failed"]
    id: str | None = None
    error: str = ""


class _State(msgspec.Struct):
    """The answer to a GET. `error` says why the bridge's own call to `POST /chat` failed."""

    status: Literal["ready"]
    error: str = ""


class Bridge(Channel):
    """The way out to bridged chats. What people write there arrives in `bot/web/bridged.py`."""

    name = "bridge"
    timing = Timing(ping_every=30, ack_timeout=10, longest_wait=15, refused_wait=15)

    def __init__(self, settings: Settings, handler: Handler | None = None) -> None:
        self._url, self._token = settings.bridge_url, settings.bridge_token
        self._file_failures: Counter[str] = Counter()  # by key

    async def listen(self, handler: Handler) -> None:
        await stay_connected(self.name, handler, self._watch, self.timing)

    async def check(self, *, connected: bool = True) -> Reason | None:
        """Ask whether the bridge takes our token and, if the service is `connected`, can reach it in turn."""
        try:
            state = await self._ask_state(round_trip=connected)
        except LinkLost as lost:
            return lost.why
        return make_reason("bridge.no_way_back", error=_short(state.error)) if state.error else None

    async def upload(self, file: File) -> None:
        """Refuse a file that is too large. There is no upload: a file travels with its message."""
        if file.size > MAX_FILE:
            raise Undelivered(make_reason("channel.file_too_large", limit=MAX_FILE // MB), "give_up")

    async def send(self, chat: str, reply: Reply, key: str) -> str | None:
        """Post each file and then the text. The bridge drops a repeated key, so a retry doubles nothing."""
        for number, file in enumerate(reply.files, 1):
            await self._post_file(chat, file, f"{key}-file{number}")
        text = drawing.markdown(replace(reply, files=()))
        return await self._post({"chat": chat, "key": key, "markdown": text})

    async def _watch(self, up: Callable[[], None]) -> None:
        while True:
            await self._ask_state(round_trip=False)
            up()
            await asyncio.sleep(self.timing.ping_every)

    async def _ask_state(self, *, round_trip: bool) -> _State:
        query = {"round_trip": "1"} if round_trip else {}
        return await self._request("GET", _State, self.timing.ack_timeout, params=query)

    async def _post_file(self, chat: str, file: File, key: str) -> None:
        """Post one file. If the chat does not take it, the remedy is `shorten`, which sends a link."""
        content = await asyncio.to_thread(lambda: base64.b64encode(Path(file.path).read_bytes()).decode())
        try:
            await self._post({"chat": chat, "key": key, "file": {"name": file.name, "base64": content}})
        except Undelivered as refusal:
            if refusal.why["code"] == "bridge.failed":
                self._file_failures[key] += 1
            if refusal.remedy == "give_up" or self._file_failures[key] >= FILE_TRIES:
                del self._file_failures[key]
                raise Undelivered(refusal.why, "shorten") from None
            raise
        del self._file_failures[key]

    async def _post(self, message: Json) -> str | None:
        """Hand one message to the bridge, and return its ID if the bridge confirms that it was sent."""
        body = await asyncio.to_thread(msgspec.json.encode, message)
        try:
            outcome = await self._request("POST", _Outcome, SEND_TIMEOUT, data=body)
        except LinkLost as lost:
            raise Undelivered(lost.why) from None
        if outcome.status == "unconfirmed":  # OpenClaw's own queue has it, so another try could double it
            raise Undelivered(make_reason("bridge.unconfirmed", error=_short(outcome.error)), "give_up")
        if outcome.status == "failed":
            raise Undelivered(make_reason("bridge.failed", error=_short(outcome.error)))
        return outcome.id

    async def _request(self, method: str, shape: type[T], seconds: float, **options: Any) -> T:
        """Call the bridge's route, and return its answer or raise LinkLost."""
        if not self._url:
            raise LinkLost(make_reason("bridge.no_url"))
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            async with (
                aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout(seconds)) as http,
                http.request(method, self._url, allow_redirects=False, **options) as response,
            ):
                if response.status == 401:
                    raise LinkLost(make_reason("bridge.wrong_token"), refused=True)
                if response.status != 200:
                    raise LinkLost(make_reason("bridge.no_plugin", status=response.status))
                return msgspec.json.decode(await response.read(), type=shape)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise LinkLost(make_reason("bridge.unreachable", error=type(error).__name__)) from None
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise LinkLost(make_reason("bridge.no_plugin", status=response.status)) from None


def _short(error: str) -> str:
    return printable(error[:200])
