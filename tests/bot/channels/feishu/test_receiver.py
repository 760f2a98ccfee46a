"""The process that holds the long connection: how it starts, dies and comes back."""

import asyncio
import signal
import subprocess
import sys

import psutil
import pytest

from bot.channels.feishu import api, connection
from bot.channels.feishu.channel import Feishu
from bot.locales import Translator
from tests.bot.channels.helpers import receiver_of, running_channel, set_timing
from tests.fakes.feishu import FakeFeishu
from tests.world import until

in_words = Translator("en", "UTC", 0).of


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
async def test_one_process_serves_every_connection_and_is_replaced_when_it_dies_or_freezes(monkeypatch):
    set_timing(monkeypatch, Feishu, ping_every=0.1, ack_timeout=0.5, connect_timeout=2)
    async with FakeFeishu() as fake, running_channel(fake) as (_, handler):
        await handler.reaches("up")
        first = receiver_of(psutil.Process())
        fake.drop()
        await handler.reaches("up", 2)
        assert receiver_of(psutil.Process()) == first

        first.kill()
        assert "ended (-9)" in in_words(await handler.reaches("down", 2))
        await handler.reaches("up", 3)
        assert await fake.say("list") == "heard list"

        second = receiver_of(psutil.Process())
        second.suspend()
        assert "gave no sign" in in_words(await handler.reaches("down", 3))
        assert has_ended(second)


async def test_it_ends_with_a_service_that_is_killed_even_while_the_handshake_hangs(service):
    async with FakeFeishu() as fake:
        fake.handshaking.clear()
        await asyncio.to_thread(service.start, "", **fake.env)
        await until(lambda: fake.attempts)
        receiver = receiver_of(psutil.Process(service.process.pid))
        service.process.send_signal(signal.SIGKILL)
        await until(lambda: has_ended(receiver))


def test_it_loads_none_of_the_sdks_generated_packages():
    script = "import sys, bot.channels.feishu.receiver.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "lark_oapi.ws.client" in loaded
    assert [name for name in loaded if name.startswith(("lark_oapi.api", "aiohttp", "peewee"))] == []


async def test_the_process_that_listens_has_none_of_the_sdk():
    async with FakeFeishu() as fake, running_channel(fake) as (_, handler):
        await handler.reaches("up")
        assert await fake.say("list") == "heard list"
        assert [name for name in sys.modules if name.startswith("lark_oapi")] == []


async def test_an_sdk_that_cannot_be_imported_is_named(monkeypatch, tmp_path):
    (tmp_path / "lark_oapi/event").mkdir(parents=True)
    (tmp_path / "lark_oapi/__init__.py").touch()
    (tmp_path / "lark_oapi/event/dispatcher_handler.py").touch()
    (tmp_path / "lark_oapi/ws.py").write_text("raise ImportError('half installed')")
    monkeypatch.syspath_prepend(tmp_path)
    async with FakeFeishu() as fake, running_channel(fake) as (_, handler):
        assert "ImportError: half installed" in in_words(await handler.reaches("down"))


async def test_a_process_that_never_gets_ready_is_stopped(monkeypatch):
    monkeypatch.setattr(connection, "COMMAND", (sys.executable, "-c", "input()"))
    monkeypatch.setattr(connection, "START_TIMEOUT", 0.05)
    async with FakeFeishu() as fake, running_channel(fake) as (_, handler):
        assert "gave no sign" in in_words(await handler.reaches("down"))


@pytest.fixture
async def both_sites(monkeypatch):
    async with FakeFeishu() as feishu, FakeFeishu() as lark:
        monkeypatch.setitem(api.DOMAINS, "feishu", f"http://{feishu.address}")
        monkeypatch.setitem(api.DOMAINS, "lark", f"http://{lark.address}")
        yield feishu, lark


async def test_an_app_on_the_wrong_domain_is_told_the_cure_or_moves_to_the_right_one(both_sites, monkeypatch):
    set_timing(monkeypatch, Feishu, refused_wait=0.05)
    feishu, lark = both_sites
    feishu.handshake_error = lark.handshake_error = api.WRONG_DOMAIN
    lark.token = "t-lark"
    async with running_channel(feishu, feishu_domain="feishu") as (_, handler):
        assert "FEISHU_DOMAIN=lark" in in_words(await handler.reaches("refused"))
        lark.handshake_error = None
        assert await lark.say("list") == "heard list"
        assert (feishu.posted, lark.refusals) == ([], [])
