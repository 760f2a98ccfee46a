"""The short form of `make chaos`: every kind of disruption at least once."""

import threading

import pytest

from tests.chaos import Chaos
from tests.chaos_pipeline import PipelineChaos
from tests.postgres import Cluster

pytestmark = pytest.mark.slow


@pytest.mark.timeout(300)
def test_one_service_on_sqlite(tmp_path):
    result = Chaos(tmp_path / "home", seed=7).run(items=200, disruptions=9, pause=0.1)
    assert not result["faults"]
    assert sum(result["disruptions"].values()) == 9


@pytest.mark.timeout(300)
def test_two_services_and_three_workers_on_postgres(tmp_path):
    with Cluster() as cluster:
        result = Chaos(tmp_path / "home", seed=7, cluster=cluster).run(items=300, disruptions=10, pause=0.5)
    assert not result["faults"]
    assert "restart postgres" in result["disruptions"]


@pytest.mark.timeout(300)
def test_a_pipeline_with_a_checkpoint_a_resource_and_approvals(tmp_path):
    result = PipelineChaos(tmp_path / "home", seed=7).run(items=100, disruptions=7, pause=0.1)
    assert result["faults"] == []
    assert "kill service and supervisors" in result["disruptions"]


@pytest.mark.timeout(300)
def test_a_batch_that_could_end_at_once_gets_every_disruption_and_no_thread_outlives_it(tmp_path):
    before = set(threading.enumerate())
    result = PipelineChaos(tmp_path / "home", seed=7).run(items=40, disruptions=12, pause=0)
    assert set(threading.enumerate()) <= before
    assert result["faults"] == []
    assert sum(result["disruptions"].values()) == 12


def test_an_accepted_answer_whose_question_still_waits_is_a_fault(tmp_path):
    chaos = PipelineChaos(tmp_path / "home", seed=7)
    chaos.acknowledged[3] = "approved 1"
    chaos._answer([(1, 3, b"12"), (1, 4, b"13")])
    assert chaos.faults == ["these still wait after their answer was accepted: {3: 'approved 1'}"]
