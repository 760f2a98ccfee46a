import asyncio
from pathlib import Path

import pytest

from bot.channels.base import Undelivered
from bot.channels.feishu.api import Api
from bot.locales import Translator
from bot.reply import Reply
from bot.settings import Settings
from tests.bot.channels.rig import attached
from tests.fakes.feishu import FakeFeishu

HELLO = Reply("hello")


@pytest.fixture
async def rig():
    async with FakeFeishu() as fake, attached(fake, listen=False) as (channel, door):
        yield fake, channel, door


async def test_sending_needs_no_connection_and_is_counted(rig):
    fake, channel, door = rig
    message = await channel.send(fake.group, HELLO, "A1" * 40)
    assert await channel.send(fake.group, HELLO, "A1" * 40) == message
    await channel.send(fake.admin, HELLO, "A1" * 40)
    await channel.edit(message, Reply("bye"))
    assert [each.chat for each in fake.posted] == [fake.group, fake.admin]
    assert [(each.id, each.text) for each in fake.edits] == [(message, "bye")]
    assert (door.calls, fake.token_requests, fake.attempts) == (4, 1, 0)


async def test_a_rejected_or_expiring_token_is_replaced(rig):
    fake, channel, _ = rig
    await channel.send(fake.group, HELLO, "1")
    fake.token, fake.token_life = "t-second", 60
    await channel.send(fake.group, HELLO, "2")
    fake.token = "t-third"
    await channel.send(fake.group, HELLO, "3")
    assert (len(fake.posted), fake.refusals) == (3, [99991663])


@pytest.mark.parametrize(
    ("codes", "remedy", "words"),
    [
        ([99991400, 230020, 11232, 11233, 11247], "retry", "slow down"),
        ([230049, 1500, 2200], "retry", "passing fault"),
        ([502], "retry", "HTTP 502"),
        ([99991403], "give_up", "CRONBEAT_ALERT_URLS"),
        ([230025, 230099, 230022, 230028], "shorten", "size or content"),
        ([230002, 232009], "give_up", "not in that Feishu group"),
        ([230013, 230029, 230053], "give_up", "that person"),
        ([230018, 230035], "give_up", "may not post"),
        ([230001, 230034, 230031], "give_up", "refused by the fake"),
        ([230006], "give_up", "has no bot"),
        ([230027, 99991672], "give_up", "lacks a permission"),
        ([99991401], "give_up", "allow-list"),
    ],
)
async def test_each_error_has_its_remedy(rig, codes, remedy, words):
    fake, channel, door = rig
    for code in codes:
        fake.fail_next = [code]
        with pytest.raises(Undelivered) as caught:
            await channel.send(fake.group, HELLO, "A1")
        assert (caught.value.remedy, caught.value.retry_after) == (remedy, 7 if code == 99991400 else None)
        assert words in Translator("en", "UTC", 0).of(caught.value.why)
    assert door.calls == 0


async def test_a_burst_to_one_group_is_paced(rig):
    fake, channel, _ = rig
    fake.rates = ((5, 0.3),)  # looser than Feishu's, so that a busy machine may bunch the requests
    await asyncio.gather(*(channel.send(fake.group, HELLO, str(n)) for n in range(7)))
    assert len(fake.posted) == 7


async def test_a_buzz_reports_who_was_missed_and_is_never_retried(rig):
    fake, channel, _ = rig
    message = await channel.send(fake.group, HELLO, "A1")
    await channel.buzz(message, ["feishu:ou_a"], "phone")
    fake.outsiders = {"ou_b"}
    with pytest.raises(Undelivered) as missed:
        await channel.buzz(message, ["ou_a", "ou_b"], "app")
    fake.lose_next_answer = True
    with pytest.raises(Undelivered) as unsure:
        await channel.buzz(message, ["ou_a"], "sms")
    assert (missed.value.why["people"], unsure.value.remedy) == (["ou_b"], "give_up")
    assert fake.buzzes == [(message, how, ["ou_a"]) for how in ("phone", "app", "sms")]


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({}, None),
        ({"feishu_app_secret": "wrong"}, "channel.feishu_credentials"),
        ({"feishu_encrypt_key": "alone"}, "channel.feishu_half_http"),
    ],
)
async def test_the_check_opens_no_connection_and_spends_no_call(settings, code):
    async with FakeFeishu() as fake, attached(fake, listen=False, **settings) as (channel, _):
        assert (await channel.check() or {}).get("code") == code
        assert fake.attempts == fake.calls == 0


@pytest.mark.parametrize(
    ("setting", "domain"),
    [
        ("feishu", "https://open.feishu.cn"),
        ("Lark", "https://open.larksuite.com"),
        ("https://open.example.com/", "https://open.example.com"),
    ],
)
def test_domains(setting, domain):
    assert Api(Settings(Path(), feishu_domain=setting), print).domain == domain
