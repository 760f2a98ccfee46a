import asyncio
import os
import subprocess
import sys

import pytest

from bot.channels.base import Undelivered
from bot.channels.terminal import Terminal
from bot.reply import Reply

MORE_THAN_A_PIPE_HOLDS = 2_000_000


async def test_a_pipe_that_nobody_reads_holds_messages_back_and_not_the_loop(monkeypatch):
    monkeypatch.setattr(Terminal, "write_timeout", 0.01)
    reading, writing = os.pipe()
    with open(reading, "rb") as reader, open(writing, "w") as stream:
        terminal = Terminal(stream)
        await terminal.send("", Reply("x" * MORE_THAN_A_PIPE_HOLDS), "A1")
        with pytest.raises(Undelivered) as caught:
            await terminal.send("", Reply("second"), "A2")
        assert caught.value.remedy == "retry"

        first = await asyncio.to_thread(reader.read, MORE_THAN_A_PIPE_HOLDS + 2)
        while not await terminal.write("third\n"):
            await asyncio.sleep(0.01)
        assert first.strip() == b"x" * MORE_THAN_A_PIPE_HOLDS
        assert reader.readline() == b"third\n"


def test_a_process_whose_output_is_unread_still_exits_cleanly():
    script = (
        "import asyncio, sys; from bot.channels.terminal import Terminal; Terminal.write_timeout = 0.1;"
        f"asyncio.run(Terminal(sys.stdout).write('x' * {MORE_THAN_A_PIPE_HOLDS}))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        assert process.wait(30) == 0
