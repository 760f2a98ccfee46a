"""The receiver's entry point, and its end of the pipes."""

import asyncio
import itertools
import json
import os
import sys
import threading
from typing import Any

from bot.channels.base import Json
from bot.channels.link import LinkLost, Timing, unreachable
from scheduler.reasons import make_reason


class ServicePipes:
    """Exchanges messages with the service. Make it on the event loop, before the SDK is imported."""

    def __init__(self) -> None:
        self.connect_requests: asyncio.Queue[Json] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()
        self._acks: dict[int, asyncio.Future[Json | None]] = {}
        self._event_ids = itertools.count()
        self._output = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)  # the SDK logs to standard output, which would corrupt our messages
        # A thread, so that the service's end is noticed even while the SDK blocks the loop.
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, kind: str, **fields: Any) -> None:
        print(json.dumps({"type": kind, **fields}), file=self._output, flush=True)

    async def forward(self, event: Json) -> Json | None:
        """Hand an event to the service, and wait for the answer to acknowledge it with."""
        event_id = next(self._event_ids)
        self._acks[event_id] = self._loop.create_future()
        self.send("event", id=event_id, event=event)
        return await self._acks[event_id]

    def _read(self) -> None:
        try:
            for line in sys.stdin:
                self._loop.call_soon_threadsafe(self._dispatch, json.loads(line))
        finally:
            os._exit(0)

    def _dispatch(self, message: Json) -> None:
        if message["type"] == "ack":
            ack = self._acks.pop(message["id"])
            if not ack.cancelled():  # as it is once its connection has ended
                ack.set_result(message["answer"])
        else:
            self.connect_requests.put_nowait(message)


async def main() -> None:
    """Open one connection for each `connect`, and report how it ended."""
    service = ServicePipes()
    try:
        # The SDK keeps the event loop that is running when it is imported.
        from bot.channels.feishu.receiver.client import Client
    except Exception as error:
        service.send("crashed", error=f"{type(error).__name__}: {error}")  # no secret has been sent yet
        os._exit(1)
    service.send("ready")
    while True:
        request = await service.connect_requests.get()
        client = Client(request["app_id"], request["app_secret"], request["domain"], service.forward)
        why = make_reason("channel.closed")
        try:
            await client.run(Timing(**request["timing"]), service.send)
        except LinkLost as error:
            why = error.why
        except Exception as error:
            why = unreachable(error)
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()  # the SDK leaves tasks behind for each client
        service.send("down", why=why)


if __name__ == "__main__":
    asyncio.run(main())
