"""Confirmations, the one missing thing, and what "it" means."""

import asyncio

import pytest

from bot.channels.base import Quote
from storage import people
from tests.bot.conversation.conftest import ANN, BOB, OPS, SALES, SKILLS, Talk, buttons, commands


@pytest.mark.parametrize("word", ["好", "是", "yes", "确认", "好的！"])
async def test_a_removal_waits_for_a_yes(talk, word):
    assert commands(await talk.asks("把备份删了吧")) == ["删除 备份"]
    assert await talk.row("备份")
    assert "撤销 备份" in (await talk.ok(word)).reply.text
    assert not await talk.row("备份")


async def test_a_question_survives_a_restart_and_a_look_at_the_job(any_talk):
    await any_talk.asks("please delete backup")
    await any_talk.start()
    await any_talk.ok("show backup")
    await any_talk.passes(599)
    await any_talk.ok("yes")
    assert not await any_talk.row("backup")


@pytest.mark.parametrize(
    "between", ["no", "算了", "don't delete backup", "pause 剪辑", "lunch is at the usual place", 600]
)
async def test_a_question_ends_with_a_no_another_change_or_ten_minutes(talk, between):
    question = await talk.asks("please delete backup")
    await (talk.passes(between) if between == 600 else talk.say(between))
    assert not (await talk.say("yes")).understood
    assert (await talk.press(question, "Yes, go ahead")).reply.code == "sentence.closed"
    assert await talk.row("backup")


async def test_a_question_belongs_to_one_person_in_one_chat(talk):
    question = await talk.asks("please delete backup", by=ANN)
    for other in ({"by": BOB}, {"by": ANN, "chat": SALES}, {}):
        assert not (await talk.say("yes", **other)).understood
        for label in buttons(question):
            assert (await talk.press(question, label, **other)).reply.code == "sentence.not_yours"
    assert await talk.row("backup")
    await talk.press(question, "Yes, go ahead", by=ANN)
    assert not await talk.row("backup")


async def test_a_button_answers_only_its_own_question(talk):
    first = await talk.asks("please delete backup")
    await talk.asks("把备份删掉")
    assert (await talk.press(first, "Yes, go ahead")).reply.refused
    assert await talk.row("backup")
    assert await talk.row("备份")


async def test_two_clicks_on_two_machines_act_once(any_talk):
    question = await any_talk.asks("please run bakcup")
    second = Talk(any_talk.home)
    second.env, second.now = any_talk.env, any_talk.now
    await second.start()
    await asyncio.gather(*(each.press(question, "Yes, go ahead") for each in (any_talk, second, any_talk)))
    await second.close()
    assert len((await any_talk.ok("tasks backup")).reply.data) == 1


async def test_a_redelivery_neither_acts_again_nor_answers_a_later_question(talk):
    await talk.asks("please delete backup", id="question")
    await talk.ok("yes", id="answer")
    assert await talk.say("please delete backup", id="question") is None
    await talk.asks("把备份和剪辑都删掉")
    assert await talk.say("yes", id="answer") is None
    assert await talk.row("备份")
    assert await talk.row("剪辑")

    await talk.ok("remind me in 5 minutes to stretch", id="reminder")
    assert await talk.say("remind me in 5 minutes to stretch", id="reminder") is None
    assert len((await talk.ok("list stretch")).reply.data) == 1


@pytest.mark.parametrize("text", ["stop backup", "please kill the backup"])
async def test_a_task_is_stopped_by_its_jobs_name_only_after_a_yes(talk, text):
    await talk.ok("run backup")
    assert commands(await talk.asks(text)) == ["cancel T1"]
    assert not (await talk.ok("task T1")).reply.data["finished_at"]
    assert (await talk.ok("yes")).reply.data["status"] == "cancelled"
    assert commands(await talk.asks("stop backup")) == ["pause backup"]


async def test_rights_are_checked_when_the_answer_comes(talk):
    question = await talk.asks("please delete backup", by=ANN)
    await talk.runtime.store.write(lambda: people.grant(ANN, "denied", "cli:owner", talk.now))
    assert (await talk.press(question, "Yes, go ahead", by=ANN)).reply.refused
    assert await talk.row("backup")


@pytest.mark.parametrize("text", ["暂停 客户*", "客户开头的都停一下"])
async def test_several_jobs_are_counted_first_and_one_undo_takes_it_back(talk, text):
    for name in ("客户甲", "客户乙"):
        await talk.ok(f"add {name} 0 9 * * * copy")
    question = await talk.asks(text)
    assert all(word in question.reply.text for word in ("2 个", "客户甲", "客户乙"))
    assert all(command.startswith("answer ") for command in buttons(question).values())
    await talk.ok("add 客户丙 0 9 * * * copy", by=ANN)
    assert not await talk.paused()
    await talk.ok("好")
    assert await talk.paused() == {"客户甲", "客户乙"}
    await talk.ok("撤销")
    assert not await talk.paused()


async def test_the_missing_things_are_asked_for_one_by_one(talk):
    assert "When?" in (await talk.asks("remind me")).reply.text
    await talk.start()
    assert "say?" in (await talk.asks("tomorrow at 8am")).reply.text
    [understood] = (await talk.ok("run 5 km")).understood
    job = await talk.row(understood.job)
    assert (job.schedule, job.params) == ("tomorrow at 8am", {"text": "run 5 km"})


async def test_a_job_can_be_given_by_name_or_by_button(talk):
    await talk.asks("暂停一下")
    assert not (await talk.say("剪辑", by=ANN)).reply.refused
    assert not await talk.paused()
    await talk.ok("剪辑")
    assert await talk.paused() == {"剪辑"}
    await talk.passes(2 * 86400)
    await talk.press(await talk.asks("pause it"), "backup")
    assert await talk.paused() == {"剪辑", "backup"}


async def test_it_is_this_chats_latest_job(talk):
    await talk.ok("show backup", by=ANN)
    await talk.start()
    assert commands(await talk.ok("pause it")) == ["pause backup"]
    assert commands(await talk.asks("resume it", chat=SALES)) == ["resume"]


async def test_it_follows_a_rename_and_not_a_stranger(talk):
    await talk.ok("rename backup archive")
    await talk.ok(f"deny {BOB}")
    assert (await talk.say("add 剪辑 manual copy", by=BOB)).reply.refused
    assert commands(await talk.ok("pause it")) == ["pause archive"]


async def test_it_is_the_quoted_alert_or_else_the_latest(talk, feishu):
    await talk.start(toml=SKILLS, **feishu.env)
    for name in ("剪辑", "备份"):
        await talk.fails(await talk.row(name))
        await talk.passes(120)
    first = await feishu.wait_for("剪辑 T1", chat=OPS.partition(":")[2])

    async def read(text, quote=None):
        return commands(await talk.say(text, quote=quote, dry_run=True))

    assert await read("重试一下") == ["重试 T2"]
    assert await read("知道了") == ["确认 A2"]
    for quote in (Quote(first.id), Quote(text=first.text)):  # as Feishu gives it, and as WeCom does
        assert await read("重试一下", quote) == ["重试 T1"]
        assert await read("知道了", quote) == ["确认 A1"]
        assert await read("pause it", quote) == ["pause 剪辑"]
    assert await read("pause it", Quote("om_other", "lunch?")) == ["pause"]
    assert commands(await talk.say("pause it", by=ANN, chat=SALES, quote=Quote(text=first.text))) == ["pause"]

    await talk.ok("show backup")
    assert await read("pause it") == ["pause backup"]
    assert await read("重试一下剪辑") == ["重试 剪辑"]

    await talk.asks("please delete backup")
    await talk.say("好", quote=Quote(first.id))  # it answers the alert, and not the question
    assert await talk.row("backup")
