"""Checkpoints, `{work}`, options on a step, resources and `ask`, through real supervisors."""

import os
from collections import Counter

import pytest

from scheduler import jobs
from scheduler.lifecycle import approvals
from scheduler.lifecycle.cancel import cancel
from scheduler.lifecycle.ignore import ignore
from scheduler.lifecycle.retry import retry
from storage import approvals as stored_approvals
from storage.db import database
from storage.models import Attempt
from storage.queries import resources
from tests.scheduler.engine import items_of, outbox
from tests.world import wait_for

FILES = """
    source = { dir = "inbox", settle = "0" }
    output = "out"
    backoff = ["0"]
"""
CUT = """{ name = "cut", run = 'echo cut >> trace; cp "$CRONBEAT_ITEM" "$CRONBEAT_WORK/cut"; echo note', checkpoint = true }"""  # noqa: E501
FINISH = """{ name = "finish", run = ["cp", "{work}/cut", "{out}/{name}"] }"""
UPLOAD = """{ name = "upload", run = 'echo upload >> trace; test -e online' }"""
ASK = """{ ask = "Publish {name}?" }"""
HOLD = "echo $CRONBEAT_SLOT >> slots; until [ -e go ]; do sleep 0.02; done"


def pipeline(*steps):
    return f"{FILES}\nsteps = [{', '.join(steps)}]"


def leftovers(engine):
    return [path.name for path in [*(engine.home / "out").glob(".*"), *(engine.home / "work").glob("*")]]


def asked(task, count=1):
    return wait_for(lambda: len(waiting := stored_approvals.waiting(task.id)) == count and waiting)


def answer(engine, task, questions, *, approve, by="feishu:editor"):
    return engine.do(lambda task, _, now: approvals.decide(task, questions, by, now, approve=approve), task)


def test_a_checkpointed_step_runs_once_through_failures_and_retry(engine):
    engine.receive({"a": "clip"})
    task = engine.run(engine.job(pipeline(CUT, FINISH, UPLOAD), retries=2))
    assert (task.status, task.reason["step"]) == ("failed", "upload")
    assert items_of(task)[0].attempt == 3
    (engine.home / "online").touch()
    engine.do(retry, task)
    assert engine.ended(task).status == "succeeded"
    assert Counter(engine.lines()) == {"cut": 1, "upload": 4}
    wait_for(lambda: not leftovers(engine))
    assert engine.published() == {"a": "clip"}


def test_after_a_failure_the_files_and_stdout_are_as_they_were_at_the_checkpoint(engine):
    spoil = 'ls "$CRONBEAT_OUT" >> trace; cat >> trace; cat "$CRONBEAT_WORK/cut" >> trace; echo >> trace'
    spoil += '; echo more >> "$CRONBEAT_WORK/cut"; mv "$CRONBEAT_WORK/cut" "$CRONBEAT_OUT/$CRONBEAT_ATTEMPT"'
    step = f"""{{ run = '{spoil}; test $CRONBEAT_ATTEMPT = 2', stdin = "{{stdout}}" }}"""
    engine.receive({"a": "clip"})
    assert engine.run(engine.job(pipeline(CUT, step))).status == "succeeded"
    assert engine.lines() == ["cut", "note", "clip", "note", "clip"]
    wait_for(lambda: not leftovers(engine))
    assert engine.published() == {"2": "clipmore\n"}


def delete_the_checkpoint(engine):
    for path in (engine.home / "out").glob(".*/**/cut"):
        path.unlink()


def change_the_item(engine):
    engine.receive({"a": "a new clip"})


def edit_the_first_step(engine):
    engine.declare("[skills.s]\n" + pipeline(CUT.replace("echo note", "echo other"), FINISH, UPLOAD))


def edit_the_last_step(engine):
    engine.declare("[skills.s]\n" + pipeline(CUT, FINISH, UPLOAD.replace("test -e online", "true")))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "cuts"),
    [(delete_the_checkpoint, 2), (change_the_item, 2), (edit_the_first_step, 2), (edit_the_last_step, 1)],
)
def test_an_item_starts_over_only_if_its_checkpoint_no_longer_holds(engine, change, cuts):
    engine.receive({"a": "clip"})
    task = engine.run(engine.job(pipeline(CUT, FINISH, UPLOAD), retries=0))
    change(engine)
    (engine.home / "online").touch()
    engine.do(retry, task)
    assert engine.ended(task).status == "succeeded"
    assert engine.lines().count("cut") == cuts
    wait_for(lambda: not leftovers(engine))
    assert engine.published() == {"a": (engine.home / "inbox/a").read_text()}


def test_a_checkpoint_outlives_a_killed_supervisor(engine):
    die_once = "{ run = 'test -e died || { touch died; kill -9 $PPID; }' }"
    engine.receive({"a": "clip"})
    task = engine.run(engine.job(pipeline(CUT, die_once, FINISH)))
    assert (task.status, task.anomalies, engine.lines()) == ("succeeded", 1, ["cut"])


@pytest.mark.slow
@pytest.mark.parametrize("let_go", ["ignore", "remove", "the next task"])
def test_a_failed_item_keeps_its_checkpoint_until_nobody_will_retry_it(engine, let_go):
    engine.receive({"a": "clip"})
    job = engine.job(pipeline(CUT, FINISH, UPLOAD), retries=0)
    task = engine.run(job)
    assert leftovers(engine)
    if let_go == "the next task":
        (engine.home / "online").touch()
        engine.run(job)
    else:
        engine.do(ignore, task) if let_go == "ignore" else engine.do(jobs.remove, job)
    wait_for(lambda: not leftovers(engine))


def test_every_item_gets_an_empty_work_folder_even_from_a_script(engine):
    (engine.home / "script").write_text('ls "$CRONBEAT_WORK" >> trace && touch "$CRONBEAT_WORK/left"')
    task = engine.run(
        engine.job("source = { command = 'seq 3' }\nsteps = [{ run = 'sh script' }]", concurrency=1)
    )
    assert (task.status, engine.lines()) == ("succeeded", [])


def test_a_python_step_gets_its_work_folder_and_slot(engine):
    (engine.home / "step.py").write_text(
        "import os\ndef f(item, ctx):\n    print(os.path.isdir(ctx.work), ctx.slot)"
    )
    engine.work(resources={"gpu": 1})
    engine.run(engine.job("steps = [{ name = 'model', python = 'step:f', uses = 'gpu' }]"))
    assert [attempt.output for attempt in Attempt.select()] == ["[cronbeat: step model]\nTrue 0\n"]


def test_a_step_has_retries_of_its_own(engine):
    flaky = "{ run = 'echo first >> trace; test $CRONBEAT_ATTEMPT != 1' }"
    upload = UPLOAD.replace(" }", ", retries = 3 }")
    engine.receive({"a": "clip"})
    assert engine.run(engine.job(pipeline(flaky, upload), retries=1)).status == "failed"
    assert Counter(engine.lines()) == {"first": 5, "upload": 4}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "options", "code"),
    [
        ("run = 'sleep 60', timeout = '200ms'", {}, "step.timeout"),
        ("run = 'sleep 60', heartbeat_timeout = '300ms'", {}, "step.stuck"),
        ("run = 'sleep 2', timeout = '1m'", {"timeout": "1500ms"}, None),
        ("run = 'sleep 60', timeout = '200ms', optional = true", {}, None),
    ],
)
def test_a_step_has_limits_of_its_own(engine, step, options, code):
    task = engine.run(engine.job(f"steps = [{{ {step} }}, {{ run = 'true' }}]", retries=0, **options))
    assert (task.reason and task.reason["code"]) == code


def test_a_running_item_shows_the_name_of_its_step(engine):
    task = engine.start(engine.job(f"steps = [{{ run = 'true' }}, {{ name = '字幕', run = '{HOLD}' }}]"))
    wait_for(lambda: [item.step for item in items_of(task)] == ["字幕"])


def test_skills_share_a_resource_and_waiting_for_it_holds_no_worker(engine):
    engine.declare(f"""
        resources = {{ gpu = 2 }}
        skills.s = {{ source = {{ command = 'seq 3' }}, steps = [{{ run = 'echo cut >> trace' }}, {{ run = '{HOLD}', uses = 'gpu' }}] }}
        skills.whole = {{ uses = 'GPU', steps = [{{ run = '{HOLD}' }}] }}
        skills.light = {{ steps = [{{ run = 'true' }}] }}
    """)  # noqa: E501
    engine.work(slots=3, spare_slots=0)
    batch = engine.start(engine.add())
    wait_for(lambda: len(engine.lines()) == 3 and len(engine.lines("slots")) == 2)
    other = engine.when(
        engine.start(engine.add("other", skill="whole")), lambda task: task.waiting_why == "resource"
    )
    assert engine.run(engine.add("light", skill="light")).status == "succeeded"
    assert sorted(engine.lines("slots")) == ["0", "1"]
    engine.do(cancel, batch)
    wait_for(lambda: [item.task_id for item in resources.holders()] == [other.id])
    (engine.home / "go").touch()
    assert engine.ended(other).status == "succeeded"
    assert (resources.holders(), resources.waiting()) == ([], [])
    wait_for(lambda: not leftovers(engine))


def test_work_goes_to_the_worker_that_has_the_resource_and_until_then_alerts(engine):
    engine.receive({"a": "clip"})
    engine.work(lease=1)
    task = engine.start(engine.job(pipeline(CUT, f"{{ run = '{HOLD}', uses = 'gpu' }}", FINISH)))
    [alert] = wait_for(lambda: outbox("silent"))
    assert alert.data["reason"] == {"code": "reason.no_resource", "resource": "gpu"}
    with_gpu = engine.work(resources={"gpu": 1})
    assert [item.worker for item in wait_for(resources.holders)] == [with_gpu.id]
    (engine.home / "go").touch()
    assert (engine.ended(task).status, engine.lines()) == ("succeeded", ["cut"])


def test_only_what_is_approved_is_published_and_the_first_answer_stands(engine):
    engine.receive({"a": "good", "b": "bad", "copy": "bad"})
    job = engine.job(pipeline(CUT, FINISH, ASK), concurrency=1)
    task = engine.start(job)
    first, second = asked(task, 2)
    assert (first.text, second.text) == ("Publish a?", "Publish b?")
    assert engine.when(task, lambda task: task.waiting_why == "approval").left == 3
    assert len(answer(engine, task, [second], approve=False)) == 1
    assert len(answer(engine, task, [first, second], approve=True, by="feishu:other")) == 1
    assert engine.ended(task).counts == {"total": 3, "done": 1, "skipped": 2, "failed": 0}
    assert [(each.state, each.decided_by) for each in stored_approvals.of_task(task.id)] == [
        ("approved", "feishu:other"),
        ("rejected", "feishu:editor"),
    ]
    assert engine.run(job).skipped == 3
    assert engine.lines() == ["cut", "cut"]
    wait_for(lambda: not leftovers(engine))
    assert engine.published() == {"a": "good"}


def test_the_next_task_runs_beside_one_that_waits_and_leaves_its_files_alone(engine):
    engine.receive({"a": "monday"})
    job = engine.job(pipeline(CUT, FINISH, ASK))
    first = engine.start(job)
    second = engine.start(job)
    assert engine.ended(second).counts == {"total": 1, "done": 0, "skipped": 1, "failed": 0}
    engine.declare(
        "[skills.s]\nsteps = [{ run = 'false' }]"
    )  # the waiting task keeps the version that it began with
    answer(engine, first, asked(first), approve=True)
    assert (engine.ended(first).status, engine.lines()) == ("succeeded", ["cut"])


def test_an_item_that_changes_while_it_waits_is_asked_about_again(engine):
    engine.receive({"a": "seen"})
    task = engine.start(engine.job(pipeline(CUT, FINISH, ASK)))
    questions = asked(task)
    engine.receive({"a": "swapped"})
    answer(engine, task, questions, approve=True)
    assert asked(task)[0].number == 2
    assert not (engine.home / "out/a").exists()


def test_a_later_task_that_asks_about_a_replaced_file_ends_the_older_wait(engine):
    engine.receive({"a": "seen"})
    job = engine.job(pipeline(CUT, FINISH, ASK))
    first = engine.start(job)
    engine.when(first, lambda task: task.waiting_why == "approval")
    engine.receive({"a": "swapped"})
    second = engine.start(job)
    answer(engine, second, asked(second), approve=True)
    assert (engine.ended(first).skipped, engine.ended(second).done) == (1, 1)
    assert [each.state for each in stored_approvals.of_task(first.id)] == ["withdrawn"]
    wait_for(lambda: not leftovers(engine))
    assert engine.published() == {"a": "swapped"}


@pytest.mark.parametrize(
    ("ending", "status"), [("expiry", "partial"), ("cancel", "cancelled"), ("remove", "cancelled")]
)
def test_a_question_that_is_never_answered_leaves_no_files(engine, ending, status):
    engine.receive({"a": "clip"})
    job = engine.job(
        pipeline(CUT, FINISH, ASK.replace(" }", ", wait = '200ms' }") if ending == "expiry" else ASK)
    )
    task = engine.start(job)
    if ending != "expiry":
        engine.when(task, lambda task: task.waiting_why == "approval")
        engine.do(cancel, task) if ending == "cancel" else engine.do(jobs.remove, job)
    assert (engine.ended(task).status, task.reload().left) == (status, 1)
    assert answer(engine, task, stored_approvals.of_task(task.id), approve=True) == []
    wait_for(lambda: not os.listdir(engine.home / "out"))


@pytest.mark.parametrize(
    ("approve", "status", "ran"), [(True, "succeeded", ["work"]), (False, "cancelled", [])]
)
def test_a_question_in_before_is_about_the_whole_task(engine, approve, status, ran):
    task = engine.start(engine.job("before = [{ ask = 'Go?' }]\nsteps = [{ run = 'echo work >> trace' }]"))
    answer(engine, task, asked(task), approve=approve)
    assert (engine.ended(task).status, engine.lines()) == (status, ran)


def test_past_the_deadline_an_item_that_has_begun_is_finished(engine):
    engine.receive({"a": "one", "b": "two"})
    slow_cut = CUT.replace("echo note", HOLD)
    task = engine.start(engine.job(pipeline(slow_cut, FINISH), concurrency=1, deadline="1h"))
    wait_for(engine.lines)
    with database.transaction():
        database.execute("UPDATE task SET opened_at = 1")
    (engine.home / "go").touch()
    assert (engine.ended(task).status, task.reload().done, task.reload().left) == ("partial", 1, 1)
