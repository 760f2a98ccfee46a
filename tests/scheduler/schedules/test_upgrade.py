"""What people hear when an upgrade changes how a stored schedule is read."""

import pytest

from scheduler.triggers.clock import Clock
from storage.db import database
from storage.models import Job
from tests.scheduler.engine import outbox
from tests.world import until

NOTE = {"skill": "remind", "params": {"text": "hi"}}
UNCLEAR = "每分钟 除了周六1点到2点"


def store(job, **columns):
    with database.transaction():
        Job.update(**columns).where(Job.id == job.id).execute()


def start_twice(engine):
    for _ in range(2):
        clock = Clock(lambda: engine.catalog)
        clock.start()
        clock.stop()


def test_a_job_that_the_first_release_misread_tells_its_chat_once(engine):
    misread = engine.add("a", "second and fourth mondays at 9am", **NOTE)
    same = engine.add("b", "每天9点", **NOTE)
    engine.add("new", "second and fourth mondays at 9am", **NOTE)
    store(misread, reading=None)
    store(same, reading=None)

    start_twice(engine)

    told = [(row.job_id, row.data["reason"]["code"]) for row in outbox("notice")]
    assert told == [(misread.id, "schedule.read_anew")]
    assert same.reload().reading is not None


def test_a_later_release_notices_any_change_by_the_fingerprint(engine):
    job, other = engine.add("a", "每天9点", **NOTE), engine.add("b", "每天10点", **NOTE)
    store(job, reading=other.reload().reading)

    start_twice(engine)

    assert [row.job_id for row in outbox("notice")] == [job.id]


def test_a_stored_schedule_that_is_now_refused_alerts_once_with_the_cause(engine):
    store(engine.add("a", "每分钟", **NOTE), schedule=UNCLEAR, reading=None)

    start_twice(engine)

    assert [row.data["reason"]["why"]["code"] for row in outbox("service")] == ["schedule.except_hours"]


@pytest.mark.slow
@pytest.mark.parametrize("place", ["file", "variable"])
async def test_a_declared_job_that_is_now_refused_alerts_and_the_others_run(world, place):
    declared = "[skills.old]\nsteps = [{ run = ['true'] }]\n"
    declared += '[jobs.tick]\nschedule = "* * * * * *"\nskill = "old"\n'
    if place == "file":
        await world.start(f'{declared}[jobs.old]\nschedule = "{UNCLEAR}"\nskill = "old"\n')
    else:
        await world.start(declared, OPENCLAW_CRON_OLD=UNCLEAR)

    [alert] = await until(lambda: world.data("alerts"))
    assert "old no longer fires" in alert["reason"]
    assert await until(lambda: world.data("tasks tick"))
    assert await world.data("tasks old") == []
    assert {job["name"] for job in await world.data("list")} == {"old", "tick"}
    for verb in ("why", "pause", "resume"):
        assert "old" in await world.say(f"{verb} old")
