"""Any order of firings, claims, results, lost workers and commands keeps the lifecycle's promises."""

from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from scheduler import jobs
from scheduler.lifecycle.cancel import cancel
from scheduler.lifecycle.ignore import ignore
from scheduler.lifecycle.retry import retry
from scheduler.reasons import Refusal
from storage import item_claims, tasks
from storage.db import database
from storage.migrations import TABLES
from storage.models import Item, KeyValue, Signal, Task
from storage.states import OPEN_STATUSES
from tests.scheduler.lifecycle.simulation import Simulation

SKILLS = """
    [defaults]
    retries = 1
    backoff = ["90s"]
    backlog = 2

    [skills.batch]
    before = [{ run = "mount" }]
    source = { command = "list" }
    steps = [{ run = "work" }]
    after = [{ run = "unmount" }]
    dedupe = true
    concurrency = 3

    [skills.check]
    steps = [{ run = "check" }]
"""
WORKERS = ("one", "two")
any_index = st.integers(0, 50)


class Lifecycle(RuleBasedStateMachine):
    skills, home = SKILLS, None
    seen = Counter()  # noqa: RUF012 - over all runs, to show that they reached the crossings

    @initialize(
        skill=st.sampled_from(["batch", "batch", "check"]),
        overlap=st.sampled_from(["skip", "queue", "replace", "allow"]),
    )
    def set_up(self, skill, overlap):
        with database.transaction():
            for table in set(TABLES) - {KeyValue, Signal}:
                table.delete().execute()
        self.sim, self.overlap = Simulation(self.home, self.skills), overlap
        self.sim.listed = list("aabcd")
        self.job = self.sim.add("job", "* * * * *", skill, overlap=overlap)
        self.follower = self.sim.add("follower", "after job", "remind", {"text": "hi"}, on="any", backlog=99)
        self.confirmed, self.outcomes = Counter(), set()
        self.run()

    @rule()
    def run(self):
        with suppress(Refusal):
            self.sim.start(self.job)
        self.fill_slots("one")

    @rule()
    def a_minute_passes(self):
        paused, before = self.job.reload().pause_ends(self.sim.now), len(self.tasks())
        self.sim.pass_time(60)
        if paused:
            assert len(self.tasks()) == before
        self.fill_slots("one")

    @rule()
    def pause_or_resume(self):
        if self.job.reload().pause_ends(self.sim.now):
            with database.transaction():
                jobs.resume(self.job.reload(), self.sim.now)
        else:
            self.sim.do(jobs.pause, self.job)

    @rule(worker=st.sampled_from(WORKERS))
    def fill_slots(self, worker):
        self.sim.commit(worker=worker, slots=2)

    @precondition(lambda self: self.sim.running)
    @rule(
        picks=st.lists(
            st.tuples(any_index, st.sampled_from(["done"] * 5 + ["failed"] * 3 + ["stopped", "lost"])),
            min_size=1,
            max_size=6,
        )
    )
    def attempts_end(self, picks):
        for index, outcome in picks:
            if self.sim.running:
                self.end(self.sim.running[index % len(self.sim.running)], outcome)

    @precondition(lambda self: any(attempt.context.stage == "steps" for attempt in self.sim.running))
    @rule(worker=st.sampled_from(WORKERS))
    def items_succeed_on_the_hot_path(self, worker):
        mine = self.sim.attempts_of(worker)
        of_steps = [each for each in mine if each.context.stage == "steps" and not each.context.is_pipeline]
        going = [attempt for attempt in of_steps if self.may_proceed(attempt)]
        self.confirmed.update(each.claim.value for each in going if item_claims.claimed(each.claim))
        batch = self.sim.complete_on_hot_path(going, worker)
        self.seen["hot path"] += len(batch.to_start)
        with database.transaction():
            batch.advance_tasks()

    @rule(survivor=st.sampled_from(WORKERS))
    def the_other_worker_is_lost(self, survivor):
        self.sim.lose_all_workers_but(survivor)

    @rule(index=any_index, command=st.sampled_from([cancel, retry, retry]))
    def command(self, index, command):
        every = self.tasks()
        task = every[index % len(every)]
        with suppress(Refusal):
            self.sim.do(command, task)
            self.seen[command.__name__] += 1
            self.seen["retry behind another task"] += (
                command is retry and task.reload().waiting_why == "overlap"
            )

    @precondition(lambda self: Item.select().where(Item.failure_number > 0).exists())
    @rule(index=any_index)
    def ignore_failures(self, index):
        with_failures = [task for task in self.tasks() if task.last_failure_number]
        with suppress(Refusal):
            self.sim.do(ignore, with_failures[index % len(with_failures)])
            self.seen["ignore"] += 1

    def tasks(self):
        return list(Task.select().where(Task.job_id == self.job.id).order_by(Task.id))

    def may_proceed(self, attempt):
        """Report an item's fingerprint, as its supervisor does before the steps."""
        if "fingerprint" not in attempt.request or attempt.claim.fingerprint:
            return True
        report = {"kind": "fingerprint", "stamp": "", "sha256": attempt.claim.value}
        if self.sim.commit([(attempt, report)], worker=self.sim.owners[attempt], claim=False).to_proceed:
            return True
        self.sim.end(attempt, "stopped", claim=False)
        return False

    def end(self, attempt, outcome):
        attempt.claim.fingerprint = None  # one that was stored earlier is reported again
        if not self.may_proceed(attempt):
            return
        before, held = Item.fetch(attempt.claim.id), item_claims.claimed(attempt.claim)
        self.sim.end(attempt, outcome, claim=False)
        if not held:
            self.seen["late result"] += 1
            assert before is None or before.reload().__data__ == before.__data__
        elif outcome == "done" and before.reload().status == "done":
            self.confirmed[attempt.claim.value] += 1
        self.fill_slots(self.sim.owners[attempt])

    @invariant()
    def counts_agree_with_the_items(self):
        every = list(Item.select())
        for task in Task.select():
            mine = [item for item in every if item.task_id == task.id]
            counts = Counter(item.status for item in mine if item.is_counted)
            assert task.counts == {"total": counts.total()} | {
                s: counts[s] for s in ("done", "skipped", "failed")
            }
            assert task.has_ended == (task.status not in OPEN_STATUSES)
            assert not (task.status == "succeeded" and (task.left or task.failed))
            assert not (task.stage == "after" and task.left)
            assert (task.reason or {}).get("code") != "reason.internal"
            running = [item for item in mine if item.status == "running"]
            assert all(item.stage is task.stage and not task.has_ended for item in running)
            if not task.has_ended and task.waiting_why != "overlap":
                assert running or task.wake_at is not None or task.ready_at, "nothing will wake it"

    @invariant()
    def limits_hold(self):
        running = list(Item.select().where(Item.status == "running"))
        assert list(
            Item.select().where(Item.token.is_null(False) | Item.worker.is_null(False)).order_by(Item.id)
        ) == sorted(running, key=lambda item: item.id)
        assert len(running) <= (3 if self.job.skill == "batch" else 4)
        assert all(count == 1 for content, count in self.confirmed.items() if content)
        open_tasks = self.sim.open_tasks(self.job)
        assert sum(task.status == "queued" for task in open_tasks) <= 2
        self.check_turns(open_tasks)

    def check_turns(self, open_tasks):
        with_turn = [task for task in open_tasks if task.waiting_why != "overlap"]
        assert len(with_turn) == (len(open_tasks) if self.overlap == "allow" else min(len(open_tasks), 1))

    @invariant()
    def each_outcome_starts_the_follower_once(self):
        self.outcomes |= {
            task.id for task in self.tasks() if task.status in ("succeeded", "partial", "failed")
        }
        keys = [task.key for task in Task.select().where(Task.job_id == self.follower.id)]
        assert sorted(keys) == sorted(f"after:{task_id}" for task_id in self.outcomes)

    def teardown(self):
        """Whatever came before, with healthy workers every task ends."""
        for _ in range(100):
            if not Task.select().where(Task.finished_at.is_null()).exists():
                return
            self.sim.now += 100
            self.fill_slots("one")
            while self.sim.running:
                self.end(self.sim.running[0], "done")
        raise AssertionError(f"a task never ended: {[tasks.get(t.id).__data__ for t in self.tasks()]}")


def run_seeded(machine, examples):
    """Run a state machine, and return the names of the crossings that it reached."""
    seeded = settings(
        max_examples=examples,
        stateful_step_count=40,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # shrinking a failure would take minutes
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine, settings=seeded)
    return {name for name, count in machine.seen.items() if count}


@pytest.mark.slow
def test_the_lifecycle_keeps_its_promises(any_database, database_url, tmp_path):
    Lifecycle.home, Lifecycle.seen = tmp_path, Counter()
    reached = run_seeded(Lifecycle, examples=10 if database_url else 25)
    assert reached >= {"late result", "cancel", "retry"}
    assert database_url or reached >= {"ignore", "retry behind another task"}


def test_the_hot_path_keeps_the_same_promises(any_database, tmp_path):
    """The order is written out, since the generated ones do not always reach the hot path."""
    Lifecycle.home, Lifecycle.seen = tmp_path, Counter()
    machine = Lifecycle()
    machine.set_up("batch", "queue")
    machine.sim.listed = list("abcdefgh")
    for _ in ("before", "source"):
        machine.attempts_end([(0, "done")])
    for _ in range(3):
        machine.items_succeed_on_the_hot_path("one")
        machine.counts_agree_with_the_items()
        machine.limits_hold()
        machine.each_outcome_starts_the_follower_once()
    assert machine.seen["hot path"]
    machine.teardown()
