"""Each link comes back by itself."""

import asyncio
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from bot.channels import link
from bot.channels.feishu.channel import Feishu
from bot.channels.wecom.channel import WeCom
from bot.locales import Translator
from tests.bot.channels.rig import EchoDoor, attached, hurry
from tests.fakes.chat import until
from tests.fakes.feishu import FakeFeishu
from tests.fakes.wecom import FakeWeCom


@pytest.fixture(params=[(Feishu, FakeFeishu), (WeCom, FakeWeCom)], ids=["feishu", "wecom"])
async def service(request, monkeypatch):
    kind, make = request.param
    hurry(monkeypatch, kind)
    async with make() as fake:
        yield fake, kind


async def recovered(fake, door):
    await until(lambda: door.states[-1] == "up" and door.states.count("up") > 1)
    return await fake.say("list") == "heard list"


@pytest.mark.parametrize("clean", [True, False], ids=["closed", "dropped"])
async def test_after_the_connection_ends(service, clean):
    fake, _ = service
    async with attached(fake) as (_, door):
        await door.reaches("up")
        await fake.hang_up() if clean else fake.drop()
        assert await recovered(fake, door)
        assert door.states == ["connecting", "up", "down", "up"]


async def test_after_unanswered_pings(service, monkeypatch):
    fake, kind = service
    hurry(monkeypatch, kind, ping_every=0.02, patience=0.1)
    fake.ping_interval = 0
    async with attached(fake) as (channel, door):
        await door.reaches("up")
        fake.answer_pings = False
        await until(lambda: ("down", {"code": "channel.no_pong"}) in door.links)
        await patient_again(channel, fake)
        assert await recovered(fake, door)


async def patient_again(channel, fake):
    """Brings on a connection with long timeouts, so that a busy machine cannot end it."""
    channel.timing = link.Timing(ping_every=60, patience=60)
    await fake.connected(fake.connections + 1)
    fake.answer_pings = True
    fake.drop()
    await fake.connected(fake.connections + 1)


async def test_feishu_notices_a_silent_peer_between_its_own_pings(monkeypatch):
    hurry(monkeypatch, Feishu, ping_every=0.05, patience=0.1)
    async with FakeFeishu() as fake, attached(fake) as (_, door):
        await until(lambda: fake.pongs)
        silent = fake.connections
        fake.go_silent()
        assert (await door.reaches("down"))["code"] == "channel.no_pong"
        await fake.connected(silent + 1)


async def test_after_refused_reconnects(service):
    fake, _ = service
    async with attached(fake) as (_, door):
        await door.reaches("up")
        fake.refuse_connections = True
        fake.drop()
        await until(lambda: fake.attempts >= 4)
        fake.refuse_connections = False
        assert await recovered(fake, door)
        assert door.states == ["connecting", "up", "down", "down", "up"]  # each cause is told once


async def test_wrong_credentials_are_told_once_and_plainly(service, monkeypatch):
    fake, kind = service
    hurry(monkeypatch, kind, refused_wait=0.01)
    async with attached(fake, feishu_app_secret="wrong", wecom_bot_secret="wrong") as (_, door):
        why = await door.reaches("refused")
        await until(lambda: fake.attempts + getattr(fake, "token_requests", 0) >= 3)
        assert door.states == ["connecting", "refused"]
        assert "_SECRET again" in Translator("en", "UTC", 0).of(why)


async def test_listening_stops_cleanly_and_can_start_again(service):
    fake, _ = service
    async with attached(fake, listen=False) as (channel, door):
        for turn in (1, 2):
            listening = asyncio.create_task(channel.listen(door))
            await door.reaches("up", turn)
            assert await fake.say("list") == "heard list"
            listening.cancel()
            await asyncio.wait([listening])
            await until(lambda: fake.socket.closed)
    await until(lambda: all(thread.name != "feishu-link" for thread in threading.enumerate()))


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
        await link.stay_connected("feishu", EchoDoor(), connect, Feishu.timing)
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


def test_the_long_connection_does_not_load_all_of_feishu_s_api():
    script = "import sys, bot.channels.feishu.sdk; print([m for m in sys.modules if 'lark_oapi.api' in m])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
