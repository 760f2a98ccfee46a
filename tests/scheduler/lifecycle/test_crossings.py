"""Where two features meet: retry with overlap, superseding with followers, a wrong clock with backoff."""

import pytest

from scheduler import jobs
from scheduler.lifecycle import waits
from scheduler.lifecycle.cancel import cancel
from scheduler.lifecycle.ignore import ignore
from scheduler.lifecycle.retry import retry
from scheduler.reasons import Refusal
from scheduler.triggers import pings
from storage import item_claims, items
from storage.db import database
from storage.queries import progress
from tests.scheduler.engine import items_of, outbox, tasks_of

MOUNTED = """
    [skills.s]
    before = [{ run = "mount" }]
    source = { command = "list" }
    steps = [{ run = "work" }]
    after = [{ run = "unmount" }]
    retries = 0
    hold = "0"
"""
DAY = 86400


def always(attempt):
    return True


def failing(*names):
    return lambda attempt: (attempt.claim.value or attempt.context.stage) in names


def statuses(job):
    return [task.status for task in tasks_of(job)]


def follower_of(sim, leader, name="heal", **more):
    return sim.add(name, f"after {leader}", "remind", {"text": "hi"}, **more)


def test_a_superseded_check_starts_its_followers_and_posts_no_alert(sim):
    check = sim.add("check", "every 2 seconds")
    heal = follower_of(sim, "check", on="failure")
    for _ in range(2):
        sim.pass_time(2)
        sim.work(fails=always)
    assert statuses(check) == ["failed", "running"]
    assert statuses(heal) == ["succeeded"]
    assert [message.kind for message in outbox()] == ["say"]


def test_a_monitor_that_misses_its_ping_starts_its_followers(sim):
    sim.add("backup", "0 * * * *", "monitor")
    heal = follower_of(sim, "backup", on="failure")
    for seconds in (3600, 601, 0):
        sim.pass_time(seconds)
        sim.work()
    assert statuses(heal) == ["succeeded"]
    assert [message.kind for message in outbox()] == ["silent", "say"]


def test_the_next_firing_takes_over_from_a_check_that_was_run_by_hand(sim):
    check = sim.add("check", "every 10 seconds")
    sim.start(check)
    sim.work(fails=always)
    sim.pass_time(10)
    sim.work()
    assert statuses(check) == ["failed", "succeeded"]
    assert outbox() == []


def test_a_run_with_values_of_its_own_is_not_superseded(sim):
    check = sim.add("check", "every 10 seconds")
    sim.start(check, timeout="1h")
    sim.work(fails=always)
    sim.pass_time(10)
    assert statuses(check) == ["running", "skipped"]


def test_a_retry_waits_for_the_running_task_of_its_job(sim):
    job = sim.add(retries=0)
    first = sim.start(job)
    sim.work(fails=always)
    second = sim.start(job)
    sim.commit()
    sim.do(retry, first)
    sim.do(cancel, sim.start(job))  # the end of a third task gives nobody a turn either
    sim.commit()
    assert (first.reload().status, first.reload().waiting_why) == ("queued", "overlap")
    assert [attempt.claim.task_id for attempt in sim.running] == [second.id]
    sim.work()
    assert statuses(job) == ["succeeded", "succeeded", "cancelled"]


def test_a_retry_is_refused_while_the_backlog_is_full(sim):
    job = sim.add(retries=0, backlog=1)
    first = sim.start(job)
    sim.work(fails=always)
    sim.start(job)
    with pytest.raises(Refusal, match=r"task\.backlog"):
        sim.do(retry, first)
    assert first.reload().status == "failed"


@pytest.mark.parametrize("has_ended", [True, False])
def test_a_retry_takes_the_concurrency_that_it_is_given(sim, has_ended):
    sim.declare("[skills.s]\nsource = { command = 'list' }\nsteps = [{ run = 'work' }]")
    task = sim.start(sim.add(retries=0 if has_ended else 1))
    sim.work(fails=failing("a", "b", "c"))
    assert task.reload().has_ended == has_ended
    sim.do(retry, task, options={"concurrency": 1})
    sim.commit()
    assert len(sim.running) == 1


@pytest.mark.parametrize(
    ("broken", "run_again"),
    [
        (["b"], ["before", "b", "after"]),
        (["b", "after"], ["before", "b", "after"]),
        (["after"], ["after"]),
        (["source"], ["before", "source", "a", "b", "c", "after"]),
        (["before"], ["before", "source", "a", "b", "c", "after"]),
    ],
)
def test_a_retry_sets_up_again_what_after_has_taken_down(sim, broken, run_again):
    sim.declare(MOUNTED)
    task = sim.start(sim.add())
    sim.work(fails=failing(*broken))
    assert task.reload().status == "failed"
    sim.do(retry, task)
    assert sim.work() == run_again
    assert (task.reload().status, task.reload().done) == ("succeeded", 3)


def test_a_retry_leaves_ignored_items_alone_unless_they_are_named(sim):
    sim.declare(MOUNTED)
    task = sim.start(sim.add())
    sim.work(fails=failing("a", "b"))
    sim.do(ignore, task, items_of(task)[:1])
    sim.do(retry, task)
    assert sim.work() == ["before", "b", "after"]
    with pytest.raises(Refusal, match=r"task\.only_ignored"):
        sim.do(retry, task)
    sim.do(retry, task, progress.failed_or_retrying(task.id))
    assert sim.work() == ["before", "a", "after"]
    assert task.reload().status == "succeeded"


def test_runs_that_start_and_never_end_are_bounded_and_a_failure_is_still_heard(sim):
    job = sim.add("backup", "manual", "monitor", backlog=2)
    for rid in "ab":
        sim.do(pings.ping, job, "start", rid)
    with pytest.raises(Refusal, match=r"task\.backlog"):
        sim.do(pings.ping, job, "start", "c")
    sim.do(pings.ping, job, "fail", "c")
    assert statuses(job) == ["running", "running", "failed"]


@pytest.mark.parametrize(("chat", "followed"), [("feishu:ours", True), ("feishu:theirs", False)])
def test_a_follower_takes_a_new_leader_of_the_same_name_only_from_its_own_chat(sim, chat, followed):
    leader = sim.add("lead", chats=["feishu:ours"])
    spy = follower_of(sim, "lead", "spy", chats=["feishu:ours"])
    sim.do(jobs.remove, leader)
    sim.start(sim.add("lead", chats=[chat]))
    sim.work()
    assert bool(tasks_of(spy)) == followed


def test_a_follower_gets_its_leader_back_when_the_removal_is_undone(sim):
    leader = sim.add("lead", chats=["feishu:ours"])
    follower = follower_of(sim, "lead", chats=["feishu:other"])
    sim.do(jobs.remove, leader)
    sim.do(jobs.restore, leader)
    sim.start(leader)
    sim.work()
    assert statuses(follower) == ["succeeded"]


def test_a_stale_result_is_refused_beside_a_fresh_one_with_its_token(sim):
    sim.declare("[skills.s]\nsource = { command = 'list' }\nsteps = [{ run = 'work' }]")
    task = sim.start(sim.add())
    sim.end(sim.commit().to_start[0], claim=False)
    with database.transaction():
        [stale] = item_claims.claim(task.id, 1, "frozen", sim.now)
        items.release(item_claims.claimed(stale))
        again, sibling = item_claims.claim(task.id, 2, "one", sim.now)
        assert (again.id, again.token) == (stale.id, sibling.token)
        assert item_claims.mark_done([stale, sibling], sim.now) == [False, True]
        assert item_claims.mark_done([stale, again], sim.now) == [False, True]


@pytest.mark.parametrize("taken_back", [0, 1, 2])
def test_results_that_share_a_commit_count_once_each_unless_their_item_was_taken_back(sim, taken_back):
    sim.declare("[skills.s]\nsource = { command = 'list' }\nsteps = [{ run = 'work' }]")
    task = sim.start(sim.add())
    both = sim.end(sim.commit().to_start[0]).to_start[:2]
    with database.transaction():
        for attempt in both[:taken_back]:
            items.release(item_claims.claimed(attempt.claim))
    sim.now += 10
    sim.complete_on_hot_path(both)
    task = task.reload()
    assert (task.done, task.work_seconds) == (2 - taken_back, pytest.approx(10 * (2 - taken_back)))


def test_a_backoff_from_a_clock_that_was_ahead_ends_after_its_own_length(sim):
    job = sim.add(backoff="6s")
    sim.now += DAY
    task = sim.start(job)
    sim.work(fails=always)
    sim.now -= DAY
    with database.transaction():
        waits.correct_after_clock_set_back(sim.now)
    sim.now += 5
    assert sim.work() == []
    sim.now += 1
    assert sim.work() == ["steps"]
    assert task.reload().finished_at - task.reload().started_at == 6


def test_a_task_that_was_made_while_the_clock_was_ahead_starts_at_once(sim):
    job, reminder = sim.add(), sim.add("note", skill="remind", params={"text": "hi"})
    sim.now += DAY
    sim.start(job)
    sim.start(reminder)
    sim.now -= DAY
    [attempt] = sim.commit().to_start
    assert "start_at" not in attempt.request
    assert statuses(reminder) == ["succeeded"]


def test_a_one_off_job_that_fails_stays_until_a_retry_succeeds(sim):
    job = sim.add("once", "in 5 minutes", retries=0)
    sim.pass_time(300)
    sim.work(fails=always)
    assert not job.reload().is_removed
    sim.do(retry, tasks_of(job)[0])
    sim.work()
    assert job.reload().is_removed


def test_a_task_is_opened_only_after_its_patterns_were_matched_outside_the_transaction(sim):
    skill = "[skills.s]\nparams = {{ name = {{ pattern = '{}' }} }}\nsteps = [{{ run = 'work' }}]"
    sim.declare(skill.format("[a-z]+"))
    sim.start(sim.add(params={"name": "abc"}))
    sim.declare(skill.format(f"[a-z]+(?#{sim.home})"))  # an edit, to a pattern that no other test has used
    batch = sim.commit()
    assert batch.to_start == []
    [unchecked] = batch.to_check
    sim.catalog.snapshot(unchecked.skill, unchecked.params)
    assert sim.work() == ["steps"]
