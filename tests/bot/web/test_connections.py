"""The limits on the number of connections, and on how long one may be idle."""

import asyncio
import re
import resource
import socket
from contextlib import ExitStack

import pytest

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


@pytest.mark.parametrize(
    "request_text",
    [
        "GET / HTTP/1.1\r\nno colon\r\n\r\n",
        f"POST /chat HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {TOKEN}\r\nContent-Encoding: gzip\r\n"
        "Content-Length: 12\r\n\r\nno gzip here",
    ],
    ids=["header", "encoding"],
)
async def test_a_malformed_request_leaves_no_traceback_in_the_log(world, start_web, request_text):
    await start_web()
    reader, writer = await connect(world.url)
    writer.write(request_text.encode())
    assert b" 400 " in await reader.read()
    writer.close()
    await world.stop()
    assert [line for line in world.log_lines() if line["level"] == "error"] == []


@pytest.mark.parametrize(
    ("name", "header", "body", "status"),
    [
        ("Quick", "X-Other: 1", "{}", 202),
        ("%E5%A4%87%E4%BB%BD", "X-Other: 1", "{}", 404),
        ("quick", "Content-Type: application/json", "{no", 422),
        ("quick", "Expect: nothing", "{}", 417),
    ],
)
async def test_a_webhook_gets_one_answer_with_and_without_the_router(world, name, header, body, status):
    await world.start(SKILL)
    await world.data("add quick manual quick")
    answers = set()
    for query in ("", "?by=router"):
        reader, writer = await connect(world.url)
        head = f"POST /hooks/{name}{query} HTTP/1.1\r\nHost: h\r\nConnection: close\r\nIdempotency-Key: k\r\n"
        head += f"Authorization: Bearer {TOKEN}\r\n{header}\r\nContent-Length: {len(body)}\r\n\r\n"
        writer.write((head + body).encode())
        answers.add(re.sub(rb"Date: .*", b"", await reader.read()))
        writer.close()
    [answer] = answers
    assert answer.startswith(b"HTTP/1.1 %d " % status)
