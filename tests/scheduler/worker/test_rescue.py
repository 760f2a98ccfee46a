"""Which workers are taken for dead."""

import time

from scheduler.worker import leases, rescue
from storage import workers
from storage.db import database


def test_a_lease_that_was_read_only_after_an_outage_is_not_trusted(any_database, monkeypatch):
    monkeypatch.setattr(leases, "has_died", lambda worker: False)
    about = {"machine": "elsewhere", "pid": 1, "role": "worker", "slots": 1, "started_at": 0}
    with database.transaction():
        workers.renew("other", -1, **about)
    [dead] = rescue.stop_dead_workers("me", trust_leases=True, until=time.monotonic() + 60)
    assert dead.worker.id == "other"
    assert not rescue.stop_dead_workers("me", trust_leases=True, until=time.monotonic())
