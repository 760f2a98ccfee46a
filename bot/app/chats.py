"""A process's chat channels, which follow the settings while it runs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from bot import channels, conversation
from bot.app.parts import Parts
from bot.channel_registry import CHANNELS
from bot.channels.base import Channel
from bot.runtime import Runtime
from bot.settings import channel_values


class Chats:
    """Makes the channels of `runtime.channels`, has them listen while this process leads, and closes them."""

    def __init__(self, runtime: Runtime, parts: Parts, terminal: Channel | None) -> None:
        self._runtime, self._parts = runtime, parts
        self._loop = asyncio.get_running_loop()
        self._made_from = runtime.settings
        self._changed, self._lock = asyncio.Event(), asyncio.Lock()
        self._leading = False
        self._links: dict[str, AsyncExitStack] = {}  # by channel. Closing one stops its listening
        for channel in channels.configured(runtime.settings, runtime).values():
            self._add(channel)
        if terminal:
            self._add(terminal)

    def settings_changed(self) -> None:
        """Have `follow_settings` look at `runtime.settings`. Any thread may call this."""
        self._loop.call_soon_threadsafe(self._changed.set)

    async def follow_settings(self) -> None:
        """Make a channel anew whenever it is turned on or its settings change, until cancelled."""
        while True:
            await self._changed.wait()
            self._changed.clear()
            settings = self._runtime.settings
            async with self._lock:
                for name, channel in channels.configured(settings, self._runtime).items():
                    if channel_values(settings, name) != channel_values(self._made_from, name):
                        await self._replace(channel)
                self._made_from = settings

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        """Hold each channel's connection during the block, also that of one which is added meanwhile."""
        try:
            async with self._lock:
                self._leading = True
                for name in CHANNELS:
                    if name in self._runtime.channels:
                        await self._listen(self._runtime.channels[name])
            yield
        finally:
            self._leading = False
            async with self._lock, AsyncExitStack() as stack:
                while self._links:
                    stack.push_async_exit(self._links.popitem()[1])

    async def close(self) -> None:
        async with AsyncExitStack() as stack:
            for channel in self._runtime.channels.values():
                stack.push_async_callback(channel.close)

    def _add(self, channel: Channel) -> None:
        channel.welcome = partial(conversation.welcome, self._runtime)
        # A new dict, because other threads may be reading the old one.
        self._runtime.channels = self._runtime.channels | {channel.name: channel}

    async def _replace(self, channel: Channel) -> None:
        """Put a channel in the place of the one with its name, which disconnects first."""
        if link := self._links.pop(channel.name, None):
            await link.aclose()
        old = self._runtime.channels.get(channel.name)
        self._add(channel)
        if self._leading:
            await self._listen(channel)
        if old:
            await old.close()

    async def _listen(self, channel: Channel) -> None:
        link = self._links[channel.name] = AsyncExitStack()
        await link.enter_async_context(self._parts.running("links", partial(channel.listen, self._runtime)))
