"""`unusual`, `normal` and `keep`, through commands, a real worker and real files."""

import os
import time

import pytest

from bot.alerts.render import Renderer
from bot.locales import Translator
from scheduler.triggers import pings
from scheduler.triggers.new_files.trigger import check_silence
from scheduler.worker import retention as removing
from storage import approvals, jobs, retention
from storage.db import database
from storage.measurements import Measurement
from storage.models import Task
from tests.bot.commands.client import READER, commands_of
from tests.scheduler.engine import items_of, outbox
from tests.world import wait_for

DAY = 86400
SKILLS = """
[skills.dump]
params = { db = "main" }
output = "out"
retries = 0
steps = [{ run = 'echo x >> trace; cp data "$CRONBEAT_OUT/db.sql"' }]

[skills.dated]
params = { db = "main" }
output = "out"
retries = 0
steps = [{ run = 'mkdir "$CRONBEAT_OUT/$CRONBEAT_TASK"; cp data "$CRONBEAT_OUT/$CRONBEAT_TASK/db.sql"' }]

[skills.staged]
output = "out"
steps = [
  { run = 'echo x >> trace; cp data "$CRONBEAT_WORK/x"', checkpoint = true },
  { run = ["cp", "{work}/x", "{out}/db.sql"] },
]

[skills.print]
steps = [{ run = ["cat", "data"] }]

[skills.copy]
source = { dir = "inbox", settle = "0" }
output = "out"
steps = [{ run = 'case "$CRONBEAT_ITEM" in *cut*) head -c 9;; *) cat;; esac < "$CRONBEAT_ITEM" > "$CRONBEAT_OUT/${CRONBEAT_ITEM##*/}"' }]
"""  # noqa: E501
FULL = 200_000


def prepare(client, skill, options="", runs=7):
    client.declare(SKILLS)
    client.ok(f"add backup manual {skill} {options}")
    for number in range(runs):
        if skill == "copy":
            client.receive({f"{number}-{each}": f"{number}{each}" * 20_000 for each in "ab"})
        backup(client, FULL)


def backup(client, size, more=""):
    (client.home / "data").write_text("x" * size)
    return client.finish(f"run backup {more}")


def held(client, size=20, count=1):
    (client.home / "data").write_text("x" * size)
    task = client.task(client.data("run backup")["id"])
    wait_for(lambda: len(approvals.waiting(task.id)) == count)
    return client.when(task, lambda task: task.waiting_why == "approval")


def alerts(client, lang="en"):
    renderer = Renderer(client.settings, client.catalog, Translator(lang, "UTC", time.time()))
    return [renderer.render(message).reply for message in outbox("unusual")]


def sizes(client):
    """Return the published files, without looking into staging folders, which a thread may be removing."""
    return {path.name: path.stat().st_size for path in (client.home / "out").glob("[!.]*")}


def removed(client):
    """Return the results that are left once no removal is due."""
    wait_for(lambda: not retention.next_request())
    return sorted(os.listdir(client.home / "out"))


def spread_over_days():
    """Make the tasks so far look as if one had run each day, until yesterday."""
    rows, now = list(Measurement.select().order_by(Measurement.task_id.desc())), time.time()
    for age, row in enumerate(rows, 1):
        Measurement.update(at=now - age * DAY, gap=DAY).where(Measurement.task_id == row.task_id).execute()


def test_an_emptied_backup_alerts_once_with_both_figures_and_normal_teaches_it(any_client):
    client = any_client
    prepare(client, "dump")
    assert not alerts(client)
    assert backup(client, 20)["status"] == "succeeded" and backup(client, 20)["status"] == "succeeded"
    [alert] = alerts(client)
    assert alert.title == "backup T8 succeeded, but looks unusual" and alert.data["kind"] == "unusual"
    assert "wrote 20 B in" in alert.text and "usually writes 195.3 KB in" in alert.text
    assert "写出 20 B" in alerts(client, "zh")[0].text
    assert commands_of(alert) == ["logs T8", "normal T8"]
    assert not jobs.by_id(1).alerting and "T9 succeeded, but looked unusual" in client.say("why backup")
    assert "backup — T9 succeeded, but looked unusual" in client.say("digest")

    assert "Nothing unusual" in client.refusal("normal T7")
    client.refusal("normal T8", READER)
    assert client.data(f"正常 {alert.data['id']}")["task"] == "T8"
    for size in (FULL, FULL, 30):
        backup(client, size)
    assert len(alerts(client)) == 1 and not outbox("recovered")
    assert "called it normal" in client.say("why T8")


def test_a_job_with_no_output_folder_is_judged_by_what_it_prints(client):
    prepare(client, "print")
    backup(client, 5)
    assert "printed 5 B" in alerts(client)[0].text and "usually prints 195.3 KB" in alerts(client)[0].text


def test_a_light_job_that_has_less_to_tell_raises_no_alert(client):
    prepare(client, "print", runs=0)
    for size in [20_000] * 7 + [20, 0]:
        backup(client, size)
    assert not alerts(client)


def test_other_work_is_neither_judged_nor_in_the_baseline(client):
    prepare(client, "dump")
    backup(client, 20, "db=tiny")
    backup(client, 20, "unusual=off")
    client.ok("edit backup db=tiny")
    backup(client, 20)
    assert not alerts(client)
    client.ok("edit backup db=main")
    backup(client, 20)
    assert [alert.data["task_id"] for alert in alerts(client)] == ["T11"]


def test_a_task_that_succeeds_after_retry_is_judged(client):
    prepare(client, "dump")
    (client.home / "data").unlink()
    assert client.finish("run backup")["status"] == "failed"
    (client.home / "data").write_text("")
    client.finish("retry T8")
    assert "wrote 0 B; it usually writes" in alerts(client)[0].text


def test_a_monitor_is_judged_by_its_duration_and_its_history_stays_small(any_client):
    client = any_client
    client.ok("watch remote every 1h")
    job, start = jobs.by_id(1), time.time()
    for hour in range(61):
        client.do(pings.ping, job, "start", now=start + hour * 3600)
        client.do(pings.ping, job, 0, now=start + hour * 3600 + (600 if hour < 60 else 3))
    assert [alert.data["reason"] for alert in alerts(client)] == ["It took 3 s; it usually takes 10 min."]
    assert Measurement.select().count() < 48


@pytest.mark.slow
@pytest.mark.parametrize("skill", ["dump", "staged"])
def test_with_hold_yesterdays_file_survives_a_restart_and_a_rejection(any_client, skill):
    client = any_client
    prepare(client, skill, "unusual=hold")
    task = held(client)
    [alert] = alerts(client)
    assert "output is held" in alert.title and commands_of(alert)[:2] == ["approve T8 1", "reject T8 1"]
    assert "approve T8" in client.say("why backup") and "approve T8" in client.say("digest")
    assert "Nobody" not in client.say("digest")
    client.workers.pop().stop(0)
    client.work()
    again = held(client, 30)  # the first holds up no other, and does not excuse it
    assert sizes(client) == {"db.sql": FULL} and len(alerts(client)) == 1

    client.ok("reject T8")
    client.ok("cancel T9")
    assert client.ended(task).skipped == 1 and client.ended(again).status == "cancelled"
    wait_for(lambda: os.listdir(client.home / "out") == ["db.sql"])
    assert sizes(client) == {"db.sql": FULL}
    held(client)
    assert len(alerts(client)) == 2


@pytest.mark.slow
@pytest.mark.parametrize(("skill", "verb"), [("dump", "approve"), ("staged", "normal")])
def test_approved_output_is_published_without_running_again_and_teaches(client, skill, verb):
    prepare(client, skill, "unusual=hold")
    task = held(client)
    client.ok(f"{verb} T8")
    assert client.ended(task).status == "succeeded" and items_of(task)[0].attempt == 1
    assert sizes(client) == {"db.sql": 20} and len(client.lines()) == 8
    assert backup(client, 25)["status"] == "succeeded" and len(alerts(client)) == 1
    wait_for(lambda: os.listdir(client.home / "out") == ["db.sql"])


def test_a_late_approval_does_not_replace_a_newer_file(client):
    prepare(client, "dump", "unusual=hold")
    task = held(client)
    backup(client, FULL + 1)
    client.ok("approve T8")
    client.ended(task)
    backup(client, FULL + 2)
    assert sizes(client) == {"db.sql": FULL + 2, "db-2.sql": 20}


@pytest.mark.slow
def test_output_that_nobody_approves_is_dropped(client):
    prepare(client, "dump", "unusual=hold")
    task = held(client)
    approvals.Approval.update(expires_at=0).execute()
    client.do(lambda task, *_: Task.update(wake_at=0).where(Task.id == task.id).execute(), task)
    assert client.ended(task).status == "partial"
    wait_for(lambda: os.listdir(client.home / "out") == ["db.sql"])
    assert sizes(client) == {"db.sql": FULL}


def test_a_batch_holds_only_its_suspect_items_and_asks_about_them_once(client):
    prepare(client, "copy", "unusual=hold")
    client.receive({"good": "g" * 40_000, "cut": "c" * 40_000, "0-a": "emptied"})
    task = held(client, count=2)
    assert len(alerts(client)) == 1
    assert (sizes(client)["good"], sizes(client)["0-a"], "cut" in sizes(client)) == (40_000, 40_000, False)
    assert client.task(client.finish("run backup")["id"]).done == 0
    client.ok("reject T8")
    assert client.ended(task).done == 1
    assert client.task(client.finish("run backup")["id"]).done == 0 and not approvals.waiting()


def test_files_that_stop_coming_alert_once(any_client):
    client = any_client
    prepare(client, "copy", runs=8)
    spread_over_days()
    client.finish("run backup")
    assert not alerts(client)
    client.now = time.time() + 9 * DAY
    for _ in range(2):
        task = client.data("run backup")["id"]
        client.ended(client.task(task))
    [alert] = alerts(client)
    assert "stopped coming" in alert.title and "usually comes every 1 d" in alert.text
    client.now = None
    assert "Nothing new has come" in client.say("digest")
    assert "is normal for backup" in client.say(commands_of(alert)[1])


def test_a_job_that_waits_for_new_files_notices_their_absence_unless_it_is_paused(client):
    prepare(client, "copy", runs=8)
    spread_over_days()
    check_silence(1, client.catalog, time.time())
    client.ok("pause backup")
    check_silence(1, client.catalog, time.time() + 9 * DAY)
    assert not alerts(client)
    client.ok("resume backup")
    for _ in range(2):
        check_silence(1, client.catalog, time.time() + 9 * DAY)
    assert len(alerts(client)) == 1 and "Nothing new has come" in client.say("why backup")


def test_keep_removes_only_the_jobs_own_unchanged_files(any_client):
    client = any_client
    prepare(client, "dated", runs=3)
    client.ok("add other manual dated")
    client.finish("run other")
    (client.home / "out/T1/db.sql").write_text("edited by hand")
    (client.home / "out/T2/notes").write_text("not ours")
    client.ok("edit backup keep=2")
    backup(client, FULL)
    backup(client, FULL)
    assert removed(client) == ["T1", "T2", "T4", "T5", "T6"]
    assert sorted(client.published()) == ["T1/db.sql", "T2/notes", "T4/db.sql", "T5/db.sql", "T6/db.sql"]
    assert "removed 2 older files (390.6 KB)" in client.say("digest")
    assert "after T6: `keep` removed 1 older file" in client.say("why backup")


@pytest.mark.slow
def test_keep_removes_nothing_after_a_failure_an_experiment_or_an_unusual_task(client):
    prepare(client, "dated", "keep=1")
    assert removed(client) == ["T7"]
    (client.home / "data").unlink()
    client.finish("run backup")
    backup(client, 20, "db=tiny")
    backup(client, 20)
    backup(client, 20)
    assert removed(client) == ["T10", "T11", "T7", "T9"]
    assert "removed nothing after T11" in client.say("why backup")
    backup(client, FULL)
    assert removed(client) == ["T12"]


@pytest.mark.slow
@pytest.mark.parametrize(("options", "good", "emptied"), [("", 100, 0), ("unusual=off", FULL, 20)])
def test_keep_spares_the_last_good_result_that_unusual_cannot_know_of(any_client, options, good, emptied):
    client = any_client
    prepare(client, "dated", f"keep=2 {options}", runs=0)
    for size in (good, good, emptied, emptied, emptied):
        backup(client, size)
    assert removed(client) == ["T2", "T4", "T5"]
    assert "result of T2 stays beyond keep=2" in client.say("why backup")
    backup(client, good)
    assert removed(client) == ["T5", "T6"]
    assert "stays beyond" not in client.say("why backup")


def test_keep_spares_the_last_good_result_after_a_lasting_fall_until_that_is_called_normal(client):
    prepare(client, "dated", "keep=1")
    for _ in range(9):
        backup(client, 20)
    assert removed(client) == ["T16", "T7"]
    client.ok("normal T8")
    backup(client, 20)
    assert removed(client) == ["T17"]


def test_keep_lets_a_large_batch_go_after_a_small_one_but_not_after_an_empty_one(client):
    prepare(client, "copy", "keep=1", runs=1)
    client.receive({"small": "s"})
    client.finish("run backup")
    assert removed(client) == ["small"]
    client.receive({"empty": ""})
    client.finish("run backup")
    assert removed(client) == ["empty", "small"]


def test_keep_counts_only_results_that_are_there_and_keeps_a_batch_whole(client):
    prepare(client, "copy", "keep=2", runs=3)
    assert removed(client) == ["1-a", "1-b", "2-a", "2-b"]
    for name in ("2-a", "2-b"):
        (client.home / "out" / name).unlink()
    client.finish("run backup")
    client.receive({"new": "n"})
    client.finish("run backup")
    assert removed(client) == ["1-a", "1-b", "new"]


def test_a_removal_that_a_crash_cut_short_is_finished_and_needs_its_own_result(client):
    prepare(client, "dated", runs=4)
    client.workers.pop().stop(0)
    (client.home / "out/T4/db.sql").unlink()
    (client.home / "out/T1/db.sql").unlink()  # as a worker did before it died
    for label in ("T4", "T3"):
        with database.transaction():
            retention.request(client.task(label), 1, str(client.home / "out"))
    removing.remove_old_results()
    assert list(client.published()) == ["T3/db.sql"] and not retention.next_request()


@pytest.mark.parametrize("words", ["8点前完成", "finish by 8am"])
def test_a_finish_time_after_the_skill_is_refused_with_the_option_to_write(client, words):
    client.declare(SKILLS)
    assert "finish_by=08:00" in client.refusal(f"add backup 每天凌晨2点 dump {words}")
