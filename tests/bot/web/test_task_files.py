"""A task's results, previews and held output: who gets them, and as what."""

import base64
import gzip
import threading
import time

import pytest

from bot import links
from bot.web.dashboard.task_files import TaskFile
from storage.outbox import attachments
from tests.bot.web.helpers import PUBLIC_URL, READ_TOKEN, bearer
from tests.bot.web.task_helpers import SKILLS, addresses, page, put, questions_wait, run, shows
from tests.fakes.media import png
from tests.world import until


@pytest.fixture
async def start(world):
    async def started(skills=SKILLS, **env):
        await world.start(skills, CRONBEAT_READ_TOKEN=READ_TOKEN, CRONBEAT_PUBLIC_URL=PUBLIC_URL, **env)

    return started


async def test_results_are_served_in_ranges_and_never_as_active_content(world, start, database_url):
    await start(CRONBEAT_DATABASE_URL=database_url)
    files = {
        "a.html": b"<script>alert(1)</script>",
        "a.html.gz": gzip.compress(b"another file"),
        "b.svg": b"<svg onload='alert(1)'/>",
        "caf\udce9.png": png(),
        "sub/d.mp4": b"0123456789",
    }
    put(world.home, files)
    await world.ended(await run(world, "copy"))
    found = await addresses(world, "/tasks/T1", "files")
    answers = [await world.http.get(each, headers=bearer(READ_TOKEN)) for each in found]
    assert [await each.read() for each in answers] == list(files.values())
    assert [(each.content_type, each.content_disposition.type) for each in answers] == [
        *[("application/octet-stream", "attachment")] * 3,
        ("image/png", "inline"),
        ("video/mp4", "inline"),
    ]
    for each in answers:
        assert each.headers["X-Content-Type-Options"] == "nosniff"
        assert "sandbox" in each.headers["Content-Security-Policy"]
    part = await world.http.get(found[-1], headers={"Range": "bytes=2-4"})
    assert (part.status, await part.read()) == (206, b"234")
    item = (await addresses(world, "/tasks/T1", "items"))[-1]
    assert await addresses(world, item, "files") == found[-1:]


async def test_only_a_tasks_own_unchanged_results_are_served_and_only_after_a_login(world, start):
    await start()
    put(world.home, {"a.png": png(), "b.png": png() + b"b"})
    await world.ended(await run(world, "copy"))
    await world.ended(await run(world, "wordy"))
    first, second = await addresses(world, "/tasks/T1", "files")
    key = links.task_url(world.settings, 1, time.time()).partition("?")[2]
    assert (await world.http.get(f"{first}?{key}", headers=bearer(""))).status == 401
    assert "/files/" not in await (await world.http.get(f"/tasks/T1?{key}", headers=bearer(""))).text()

    settings = base64.urlsafe_b64encode(bytes(world.home / "cronbeat.toml")).decode()
    others = [f"result.{settings}", "result.a", "result.密", "question.1.0", f"question.{'9' * 18}.0", "x"]
    (world.home / "published/b.png").unlink()
    (world.home / "published/b.png").symlink_to(world.home / "cronbeat.toml")
    for path in (first.replace("T1", "T2"), second, *(f"/tasks/T1/files/{each}" for each in others)):
        assert (await world.http.get(path)).status == 404, path
    await shows(world, "/tasks/T1", "Moved, changed")
    assert await addresses(world, "/tasks/T1", "files") == [first]


async def test_a_disk_that_hangs_does_not_hold_up_the_page(world, start, monkeypatch):
    await start()
    put(world.home, {"a.png": png()})
    await world.ended(await run(world, "copy"))
    answers = threading.Event()
    monkeypatch.setattr(TaskFile, "size_on_disk", lambda _: answers.wait(30))
    monkeypatch.setattr("bot.web.dashboard.task_files._PAGE_WAITS", 0.05)
    assert "out of this machine's reach" in (await page(world.http, "/tasks/T1")).text
    answers.set()


async def test_every_question_keeps_its_preview_until_it_is_answered(world, start, database_url, monkeypatch):
    monkeypatch.setattr(attachments, "MOST_NAMED", 2)  # so the message has no room for the third
    await start(CRONBEAT_DATABASE_URL=database_url)
    put(world.home, {f"{name}.png": png() + name.encode() for name in "abc"})
    await questions_wait(world, await run(world, "review"), 3)
    await until(lambda: any(line["event"] == "notice" for line in world.log_lines()))
    assert not await world.runtime.store.read(lambda: attachments.unneeded(time.time(), 9))
    found = await addresses(world, "/approvals", "files")
    assert [(await (await world.http.get(each)).read())[-1:] for each in found] == [b"a", b"b", b"c"]
    assert (await page(world.http, "/approvals")).commands[:4] == [
        "approve T1 1-3",
        "reject T1 1-3",
        "approve T1 1",
        "reject T1 1",
    ]
    await world.data("reject T1 3")
    assert (await world.http.get(found[2])).status == 404
    await world.data("reject T1")
    await until(lambda: not list((world.home / "published").iterdir()))
    await shows(world, "/approvals", "Nothing waits for approval")


async def test_a_question_for_named_people_has_no_button_for_anyone_else(world, start):
    await start('[skills.s]\nsteps = [{ ask = "Go?", who = ["feishu:ou_ann"] }, { run = "true" }]')
    await run(world, "s")
    assert not (await shows(world, "/approvals", "Only feishu:ou_ann may answer")).commands


@pytest.mark.slow
async def test_held_output_can_be_seen_before_it_is_approved(world, start):
    await start('[skills.s]\noutput = "published"\nsteps = [{ run = ["cp", "dump.txt", "{out}/dump.txt"] }]')
    (world.home / "dump.txt").write_text("x" * 2_000_000)
    await world.ended(await run(world, "s", "unusual=hold"))
    for _ in range(7):
        await world.ended((await world.data("run s"))["id"])
    (world.home / "dump.txt").write_text("error")
    task = (await world.data("run s"))["id"]
    shown = await shows(world, "/approvals", "looks unusual, and is held")
    assert shown.commands == [f"approve {task} 1", f"reject {task} 1", f"normal {task}"]
    [held] = await addresses(world, "/approvals", "files")
    assert await (await world.http.get(held)).text() == "error"
    assert f"approve {task} 1" in (await page(world.http, "/alerts")).commands
    await world.data(f"normal {task}")
    await world.ended(task)
    assert (await world.http.get(held)).status == 404
    assert (await page(world.http, "/alerts")).commands == ["alerts test"]
