"""Each link comes back by itself."""

import asyncio
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from bot.channels import link
from bot.channels.feishu.channel import Feishu
from bot.channels.wecom.channel import WeCom
from bot.locales import Translator
from tests.bot.channels.helpers import EchoHandler, receiver_of, running_channel, set_timing
from tests.fakes.feishu import FakeFeishu
from tests.fakes.wecom import FakeWeCom
from tests.world import until


@pytest.fixture(params=[(Feishu, FakeFeishu), (WeCom, FakeWeCom)], ids=["feishu", "wecom"])
async def service(request, monkeypatch):
    kind, make = request.param
    set_timing(monkeypatch, kind)
    async with make() as fake:
        yield fake, kind


async def recovered(fake, handler):
    await until(lambda: handler.states[-1] == "up" and handler.states.count("up") > 1)
    return await fake.say("list") == "heard list"


async def test_after_the_connection_is_closed_or_dropped(service):
    fake, _ = service
    async with running_channel(fake) as (_, handler):
        await handler.reaches("up")
        await fake.hang_up()
        assert await recovered(fake, handler)
        fake.drop()
        await handler.reaches("up", 3)
        assert await recovered(fake, handler)
        assert handler.states == ["connecting", "up", "down", "up", "down", "up"]


async def test_after_unanswered_pings(service, monkeypatch):
    fake, kind = service
    set_timing(monkeypatch, kind, ping_every=0.02, ack_timeout=0.1)
    fake.ping_interval = 0
    async with running_channel(fake) as (channel, handler):
        await handler.reaches("up")
        fake.answer_pings = False
        await until(lambda: ("down", {"code": "channel.no_pong"}) in handler.links)
        await restore_timeouts(channel, fake)
        assert await recovered(fake, handler)


async def restore_timeouts(channel, fake):
    """Brings on a connection with long timeouts, so that a busy machine cannot end it."""
    channel.timing = link.Timing(ping_every=60, ack_timeout=60)
    await fake.connected(fake.connections + 1)
    fake.answer_pings = True
    fake.drop()
    await fake.connected(fake.connections + 1)


async def test_feishu_notices_a_silent_peer_between_its_own_pings(monkeypatch):
    set_timing(monkeypatch, Feishu, ping_every=0.05, ack_timeout=0.1)
    async with FakeFeishu() as fake, running_channel(fake) as (_, handler):
        await until(lambda: fake.pongs)
        silent = fake.connections
        fake.go_silent()
        assert (await handler.reaches("down"))["code"] == "channel.no_pong"
        await fake.connected(silent + 1)


async def test_after_refused_reconnects(service):
    fake, _ = service
    async with running_channel(fake) as (_, handler):
        await handler.reaches("up")
        fake.refuse_connections = True
        fake.drop()
        await until(lambda: fake.attempts >= 4)
        fake.refuse_connections = False
        assert await recovered(fake, handler)
        assert handler.states == ["connecting", "up", "down", "down", "up"]  # each cause is told once


async def test_wrong_credentials_are_told_once_and_plainly(service, monkeypatch):
    fake, kind = service
    set_timing(monkeypatch, kind, refused_wait=0.01)
    async with running_channel(fake, feishu_app_secret="wrong", wecom_bot_secret="wrong") as (_, handler):
        why = await handler.reaches("refused")
        await until(lambda: fake.attempts + getattr(fake, "token_requests", 0) >= 3)
        assert handler.states == ["connecting", "refused"]
        assert "_SECRET again" in Translator("en", "UTC", 0).of(why)


async def test_listening_stops_cleanly_and_can_start_again(service):
    fake, _ = service
    async with running_channel(fake, listen=False) as (channel, handler):
        for turn in (1, 2):
            listening = asyncio.create_task(channel.listen(handler))
            await handler.reaches("up", turn)
            assert await fake.say("list") == "heard list"
            listening.cancel()
            await asyncio.wait([listening])
            await until(lambda: fake.socket.closed)
    assert receiver_of(psutil.Process()) is None


async def test_waits_grow_while_it_fails_and_start_afresh_after_a_steady_link(monkeypatch):
    now, waits, lives = [0], [], iter([0] * 7 + [1, 3600])

    async def connect(up):
        if life := next(lives):
            up()
            now[0] += life

    async def sleep(seconds):
        waits.append(seconds)
        if len(waits) == 9:
            raise EOFError

    monkeypatch.setattr(link, "asyncio", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr(link, "time", SimpleNamespace(monotonic=lambda: now[0]))
    with pytest.raises(EOFError):
        await link.stay_connected("feishu", EchoHandler(), connect, Feishu.timing)
    assert all(
        most / 2 <= wait <= most for wait, most in zip(waits, [1, 2, 4, 8, 16, 32, 60, 60, 1], strict=True)
    )


def test_a_channel_that_is_off_is_not_imported():
    code = (
        "import sys, bot.channels.base; from bot.settings import Settings;"
        "assert bot.channels.configured(Settings('.')) == {};"
        "assert not {'aiohttp', 'structlog', 'lark_oapi'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_service_never_imports_the_sdk():
    script = "import sys, bot.channels.feishu.channel; print([m for m in sys.modules if 'lark_oapi' in m])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
