"""The terminal: draws a Reply as plain text, and is a chat while `serve` has one.

Every quick command draws its reply here, so asyncio and structlog are imported only where they are used.
"""

import io
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

from bot.channels.base import Channel, Handler, Incoming, Undelivered
from bot.reply import Reply
from scheduler.reasons import make_reason

PROMPT = "> "
_COLOURS = {"info": "1", "good": "1;32", "warn": "1;33", "bad": "1;31"}


def draw(reply: Reply, stream: TextIO) -> str:
    """Return a reply as text for this stream. Buttons of the whole reply become the commands to type."""
    coloured = stream.isatty() and "NO_COLOR" not in os.environ

    def styled(text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if text and coloured else text

    sections = reply.flattened().sections
    lines = [styled(reply.title, _COLOURS[reply.tone]), *(section.text for section in sections)]
    if reply.link:
        lines.append(reply.link.command)
    if reply.qr_code and stream.isatty():
        lines.append(draw_qr_code(reply.qr_code, stream))
    commands = [button.command for section in sections if not section.text for button in section.buttons]
    if commands:
        lines.append(styled("→ " + " · ".join(commands), "2"))
    return "\n".join(filter(None, lines))


def draw_qr_code(content: str, stream: TextIO) -> str:
    """Return a QR code in the characters that this stream can show."""
    import segno

    # Half blocks make it fit 80 columns. Without Unicode it is drawn in reverse video, twice as wide.
    compact = (stream.encoding or "").lower().startswith("utf")
    drawn = io.StringIO()
    segno.make_qr(content, error="L").terminal(drawn, compact=compact, border=2)
    return drawn.getvalue().rstrip("\n")


def show(reply: Reply, stream: TextIO) -> None:
    """Print a reply. This can block, so the service uses `Terminal.write` instead."""
    print(draw(reply, stream), file=stream, flush=True)


def user() -> str:
    """Return the name of the account that runs this process, or its number if it has no name."""
    import getpass

    with suppress(KeyError, OSError):
        return getpass.getuser()
    return str(os.getuid())


def in_the_foreground() -> bool:
    """Return whether standard input is a terminal that we may read. A background process may not."""
    with suppress(OSError):
        return os.isatty(0) and os.tcgetpgrp(0) == os.getpgrp()
    return os.isatty(0)


class Terminal(Channel):
    """The service's own standard input and output, as a chat with an admin."""

    name = "terminal"
    write_timeout = 1.0  # seconds after which the stream counts as unread

    def __init__(self, stream: TextIO, on_end: Callable[[], object] | None = None) -> None:
        """With `on_end` it also reads commands, and calls that function at Ctrl-D."""
        import asyncio

        self._stream, self._on_end = stream, on_end
        self._prompting = False
        self._unread = False
        self._write_lock = asyncio.Lock()
        self._last_write: asyncio.Future[None] | None = None

    async def listen(self, handler: Handler) -> None:
        import asyncio

        if not self._on_end:
            return
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # sent to the background later, it only loses its chat
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(0, readable.set)
        try:
            while True:
                self._prompting = True
                await self._write_when_free(f"\n{PROMPT}")
                readable.clear()
                await readable.wait()
                typed = os.read(0, 65536)
                if not typed:
                    self._on_end()
                    return
                self._prompting = False
                for line in filter(str.strip, typed.decode(errors="replace").splitlines()):
                    if reply := await handler.handle(Incoming(line, f"terminal:{user()}", trusted=True)):
                        await self._write_when_free(draw(reply, self._stream) + "\n")
        except OSError:
            return
        finally:
            self._prompting = False
            loop.remove_reader(0)

    async def send(self, chat: str, reply: Reply, key: str) -> None:
        prompt = f"\n{PROMPT}" if self._prompting else ""
        was_unread = self._unread
        self._unread = not await self.write(f"\n{draw(reply, self._stream)}\n{prompt}")
        if self._unread:
            why = make_reason("channel.terminal_unread")
            if not was_unread:
                import structlog

                structlog.get_logger().warning("not shown", why=why)
            raise Undelivered(why)

    async def write(self, text: str) -> bool:
        """Print text from a thread, so that a full pipe or Ctrl-S cannot stop the event loop.

        A text that the stream does not take in time stays with its thread, and appears once the stream is
        read again. Until then this prints nothing more and returns False.
        """
        import asyncio

        from bot.concurrency import in_daemon_thread

        async with self._write_lock:
            if self._last_write and not self._last_write.done():
                return False

            def run() -> None:
                with suppress(OSError, ValueError):  # the stream is closed, so there is nobody to tell
                    write_unbuffered(self._stream, text)

            self._last_write = in_daemon_thread("terminal", run)
            await asyncio.wait([self._last_write], timeout=self.write_timeout)
            return True

    async def _write_when_free(self, text: str) -> None:
        import asyncio

        while not await self.write(text):
            assert self._last_write
            await asyncio.wait([self._last_write])


def write_unbuffered(stream: TextIO, text: str) -> None:
    """Write past the stream's buffer. A thread that blocked while holding its lock would abort the exit."""
    try:
        descriptor = stream.fileno()
    except OSError:  # a stream in memory, which cannot block
        stream.write(text)
        return
    rest = text.encode(stream.encoding, errors="replace")
    while rest:
        rest = rest[os.write(descriptor, rest) :]
