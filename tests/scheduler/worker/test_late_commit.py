"""A commit whose answer comes late, as over a link that fails for a while."""

import threading

import pytest

from scheduler.worker.loop import WorkerLoop
from storage.db import database
from storage.migrations import open_database
from tests.scheduler.engine import Engine, outbox
from tests.world import wait_for

SKILL = """
[resources]
gpu = 1

[skills.s]
steps = [{ uses = "gpu", run = 'echo $CRONBEAT_ATTEMPT >> trace; until [ -e go ]; do sleep 0.02; done' }]
"""


@pytest.fixture
def engine(cluster, tmp_path):
    open_database(cluster.new_database(), backups=None)
    engine = Engine(tmp_path / "home")
    yield engine
    engine.close()
    database.disconnect()


@pytest.mark.slow
def test_a_claim_that_was_given_away_meanwhile_starts_no_step(engine, monkeypatch):
    claimed, answered, may_go_on = threading.Event(), threading.Event(), threading.Event()
    act_on = WorkerLoop._act_on

    def act_late(worker, batch):
        if claimed.is_set() or not batch.to_start:
            act_on(worker, batch)
            return
        claimed.set()
        answered.wait(30)
        act_on(worker, batch)
        # The link fails again, so only the supervisor can know that the claim is over.
        wait_for(lambda: engine.lines() != ["2"] or ended(worker))
        may_go_on.set()

    def ended(worker):
        worker._reports += [each for each in worker._pool.collect(0.05) if each[1]["kind"] == "end"]
        return worker._reports

    monkeypatch.setattr(WorkerLoop, "_act_on", act_late)
    engine.declare(SKILL)
    engine.work(lease=2)
    task = engine.start(engine.add())
    assert claimed.wait(30)
    engine.work(lease=4)
    wait_for(lambda: engine.lines() == ["2"])

    answered.set()

    assert may_go_on.wait(30)
    assert engine.lines() == ["2"]
    (engine.home / "go").touch()
    assert engine.ended(task).status == "succeeded"
    wait_for(lambda: len(outbox("service")) == 2)
    codes = [each.data["reason"]["code"] for each in outbox("service")]
    assert codes == ["reason.unclean_stop", "reason.machine_back"]
