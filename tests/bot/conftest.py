import pytest

from tests.fakes.robots import FakeRobots


@pytest.fixture
async def robots():
    """Group robots, push services and programs that take alerts, on loopback."""
    made = await FakeRobots().start()
    yield made
    await made.close()
