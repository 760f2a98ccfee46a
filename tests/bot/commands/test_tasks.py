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
