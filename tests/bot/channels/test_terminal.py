import asyncio
import fcntl
import os
import subprocess
import sys

import pytest

from bot.channels.base import Undelivered
from bot.channels.terminal import Terminal
from bot.reply import Reply
from tests.world import PROGRAM, free_port, wait_for

MORE_THAN_A_PIPE_HOLDS = 2_000_000


async def test_a_pipe_that_nobody_reads_refuses_messages_and_does_not_block_the_loop(monkeypatch):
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


def test_the_service_goes_on_and_stops_while_its_output_is_unread(service):
    port = free_port()
    service.declare("")
    service.url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(
        [*PROGRAM, "serve"],
        env=service.environ(CRONBEAT_PORT=str(port)),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, 4096)
            assert process.stdout.readline()  # the greeting, after which nothing is read
            service.get("/chat", {"text": f"add note manual remind text={'长' * 1900}"})
            for task in (1, 2, 3):
                service.get("/chat", {"text": "run note"})
                assert service.ended(task)["status"] == "succeeded"
            wait_for(lambda: "Nobody is reading" in str(service.log_lines()))
            assert "note" in service.get("/chat", {"text": "list"})["text"]
            process.terminate()
            assert process.wait(30) == 0
        finally:
            process.kill()
