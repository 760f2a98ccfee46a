"""The service's end of the long connection: it starts, watches and talks to the receiver process."""

import asyncio
import contextlib
import json
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Awaitable, Callable
from dataclasses import asdict

from bot.channels.base import Json
from bot.channels.link import LinkLost, Timing
from bot.settings import OURS, Settings
from scheduler.reasons import Reason, make_reason

Receive = Callable[[Json], Awaitable[Json | None]]
"""Takes an event, and gives the body of its acknowledgement, or None to have it sent again."""

COMMAND = (sys.executable, "-P", "-m", "bot.channels.feishu.receiver")
START_TIMEOUT = 60  # seconds, on a machine that is busy
MAX_LINE = 8 << 20  # the SDK takes frames of up to 1 MB


class Receiver:
    """A handle on the receiver process. One process serves many connections, one after another."""

    def __init__(self, settings: Settings, receive: Receive) -> None:
        self._settings, self._receive = settings, receive
        self._process: Process | None = None
        self._events: set[asyncio.Task[None]] = set()

    async def connect(self, domain: str, up: Callable[[], None], timing: Timing) -> None:
        """Hold one connection, and raise LinkLost when it ends.

        A process that has died, hangs or is interrupted is stopped, and the next call starts another.
        """
        try:
            why = await self._hold(domain, up, timing)
        except BaseException:
            await self.stop()
            raise
        raise LinkLost(why)

    async def stop(self) -> None:
        """Kill the process, if there is one. Feishu sends again whatever it had not acknowledged."""
        process, self._process = self._process, None
        for task in self._events:
            task.cancel()
        if process:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def _hold(self, domain: str, up: Callable[[], None], timing: Timing) -> Reason:
        """Ask for a connection and pass its events on. Return why it ended, as the receiver says."""
        process = self._process or await self._start()
        credentials = {"app_id": self._settings.feishu_app_id, "app_secret": self._settings.feishu_app_secret}
        _send(process, {"type": "connect", "domain": domain, "timing": asdict(timing), **credentials})
        timeout = timing.connect_timeout  # the SDK's handshake has none of its own
        while True:
            message = await _read(process, timeout)
            match message["type"]:
                case "up":
                    timeout += timing.ping_every + 2 * timing.ack_timeout
                    up()
                case "event":
                    task = asyncio.create_task(self._acknowledge(process, message))
                    self._events.add(task)
                    task.add_done_callback(self._events.discard)
                case "down":
                    return dict(message["why"])

    async def _start(self) -> Process:
        environ = {key: value for key, value in os.environ.items() if not key.startswith(OURS)}
        self._process = await asyncio.create_subprocess_exec(
            *COMMAND,
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,  # the SDK's errors may quote the socket's URL, which holds credentials
            env=environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the service, which then stops it
            limit=MAX_LINE,
        )
        await _read(self._process, START_TIMEOUT)
        return self._process

    async def _acknowledge(self, process: Process, message: Json) -> None:
        answer = await self._receive(message["event"])
        _send(process, {"type": "ack", "id": message["id"], "answer": answer})


def _send(process: Process, message: Json) -> None:
    assert process.stdin
    if not process.stdin.is_closing():
        process.stdin.write(json.dumps(message).encode() + b"\n")


async def _read(process: Process, timeout: float) -> Json:
    """Return the receiver's next message, or raise LinkLost if it has ended or stays silent."""
    assert process.stdout
    try:
        async with asyncio.timeout(timeout):
            line = await process.stdout.readline()
    except TimeoutError:
        raise LinkLost(make_reason("channel.feishu_receiver_silent", seconds=timeout)) from None
    if not line.endswith(b"\n"):
        raise LinkLost(make_reason("channel.feishu_receiver_ended", cause=await process.wait()))
    message: Json = json.loads(line)
    if message["type"] == "crashed":
        raise LinkLost(make_reason("channel.feishu_receiver_ended", cause=message["error"]))
    return message
