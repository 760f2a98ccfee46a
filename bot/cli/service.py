"""`cronbeat serve`, `worker` and `demo`. They load the service only when they run."""

import asyncio
import gc
import os
import signal
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.channels.base import Incoming
from bot.channels.terminal import PROMPT, Terminal, in_the_foreground, show
from bot.cli import print_json
from bot.cli.home import declarations_of, open_home
from bot.cli.setup import write_starter
from bot.declared import Declarations
from bot.settings import OURS, Settings, lang_of
from scheduler.config import encoding_warnings
from storage import outbox, people
from storage.db import database
from storage.states import TaskStatus

if TYPE_CHECKING:
    from bot.runtime import Runtime

Quiet = Annotated[
    bool | None,
    typer.Option(
        "--quiet/--verbose", help="Print only warnings, or every log line. Default: none in a chat."
    ),
]


def serve(quiet: Quiet = None) -> None:
    """Run the service: the clock, the workers, the chats and the HTTP server."""
    settings, chatting = open_home(serving=True), in_the_foreground()

    async def run() -> None:
        stop = _stop_signal()
        terminal = Terminal(sys.stdout, stop.set if chatting else None)
        async with _service(settings, terminal, _console_level(quiet, chatting)) as runtime:
            await _greet(runtime, terminal, chatting=chatting)
            chat = asyncio.create_task(terminal.listen(runtime))
            await stop.wait()
            chat.cancel()
            if chatting:
                await terminal.write("\n" + runtime.tr()("service.stopping", drain=settings.drain) + "\n")

    asyncio.run(run())


def worker(quiet: Quiet = None) -> None:
    """Run only workers, for a service on this or another machine."""
    from bot import app
    from bot.logs import logging_to

    settings = open_home()
    declarations = Declarations(settings)
    if not database.read(declarations.follow):
        declarations = declarations_of(settings)

    async def run() -> None:
        stop = _stop_signal()
        async with app.working(settings, declarations):
            gc.freeze()
            await stop.wait()

    with logging_to(settings, console="warning" if quiet else "info"):
        asyncio.run(run())


def demo(
    as_json: Annotated[bool, typer.Option("--json", help="Print only the task, as JSON.")] = False,
) -> int:
    """Watch a batch, a stuck item and the alert, for real, in a scratch home."""
    stream = sys.stderr if as_json else sys.stdout

    async def play() -> int:
        async with _service(open_home(serving=True), Terminal(stream), "error") as runtime:
            tr = runtime.tr()

            async def say(code: str, *, aloud: bool = True) -> dict[str, object]:
                reply = await runtime.handle(Incoming(tr(code), "terminal:demo", trusted=True))
                assert reply
                if aloud:
                    print(f"\n{PROMPT}{tr(code)}", file=stream)
                    show(reply, stream)
                return dict(reply.data)

            print(tr("service.demo_begins"), file=stream)
            for line in ("service.demo_add", "service.demo_run"):
                await say(line)
            while not (await say("service.demo_task", aloud=False))["finished_at"]:
                await asyncio.sleep(0.1)
            while await runtime.store.read(lambda: outbox.unrouted(1)):
                await asyncio.sleep(0.1)
            await asyncio.sleep(0.1)  # what was routed is being printed
            task = await say("service.demo_task")
            alerted = await runtime.store.read(lambda: outbox.alerts(1))
        print("\n" + tr("service.demo_ends"), file=stream)
        if as_json:
            print_json(task)
        return 0 if alerted and task["status"] == TaskStatus.SUCCEEDED else 1

    lang = lang_of(os.environ)
    for key in [key for key in os.environ if key.startswith(OURS)]:  # no real chat, target or database
        del os.environ[key]
    with tempfile.TemporaryDirectory(prefix="cronbeat-demo-") as home:
        os.environ.update(CRONBEAT_HOME=home, CRONBEAT_PORT="0", CRONBEAT_LANG=lang, CRONBEAT_DRAIN="0")
        write_starter(Path(home))
        return asyncio.run(play())


@asynccontextmanager
async def _service(settings: Settings, terminal: Terminal, console: str | None) -> AsyncIterator["Runtime"]:
    from bot import app
    from bot.logs import logging_to

    with logging_to(settings, console=console):
        async with app.serving(settings, terminal) as runtime:
            gc.freeze()  # all this lives as long as the process, so no collection need pause to look at it
            yield runtime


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
