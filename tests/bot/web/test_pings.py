import json
import uuid
from datetime import datetime

import pytest

from tests.bot.web.helpers import alerted
from tests.world import until


async def test_a_healthchecks_client_reports_a_run(world, start_web):
    client = await start_web()
    key = (await world.data("watch backup 0 2 1 1 *"))["ping_url"].rpartition("/")[2]
    rid = uuid.uuid4()
    assert (await client.head(f"/ping/{key}/start?rid={rid}")).status == 200
    assert (await world.data("task T1"))["status"] == "running"
    await client.post(f"/ping/{key}/log", data="第一步".encode())
    response = await client.post(f"/ping/{key}/2?rid={rid}", data=b"x" * 300_000 + b"\n\xff disk full")
    assert (await response.text(), response.headers["Ping-Body-Limit"]) == ("OK", "100000")
    task = await world.data("task T1")
    assert task["status"] == "failed"
    assert "status 2" in task["reason"]
    assert "disk full" in task["reason"]
    for suffix, status in [("", "succeeded"), ("/", "succeeded"), ("/0", "succeeded"), ("/fail", "failed")]:
        await client.get(f"/ping/{key.upper()}{suffix}")
        assert (await world.data("tasks backup"))[0]["status"] == status
    assert len(await world.data("tasks backup")) == 5
    assert key not in json.dumps(world.log_lines())


async def test_a_wrong_ping_changes_nothing(world, start_web):
    client = await start_web()
    old = (await world.data("watch backup 0 2 1 1 *"))["ping_url"].rpartition("/")[2]
    key = (await world.data("hook backup rotate"))["ping_url"].rpartition("/")[2]
    answers = [
        await client.get(f"/ping/{path}") for path in (old, f"{old}/999", uuid.uuid4(), "backup", "%00")
    ]
    assert len({(each.status, await each.text()) for each in answers}) == 1
    assert answers[0].status == 404
    for suffix in ("/256", "/-1", "/done", "?rid=1"):
        assert (await client.get(f"/ping/{key}{suffix}")).status == 400
    assert await world.data("tasks") == []


async def test_the_clock_and_the_watchdog_notice_a_missing_ping_and_the_next_one_recovers(world, start_web):
    client = await start_web()
    key = (await world.data("watch backup * * * * * * grace=100ms"))["ping_url"].rpartition("/")[2]

    async def told(kind):
        return [alert for alert in await world.data("alerts") if alert["kind"] == kind]

    alert = (await until(lambda: told("silent")))[0]
    assert alert["job"] == "backup"
    assert "no ping" in alert["reason"]
    await client.post(f"/ping/{key}", data="12 GB saved")
    [recovery] = await until(lambda: told("recovered"))
    assert "12 GB saved" in await world.say(f"logs {recovery['task_id']}")
    assert "backup" in await world.say("list")


async def test_starts_without_ends_stay_within_the_backlog_and_a_failure_is_still_heard(world, start_web):
    client = await start_web()
    key = (await world.data("watch backup 0 2 1 1 * backlog=2"))["ping_url"].rpartition("/")[2]
    answers = [(await client.get(f"/ping/{key}/start?rid={uuid.uuid4()}")).status for _ in range(20)]
    open_tasks = await world.data("tasks backup")
    assert 2 <= len(open_tasks) <= 3  # the backlog, and perhaps one more that has its turn
    assert answers == [200] * len(open_tasks) + [429] * (20 - len(open_tasks))

    assert (await client.post(f"/ping/{key}/fail?rid={uuid.uuid4()}", data="disk full")).status == 200
    alert = await alerted(world)
    assert alert.kind == "failed"
    assert "disk full" in (await world.data(f"task T{alert.task_id}"))["reason"]


@pytest.mark.parametrize(
    ("option", "ahead", "counts"),
    [("", 20, True), ("", 50, False), ("early=1m", 50, True), ("early=1m", 70, False)],
)
async def test_an_early_ping_counts_for_the_coming_due_time_within_a_margin(
    world, start_web, option, ahead, counts
):
    client = await start_web()
    job = await world.data(f"watch backup 0 2 1 1 * {option}")
    due = datetime.fromisoformat(job["next"])
    world.runtime.now = lambda: due.timestamp() - ahead
    await client.get(f"/ping/{job['ping_url'].rpartition('/')[2]}")
    [task] = await world.data("tasks backup")
    assert (datetime.fromisoformat(task["scheduled_at"]) == due) is counts
