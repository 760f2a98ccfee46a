"""Messages that could be carried out as they stand, but would then change what their sender did not mean."""

import pytest

from bot.channels.base import Quote
from tests.bot.conversation.conftest import OPS, SKILLS, buttons, commands


async def schedules(talk, *names):
    return [(await talk.row(name)).schedule for name in names]


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("删除备份？", "删除 备份"),
        ("delete backup?", "remove backup"),
        ("pause backup ?", "pause backup"),
        ("list\npause backup?", "pause backup"),
    ],
)
async def test_a_change_that_ends_in_a_question_mark_asks_first(talk, text, command):
    assert commands(await talk.asks(text))[-1] == command
    assert await talk.row("备份") and await talk.row("backup") and not await talk.paused()
    await talk.ok("yes")
    assert not await talk.row("备份") or not await talk.row("backup") or await talk.paused()


@pytest.mark.parametrize("text", ["status?", "edit backup 0 0 2 * * ?", "add q manual remind text=lunch?"])
async def test_other_question_marks_do_not(talk, text):
    await talk.ok(text)


async def test_stopping_a_task_by_its_jobs_name_asks_among_other_lines_too(talk):
    await talk.ok("run backup")
    assert commands(await talk.asks("list\nstop backup")) == ["list", "cancel T1"]
    assert not (await talk.ok("task T1")).reply.data["finished_at"]


@pytest.mark.parametrize("text", ["please delete 剪辑", "pause 剪辑 日报"])
async def test_a_yes_in_reply_to_another_message_agrees_to_nothing(talk, text):
    earlier = await talk.asks("please delete backup")
    question = await talk.asks(text)
    for quote in (Quote("om_1", earlier.reply.text), Quote(text="lunch?"), Quote("om_forgotten")):
        assert not (await talk.say("yes", quote=quote)).understood
    assert await talk.row("剪辑") and not await talk.paused()
    await talk.ok("yes", quote=Quote(text=f"⚠️ **{question.reply.text}**"))
    assert not await talk.row("剪辑") or await talk.paused() == {"剪辑", "日报"}
    assert await talk.row("backup")


async def test_an_undo_button_takes_back_its_own_change_once(any_talk):
    talk = any_talk
    await talk.ok("edit backup 0 4 * * *")
    moved = await talk.ok("move backup to 5am")
    await talk.ok("edit 剪辑 0 1 * * *")
    assert not (await talk.press(moved, "Undo edit")).reply.refused
    assert (await talk.press(moved, "Undo edit")).reply.refused
    assert await schedules(talk, "backup", "剪辑") == ["0 4 * * *", "0 1 * * *"]

    removed = await talk.ok("remove backup")
    await talk.press(removed, "Undo remove")
    assert (await talk.press(removed, "Undo remove")).reply.refused
    assert await schedules(talk, "backup") == ["0 4 * * *"]


async def test_an_undo_button_leaves_a_job_that_has_changed_since(talk):
    moved = await talk.ok("move backup to 5am")
    await talk.ok("edit backup 0 6 * * *")
    assert (await talk.press(moved, "Undo edit")).reply.code == "job.changed_since"


async def test_undo_that_after_a_pause_does_not_reach_an_older_edit(any_talk):
    talk = any_talk
    await talk.ok("edit 剪辑 0 1 * * *")
    await talk.ok("please pause backup")
    assert commands(await talk.asks("undo that")) == ["resume backup"]
    await talk.ok("yes")
    assert not await talk.paused()
    assert await schedules(talk, "剪辑") == ["0 1 * * *"]


@pytest.mark.parametrize("text", ["undo", "undo that"])
async def test_undo_in_reply_to_a_change_means_that_job(talk, text):
    first = await talk.ok("edit backup 0 4 * * *")
    await talk.ok("edit 剪辑 0 1 * * *")
    await talk.ok(text, quote=Quote(text=first.reply.text))
    assert await schedules(talk, "backup", "剪辑") == ["0 3 * * *", "0 1 * * *"]


async def test_snooze_in_reply_to_an_alert_means_that_alert(talk, feishu):
    await talk.start(toml=SKILLS, **feishu.env)
    for name in ("剪辑", "备份"):
        await talk.fails(await talk.row(name))
        await talk.passes(120)
    first = await feishu.wait_for("剪辑 T1", chat=OPS.partition(":")[2])
    assert (await talk.ok("snooze 1h", quote=Quote(first.id))).reply.data["id"] == "A1"
    await talk.asks("snooze 1h", quote=Quote(text="lunch?"))
    assert (await talk.ok("snooze 1h")).reply.data["id"] == "A2"


@pytest.mark.parametrize("text", ["删除备份", "把备份停一下"])
async def test_an_answer_that_may_be_a_text_or_a_request_is_asked_about(talk, text):
    await talk.asks("明天早上8点提醒我")
    await talk.asks(text)
    assert len((await talk.ok("list")).reply.data) == 4 and not await talk.paused()


async def test_a_new_reminder_is_not_the_text_of_an_earlier_one(talk):
    await talk.asks("明天早上8点提醒我")
    await talk.asks("明天早上9点提醒我")
    [understood] = (await talk.ok("明天早上10点提醒我开会")).understood
    job = await talk.row(understood.job)
    assert (job.schedule, job.params) == ("明天早上10点", {"text": "开会"})


async def test_a_length_is_kept_between_two_seconds(talk):
    await talk.passes(0.4)
    assert commands(await talk.ok("把备份停两个小时")) == ["暂停 备份 2小时"]


async def test_the_question_says_that_it_makes_an_admin(talk):
    assert "every job" in (await talk.asks("make @feishu:ou_ann an admin")).reply.text


async def test_undo_in_reply_to_a_removal_brings_that_job_back(talk):
    removed = await talk.ok("remove backup")
    await talk.ok("edit 剪辑 0 1 * * *")
    await talk.ok("undo", quote=Quote(text=removed.reply.text))
    assert await schedules(talk, "backup", "剪辑") == ["0 3 * * *", "0 1 * * *"]


async def test_a_reminder_is_known_by_its_quoted_text_and_can_be_called_done(talk, feishu):
    await talk.start(toml=SKILLS, **feishu.env)
    for name, text in (("剪辑", "关窗"), ("备份", "喝水")):
        await talk.post("say", await talk.task(await talk.row(name), "succeeded"), text=text)
        await talk.passes(120)
        await feishu.wait_for(text)

    async def read(text, quote=None):
        return commands(await talk.say(text, quote=quote, dry_run=True))

    first = Quote(text="**关窗**\n@Ann")
    assert await read("1小时后再提醒我", first) == ["稍后 T1 1小时"]
    assert await read("snooze 5m", first) == ["snooze T1 5m"]
    assert await read("搞定了", first) == ["确认 T1"]
    assert await read("做完了") == ["确认 T2"]
    assert await read("done, thanks") == ["ack T2"]
    assert "确认 T2" not in await read("做完了吗")


@pytest.mark.parametrize("text", ["pause nosuchjob", "please pause the invoices"])
async def test_a_name_that_is_not_known_never_stands_for_the_last_job(talk, text):
    await talk.ok("show backup")
    assert not any(each.job for each in (await talk.say(text)).understood)
    assert not (await talk.say("yes")).understood


async def test_the_buttons_of_several_commands_say_their_job(talk):
    answer = await talk.ok("pause backup\npause 剪辑")
    assert buttons(answer) == {"Resume backup": "resume backup", "Resume 剪辑": "resume 剪辑"}
