"""Stored payloads, and bodies that are still arriving."""

import asyncio
import json
import tracemalloc

from bot.web import bodies
from storage import payloads
from tests.bot.web.helpers import bearer, github, post, stored
from tests.world import TOKEN


async def start_upload(world, size, sent):
    """Begin a webhook with a wrong signature, and stop after `sent` of its bytes."""
    reader, writer = await asyncio.open_connection(*world.url.removeprefix("http://").split(":"))
    signature = f"X-Hub-Signature-256: sha256={'0' * 64}"
    writer.write(
        f"POST /hooks/deploy HTTP/1.1\r\nHost: x\r\n{signature}\r\nContent-Length: {size}\r\n\r\n".encode()
    )
    for _ in range(sent // 10_000):
        writer.write(b" " * 10_000)
        await writer.drain()
    return reader, writer


async def test_stalled_bodies_hold_no_memory_and_keep_nobody_out(world, start_web):
    client = await start_web()
    tracemalloc.start()
    try:
        uploads = [await start_upload(world, 5_000_001, sent=5_000_000) for _ in range(8)]
        large = json.dumps({"text": "a" * 200_000}).encode()
        assert (await post(client, github(world.secret, large), large))[0] == 202
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 10_000_000  # of the 40 MB that were sent
    for reader, writer in uploads:
        writer.write(b" ")
        assert b" 401 " in await reader.readline()
        writer.close()


async def test_a_body_that_stalls_gets_408_and_gives_up_its_place(world, start_web, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_ARRIVING", 1)
    client = await start_web(CRONBEAT_HTTP_TIMEOUT="500ms")
    for sent in (0, 200_000):
        reader, writer = await start_upload(world, 1_000_000, sent)
        answer = await reader.read()  # to the end, so the connection was closed too
        writer.close()
        assert b" 408 " in answer
        assert b"CRONBEAT_HTTP_TIMEOUT" in answer
    assert (await post(client, bearer(world.secret), b"x" * 200_000))[0] == 202
    assert [line for line in world.log_lines() if line["level"] == "error"] == []


async def test_payloads_of_ended_tasks_make_room_and_those_of_open_tasks_stay(world, start_web, database_url):
    client = await start_web(CRONBEAT_KEEP_PAYLOADS="100k", CRONBEAT_DATABASE_URL=database_url)
    await world.data("add slow manual gate")
    secret = bearer((await world.data("hook slow"))["secret"])
    body = b"x" * 40_000

    async def send():
        return await post(client, secret, body, "/hooks/slow")

    assert [await send(), await send()] == [(202, {"id": "T1"}), (202, {"id": "T2"})]
    status, answer = await send()
    assert status == 429
    assert "CRONBEAT_KEEP_PAYLOADS" in answer["error"]
    assert (await post(client, secret, body * 3, "/hooks/slow"))[0] == 413

    (world.home / "open").touch()
    await world.ended("T2")
    assert await send() == (202, {"id": "T3"})
    assert await world.runtime.store.read(lambda: [payloads.was_dropped(n) for n in (1, 2, 3)]) == [
        True,
        False,
        False,
    ]
    assert await stored(world, {"id": "T2"}) == (None, body)


async def test_a_task_is_not_retried_without_its_payload(world, start_web):
    client = await start_web(CRONBEAT_KEEP_PAYLOADS="50k")
    await world.data("add failing manual broken")
    for _ in range(2):
        await post(client, bearer(TOKEN), b"x" * 40_000, "/hooks/failing?wait")
    reply = await world.reply("retry T1")
    assert reply.refused
    assert "CRONBEAT_KEEP_PAYLOADS" in reply.text
    assert not (await world.reply("retry T2")).refused
