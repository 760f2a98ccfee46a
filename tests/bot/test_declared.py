"""Jobs from `cronbeat.toml` and from `OPENCLAW_CRON_*`."""

from tests.world import until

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
    assert "skills.video_task" in alert["reason"] and "Did you mean retries?" in alert["reason"]
    await world.stop()
    await world.start()
    assert (await world.ended((await world.data("run tick"))["id"]))["status"] == "succeeded"
    assert len(await world.data("alerts")) == 1
