import pytest

from tests.scheduler.lifecycle.simulation import Simulation


@pytest.fixture
def sim(any_database, tmp_path):
    """The lifecycle under a test's control, on each kind of database in turn."""
    return Simulation(tmp_path, "[skills.s]\nsteps = [{ run = 'work' }]")
