import pytest

from bot.channels.wechat.channel import WeChat
from tests.bot.channels.helpers import set_timing
from tests.fakes.wechat import FakeWeChat


@pytest.fixture
async def wechat(monkeypatch):
    set_timing(monkeypatch, WeChat, ping_every=0.01)
    async with FakeWeChat() as fake:
        yield fake
