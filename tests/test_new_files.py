"""`on new files` and `archive` in the whole program."""

import random
import subprocess
import sys
import time

import pytest

from tests.world import ROOT, until, wait_for

STUDIO = """
    [skills.cut]
    source = { dir = "inbox", settle = "0", archive = "originals" }
    output = "out"
    steps = [{ run = ["cp", "{item}", "{out}/{name}"] }]
"""


def names(folder):
    return {path.name for path in folder.glob("[!.]*")}


@pytest.mark.slow
async def test_a_job_is_added_explained_and_started_from_a_chat(world):
    inbox = world.home / "inbox"
    inbox.mkdir()
    await world.start(STUDIO)
    assert 'dir = "inbox"' in await world.say("add nag on new files remind text=hello")
    assert "new files" in await world.say("explain on new files")
    assert str(inbox) in await world.say("add clips on new files cut")
    assert str(inbox) in await world.say("show clips")
    why = await world.say("why clips")
    assert "No new file is waiting" in why
    assert "manual" not in why

    async def why_says(text):
        async def says():
            return text in await world.say("why clips")

        await until(says)

    await world.say("pause clips")
    (inbox / "a").write_text("clip")
    await why_says("1 new file")
    await world.say("resume clips")
    await until(lambda: names(world.home / "originals") == {"a"})
    assert (await world.ended("T1"))["status"] == "succeeded"
    await world.say("run clips")
    await world.ended("T2")
    inbox.rmdir()
    await why_says("does not exist")
    assert (await (await world.http.get("/healthz")).json())["new_files"] is True


def test_kills_lose_no_original_and_archive_none_early(service):
    home, dice = service.home, random.Random(14)
    (home / "inbox").mkdir()
    dropped = set()
    service.declare(STUDIO + '[jobs.clips]\nschedule = "on new files"\nskill = "cut"')
    for round_number in range(3):
        service.start(CRONBEAT_LEASE="2s")
        before = len(names(home / "originals"))
        for name in (f"{round_number}-{number}" for number in range(40)):
            (home / "inbox" / name).write_text(name)
            dropped.add(name)
        wait_for(lambda: len(names(home / "originals")) > before)  # noqa: B023
        time.sleep(dice.random() / 30)
        service.kill()
        assert names(home / "originals") <= names(home / "out")
        assert names(home / "originals") | names(home / "inbox") == dropped
    service.start()
    wait_for(lambda: not list((home / "inbox").iterdir()))
    assert {path.name: path.read_text() for path in (home / "originals").iterdir()} == {n: n for n in dropped}
    assert names(home / "out") == dropped


@pytest.mark.slow
def test_watchfiles_is_not_imported_until_a_job_needs_it():
    code = "import sys, bot.app, scheduler.triggers.new_files.trigger; sys.exit('watchfiles' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
