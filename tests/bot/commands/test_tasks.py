from storage import outbox, tasks
from storage.db.table import update_row
from storage.outbox import incidents
from storage.states import NEVER
from tests.world import wait_for


def test_a_failed_item_keeps_its_number_while_others_are_retried(any_desk):
    desk = any_desk
    desk.receive({"a": "bad a", "b": "bad b", "c": "good", "d": "bad d"})
    desk.ok("add nightly manual copy concurrency=1")
    assert desk.finish("run nightly")["items"]["failed"] == 3
    assert "bad a\n  1. a" in desk.say("task t1")
    assert [(each["attempt"], each["output"]) for each in desk.data("logs 1 2")] == [(1, "bad b\n")]
    assert "/inbox/c' ->" in desk.say("logs nightly c")

    desk.receive({"a": "mended"})
    assert desk.finish("retry T1 1")["items"]["failed"] == 2
    assert desk.say("ignore T1 3").splitlines()[1] == "d"
    assert "no such item as “1”" in desk.refusal("retry T1 1")

    assert desk.finish("run nightly")["items"] == {
        "total": 4,
        "pending": 0,
        "running": 0,
        "done": 0,
        "skipped": 3,
        "set_aside": 1,
        "failed": 1,
    }
    assert [task["id"] for task in desk.data("tasks nightly")] == ["T2", "T1"]
    assert desk.data("plan nightly")["count"] == 1


def test_a_running_task_shows_its_progress_an_estimate_and_live_output(desk):
    desk.declare("""
        [skills.s]
        source = { command = "seq 3" }
        concurrency = 1
        heartbeat_interval = "100ms"
        [[skills.s.steps]]
        run = '[ $CRONBEAT_ITEM = 1 ] || { echo working; echo 40% > "$CRONBEAT_HEARTBEAT"; sleep 60; }'
    """)
    desk.ok("add slow manual s")
    desk.work()
    desk.ok("run slow")
    assert "behind" in desk.say("run slow")

    text = wait_for(lambda: "40%" in (text := desk.say("task T1")) and text)
    assert "3 items: 1 done" in text and "Should finish" in text
    assert wait_for(lambda: desk.data("logs T1"))[0]["output"] == "working\n"
    assert desk.data("status")["tasks"] == {"queued": 1, "running": 1, "stuck": 0}

    removal = desk.say("remove slow")
    assert "1 queued task" in removal and "T1 is running" in removal
    desk.ok("cancel T1")
    assert desk.ended(tasks.get(1)).status == "cancelled"
    assert "ended already" in desk.refusal("cancel T1")


def test_ignoring_the_last_failed_item_answers_the_alert(desk):
    desk.receive({"a": "bad 1", "b": "bad 2"})
    desk.ok("add j manual copy")
    desk.finish("run j")
    [alert] = outbox.alerts(1)
    job_id = alert.job_id
    update_row(incidents.of_job(job_id), alert_id=alert.id, opened_at=alert.created_at, escalate_at=NEVER - 1)
    desk.ok("ignore T1 1")
    assert incidents.of_job(job_id).escalate_at and desk.say("task T1").count("(ignored)") == 1
    desk.ok("ignore T1 2")
    assert not incidents.of_job(job_id).escalate_at and alert.reload().acked_at


def test_a_task_past_its_window_offers_a_redo_only_if_steps_were_skipped(desk):
    desk.declare('[skills.s]\nsteps = [{ run = ["sleep", "0.3"] }]\nwindow = "100ms"')
    desk.ok("add j manual s")
    desk.finish("run j")
    assert "past its window" in (text := desk.say("task T1")) and "retry" not in text


def test_ignored_files_are_counted_apart_and_retried_only_by_number(desk):
    desk.receive({"a": "bad 1", "b": "bad 2", "c": "good"})
    desk.ok("add j manual copy concurrency=1")
    desk.finish("run j")
    desk.ok("ignore j 1")
    assert desk.say("retry j").splitlines()[0] == "Retrying T1"
    desk.ended(desk.task("T1"))
    assert [each["item"][-1] for each in desk.data("logs T1") if each["attempt"] == 2] == ["b"]
    desk.ok("ignore j")
    assert "name its number" in desk.refusal("retry j")

    desk.finish("run j")
    assert "0 done, 1 skipped, 0 failed, 0 left · 2 set aside" in desk.say("task T2")
    assert "1/3 · 2 set aside" in desk.say("list")
    assert "left 2 items unprocessed" in desk.say("why T2")

    desk.receive({"a": "mended"})
    assert desk.finish("retry T1 1")["items"]["done"] == 2


def test_a_retry_behind_another_task_says_so(desk):
    desk.ok("add j manual copy")
    desk.ok("run j")
    assert "Cancelled T1" in desk.say("cancel j")
    assert "no task that is running or queued" in desk.refusal("stop j")
    desk.ok("run j")
    assert "Queued T1 again, behind" in desk.say("retry T1")


def test_a_job_with_no_source_lists_no_item(desk):
    desk.declare('[skills.s]\nretries = 0\nsteps = [{ run = "echo broken >&2; exit 3" }]')
    desk.ok("add j manual s")
    desk.finish("run j")
    text = desk.say("task T1")
    assert "broken" in text
    assert "its steps" not in text


def test_thousands_of_numbers_pick_each_item_once(desk):
    desk.receive({name: f"bad {name}" for name in "abcd"})
    desk.ok("add j manual copy concurrency=1 hold=0")
    desk.finish("run j")
    reply = desk.say("ignore T1 " + "1-2 2 2-3 " * 1000)
    assert reply.splitlines()[1:] == ["a", "b", "c"]
