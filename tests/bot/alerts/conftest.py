import pytest

from bot.channels.feishu.channel import Feishu
from tests.bot.alerts.harness import AlertService
from tests.fakes.feishu import FakeFeishu
from tests.fakes.robots import FakeRobots


@pytest.fixture
async def robots():
    made = await FakeRobots().start()
    yield made
    await made.close()


@pytest.fixture
async def alerts(database, tmp_path):
    made = AlertService(tmp_path / "home")
    yield made
    await made.close()


@pytest.fixture
async def any_alerts(any_database, tmp_path):
    """On each kind of database in turn."""
    made = AlertService(tmp_path / "home")
    yield made
    await made.close()


@pytest.fixture
async def feishu(monkeypatch):
    async with FakeFeishu(http=True) as fake:
        fake.rates = ()  # the test's clock runs fast
        monkeypatch.setattr(Feishu, "chat_rate", (1000, 1))
        monkeypatch.setattr(Feishu, "app_rate", (1000, 1))
        yield fake
