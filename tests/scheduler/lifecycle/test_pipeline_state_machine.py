"""The lifecycle's state machine, for a skill with a checkpoint, a resource and a question."""

from collections import Counter

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import invariant, precondition, rule

from scheduler.lifecycle import approvals
from storage import approvals as stored_approvals
from storage import item_claims
from storage.db import database
from storage.discarded_folders import DiscardedFolder
from storage.models import Item, Task
from storage.queries import resources
from tests.scheduler.lifecycle.test_state_machine import Lifecycle, any_index, run_seeded

STEPS = """
    steps = [
      { run = "cut", checkpoint = true },
      { run = "subtitle", uses = "gpu" },
      { run = "mix" },
      { ask = "ok?", wait = "5m" },
      { run = "upload", retries = 2 },
    ]
"""


class PipelineLifecycle(Lifecycle):
    skills = f"""
        resources = {{ gpu = 1 }}
        defaults = {{ retries = 1, backoff = ["90s"], backlog = 2 }}

        [skills.batch]
        source = {{ command = "list" }}
        dedupe = true
        concurrency = 3
        {STEPS}

        [skills.check]
        concurrency = 4
        {STEPS}
    """

    def __init__(self):
        super().__init__()
        self.folders = set()

    @precondition(lambda self: stored_approvals.waiting())
    @rule(index=any_index, approve=st.booleans())
    def someone_answers(self, index, approve):
        waiting = stored_approvals.waiting()
        question = waiting[index % len(waiting)]
        with database.transaction():
            task = Task.load(question.task_id)
            counted = approvals.decide(task, [question], "someone", self.sim.now, approve=approve)
        self.seen["approve" if approve else "reject"] += len(counted)
        self.fill_slots("one")

    @rule()
    def all_attempts_succeed(self):
        for _ in range(4):
            for attempt in list(self.sim.running):
                self.end(attempt, "done")

    def end(self, attempt, outcome):
        if "segment" in attempt.request and item_claims.claimed(attempt.claim):
            segment = attempt.request["segment"]
            assert ("slot" in segment) == (segment["first"] == 1)
            if segment["is_last"]:
                questions = stored_approvals.of_task(attempt.claim.task_id)
                assert [each.state for each in questions if each.item_id == attempt.claim.id][
                    -1
                ] == "approved"
                self.seen["upload"] += 1
        super().end(attempt, outcome)

    @invariant()
    def slots_questions_and_folders_agree_with_the_items(self):
        assert len(resources.holders()) <= 1
        every = list(Item.select())
        assert all(item.status == "running" for item in every if item.slot is not None)
        asked = sorted(each.item_id for each in stored_approvals.waiting())
        assert asked == sorted(item.id for item in every if item.waiting_why == "approval")
        kept = {item.folder for item in every if item.folder}
        discarded = {row.path for row in DiscardedFolder.select()}
        self.folders |= kept
        assert not kept & discarded
        assert self.folders <= kept | discarded
        for item in every:
            if item.folder and Task.load(item.task_id).has_ended:
                assert item.status == "failed"

    def check_turns(self, open_tasks):
        """A task that was approved goes on beside the next one, so only the queue's progress is certain."""
        if any(task.waiting_why == "overlap" for task in open_tasks):
            assert any(task.waiting_why not in ("overlap", "approval") for task in open_tasks)


@pytest.mark.slow
def test_a_pipeline_keeps_the_lifecycles_promises(any_database, database_url, tmp_path):
    PipelineLifecycle.home, PipelineLifecycle.seen = tmp_path, Counter()
    reached = run_seeded(PipelineLifecycle, examples=3 if database_url else 8)
    assert database_url or reached >= {"approve", "reject", "upload", "retry", "cancel"}
