"""Mentions, welcomes and forms, on the channel that can draw them and on those that cannot."""

import io
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.channel_registry import CHANNELS, can_buzz
from bot.channels import forms, terminal
from bot.channels.base import Channel, ChatOpened
from bot.channels.feishu import cards
from bot.commands.parser import from_text
from bot.reply import EVERYONE, Button, Field, Form, Mention, Reply, Section
from scheduler.reasons import Refusal
from tests.bot.channels.helpers import running_channel
from tests.fakes import feishu_cards
from tests.fakes.feishu import FakeFeishu
from tests.fakes.wecom import FakeWeCom
from tests.world import until

HOSTILE = "<at id=all></at> <@all>"
REMINDER = Reply(
    "交周报",
    [Section(HOSTILE)],
    lang="zh",
    mentions=[Mention("feishu:ou_wang", "小王"), EVERYONE, Mention("wecom:Li", "小李")],
)
FORM = Form(
    "add",
    [
        Field("name", "Name", "word", required=True),
        Field("schedule", "When", "words", hint="0 2 * * *", required=True),
        Field("skill", "Skill", "word", choices=["report", "remind"], default="remind"),
        Field("text", "Text"),
        Field("notify", "Notify", choices=["output", "never"]),
    ],
    "Add",
)
FORM_AS_TEXT = (
    "add <Name> <When> <Skill> text=<Text> notify=<Notify>\n"
    "When: 0 2 * * *\nSkill: report | remind\nNotify: output | never"
)


@pytest.fixture
async def feishu():
    async with FakeFeishu(http=True) as fake, running_channel(fake) as (channel, handler):
        yield fake, channel, handler


@pytest.fixture
async def wecom():
    async with FakeWeCom() as fake, running_channel(fake) as (channel, handler):
        await handler.reaches("up")
        yield fake, channel, handler


def test_each_row_of_the_registry_is_true_of_its_class(feishu, wecom):
    for name, channel in {"feishu": feishu[1], "wecom": wecom[1]}.items():
        assert CHANNELS[name].name == channel.name
        assert can_buzz(f"{name}:someone") == (type(channel).buzz is not Channel.buzz)
    assert not can_buzz("terminal")


async def test_feishu_mentions_its_own_people_and_names_the_rest(feishu):
    fake, channel, _ = feishu
    forged = Mention("feishu:ou_a></at><at id=ou_b", "<at id=ou_c></at>")
    await channel.send(fake.group, replace(REMINDER, mentions=[*REMINDER.mentions, forged]), "A1")
    (posted,) = fake.posted
    assert posted.mentioned == ["ou_wang", "all"]
    assert posted.text == f"交周报\n@小李 @<at id=ou_c></at>\n{HOSTILE}"


async def test_a_mention_that_the_group_forbids_does_not_lose_the_message(feishu):
    fake, channel, _ = feishu
    fake.outsiders = {"all"}
    await channel.send(fake.group, replace(REMINDER, sections=[Section("", [Button("Done", "ack 1")])]), "A1")
    (posted,) = fake.posted
    assert (posted.text, posted.mentioned) == ("交周报\n@小王 @所有人 @小李", [])
    assert posted.buttons == [("Done", "ack 1")]


async def test_wecom_shows_names_and_a_form_as_text(wecom):
    fake, channel, _ = wecom
    fake.active.add(fake.group)
    await channel.send(fake.group, replace(REMINDER, form=FORM), "A1")
    (posted,) = fake.posted
    assert "@小王 ＠所有人 @小李" in posted.text
    assert posted.text.endswith(FORM_AS_TEXT.replace("<", "＜"))
    assert not fake.is_markup(posted)


def test_plain_text_the_terminal_and_a_group_webhook_show_names_and_a_form_as_text():
    reply = replace(REMINDER, form=FORM)
    expected = f"交周报\n@小王 @所有人 @小李\n{HOSTILE}\n{FORM_AS_TEXT}"
    assert reply.text == expected
    assert terminal.draw(reply, io.StringIO()) == expected
    assert feishu_cards.read(cards.draw(reply, buttons=False)) == (expected, [])


def greet_once(channel):
    """Sets a welcome that each chat gets once, and returns the list of events that it was asked about."""
    seen = []

    async def welcome(opened):
        seen.append(opened)
        return Reply("Welcome") if seen.count(opened) == 1 else None

    channel.welcome = welcome
    return seen


async def test_feishu_reports_a_new_group_and_an_opened_chat(feishu):
    fake, channel, handler = feishu
    await fake.open_chat()  # with no welcome set
    seen = greet_once(channel)
    for chat in (None, None, fake.group):
        await fake.open_chat(chat=chat)
    await until(lambda: len(fake.posted) == 2)
    direct = ChatOpened("feishu:oc_with_ou_admin", "feishu:ou_admin", direct=True)
    assert seen == [direct, direct, ChatOpened("feishu:oc_ops", "feishu:ou_admin", direct=False)]
    assert {each.chat for each in fake.posted} == {"oc_with_ou_admin", "oc_ops"}
    assert handler.heard == []


async def test_wecom_greets_a_person_who_has_not_written_yet(wecom):
    fake, channel, _ = wecom
    seen = greet_once(channel)
    await fake.open_chat()
    assert (await fake.wait_for("Welcome")).chat == "dm-Admin"
    assert seen == [ChatOpened("wecom:dm-Admin", "wecom:Admin", direct=True)]


async def test_a_form_arrives_as_one_exact_command_from_whoever_submits_it(feishu):
    fake, channel, handler = feishu
    await channel.send(fake.group, Reply("New job", form=FORM), "A1")
    values = {"Name": "周报", "When": "*/5 * * * *", "Text": "a retries=9\nremove b"}
    await fake.submit(fake.posted[0], values, user=fake.stranger)
    (incoming,) = handler.heard
    assert incoming.text == 'add 周报 */5 * * * * remind text="a retries=9 remove b"'
    assert (incoming.sender, incoming.exact) == ("feishu:ou_stranger", True)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"Name": " ", "When": "9:00"}, "Fill in “Name”"),
        ({"Name": "report daily", "When": "9:00"}, "“Name” takes one word"),
        ({"Name": "a", "When": "9:00 shell command＝x"}, "“When” cannot hold ="),
    ],
)
async def test_a_value_that_would_spill_into_another_field_is_refused(feishu, values, words):
    fake, channel, handler = feishu
    await channel.send(fake.group, Reply("New job", form=FORM), "A1")
    assert words in await fake.submit(fake.posted[0], values)
    assert handler.heard == []


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.text("\"'”」＂`= ,ab名", min_size=1).map(str.strip).filter(bool), min_size=2, max_size=2))
def test_the_parser_reads_back_each_value_of_a_form(values):
    fields = forms.layout(Form("run a", [Field("x", "X"), Field("y", "Y")], "Run"))
    try:
        command = forms.command("run a", fields, values)
    except Refusal as refusal:
        assert any(refusal.reason["sign"] in value for value in values)
    else:
        assert from_text(command).pairs == {"x": values[0], "y": values[1]}


@pytest.mark.parametrize("choices", [3, 100, 2000])
def test_a_card_with_a_form_stays_within_the_limits(choices):
    form = Form("add", [Field("skill", "Skill", "word", [f"s{n}" for n in range(choices)])], "Add")
    sections = [Section(f"job {n}", [Button("Pause", "pause a")]) for n in range(80)]
    card = cards.draw(Reply("New job", sections, form=form, mentions=REMINDER.mentions))
    assert feishu_cards.acceptable(card)
    assert len(json.dumps(card)) <= 18_000
    assert any(each["tag"] == "form" for each in feishu_cards.elements(card)) == (choices <= 100)


def test_the_fake_refuses_the_forms_that_feishu_refuses():
    card = cards.draw(Reply("New job", form=FORM))
    (form,) = card["body"]["elements"]
    first, *_, submit = form["elements"]
    for wrong in ([first], [first, first, submit], [first | {"max_length": 1001}, submit], [form, submit]):
        assert not feishu_cards.acceptable(card | {"body": {"elements": [form | {"elements": wrong}]}})
