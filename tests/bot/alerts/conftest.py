import pytest

from bot.channels.feishu.channel import Feishu
from storage import people
from tests.bot.alerts.harness import ADMIN, MEMBER, OPS, AlertService
from tests.fakes.feishu import FakeFeishu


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


@pytest.fixture
async def say(alerts, feishu):
    """Start the service with an admin and a member, and give a function that sends it a message."""
    await alerts.start(**feishu.env, CRONBEAT_ADMINS=ADMIN)
    await alerts.runtime.store.write(lambda: people.grant(MEMBER, "member", ADMIN, alerts.now))

    async def say(text, sender=ADMIN, chat=OPS):
        return await alerts.reply(text, sender, chat)

    return say
