"""Jobs from `cronbeat.toml` and from `OPENCLAW_CRON_*`."""

import time

import pytest

from bot import settings
from bot.declared import Declarations
from scheduler.config import patterns
from scheduler.declared import watcher
from scheduler.schedules import parsing
from storage.db import database as storage
from tests.world import Home, until

AS_WRITTEN = {"OPENCLAW_CRON_VIDEO_TASK": "0 2 * * *", "OPENCLAW_CRON_SCAN_TASK": "15 * * * *"}
VIDEO = "[skills.video_task]\nparams = { crf = 23 }\nsteps = [{ run = ['true'] }]\n"
TICK = '[jobs.tick]\nschedule = "* * * * * *"\nskill = "video_task"\n'


async def jobs(world):
    return {job["name"]: job for job in await world.data("list")}


async def test_the_variables_as_written_bound_and_unbound(world):
    await world.start(VIDEO, **AS_WRITTEN, OPENCLAW_CRON_LATE="30 23 * * 5 video_task crf=20 tz=UTC")

    found = await jobs(world)
    assert found["video_task"]["next"].endswith("T02:00:00+08:00")
    assert found["scan_task"]["next"].endswith(":15:00+08:00")
    assert (found["late"]["params"], found["late"]["next"][10:]) == ({"crf": 20}, "T23:30:00+00:00")
    assert (await world.say("list")).count("is unbound") == 1
    assert "Declare [skills.scan_task]" in await world.say("run scan_task")
    assert (await world.ended((await world.data("run video_task"))["id"]))["status"] == "succeeded"

    world.declare(VIDEO + VIDEO.replace("video", "scan"))

    async def bound():
        return "unbound" not in await world.say("list")

    await until(bound)


@pytest.mark.slow
async def test_a_job_that_leaves_the_environment_or_the_file_stops_and_the_others_survive(world):
    await world.start(VIDEO + TICK, **AS_WRITTEN)
    await world.data("add typed 0 9 * * 1 video_task")
    await until(lambda: world.data("tasks tick"))
    await world.stop()

    del world.env["OPENCLAW_CRON_SCAN_TASK"]
    await world.start()
    assert (await jobs(world)).keys() == {"tick", "typed", "video_task"}

    world.declare(VIDEO)
    await until(lambda: "tick" not in world.runtime.catalog.jobs)
    assert (await jobs(world)).keys() == {"typed", "video_task"}


async def test_a_broken_edit_leaves_the_last_good_version_and_alerts_once(world):
    await world.start(VIDEO + TICK)

    world.declare(VIDEO + "retrys = 2\n")

    [alert] = await until(lambda: world.data("alerts"))
    assert "skills.video_task" in alert["reason"]
    assert "Did you mean retries?" in alert["reason"]
    await world.stop()
    await world.start()
    assert (await world.ended((await world.data("run tick"))["id"]))["status"] == "succeeded"
    assert len(await world.data("alerts")) == 1


GATED = """
[skills.gated]
steps = [{ run = 'until test -e gate; do sleep 0.05; done' }]
[jobs.hook]
schedule = "manual"
skill = "gated"
overlap = "queue"
"""
WITHOUT_THE_JOB = GATED.partition("[jobs.hook]")[0]


async def start_with_a_queue(world):
    """Start one task that waits for a file, with four more queued behind it."""
    await world.start(GATED)
    for _ in range(5):
        async with world.http.post("/hooks/hook") as response:
            assert response.status == 202

    async def first_runs():
        return (await world.data("task T1"))["status"] == "running"

    await until(first_runs)


@pytest.mark.slow
@pytest.mark.parametrize("text", [None, "", "# only the first comment\n", WITHOUT_THE_JOB])
async def test_a_file_that_is_missing_empty_or_half_written_cancels_nothing(world, text):
    await start_with_a_queue(world)

    if text is None:
        (world.home / "cronbeat.toml").unlink()
    else:
        (world.home / "cronbeat.toml").write_text(text)
    await until(lambda: world.runtime.declarations.problem)
    assert ("half written" if text == WITHOUT_THE_JOB else "one line: [jobs]") in await world.say("status")
    world.declare(GATED)
    await until(lambda: not world.runtime.declarations.problem)

    (world.home / "gate").touch()
    assert [(await world.ended(f"T{n}"))["status"] for n in range(1, 6)] == ["succeeded"] * 5


@pytest.mark.slow
async def test_a_job_that_really_goes_says_what_became_of_its_queue(world, monkeypatch):
    monkeypatch.setattr(watcher, "CUT_SHORT_WAIT_WITH_QUEUE", 1)
    await start_with_a_queue(world)

    world.declare("[jobs]\n")

    [alert] = await until(lambda: world.data("alerts"))
    assert "hook is no longer declared" in alert["reason"]
    assert "cancelled: 4. Running tasks, which go on to their end: 1" in alert["reason"]
    assert await jobs(world) == {}
    (world.home / "gate").touch()
    assert (await world.ended("T1"))["status"] == "succeeded"


def test_a_command_with_no_service_cancels_nothing_either(service):
    service.declare(GATED)
    service.json("run", "hook")

    for text in ("", WITHOUT_THE_JOB):
        service.declare(text)
        assert service.json("task", "T1")["status"] == "queued"


def test_no_schedule_is_parsed_and_no_pattern_is_run_under_the_write_lock(database, tmp_path, monkeypatch):
    calls = []

    def spy(owner, name):
        original = getattr(owner, name)

        def record(*arguments):
            calls.append((name, storage._write_lock.locked()))
            return original(*arguments)

        monkeypatch.setattr(owner, name, record)

    spy(parsing, "clean")
    spy(patterns, "_run")
    home = Home(tmp_path / "home")
    skill = (
        "[skills.s]\nparams = { tag = { default = 'a', pattern = '[a-z]+' } }\nsteps = [{ run = 'true' }]\n"
    )
    for hour, tag in enumerate(("unseenone", "unseentwo")):
        home.declare(f"{skill}[jobs.j]\nschedule = '7 {hour} * * *'\nskill = 's'\nparams.tag = '{tag}'\n")
        environ = home.env | {"OPENCLAW_CRON_E": f"9 {hour} * * * s tag={tag}env"}
        declarations = Declarations(settings.load(environ))
        declarations.refresh(time.time(), serving=True)
        assert declarations.problem is None

    assert set(calls) == {("clean", False), ("_run", False)}


async def test_a_job_whose_schedule_is_now_refused_keeps_its_skill_and_is_listed_as_broken(world):
    await world.start(VIDEO, OPENCLAW_CRON_Z="every 6M video_task")

    assert (await jobs(world))["z"]["skill"] == "video_task"
    for command in ("list", "show z"):
        assert "z cannot run: “6M” can be minutes or months" in await world.say(command)
