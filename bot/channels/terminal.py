"""The terminal: draws a Reply as plain text, and is a chat while `serve` has one."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

from bot.channels.base import Channel, Door, Incoming
from bot.reply import Reply

PROMPT = "> "
_COLOURS = {"info": "1", "good": "1;32", "warn": "1;33", "bad": "1;31"}


def show(reply: Reply, stream: TextIO) -> None:
    """Buttons that belong to the whole reply become the commands to type."""

    def styled(text: str, style: str) -> str:
        return (
            f"\x1b[{style}m{text}\x1b[0m"
            if text and stream.isatty() and "NO_COLOR" not in os.environ
            else text
        )

    commands = [button.command for part in reply.sections if not part.text for button in part.buttons]
    lines = [styled(reply.title, _COLOURS[reply.tone]), *(part.text for part in reply.sections)]
    lines += [reply.link.command] if reply.link else []
    lines += [styled("→ " + " · ".join(commands), "2")] * bool(commands)
    print("\n".join(filter(None, lines)), file=stream, flush=True)


def user() -> str:
    import getpass

    with suppress(KeyError, OSError):
        return getpass.getuser()
    return str(os.getuid())


def in_the_foreground() -> bool:
    """A process in the background that read its terminal would be stopped."""
    with suppress(OSError):
        return os.isatty(0) and os.tcgetpgrp(0) == os.getpgrp()
    return os.isatty(0)


class Terminal(Channel):
    name = "terminal"

    def __init__(self, stream: TextIO, on_end: Callable[[], object] | None = None) -> None:
        """With `on_end` it reads commands, and calls that at Ctrl-D."""
        self._stream, self._on_end = stream, on_end
        self._prompting = False

    async def listen(self, door: Door) -> None:
        import asyncio  # not at the top, because every quick command draws its reply here

        if not self._on_end:
            return
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # sent to the background later, it only loses its chat
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(0, readable.set)
        try:
            while True:
                self._prompt()
                readable.clear()
                await readable.wait()
                if not (typed := os.read(0, 65536)):
                    self._on_end()
                    return
                self._prompting = False
                for line in filter(str.strip, typed.decode(errors="replace").splitlines()):
                    if reply := await door.handle(Incoming(line, f"terminal:{user()}", trusted=True)):
                        show(reply, self._stream)
        except OSError:
            return
        finally:
            self._prompting = False
            loop.remove_reader(0)

    async def send(self, chat: str, reply: Reply, key: str) -> None:
        with suppress(OSError, ValueError):
            print(file=self._stream)
            show(reply, self._stream)
            if self._prompting:
                self._prompt()

    def _prompt(self) -> None:
        self._prompting = True
        print(f"\n{PROMPT}", end="", file=self._stream, flush=True)
