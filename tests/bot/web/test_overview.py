"""The dashboard does not show lost work as done."""

from storage.db import database
from tests.bot.web.helpers import alerted, log_in
from tests.world import until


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
