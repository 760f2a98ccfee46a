"""What the fake chat services share, so that one test can talk to any of them.

async with FakeFeishu() as chat:           # or FakeWeCom; or start() and close()
    ...                                    # start cronbeat with the settings in chat.env
    await chat.say("list")                 # the answer as plain text, from chat.admin in chat.group
    alert = await chat.wait_for("T1")      # the first Posted that holds these words
    await chat.click(alert, "Retry")
"""

import itertools
import time
from collections import defaultdict
from dataclasses import dataclass, field

from aiohttp import web

from tests.world import TIMEOUT, until


def picture_format(content):
    """The format of a picture by its first bytes, or None for anything else."""
    starts = {
        b"\x89PNG\r\n\x1a\n": "png",
        b"\xff\xd8\xff": "jpeg",
        b"GIF8": "gif",
        b"BM": "bmp",
        b"RIFF": "webp",
    }
    return next((name for start, name in starts.items() if content.startswith(start)), None)


@dataclass
class Uploaded:
    kind: str  # as the chat shows it: picture, video or file
    name: str
    content: bytes = field(repr=False)
    at: float = field(default_factory=time.monotonic)


@dataclass
class Posted:
    id: str
    chat: str
    text: str  # as a person reads it
    buttons: list = field(default_factory=list)  # of (label, command)
    answers: str | None = None  # the ID of the message that it replies to
    raw: dict | None = None
    mentioned: list = field(default_factory=list)  # the IDs of its real mentions, or "all"
    files: list = field(default_factory=list)  # of Uploaded
    tables: list = field(default_factory=list)  # each a list of rows, with the heading first

    def command(self, button):
        """The command of the first button with this label, or whose command starts so."""
        for label, command in self.buttons:
            if label == button or command.startswith(button):
                return command
        raise AssertionError(f"no button {button!r} among {self.buttons}")


class FakeChat:
    name = admin = stranger = group = other_group = None  # bare IDs, without `name:`
    timeout = TIMEOUT  # for a message from the bot
    has_groups = True  # without them, `group` is the direct chat of `admin`
    has_buttons = True  # without them, a message lists the commands to type
    rates = ()  # of (messages, seconds), for each chat

    def __init__(self):
        self.posted = []
        self.uploads = {}  # Uploaded, by key
        self.refusals = []  # the code of every request that was refused
        self.fail_next = []  # error codes to answer the next sends with
        self.answer_pings = True
        self.refuse_connections = False
        self.attempts = self.connections = 0
        self.socket = self._transport = None
        self._numbers = itertools.count(1)
        self._times = defaultdict(list)

    async def start(self, ssl=None):
        app = web.Application(client_max_size=64 << 20)
        app.add_routes(self._routes())
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=ssl).start()
        self.address = f"127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def close(self):
        self.drop()
        await self._runner.cleanup()

    async def __aenter__(self):
        return await self.start()

    async def __aexit__(self, *_):
        await self.close()

    def files(self, chat=None):
        """Every picture, video and file that was shown, in order."""
        return [file for posted in self.posted if chat in (None, posted.chat) for file in posted.files]

    async def say(self, text, **how):
        """Writes to the bot, as `tell` does, and returns its answer's text."""
        return (await self.ask(text, **how)).text

    async def ask(self, text, **how):
        seen = len(self.posted)
        message = await self.tell(text, **how)
        return await until(
            lambda: next((p for p in self.posted[seen:] if p.answers == message), None), self.timeout
        )

    async def wait_for(self, *words, chat=None, after=0):
        """The first message from `posted[after]` on that holds all the words."""

        def found():
            wanted = (p for p in self.posted[after:] if chat in (None, p.chat))
            return next((p for p in wanted if all(word in p.text for word in words)), None)

        try:
            return await until(found, self.timeout)
        except TimeoutError:
            raise AssertionError(f"no message with {words} among {[p.text for p in self.posted]}") from None

    async def connected(self, count=1):
        """Waits until the bot has connected this often in all, and is connected now."""
        await until(lambda: self.connections >= count and self.socket is not None and not self.socket.closed)

    async def hang_up(self):
        await self.socket.close()

    def drop(self):
        """Cuts the connection with no goodbye."""
        if self._transport:
            self._transport.abort()
        self.socket = self._transport = None

    def _id(self, prefix):
        return f"{prefix}{next(self._numbers)}x{id(self):x}"

    def _too_fast(self, chat):
        now, times = time.monotonic(), self._times[chat]
        if any(sum(now - at < seconds for at in times) >= count for count, seconds in self.rates):
            return True
        times.append(now)
        return False
