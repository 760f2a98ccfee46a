from storage import outbox, tasks
from storage.db.table import update_row
from storage.outbox import incidents
from storage.states import NEVER
from tests.world import wait_for


def test_a_failed_item_keeps_its_number_while_others_are_retried(any_client):
    client = any_client
    client.receive({"a": "bad a", "b": "bad b", "c": "good", "d": "bad d"})
    client.ok("add nightly manual copy concurrency=1")
    assert client.finish("run nightly")["items"]["failed"] == 3
    assert "bad a\n  1. a" in client.say("task t1")
    assert [(each["attempt"], each["output"]) for each in client.data("logs 1 2")] == [(1, "bad b\n")]
    assert "/inbox/c' ->" in client.say("logs nightly c")

    client.receive({"a": "mended"})
    assert client.finish("retry T1 1")["items"]["failed"] == 2
    assert client.say("ignore T1 3").splitlines()[1] == "d"
    assert "no such item as “1”" in client.refusal("retry T1 1")

    assert client.finish("run nightly")["items"] == {
        "total": 4,
        "pending": 0,
        "running": 0,
        "done": 0,
        "skipped": 3,
        "set_aside": 1,
        "failed": 1,
    }
    assert [task["id"] for task in client.data("tasks nightly")] == ["T2", "T1"]
    assert client.data("plan nightly")["count"] == 1


def test_a_running_task_shows_its_progress_an_estimate_and_live_output(client):
    client.declare("""
        [skills.s]
        source = { command = "seq 3" }
        concurrency = 1
        heartbeat_interval = "100ms"
        [[skills.s.steps]]
        run = '[ $CRONBEAT_ITEM = 1 ] || { echo working; echo 40% > "$CRONBEAT_HEARTBEAT"; sleep 60; }'
    """)
    client.ok("add slow manual s")
    client.work()
    client.ok("run slow")
    assert "behind" in client.say("run slow")

    text = wait_for(lambda: "40%" in (text := client.say("task T1")) and text)
    assert "3 items: 1 done" in text
    assert "Should finish" in text
    assert wait_for(lambda: client.data("logs T1"))[0]["output"] == "working\n"
    assert client.data("status")["tasks"] == {"queued": 1, "running": 1, "stuck": 0}

    removal = client.say("remove slow")
    assert "1 queued task" in removal
    assert "T1 is running" in removal
    client.ok("cancel T1")
    assert client.ended(tasks.get(1)).status == "cancelled"
    assert "ended already" in client.refusal("cancel T1")


def test_ignoring_the_last_failed_item_answers_the_alert(client):
    client.receive({"a": "bad 1", "b": "bad 2"})
    client.ok("add j manual copy")
    client.finish("run j")
    [alert] = outbox.alerts(1)
    job_id = alert.job_id
    update_row(incidents.of_job(job_id), alert_id=alert.id, opened_at=alert.created_at, escalate_at=NEVER - 1)
    client.ok("ignore T1 1")
    assert incidents.of_job(job_id).escalate_at
    assert client.say("task T1").count("(ignored)") == 1
    client.ok("ignore T1 2")
    assert not incidents.of_job(job_id).escalate_at
    assert alert.reload().acked_at


def test_a_task_past_its_window_offers_a_redo_only_if_steps_were_skipped(client):
    client.declare('[skills.s]\nsteps = [{ run = ["sleep", "0.3"] }]\nwindow = "100ms"')
    client.ok("add j manual s")
    client.finish("run j")
    assert "past its window" in (text := client.say("task T1"))
    assert "retry" not in text


def test_ignored_files_are_counted_apart_and_retried_only_by_number(client):
    client.receive({"a": "bad 1", "b": "bad 2", "c": "good"})
    client.ok("add j manual copy concurrency=1")
    client.finish("run j")
    client.ok("ignore j 1")
    assert client.say("retry j").splitlines()[0] == "Retrying T1"
    client.ended(client.task("T1"))
    assert [each["item"][-1] for each in client.data("logs T1") if each["attempt"] == 2] == ["b"]
    client.ok("ignore j")
    assert "name its number" in client.refusal("retry j")

    client.finish("run j")
    assert "0 done, 1 skipped, 0 failed, 0 left · 2 set aside" in client.say("task T2")
    assert "1/3 · 2 set aside" in client.say("list")
    assert "left 2 items unprocessed" in client.say("why T2")

    client.receive({"a": "mended"})
    assert client.finish("retry T1 1")["items"]["done"] == 2


def test_a_retry_behind_another_task_says_so(client):
    client.ok("add j manual copy")
    client.ok("run j")
    assert "Cancelled T1" in client.say("cancel j")
    assert "no task that is running or queued" in client.refusal("stop j")
    client.ok("run j")
    assert "Queued T1 again, behind" in client.say("retry T1")


def test_a_job_with_no_source_lists_no_item(client):
    client.declare('[skills.s]\nretries = 0\nsteps = [{ run = "echo broken >&2; exit 3" }]')
    client.ok("add j manual s")
    client.finish("run j")
    text = client.say("task T1")
    assert "broken" in text
    assert "its steps" not in text


def test_thousands_of_numbers_pick_each_item_once(client):
    client.receive({name: f"bad {name}" for name in "abcd"})
    client.ok("add j manual copy concurrency=1 hold=0")
    client.finish("run j")
    reply = client.say("ignore T1 " + "1-2 2 2-3 " * 1000)
    assert reply.splitlines()[1:] == ["a", "b", "c"]
