"""Which workers are taken for dead."""

from types import SimpleNamespace

import pytest

from scheduler.worker import leases, rescue
from storage import workers
from storage.db import database

LEASE = 16


class Me:
    """A worker's renewals, under a clock that the test sets."""

    def __init__(self):
        self.tick, self.renewals = 0, leases.Renewals(LEASE)

    def renew_at(self, *ticks):
        for self.tick in ticks:
            self.renewals.note_renewal()

    def finds_dead_at(self, tick):
        self.tick = tick
        return [dead.worker.id for dead in rescue.stop_dead_workers("me", self.renewals)]


@pytest.fixture
def me(any_database, monkeypatch):
    """It has renewed without a gap up to tick 12, and another machine's lease has run out."""
    me = Me()
    monkeypatch.setattr(leases, "time", SimpleNamespace(monotonic=lambda: me.tick))
    with database.transaction():
        workers.renew("other", -1, machine="elsewhere", pid=1, role="worker", slots=1, started_at=0)
    me.renew_at(0, 4, 8, 12)
    return me


def test_an_expired_lease_is_a_dead_worker_while_our_own_renewals_are_steady(me):
    assert me.finds_dead_at(16) == ["other"]


def test_a_lease_that_was_read_only_after_an_outage_is_not_trusted(me, monkeypatch):
    known = workers.known

    def read_through_an_outage():
        me.tick += 10
        return known()

    monkeypatch.setattr(workers, "known", read_through_an_outage)
    assert me.finds_dead_at(16) == []


def test_the_others_get_half_a_lease_from_our_first_commit_after_an_outage(me):
    me.renew_at(35)
    assert me.finds_dead_at(35.1) == []
    me.renew_at(35.2, 39)
    assert me.finds_dead_at(42.9) == []
    assert me.finds_dead_at(43) == ["other"]


def test_the_others_get_as_long_after_the_machine_has_slept(me):
    me.renewals.note_gap()
    assert me.finds_dead_at(13) == []
    me.renew_at(13, 17)
    assert me.finds_dead_at(20) == []
    assert me.finds_dead_at(21) == ["other"]
