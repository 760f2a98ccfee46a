"""Any order of claims, results, losses and commands keeps the books straight."""

import time
from collections import Counter
from contextlib import suppress

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from scheduler.lifecycle import control
from scheduler.reasons import Refusal, make_reason
from scheduler.worker import rescue
from scheduler.worker.attempt import Running, Work
from scheduler.worker.commit_batch import Turn
from scheduler.worker.fair_choice import Puller
from storage import items, jobs, tasks, workers
from storage.db import database
from storage.models import Content, Item, Task
from storage.outbox import Message

SKILL = """
    [skills.s]
    source = { command = "list" }
    steps = [{ run = "work" }]
    after = [{ run = "sum up" }]
    dedupe = true
    concurrency = 3
    retries = 1
    backoff = ["1m"]
"""
WORKERS = ("one", "two")
pick = st.integers(0, 50)


class Books(RuleBasedStateMachine):
    rig = None

    def __init__(self):
        super().__init__()
        with database.transaction():
            for table in (Content, Item, Task, Message):
                table.delete().execute()
        self.job = jobs.by_name("job") or self.rig.add(overlap="allow")
        self.now, self.attempts, self.confirmed = time.time(), [], Counter()
        self.start()

    def turn(self, reports=()):
        with database.transaction():
            turn = Turn(self.now)
            turn.store(reports, self.rig.catalog)
            turn.touched.update(tasks.due(self.now, 50, None))
            turn.advance(self.rig.catalog, 2)
        return turn

    @precondition(lambda self: Task.select().count() < 3)
    @rule()
    def start(self):
        self.rig.do(control.start, self.job, "run", now=self.now)
        self.pull("one")

    @rule(worker=st.sampled_from(WORKERS))
    def pull(self, worker):
        self.turn()
        with database.transaction():
            pulled = Puller(worker, 2, 0, None).pull(items.running(), (), self.now, share=False)
            for claim, _ in pulled.claims:
                work = Work.of(tasks.get(claim.task_id), self.job, {}, {})
                self.attempts.append(Running(work, claim, work.order(claim), False, 0))
            Turn(self.now, touched=set(pulled.exhausted)).advance(self.rig.catalog, 2)

    @precondition(lambda self: self.attempts)
    @rule(
        n=pick,
        outcome=st.sampled_from(["done"] * 4 + ["failed"] * 2 + ["stopped", "lost"]),
        then=st.booleans(),
    )
    def end(self, n, outcome, then):
        running = self.attempts.pop(n % len(self.attempts))
        claim, before = running.claim, Item.fetch(running.claim.id)
        held = items.held(claim)
        if held and running.work.stage == "source" and outcome == "done":
            with database.transaction():
                items.add(claim.task_id, 1, 2, [(value, None, None) for value in "aabcdef"])
            running.found = (7, 0)
        if running.work.stage == "steps":
            asked = self.turn([(running, {"kind": "fingerprint", "stamp": "", "sha256": claim.value})])
            outcome = outcome if asked.proceed else "stopped"
        self.turn([(running, {"kind": "end", "outcome": outcome, "reason": make_reason("reason.cancelled")})])
        if not held:
            assert before is None or before.reload().__data__ == before.__data__
        elif outcome == "done" and running.work.stage == "steps":
            self.confirmed[claim.value] += 1
        if then:
            self.pull(held.worker if held else "two")

    @rule(alive=st.sampled_from(WORKERS))
    def the_other_worker_is_given_up(self, alive):
        """Its attempts stay with us, to come back late."""
        with database.transaction():
            for worker in WORKERS:
                workers.drop(worker)
            workers.renew(alive, 60, machine="m", pid=1, started_at=0, role="worker", slots=2)
            tokens = {(each.claim.id, each.claim.token) for each in self.attempts}
            rescue.patrol(alive, "worker", tokens, self.now, trust_leases=True)

    @rule(n=pick, command=st.sampled_from([control.cancel, control.retry, control.ignore]))
    def command(self, n, command):
        every = list(Task.select().order_by(Task.id))
        with suppress(Refusal):
            self.rig.do(command, every[n % len(every)], now=self.now)

    @rule()
    def time_passes(self):
        self.now += 61

    @invariant()
    def the_books_agree(self):
        every = list(Item.select())
        for task in Task.select():
            mine = [item for item in every if item.task_id == task.id]
            counts = Counter(item.status for item in mine if item.number)
            assert [task.done, task.skipped, task.failed] == [
                counts[s] for s in ("done", "skipped", "failed")
            ]
            assert task.total == counts.total()
            assert (task.finished_at is None) == (task.status in ("queued", "running", "stuck"))
            assert not (task.finished_at and any(item.status == "running" for item in mine))
            assert not (task.status == "succeeded" and (task.left or task.failed))
            assert not (task.stage == "after" and task.left)
            assert (task.reason or {}).get("code") != "reason.internal"
        running = [item for item in every if item.status == "running"]
        assert len(running) <= 3
        assert [item for item in every if item.token or item.worker] == running
        assert max(self.confirmed.values(), default=0) <= 1

    def teardown(self):
        """Whatever came before, with healthy workers every task ends."""
        for _ in range(100):
            if not tasks.open_span(self.job.id):
                return
            self.now += 61
            self.pull("one")
            while self.attempts:
                self.end(0, "done", False)
        raise AssertionError("a task never ended")


def test_the_transitions_hold_their_invariants(rig):
    rig.declare(SKILL)
    Books.rig = rig
    quick = settings(
        max_examples=12,
        stateful_step_count=50,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Books, settings=quick)
