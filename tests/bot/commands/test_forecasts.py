"""The one forecast, as `task`, `plan` and `why` show it, with real processes."""

from datetime import UTC, datetime, timedelta

from storage.db import database
from storage.models import Item
from storage.outbox import Message
from tests.world import wait_for

SLOW_THIRD = """
    [skills.s]
    source = { command = "seq 4" }
    concurrency = 1
    steps = [{ run = '[ $CRONBEAT_ITEM -lt 3 ] || sleep 60' }]
"""


def test_task_why_and_plan_give_a_range(client):
    client.declare(SLOW_THIRD)
    client.ok(f"add slow manual s tz=UTC finish_by={datetime.now(UTC) + timedelta(hours=2):%H:%M}")
    client.work()
    client.ok("run slow")

    task = wait_for(lambda: (found := client.data("task T1"))["items"]["done"] == 2 and found)

    forecast = task["forecast"]
    assert forecast["earliest"] <= forecast["at"] <= forecast["latest"] < task["finish_by"]
    assert "To be done by" in client.say("task T1")
    assert "Should finish" in client.say("why slow")
    plan = client.data("plan slow count=100")
    assert plan["forecast_low_seconds"] < plan["forecast_seconds"] < plan["forecast_high_seconds"]
    assert "It should take between" in client.say("plan slow")


def test_a_real_optional_step_is_skipped_and_the_log_says_why(client):
    client.declare("""
        [skills.s]
        source = { command = "seq 2" }
        concurrency = 1
        steps = [{ run = "true" }, { run = "echo extra", optional = true }]
    """)
    client.ok("add batch manual s tz=UTC")
    client.finish("run batch")
    with database.transaction():
        Item.update(started_at=Item.finished_at - 7200).execute()

    task = client.finish(f"run batch finish_by={datetime.now(UTC) + timedelta(minutes=30):%H:%M}")

    assert (task["status"], task["degraded"]) == ("succeeded", True)
    assert "would miss finish_by" in client.say("logs T2 1")
    assert "retry T2 finish_by=none" in client.say("task T2")
    assert client.finish("retry T2 finish_by=none")["degraded"] is False


def test_a_trial_gives_the_forecast_for_the_rest(client):
    client.declare('[skills.s]\nsource = { command = "seq 20" }\nsteps = [{ run = "true" }]')
    client.ok("add batch manual s")
    client.finish("try batch 2")
    [report] = [each.body for each in Message.select() if each.kind == "trial"]
    assert 0 < report.rest_range[0] < report.rest_seconds < report.rest_range[1]
