"""The limits on the number of connections, and on how long one may be idle."""

import asyncio
import resource
import socket
from contextlib import ExitStack

from tests.bot.web.helpers import bearer, post
from tests.world import TOKEN, until

SKILL = '[skills.quick]\nretries = 0\nsteps = [{ run = ["true"] }]'


def connect(url):
    return asyncio.open_connection(*url.removeprefix("http://").split(":"))


def test_more_idle_sockets_than_the_service_may_open_files_fail_nothing(service):
    service.start(SKILL, CRONBEAT_HTTP_CONNECTIONS="40")
    service.get("/chat", {"text": "add job manual quick"})
    resource.prlimit(service.process.pid, resource.RLIMIT_NOFILE, (200, 200))
    with ExitStack() as sockets:
        for _ in range(300):
            sockets.enter_context(socket.create_connection(("127.0.0.1", int(service.env["CRONBEAT_PORT"]))))
        task = service.ended(service.get("/hooks/job", {})["id"])
    assert (task["status"], task["anomalies"]) == ("succeeded", 0)
    assert "Too many open files" not in service.console
    assert service.console.count("too many HTTP connections") == 1


async def test_requests_under_way_are_not_closed_to_make_room(world, start_web):
    await start_web(CRONBEAT_HTTP_CONNECTIONS="2")
    waiting = []
    await world.data("add slow manual gate")
    request = f"POST /hooks/slow?wait=1m HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n\r\n"
    for _ in range(2):
        waiting.append(await connect(world.url))
        waiting[-1][1].write(request.encode())

    async def both_are_stored():
        return len(await world.data("tasks slow")) == 2

    await until(both_are_stored)
    reader, writer = await connect(world.url)
    assert b" 503 " in await reader.read()
    writer.close()

    (world.home / "open").touch()
    for reader, writer in waiting:
        assert b" 200 " in await reader.readline()
        writer.close()


async def test_a_connection_that_falls_silent_is_closed(world, start_web):
    await start_web(CRONBEAT_HTTP_TIMEOUT="200ms")
    for sent in (b"", b"GET /healthz HTTP/1.1\r\nHo", b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"):
        reader, writer = await connect(world.url)
        writer.write(sent)
        await asyncio.wait_for(reader.read(), 10)
        assert reader.at_eof()
        writer.close()


async def test_waiting_for_a_task_may_take_longer_than_the_timeout(world, start_web):
    client = await start_web(CRONBEAT_HTTP_TIMEOUT="200ms")
    await world.data("add slow manual gate")
    status, task = await post(client, bearer(TOKEN), b"x" * 200_000, "/hooks/slow?wait=600ms")
    assert (status, task["finished_at"]) == (202, None)


async def test_a_malformed_request_leaves_no_traceback_in_the_log(world, start_web):
    await start_web()
    reader, writer = await connect(world.url)
    writer.write(b"GET / HTTP/1.1\r\nno colon\r\n\r\n")
    assert b" 400 " in await reader.read()
    writer.close()
    await world.stop()
    assert [line for line in world.log_lines() if line["level"] == "error"] == []
