import asyncio
from pathlib import Path

import pytest

from bot.channels.base import Undelivered
from bot.channels.feishu.api import Api
from bot.locales import Translator
from bot.reply import Button, Reply, Section
from bot.settings import Settings
from tests.bot.channels.helpers import running_channel
from tests.fakes.feishu import SCOPES, FakeFeishu

HELLO = Reply("hello")


@pytest.fixture
async def chat():
    async with FakeFeishu() as fake, running_channel(fake, listen=False) as (channel, handler):
        yield fake, channel, handler


async def test_sending_needs_no_connection_and_is_counted(chat):
    fake, channel, handler = chat
    message = await channel.send(fake.group, HELLO, "A1" * 40)
    assert await channel.send(fake.group, HELLO, "A1" * 40) == message
    await channel.send(fake.admin, HELLO, "A1" * 40)
    await channel.edit(message, Reply("bye"))
    assert [each.chat for each in fake.posted] == [fake.group, fake.admin]
    assert [(each.id, each.text) for each in fake.edits] == [(message, "bye")]
    assert (handler.calls, fake.token_requests, fake.attempts) == (4, 1, 0)


async def test_a_rejected_or_expiring_token_is_replaced(chat):
    fake, channel, _ = chat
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
        ([230025, 230022, 230028], "shorten", "size or content"),
        ([230002, 232009], "give_up", "not in that Feishu group"),
        ([230013, 230029, 230053], "give_up", "that person"),
        ([230018, 230035], "give_up", "may not post"),
        ([230001, 230034, 230031], "give_up", "refused by the fake"),
        ([230006], "give_up", "has no bot"),
        ([230027, 99991672], "give_up", "lacks a permission"),
        ([230027], "give_up", "external sharing"),
        ([230101], "give_up", "chat=here"),
        ([99991401], "give_up", "allow-list"),
    ],
)
async def test_each_error_has_its_remedy(chat, codes, remedy, words):
    fake, channel, handler = chat
    for code in codes:
        fake.fail_next = [code]
        with pytest.raises(Undelivered) as caught:
            await channel.send(fake.group, HELLO, "A1")
        assert (caught.value.remedy, caught.value.retry_after) == (remedy, 7 if code == 99991400 else None)
        assert words in Translator("en", "UTC", 0).of(caught.value.why)
    assert handler.calls == 0


async def test_a_burst_to_one_group_is_paced(chat):
    fake, channel, _ = chat
    fake.rates = ((5, 0.3),)  # looser than Feishu's, so that a busy machine may bunch the requests
    await asyncio.gather(*(channel.send(fake.group, HELLO, str(n)) for n in range(7)))
    assert len(fake.posted) == 7


async def test_a_buzz_reports_who_was_missed_and_is_never_retried(chat):
    fake, channel, _ = chat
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
async def test_the_check_opens_no_connection(settings, code):
    async with FakeFeishu() as fake, running_channel(fake, listen=False, **settings) as (channel, _):
        assert (await channel.check() or {}).get("code") == code
        assert (fake.attempts, fake.calls) == (0, 0 if code else 3)


@pytest.mark.parametrize(
    ("app", "connected", "words"),
    [
        ({"bot": None}, True, "has no bot"),
        ({"bot": {"open_id": "ou_bot", "activate_status": 0}}, True, "Publish a version"),
        ({"scopes": SCOPES - {"im:message:send_as_bot"}}, True, "scopes: im:message:send_as_bot."),
        ({"scopes": {"im:message"}}, True, "group_at_msg:readonly, im:message.p2p_msg:readonly."),
        ({"scopes": {"im:message", "im:message.group_msg", "im:message.p2p_msg"}}, True, None),
        ({"other_connections": 1}, False, "1 connection from another program"),
        ({"other_connections": 1}, True, None),  # it may be the service's
        ({"other_connections": 3}, True, "2 connections from another program"),
    ],
)
async def test_the_check_finds_an_app_that_cannot_answer(chat, app, connected, words):
    fake, channel, _ = chat
    vars(fake).update(app)
    why = await channel.check(connected=connected)
    if words:
        assert words in Translator("en", "UTC", 0).of(why)
    else:
        assert why is None


@pytest.mark.parametrize(
    ("code", "remedy"), [(10012, "retry"), (10013, "retry"), (7, "retry"), (10014, "give_up")]
)
async def test_only_bad_credentials_make_a_refused_token_final(chat, code, remedy):
    fake, channel, _ = chat
    fake.token_error = code
    with pytest.raises(Undelivered) as caught:
        await channel.send(fake.group, HELLO, "A1")
    assert caught.value.remedy == remedy


@pytest.mark.parametrize("fault", [{"takes_cards": False}, {"fail_next": [230099]}])
async def test_a_refused_card_goes_as_text_that_is_not_markup(chat, fault):
    fake, channel, _ = chat
    vars(fake).update(fault)
    output = Section('<at user_id="all"></at> @_all ***a** [b](c) 0 2 * * *', [Button("Pause", "pause a")])
    await channel.send(fake.group, Reply("a failed", [output]), "A1")
    (posted,) = fake.posted
    assert posted.text.startswith("a failed\n")
    assert posted.text.endswith("0 2 * * *\n→ pause a")
    assert not fake.is_markup(posted)


async def test_a_person_whose_open_id_is_refused_is_reached_in_their_direct_chat():
    async with FakeFeishu(http=True) as fake, running_channel(fake) as (channel, _):
        fake.takes_open_ids = False
        await fake.say("list", direct=True)
        await channel.send(fake.admin, HELLO, "A1")
        assert (fake.posted[-1].chat, fake.posted[-1].text) == ("oc_with_ou_admin", "hello")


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
