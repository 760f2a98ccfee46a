"""Items, batches, stages, retries and the alert rule."""

import time

import pytest

from scheduler.lifecycle import rules
from scheduler.lifecycle.ignore import ignore
from scheduler.lifecycle.retry import retry
from scheduler.reasons import Refusal
from storage.queries import progress
from tests.scheduler.engine import items_of, outbox

TRACE = 'echo "$CRONBEAT_ITEM" >> trace'


def fails_until(attempt):
    return (
        f"""steps = [{{ run = 'echo "try $CRONBEAT_ATTEMPT" >&2; [ $CRONBEAT_ATTEMPT -ge {attempt} ]' }}]"""
    )


def test_items_run_once_each_in_batches_of_50_between_before_and_after(engine):
    job = engine.job("""
        before = [{ run = "echo before >> trace" }]
        source = { command = "seq 120" }
        steps = [{ run = 'echo "$CRONBEAT_ITEM/$CRONBEAT_BATCH" >> trace' }]
        after = [{ run = "echo after >> trace" }, { say = "{job}: {done} of {total}" }]
    """)
    task = engine.run(job)
    first, *middle, last = engine.lines()
    assert (first, last) == ("before", "after")
    assert sorted(middle) == sorted(f"{n}/{(n - 1) // 50 + 1}" for n in range(1, 121))
    assert (task.status, task.done, task.batch, task.anomalies) == ("succeeded", 120, 3, 0)
    assert task.started_at <= task.last_heartbeat <= task.finished_at
    assert [row.data["text"] for row in outbox()] == ["job: 120 of 120"]


def test_an_empty_source_succeeds_with_no_items(engine):
    task = engine.run(engine.job('source = { command = "true" }\nsteps = [{ run = "exit 1" }]'))
    assert (task.status, task.total) == ("succeeded", 0)


def test_three_anomalies_stay_quiet(engine):
    task = engine.run(engine.job(fails_until(4), backoff="0"))
    assert (task.status, task.anomalies, outbox()) == ("succeeded", 3, [])


def test_the_fourth_anomaly_sends_one_alert_about_its_own_item_and_fails_no_other(engine):
    job = engine.job(
        """source = { command = "seq 60" }
        steps = [{ run = '[ $CRONBEAT_ITEM != 55 ] || { echo "bad header" >&2; exit 7; }' }]""",
        backoff="0",
        retries=5,
    )
    task = engine.run(job)
    assert (task.status, task.done, task.failed, task.anomalies) == ("failed", 59, 1, 6)
    [alert] = outbox("anomalies", "failed")
    assert (alert.task_id, alert.data["batch"], alert.data["item"], alert.data["anomalies"]) == (
        task.id,
        2,
        "55",
        4,
    )
    assert task.started_at <= alert.data["last_heartbeat"] <= alert.created_at
    assert (alert.data["reason"]["status"], alert.data["reason"]["tail"].strip()) == (7, "bad header")


def test_a_new_kind_of_cause_alerts_again_and_a_success_says_recovered(engine):
    step = "case $CRONBEAT_ATTEMPT in 1|2) exit 1;; 3) kill -9 $$;; esac"
    task = engine.run(engine.job(f"steps = [{{ run = '{step}' }}]", backoff="0", alert_after=0))
    assert task.status == "succeeded"
    assert [row.kind for row in outbox()] == ["anomalies", "anomalies", "recovered"]


def test_skippable_gives_an_item_up_after_two_retries_at_once(engine):
    job = engine.job(
        f"""source = {{ command = "seq 3" }}
        steps = [{{ run = '{TRACE}; [ $CRONBEAT_ITEM != 2 ]' }}]""",
        policy="skippable",
    )
    task = engine.run(job)
    assert (task.status, task.done, task.failed) == ("partial", 2, 1)
    assert sorted(engine.lines()) == ["1", "2", "2", "2", "3"]
    assert [row.kind for row in outbox()] == ["ended"]


def test_backoff_holds_no_worker_and_retry_ends_it(engine):
    engine.work(slots=1, spare_slots=0)
    task = engine.start(engine.job(fails_until(2)))
    task = engine.when(task, lambda task: task.waiting_why == "backoff")
    assert task.waiting_until == pytest.approx(time.time() + 60, abs=20)
    assert engine.run(engine.add("other", skill="shell", params={"command": "true"})).status == "succeeded"
    engine.do(retry, task)
    assert (engine.ended(task).status, task.reload().anomalies) == ("succeeded", 0)


def test_the_last_backoff_repeats(engine):
    options = engine.catalog.options("remind", {"retries": 5})
    assert [rules.retry_delay(options, n) for n in range(1, 7)] == [60, 300, 900, 900, 900, None]


def test_no_retry_gives_up_at_once_with_a_failed_alert(engine):
    task = engine.run(engine.job('steps = [{ run = "exit 3" }]', no_retry="3"))
    assert (task.status, task.anomalies) == ("failed", 1)
    assert [row.kind for row in outbox()] == ["failed"]


@pytest.mark.parametrize("stage", ["before", "source", "after"])
def test_a_failing_stage_is_retried_and_then_fails_the_task(engine, stage):
    step = "echo tried >> trace; test -e mended && echo 1"
    body = f'source = {{ command = "{step}" }}' if stage == "source" else f'{stage} = [{{ run = "{step}" }}]'
    task = engine.run(engine.job(f'{body}\nsteps = [{{ run = "echo step >> steps" }}]', backoff="0"))
    assert (task.status, task.anomalies, len(engine.lines())) == ("failed", 4, 4)
    assert engine.lines("steps") == (["step"] if stage == "after" else [])
    (engine.home / "mended").touch()
    engine.do(retry, task)
    assert (engine.ended(task).status, engine.lines("steps")) == ("succeeded", ["step"])


def test_retry_takes_the_mended_skill_and_runs_only_what_failed_and_then_after(engine):
    body = 'source = {{ command = "seq 3" }}\nafter = [{{ say = "{{done}}" }}]\nsteps = [{{ run = \'{}\' }}]'
    task = engine.run(engine.job(body.format("[ $CRONBEAT_ITEM != 2 ]"), retries=0))
    engine.declare("[skills.s]\n" + body.format(TRACE))
    assert engine.do(retry, task) == 1
    assert (engine.ended(task).status, engine.lines()) == ("succeeded", ["2"])
    assert [row.data["text"] for row in outbox("say")] == ["2", "3"]
    with pytest.raises(Refusal, match="nothing_to_retry"):
        engine.do(retry, task)


def test_ignore_ends_the_wait_for_a_retry(engine):
    task = engine.start(engine.job(fails_until(9)))
    engine.when(task, lambda task: task.waiting_why == "backoff")
    assert engine.do(ignore, task, progress.failed_or_retrying(task.id)) == 1
    assert (engine.ended(task).failed, items_of(task)[0].attempt) == (1, 1)
    assert not outbox("failed")


def test_a_running_task_keeps_the_version_that_it_started_with(engine):
    wait = "until [ -e go ]; do sleep 0.02; done"
    task = engine.start(
        engine.job(f'before = [{{ run = "{wait}" }}]\nsteps = [{{ run = "echo old >> trace" }}]')
    )
    engine.when(task, lambda task: task.status == "running")
    engine.declare("")
    (engine.home / "go").touch()
    assert (engine.ended(task).status, engine.lines()) == ("succeeded", ["old"])


def test_a_job_whose_skill_is_gone_fails_with_an_alert(engine):
    job = engine.job('steps = [{ run = "true" }]')
    engine.workers[0].stop(0)
    task = engine.start(job)
    engine.declare("")
    engine.work()
    assert engine.ended(task).reason["why"]["code"] == "skill.unknown"
    assert [row.kind for row in outbox()] == ["failed"]


def test_the_key_is_the_same_on_every_attempt_and_differs_between_items(engine):
    step = "echo $CRONBEAT_KEY >> trace; [ $CRONBEAT_ATTEMPT = 2 ]"
    engine.run(engine.job(f"source = {{ command = 'seq 2' }}\nsteps = [{{ run = '{step}' }}]", backoff="0"))
    assert sorted(map(engine.lines().count, set(engine.lines()))) == [2, 2]


def test_notify_output_posts_the_standard_output_alone(engine):
    engine.run(engine.job('steps = [{ run = "echo 磁盘 42%; echo noise >&2" }]', notify="output"))
    assert [(row.kind, row.data["text"]) for row in outbox()] == [("output", "磁盘 42%")]


def test_an_outage_holds_the_task_and_burns_no_retries(engine):
    job = engine.job(
        'source = { command = "seq 30" }\nsteps = [{ run = "test -e up" }]', backoff="0", retries=9
    )
    task = engine.start(job)
    held = engine.when(task, lambda task: task.waiting_why == "outage")
    spent = sum(item.failures for item in items_of(task))
    engine.when(task, lambda task: task.anomalies > held.anomalies)
    assert sum(item.failures for item in items_of(task)) == spent
    assert sum(item.attempt > 0 for item in items_of(task)) < 15
    (engine.home / "up").touch()
    assert engine.ended(task).done + task.reload().failed == 30
    assert task.reload().done >= 26


def test_five_bad_items_in_a_row_do_not_hold_up_the_good_ones(engine):
    body = "source = { command = 'seq 12' }\nsteps = [{ run = '[ $CRONBEAT_ITEM -gt 5 ]' }]"
    task = engine.run(engine.job(body, policy="skippable", concurrency=1))
    assert (task.done, task.failed) == (7, 5)


def test_a_hold_ends_by_itself(engine):
    body = 'source = { command = "seq 8" }\nsteps = [{ run = "false" }]'
    task = engine.run(engine.job(body, policy="skippable", hold="600ms", alert_after=1000))
    assert (task.status, task.failed) == ("partial", 8)
    assert [row.kind for row in outbox()] == ["notice", "failed", "ended"]
