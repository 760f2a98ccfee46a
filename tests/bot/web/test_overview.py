"""The dashboard does not show lost work as done."""

import re

import pytest

from storage.db import database
from storage.queries import job_lists
from tests.bot.web.helpers import SKILLS, alerted, log_in
from tests.bot.web.job_pages import Admin, add_history
from tests.world import until


@pytest.mark.slow
async def test_a_failed_one_off_job_needs_someone_until_it_is_removed(world, start_web):
    client = await start_web()
    await log_in(client)
    await world.data("add once in 1 second broken")
    [task] = await until(lambda: world.data("tasks once"))
    assert (await world.ended(task["id"]))["items"]["failed"] == 1

    html = await (await client.get("/")).text()
    assert "1 thing needs you" in html
    await alerted(world)
    assert "1 thing needs you" in await (await client.get("/")).text()  # its alert is not counted as well
    await world.runtime.store.write(lambda: database.execute("DELETE FROM incident"))  # the alert is gone
    assert "once was to run once, and T1 did not succeed" in await (await client.get("/")).text()
    await world.data("remove once")
    assert "All is well" in await (await client.get("/")).text()


async def test_files_that_are_set_aside_are_not_counted_as_done(world, start_web):
    (world.home / "inbox").mkdir()
    for name in ("a", "b"):
        (world.home / "inbox" / name).write_text(name)
    client = await start_web()
    await log_in(client)
    await world.data("add batch manual files")
    await world.ended((await world.data("run batch"))["id"])
    await world.data("ignore T1")
    second = await world.ended((await world.data("run batch"))["id"])

    assert second["items"]["set_aside"] == 2
    html = await (await client.get("/tasks/T2")).text()
    assert "0 of 2" in html
    assert "2 set aside" in html
    assert "2 skipped" not in html


async def listed(admin, query):
    return re.findall(r'href="jobs/(\w+)', (await admin.get(f"/?{query}")).part("jobs").html)


@pytest.mark.slow
@pytest.mark.parametrize("status", ["partial", "missed", "failed"])
async def test_all_is_not_well_until_a_success_follows_a_bad_outcome(world, start_web, status):
    admin = await Admin.of(await start_web())
    await world.data("add other manual keep")
    await add_history(world, "deploy", [("succeeded", 5), (status, 5), ("skipped", None)])
    page = await admin.get("/")
    assert "1 job has yet to recover" in page.text
    assert f'<span class="{status}">{status}</span>' in page.part("timeline").html
    assert "past its window" not in page.text
    assert await listed(admin, "show=failed") == ["deploy"]
    await add_history(world, "deploy", [("succeeded", 5)])
    assert "All is well" in (await admin.get("/")).text
    assert await listed(admin, "show=failed") == []


async def test_a_failure_whose_items_were_all_ignored_is_no_bad_outcome(world, start_web, database_url):
    (world.home / "inbox").mkdir()
    (world.home / "inbox" / "a").write_text("a")
    await start_web(CRONBEAT_DATABASE_URL=database_url)
    await world.data("add batch manual files")
    await world.ended((await world.data("run batch"))["id"])

    async def went_wrong():
        return [job.name for job in await world.runtime.store.read(job_lists.job_states) if job.went_wrong]

    assert await went_wrong() == ["batch"]
    await world.data("ignore T1")
    assert await went_wrong() == []


async def test_a_job_whose_skill_is_gone_shows_that_and_no_next_run(world, start_web):
    admin = await Admin.of(await start_web())
    await world.data("add n 17 2 * * * gate")
    assert "-" in (await admin.get("/")).part("job-2").text
    world.declare(SKILLS.replace("skills.gate", "skills.door"))
    await until(lambda: not world.runtime.catalog.find("gate"))
    row, page = (await admin.get("/?q=gate")).part("job-2"), await admin.get("/jobs/n")
    assert row.text.endswith("Every day at 02:17 skill is gone")
    assert "n cannot run" in page.text and "Next run –" in page.text
    assert 'data-command="run n"' not in page.html
    assert await listed(admin, "show=failed") == ["n"]


async def test_a_rows_next_run_is_in_the_zone_of_its_schedule(world, start_web):
    admin = await Admin.of(await start_web(TZ="UTC"))
    await world.data("add n 30 9 * * * keep tz=Asia/Shanghai")
    await world.data("pause deploy")
    assert re.search(r"\d\d-\d\d 09:30 Asia/Shanghai$", (await admin.get("/")).part("job-2").text)
    assert await listed(admin, "show=paused") == ["deploy"]
