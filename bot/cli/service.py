"""`cronbeat serve` and `worker`. They load the service only when they run."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from bot.channels.terminal import Terminal, in_the_foreground
from bot.cli.home import declarations_of, open_home
from bot.declared import Declarations
from bot.settings import Settings
from scheduler.config import encoding_warnings
from storage import people
from storage.db import database

if TYPE_CHECKING:
    from bot.runtime import Runtime


def serve(quiet: bool | None = None) -> None:
    """Run the service until a signal stops it. `quiet` is None if neither flag was given."""
    settings, chatting = open_home(serving=True), in_the_foreground()

    async def run() -> None:
        stop = _stop_signal()
        terminal = Terminal(sys.stdout, stop.set if chatting else None)
        async with running_service(settings, terminal, _console_level(quiet, chatting)) as runtime:
            await _greet(runtime, terminal, chatting=chatting)
            chat = asyncio.create_task(terminal.listen(runtime))
            await stop.wait()
            chat.cancel()
            if chatting:
                await terminal.write("\n" + runtime.tr()("service.stopping", drain=settings.drain) + "\n")

    asyncio.run(run())


def worker(quiet: bool | None = None) -> None:
    """Run workers until a signal stops them."""
    from bot import app
    from bot.logs import logging_to

    settings = open_home()
    declarations = Declarations(settings)
    if not database.read(declarations.follow):
        declarations = declarations_of(settings)

    async def run() -> None:
        stop = _stop_signal()
        async with app.working(settings, declarations):
            _collect_garbage_less_often()
            await stop.wait()

    with logging_to(settings, console="warning" if quiet else "info"):
        asyncio.run(run())


@asynccontextmanager
async def running_service(
    settings: Settings, terminal: Terminal, console: str | None
) -> AsyncIterator["Runtime"]:
    """Run the service and its logs during the block."""
    from bot import app
    from bot.logs import logging_to

    with logging_to(settings, console=console):
        async with app.serving(settings, terminal) as runtime:
            _collect_garbage_less_often()
            yield runtime


def _collect_garbage_less_often() -> None:
    """Spare a started process most pauses of the garbage collector."""
    gc.freeze()  # all this lives as long as the process
    gc.set_threshold(10_000)  # a burst of webhooks or firings makes thousands of objects that soon go


def _console_level(quiet: bool | None, chatting: bool) -> str | None:
    """Return the lowest level of log lines for standard error. A conversation has none, unless asked for."""
    if quiet is None and chatting:
        return None if sys.stderr.isatty() else "warning"
    return "warning" if quiet else "info"


async def _greet(runtime: "Runtime", terminal: Terminal, *, chatting: bool) -> None:
    """Print where the service is and, while no chat has an admin, a pairing code."""
    from bot.links import base_url

    settings, tr = runtime.settings, runtime.tr()
    lines = [tr("service.started", home=str(settings.home), at=tr.now, url=base_url(settings))]
    if len(runtime.channels) > 1 and not await runtime.store.read(lambda: people.admins(settings.admins)):
        # `connect` may have just printed a code, and told the person to start the service.
        code = await runtime.store.write(lambda: people.new_pairing_code(tr.now, keep_earlier=True))
        lines.append(tr("people.code", pairing=code, life=people.CODE_LIFE))
    if chatting:
        lines += map(tr.of, encoding_warnings(settings.home))  # the log, which has them too, is not shown
        lines.append(tr("service.tour" if "demo" in runtime.catalog.jobs else "service.chat"))
    await terminal.write("\n\n".join(lines) + "\n")


def _stop_signal() -> asyncio.Event:
    """Return an event that SIGTERM, SIGINT or SIGHUP sets.

    A second signal ends the process at once, and its supervisors then stop their steps.
    """
    stop = asyncio.Event()

    def on_signal(number: int) -> None:
        if stop.is_set():
            os._exit(128 + number)
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
    return stop
