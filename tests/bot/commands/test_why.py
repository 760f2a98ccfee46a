"""Each trouble is staged for real, and `why` must name its cause."""

import re
import time

import pytest

from scheduler.definitions import options_of, schedule_of
from scheduler.triggers import firings
from storage import jobs, tasks
from storage.db import database
from storage.models import Attempt, Task
from tests.bot.commands.client import SKILLS
from tests.world import wait_for

DAY = 86400


def fire(client, name, now, up_since=0):
    job, catalog = jobs.by_name(name), client.catalog
    members = {job.id: firings.TimedJob(name, options_of(job, catalog))}
    with database.transaction():
        firings.fire({firings.Timer(schedule_of(job, catalog)): members}, catalog, now, up_since=up_since)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["add a 0 2 * * * copy", "pause a"], "It is paused, so it does not fire. To go on: resume a"),
        (["add a manual copy"], "Its schedule is manual"),
        (["add a 0 2 1 1 * copy tz=Europe/Paris"], "in the zone Europe/Paris, so it first runs"),
        (["add b manual copy", "add a after b copy on=failure"], "when a task of b fails"),
        (["add b manual copy", "add a after b copy", "remove b"], "no such job any more"),
        (["add a 0 2 * * * copy"], "The service is down"),
    ],
)
def test_why_it_did_not_fire(client, lines, cause):
    for line in lines:
        client.ok(line)
    assert cause in client.say("why a")


def test_why_it_did_not_fire_unbound_missed_or_overlapping(client):
    client.environ["OPENCLAW_CRON_VIDEO_TASK"] = "0 2 * * *"
    client.declare("[skills.s]\nsteps = [{ run = 'true' }]")
    assert "Declare [skills.video_task]" in client.say("why video_task")

    client.ok("add a * * * * * s catchup=none")
    later = time.time() + 3600
    fire(client, "a", later, up_since=later)
    assert "(60 firings): the service was down" in client.say("why a")

    fire(client, "a", later + 60)
    fire(client, "a", later + 120)
    assert "T2 had not ended yet (overlap=skip). To run it anyway, set overlap=queue" in client.say("why a")
    assert "还没结束" in client.say("诊断 T3")


def test_why_it_ran_twice(client):
    client.declare("""
        [skills.s]
        source = { command = "echo clip" }
        backoff = ["0"]
        steps = [{ run = '[ $CRONBEAT_ATTEMPT = 2 ] || { echo disk busy >&2; exit 1; }' }]
    """)
    client.ok("add video 0 2 * * * s")
    client.ok("add scan 15 * * * * s")
    client.finish("run video")

    text = client.say("why video")

    assert "same parameters at overlapping times: scan" in text
    assert "clip took 2 attempts" in text
    assert "disk busy" in text


def test_why_it_looks_stuck_or_was_not_caught(client):
    client.declare("[skills.s]\nretries = 0\nsteps = [{ run = ['sleep', '60'] }]")
    client.ok("add silent manual s")
    client.ok("run silent")
    assert "No live process is working on T1" in client.say("why T1")

    client.work()
    wait_for(lambda: tasks.get(1).started_at)
    assert "slow, not stuck" in client.say("why T1")
    client.now = time.time() - 600  # as on a machine whose clock is behind the worker's
    assert "showed life 0 s ago" in client.say("why T1")
    assert client.say("task T1").count("0 s ago") == 2
    client.now = time.time() + 600
    assert "last showed life 10 min" in client.say("why silent")
    assert "lower heartbeat_timeout" in client.say("why silent")

    client.now = None
    client.ok("add hung manual s heartbeat=process heartbeat_timeout=100ms timeout=300ms")
    client.finish("run hung")
    assert "With heartbeat=process being alive counts as life, so a hang is not caught" in client.say(
        "why hung"
    )


def test_why_an_item_was_processed_again_or_skipped(any_client):
    client = any_client
    client.receive({"a.mp4": "same", "b.mp4": "same", "grows.mp4": "one", "old.mp4": "old"})
    client.ok("add nightly manual copy concurrency=1")
    client.finish("run nightly")
    client.receive({"grows.mp4": "one two"})
    client.finish("run nightly")

    assert "grows.mp4 was processed again in T2, after T1, because its content had changed" in client.say(
        "why nightly"
    )
    assert "was processed by T1, so later tasks skip it" in client.say("why T2 old.mp4")
    assert "it has the same content as" in client.say("why nightly a.mp4") + client.say("why nightly b.mp4")
    assert "matches the glob" in client.say("why nightly missing.mp4")


def test_files_of_one_name_are_told_apart_by_their_folders(client):
    client.declare(SKILLS.replace('settle = "0"', 'settle = "0", glob = "**/*"'))
    client.receive({"mon/a.mp4": "one", "tue/a.mp4": "two", "mon/b.mp4": "bad 1", "tue/b.mp4": "bad 2"})
    client.ok("add nightly manual copy concurrency=1")
    client.finish("run nightly")
    assert "mon/b.mp4 · " in client.say("logs T1")
    assert "\ntue/b.mp4" in client.say("ignore T1 2")

    client.receive({"mon/a.mp4": "one more", "mon/c.mp4": "same", "tue/c.mp4": "same"})
    client.finish("run nightly")

    text = client.say("why nightly a.mp4")
    assert "mon/a.mp4 was processed again in T2, after T1" in text
    assert "The content of mon/a.mp4 was processed by T2" in text
    assert "The content of tue/a.mp4 was processed by T1" in text
    assert "skipped tue/c.mp4: it has the same content as mon/c.mp4" in client.say("why nightly c.mp4")


def test_a_file_is_named_by_its_path_in_the_source_also_when_no_namesake_is_listed(client):
    client.declare(SKILLS.replace('settle = "0"', 'settle = "0", glob = "**/*"'))
    client.receive({"b/a.mp4": "same", "b/深/a.mp4": "same", "c.mp4": "top", "b/c.mp4": "bad"})
    client.ok("add nightly manual copy concurrency=1")
    client.finish("run nightly")

    assert "skipped b/深/a.mp4: it has the same content as b/a.mp4" in client.say("why nightly 深/a.mp4")
    assert "1. b/c.mp4" in client.say("task T1")
    assert "\nb/c.mp4 · attempt 1" in client.say("logs T1 1")
    assert "\nc.mp4 · attempt 1" in client.say("logs T1 c.mp4")
    assert "To redo all: run nightly dedupe=false" in client.say("why T1")


def test_why_names_the_first_files_that_a_task_gave_up(any_client):
    client = any_client
    client.receive({"good.mp4": "fine"} | {f"{name}.mp4": f"bad {name}" for name in "abcd"})
    client.ok("add nightly manual copy concurrency=1")
    client.finish("run nightly")

    for what in ("T1", "nightly"):
        assert "What failed in T1: a.mp4, b.mp4, c.mp4 and 1 more." in client.say(f"why {what}")


@pytest.mark.parametrize(
    "name",
    ["会议（上）.mp4", "周一：第１集，上/a.mp4", "my  clip (1).mp4", f"{'long ' * 40}.mp4", "it's x=1.mp4"],
)
def test_a_failed_file_is_found_by_the_name_that_why_gives_and_by_its_number(any_client, name):
    client = any_client
    client.declare(SKILLS.replace('settle = "0"', 'settle = "0", glob = "**/*"'))
    client.receive({name: "bad", "other.mp4": "fine"})
    client.ok("add nightly manual copy")
    client.finish("run nightly")
    shown = re.search(r"What failed in T1: (.*)\. To ask", client.say("why T1"))[1]

    for typed in ["1", "#1"] if "=" in name else ["1", shown, f"「{shown}」"]:
        assert f"T1 gave {shown} up" in client.say(f"why T1 {typed}")
        assert f"{shown} · attempt 1" in client.say(f"logs T1 {typed}")
    for unknown in ("2", "议（上）.mp4", "?"):
        assert "No recent task had" in client.say(f"why T1 {unknown}")
    assert "What failed in T1" in client.say("why T1 。")


def test_an_item_that_is_a_number_is_found_by_its_value_before_the_cards_number(client):
    client.declare("""
        [skills.s]
        retries = 0
        source = { command = "seq 2" }
        steps = [{ run = ["test", "{item}", "-eq", "1"] }]
    """)
    client.ok("add j manual s")
    client.finish("run j")

    assert "T1 processed 1" in client.say("why T1 1")
    assert "T1 gave 2 up" in client.say("why T1 #1")


def test_a_reason_with_no_output_ends_without_a_space_and_a_failure_with_no_item_names_none(client):
    client.declare("[skills.s]\nretries = 0\nsteps = [{ run = ['false'] }]")
    client.ok("add j manual s")
    client.finish("run j")

    assert client.data("task T1")["reason"] == "false exited with status 1."
    assert client.data("logs T1")[0]["reason"] == "false exited with status 1."
    assert "What failed" not in client.say("why T1")


def test_a_cancelled_task_tells_why_it_stopped_apart_from_why_its_items_failed(client):
    client.declare("[skills.s]\nbackoff = ['1h']\nsteps = [{ run = ['false'] }]")
    client.ok("add j manual s")
    client.ok("run j")
    client.work()
    wait_for(lambda: tasks.get(1).anomalies)
    client.ok("cancel T1")
    wait_for(lambda: tasks.get(1).has_ended)

    card = client.say("task T1")
    assert "Stopped: cancelled" in card
    assert card.count("Reason:") == 1


def test_the_command_that_why_gives_for_an_ignored_file_runs_it(client):
    client.receive({"a.mp4": "bad 1", "b.mp4": "bad 2"})
    client.ok("add nightly manual copy concurrency=1")
    client.finish("run nightly")
    client.ok("ignore T1")

    command = client.data("why nightly b.mp4")["findings"][-1].rpartition(": ")[2]

    assert command == "retry T1 2"
    assert "\nb.mp4" in client.say(command)


@pytest.mark.parametrize(("hours", "clusters"), [((3, 3, 3), True), ((1, 3, 5), False)])
def test_whether_failures_cluster_at_one_hour(client, hours, clusters):
    client.declare(
        "[skills.s]\nparams = { code = 0 }\nretries = 0\nsteps = [{ run = 'exit $CRONBEAT_PARAM_CODE' }]"
    )
    client.ok("add check manual s")
    midnight = time.time() // DAY * DAY - 8 * 3600
    for day, (hour, code) in enumerate([(12, 0), *((hour, 1) for hour in hours)], 1):
        client.finish(f"run check code={code}")
        at = midnight - (9 - day) * DAY + hour * 3600 + 600
        Task.update(started_at=at, finished_at=at).where(Task.id == day).execute()
        Attempt.update(finished_at=at).where(Attempt.task_id == day).execute()

    assert ("on 3 days, came between 03:00 and 04:00 Asia/Shanghai" in client.say("why check")) == clusters
