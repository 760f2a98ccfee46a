"""`cronbeat demo`."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from bot.channels.base import Incoming
from bot.channels.terminal import PROMPT, Terminal, show
from bot.cli import print_json
from bot.cli.home import open_home
from bot.cli.service import running_service
from bot.cli.setup import write_starter
from bot.settings import OURS, lang_of
from storage import outbox
from storage.states import TaskStatus


def demo(
    as_json: Annotated[bool, typer.Option("--json", help="Print only the task, as JSON.")] = False,
) -> int:
    """Watch a batch, a stuck item and the alert, for real, in a scratch home."""
    stream = sys.stderr if as_json else sys.stdout

    async def play() -> int:
        async with running_service(open_home(serving=True), Terminal(stream), "error") as runtime:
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
