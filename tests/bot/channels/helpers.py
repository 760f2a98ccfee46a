"""A channel between its fake service and a handler that only echoes."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import TestServer

from bot.channels import configured
from bot.reply import Reply
from bot.settings import Settings
from tests.world import until


class EchoHandler:
    def __init__(self):
        self.heard, self.links, self.calls = [], [], 0
        self.reply = None  # or an exception to raise
        self.open = asyncio.Event()  # clear it to hold commands
        self.open.set()

    async def handle(self, incoming):
        self.heard.append(incoming)
        await self.open.wait()
        if isinstance(self.reply, Exception):
            raise self.reply
        return self.reply or Reply(f"heard {incoming.text}")

    def link_changed(self, channel, state, why=None):
        self.links.append((state, why))

    def count_call(self, channel):
        self.calls += 1

    @property
    def states(self):
        return [state for state, _ in self.links]

    async def reaches(self, state, times=1):
        await until(lambda: self.states.count(state) >= times)
        return [why for each, why in self.links if each == state][-1]


def receiver_of(parent):
    """The child process that holds Feishu's long connection, or None."""
    return next(
        (each for each in parent.children() if "bot.channels.feishu.receiver" in each.cmdline()), None
    )


def set_timing(monkeypatch, kind, **timing):
    """Makes a kind of channel reconnect at once, and sets any other field of its Timing."""
    monkeypatch.setattr(kind, "timing", replace(kind.timing, **{"first_wait": 0.01} | timing))


@asynccontextmanager
async def running_channel(fake, *, listen=True, **settings):
    """Yields the channel and its handler."""
    handler = EchoHandler()
    settings = {name.lower(): value for name, value in fake.env.items()} | settings
    channel = configured(Settings(Path("unused"), **settings), handler)[fake.name]
    app = web.Application()
    app.add_routes(channel.routes())
    async with TestServer(app) as server:
        fake.events_url = str(server.make_url("/feishu/events"))
        listening = [asyncio.create_task(channel.listen(handler))] if listen else []
        try:
            yield channel, handler
        finally:
            for task in listening:
                task.cancel()
            await asyncio.gather(*listening, return_exceptions=True)
            await channel.close()
