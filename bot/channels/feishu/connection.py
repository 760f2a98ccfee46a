"""One long connection, carried by lark-oapi in a thread of its own.

The SDK blocks while it connects, hence the thread. Its own reconnecting can
stop for good, so it is off: a connection that ends is thrown away, and `link.stay_connected` makes the next.
"""

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

from bot.channels.link import Timing, first_to_end
from bot.settings import Settings

Receive = Callable[[dict[str, Any]], Awaitable[dict[str, Any] | None]]
"""Takes an event, and gives the body of its acknowledgement, or None to have it sent again."""


async def connect(
    settings: Settings, domain: str, receive: Receive, up: Callable[[], None], timing: Timing
) -> None:
    """Ends when the connection does. Cancelling it closes the connection."""
    service = asyncio.get_running_loop()
    stop: Future[None] = Future()
    ended: Future[None] = Future()
    ended.set_running_or_notify_cancel()

    async def hand_over(event: dict[str, Any]) -> dict[str, Any] | None:
        async def on_service() -> dict[str, Any] | None:
            return await receive(event)

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(on_service(), service))

    def connected() -> None:
        service.call_soon_threadsafe(lambda: None if stop.done() else up())

    async def in_thread() -> None:
        from bot.channels.feishu.sdk import Client

        if not stop.done():
            client = Client(settings, domain, hand_over, timing)
            await first_to_end(client.run(connected), asyncio.shield(asyncio.wrap_future(stop)))

    def thread() -> None:
        try:
            asyncio.run(in_thread())
            ended.set_result(None)
        except Exception as error:
            ended.set_exception(error)

    threading.Thread(target=thread, name="feishu-link", daemon=True).start()
    try:
        await asyncio.wrap_future(ended)
    finally:
        stop.set_result(None)
        with contextlib.suppress(Exception):  # a thread that is still importing or blocked ends by itself
            await asyncio.wait_for(asyncio.wrap_future(ended), 1)
