"""Exact commands that come close to a sentence, and must not be guessed at as one."""

import pytest

from tests.bot.conversation.conftest import commands


@pytest.mark.parametrize(
    "text",
    ["1. pause backup\n2. pause 日报", "1、暂停 backup\n\n2、暂停 日报", "- pause backup\n- pause 日报"],
)
async def test_a_list_of_commands_is_carried_out_without_its_marks(talk, text):
    await talk.ok(text)
    assert await talk.paused() == {"backup", "日报"}


async def test_numbered_definitions_are_not_merged(talk):
    await talk.ok("1. add a daily 9am remind text=one\n2) add b daily 10am remind text=two\n3. pause b")
    assert [(await talk.row(name)).params["text"] for name in "ab"] == ["one", "two"]
    assert await talk.paused() == {"b"}


async def test_a_list_in_a_reminder_stays_its_text(talk):
    await talk.ok("add a daily 9am remind text=1. pause backup\n2. run backup")
    assert (await talk.row("a")).params["text"] == "1. pause backup\n2. run backup"


@pytest.mark.parametrize("times", ["9点和18点", "9:00,18:00", "18:00 and 9:00"])
async def test_an_afternoon_time_settles_the_others_and_the_days_are_kept(talk, times):
    answer = await talk.ok(f"edit 日报 {times}")
    assert "0 9,18 * * 1-5" in answer.reply.text


@pytest.mark.parametrize("times", ["3pm UTC", "3点和下午5点"])
async def test_a_new_time_that_is_refused_brings_no_offer_to_drop_the_days_or_the_zone(talk, times):
    answer = await talk.say(f"edit 日报 {times}")
    assert answer.reply.refused and not answer.asks, commands(answer)
    assert (await talk.row("日报")).schedule == "0 18 * * 1-5"


@pytest.mark.parametrize("left", ["0 /2", "15 /6", "0,30 /4"])
async def test_a_cron_line_that_lost_its_stars_is_not_read_as_hours(talk, left):
    answer = await talk.say(f"add j {left} copy")
    assert answer.reply.refused
    assert await talk.row("j") is None


@pytest.mark.parametrize("text", ["pause nope", "remove backups", "run one", "暂停 没有的"])
async def test_a_verb_with_the_name_of_no_job_is_still_a_refusal_for_programs(talk, text):
    await talk.ok("show backup")  # which a sentence would take for its subject
    answer = await talk.say(text)
    assert answer.reply.refused, answer.reply.text


@pytest.mark.parametrize(
    "text",
    ["删除 备份2", "暂停 备份2", "add y daily 25:00 backup", "add y 每天25点 备份", "add y 3pm backup"],
)
async def test_a_mistaken_command_keeps_its_refusal_and_brings_no_other_verb(talk, text):
    answer = await talk.say(text)
    assert answer.reply.refused and not answer.asks and not commands(answer), answer.reply.text


@pytest.mark.parametrize(
    ("text", "why"), [("明天不用提醒我开会", "立即生效"), ("skip backup next week", "Only the next runs")]
)
async def test_a_later_stretch_brings_no_offer_of_a_command_that_starts_now(talk, text, why):
    await talk.ok("add 开会 daily 3pm remind text=开会")
    answer = await talk.say(text)
    assert answer.reply.refused and not answer.asks and why in answer.reply.text, answer.reply.text


@pytest.mark.parametrize(
    "text",
    [
        "ignore T1 b/clip.txt",
        "忽略 T1 a/clip.txt",
        "retry T1 clip.txt",
        "ignore T1 day 2/a.mp4",
        "ignore T1 keynote",
    ],
)
async def test_an_items_name_is_not_dropped_to_act_on_the_whole_task(talk, text):
    await talk.ok("run backup")
    answer = await talk.say(text)
    assert answer.reply.refused and not answer.asks and not commands(answer), answer.reply.text
    assert "task T1" in answer.reply.text or "任务 T1" in answer.reply.text


@pytest.mark.parametrize("text", ["retry T1 please", "retry T1 now", "重试 T1 吧"])
async def test_a_courtesy_after_a_task_is_no_items_name(talk, text):
    await talk.ok("run backup")
    answer = await talk.say(text)
    assert "number" not in answer.reply.text and "序号" not in answer.reply.text
