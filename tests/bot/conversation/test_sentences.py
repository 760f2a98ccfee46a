"""Sentences, carried out by the real commands."""

import re
from pathlib import Path

import pytest

from bot import conversation
from bot.channels.base import ChatOpened
from bot.locales import Translator
from bot.reply import EVERYONE, Mention
from storage import people
from tests.bot.conversation.conftest import ANN, BOB, BOSS, LOBBY, OPS, SALES, STRANGER, buttons, commands


async def test_a_change_is_shown_in_its_short_form_and_recorded_under_its_sender(talk):
    answer = await talk.ok("把备份停一下", by=ANN)
    assert answer.understood == [conversation.UnderstoodCommand("pause", "备份", "暂停 备份")]
    assert "对应命令：暂停 备份" in answer.reply.text and "恢复 备份" in answer.reply.text
    assert await talk.paused() == {"备份"}
    job = await talk.row("备份")
    [change] = await talk.runtime.store.read(lambda: people.changes_of(job.id, 1))
    assert (change.verb, change.sender, change.chat) == ("pause", ANN, OPS)


@pytest.mark.parametrize(
    ("sentence", "way_back"),
    [
        ("please pause the backup until friday", "resume backup"),
        ("move backup to 5am", "undo"),
        ("skip the next two runs of backup", "skip backup 0"),
        ("mute the backup alerts for 2 hours", "mute backup off"),
        ("please rename backup to archive", "undo"),
        ("remind me in 20 minutes to stretch", "remove stretch"),
    ],
)
async def test_the_way_back_leads_back(talk, sentence, way_back):
    before = (await talk.ok("list")).reply.text
    answer = await talk.ok(sentence)
    assert (await talk.ok("list")).reply.text != before
    assert way_back in answer.reply.text
    assert way_back in [command.partition(" change=")[0] for command in buttons(answer).values()]
    await talk.ok(way_back, exact=True)
    assert (await talk.ok("list")).reply.text == before


@pytest.mark.slow
async def test_every_command_that_the_grammar_writes_is_one_that_the_verbs_read(talk):
    await talk.ok("add 数据同步 0 * * * * copy")
    await talk.ok("add sales-report 0 9 * * 1 copy")
    lines = (Path(__file__).parents[1] / "sentences/cases.txt").read_text(encoding="utf-8").splitlines()
    sentences = [line.partition("  =>  ")[0] for line in lines if "=>  act" in line or "=>  confirm" in line]
    sentences = [each for each in sentences if "video_auto_editor" not in each]
    # They are about what has not happened here.
    not_now = (
        "task.never_ran",
        "task.unknown",
        "task.no_history",
        "job.nothing_to_undo",
        "sentence.not_next",
        "alert.",
        "unusual.",
    )
    assert len(sentences) > 100
    for sentence in sentences:
        answer = await talk.say(sentence, dry_run=True)
        reply = answer.reply
        assert answer.asks or not reply.refused or reply.code.startswith(not_now), (sentence, reply.text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("edit backup 0 25 * * *", "25"),
        ("add tea 0 25 * * * remind text=Tea", "25"),
        ("add tea daily at 9am remnd", "remind"),
        ("add tea daily at 9am", "skill"),
        ("add tea daily at 9am remind drink it", "text="),
        ("edit backup every blursday", "blursday"),
        ("pause backup 2x", "2x"),
        ("pause nothing-like-it", "nothing-like-it"),
        ("task T999", "T999"),
        ("alerts nosuch", "nosuch"),
        ("lsit", "list"),
        ("help puase", "pause"),
    ],
)
async def test_a_commands_own_refusal_is_kept_where_it_names_the_mistake(talk, text, says):
    typed, pressed = await talk.say(text), await talk.say(text, exact=True)
    assert typed.reply.refused and not typed.asks and says in typed.reply.text
    assert typed.reply.text == pressed.reply.text


async def test_a_misspelt_name_is_asked_about(talk):
    answer = await talk.asks("pause bakcup")
    assert answer.reply.title == "Did you mean backup?" and answer.reply.refused
    assert not await talk.paused()
    await talk.ok("yes")
    assert await talk.paused() == {"backup"}


async def test_a_button_is_never_read_as_a_sentence(talk):
    for text in ("把备份停一下", "pause the backup", "yes"):
        answer = await talk.say(text, exact=True)
        assert answer.reply.refused and not answer.asks
    assert not await talk.paused()


async def test_a_filter_stays_one_but_a_sentence_about_the_list_is_not_one(talk):
    assert len((await talk.ok("list all my jobs")).reply.data) == 4
    assert (await talk.ok("list zebra")).reply.data == []
    assert (await talk.ok("list paused")).reply.data == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "text", ["不要删除备份", "要不要暂停备份", "should I pause backup?", "谢谢", "thanks!", "好", "你好"]
)
async def test_what_asks_for_nothing_changes_nothing_and_is_no_error(talk, text):
    answer = await talk.say(text)
    assert not (answer.reply.refused or answer.asks or answer.understood)
    assert await talk.row("备份") and not await talk.paused()


@pytest.mark.parametrize("text", ["frobnicate", "中午大家想去哪家店吃饭", "backup purple monkey dishwasher"])
async def test_what_is_not_understood_gets_harmless_buttons(talk, text):
    answer = await talk.say(text)
    assert answer.reply.refused and 2 <= len(buttons(answer)) <= 3
    for label in buttons(answer):
        [understood] = (await talk.press(answer, label)).understood
        assert understood.verb in ("list", "status", "help", "show", "tasks")


async def test_a_question_about_a_skip_says_which_run_it_would_be(talk):
    answer = await talk.asks("skip two backups")
    assert "2027-03-02 03:00" in answer.reply.text


async def test_skipping_a_run_that_is_not_the_next_is_refused(talk):
    answer = await talk.say("skip backup on saturday")
    assert answer.reply.code == "sentence.not_next" and not answer.asks


@pytest.mark.slow
async def test_a_members_sentence_tells_nothing_of_another_chats_jobs(talk):
    for text in (
        "pause bakcup",
        "please pause the backup",
        "what jobs are there",
        "pause it",
        "why did backup fail",
    ):
        answer = await talk.say(text, by=ANN, chat=SALES)
        other = await talk.say(text.replace("backup", "zzqqxx"), by=ANN, chat=SALES)
        assert answer.reply.text == other.reply.text.replace("zzqqxx", "backup")
        assert not [each for each in answer.understood if each.job]
    assert not await talk.paused()


async def test_a_stranger_gets_one_answer_whatever_they_ask(talk):
    texts = (
        "please pause the backup",
        "could you delete bakcup",
        "what failed last night",
        "remind me at 5pm to go",
    )
    answers = [await talk.say(text, by=STRANGER, chat=LOBBY) for text in texts]
    [said] = {answer.reply.text for answer in answers}
    assert STRANGER in said and "backup" not in said
    assert all(answer.reply.refused and not answer.asks for answer in answers)


async def test_a_lack_of_rights_is_said_at_once_and_not_asked_about(talk):
    answer = await talk.say(f"make @{BOB} an admin", by=ANN, mentions=(Mention(BOB, "Bob"),))
    assert answer.reply.code == "command.admins_only" and not answer.asks


async def test_a_reminder_needs_no_name_and_keeps_its_lines_as_text(talk):
    answer = await talk.ok("半小时后提醒我取快递", by=ANN, sender_name="小安")
    job = await talk.row(answer.understood[0].job)
    assert (job.skill, job.params, job.mentions) == (
        "remind",
        {"text": "取快递"},
        [{"id": ANN, "name": "小安"}],
    )

    await talk.asks("remind me tomorrow at 9am to do these\nremove backup\nlimit=3")
    [understood] = (await talk.ok("yes")).understood
    assert (await talk.row(understood.job)).params == {"text": "do these\nremove backup\nlimit=3"}
    assert await talk.row("backup")


async def test_only_real_mentions_stay_mentions_also_across_a_question(talk):
    await talk.asks(f"提醒 @{BOB} 交周报", mentions=(Mention(BOB, "小王"),))
    answer = await talk.say("每周五下午5点")
    answer = await talk.ok("好") if answer.asks else answer
    job = await talk.row(answer.understood[0].job)
    assert job.mentions == [{"id": BOB, "name": "小王"}] and BOB not in job.params["text"] + answer.reply.text

    real = await talk.ok("每天18点提醒 @all 写日志", mentions=(EVERYONE,))
    assert (await talk.row(real.understood[0].job)).mentions == [{"id": "all", "name": ""}]
    typed = await talk.ok("每天19点提醒 @all 关灯")
    assert not (await talk.row(typed.understood[0].job)).mentions


async def test_a_chat_is_welcomed_once(talk):
    opened = ChatOpened("feishu:oc_new", BOSS, direct=False)
    assert "remind me" in (await conversation.welcome(talk.runtime, opened)).text
    await talk.start()
    assert await conversation.welcome(talk.runtime, opened) is None
    assert await conversation.welcome(talk.runtime, ChatOpened(OPS, BOSS, direct=False)) is None
    for_a_stranger = await conversation.welcome(talk.runtime, ChatOpened(LOBBY, STRANGER, direct=True))
    assert f"allow {STRANGER}" in for_a_stranger.text


async def test_a_dry_run_changes_and_remembers_nothing(talk):
    assert commands(await talk.ok("把备份停一下", dry_run=True, id="same")) == ["暂停 备份"]
    assert commands(await talk.ok("pause backup", dry_run=True)) == ["pause backup"]
    await talk.asks("把备份删掉", dry_run=True)
    assert not (await talk.say("好")).understood
    assert commands(await talk.asks("pause it")) == ["pause"]
    assert await talk.row("备份") and not await talk.paused()

    await talk.asks("把备份删掉", id="same")
    assert commands(await talk.ok("好", dry_run=True)) == ["删除 备份"]
    assert await talk.row("备份")
    await talk.ok("好")
    assert not await talk.row("备份")


async def test_the_api_tells_how_it_read_a_message(world):
    await world.start()

    async def post(text, **more):
        response = await world.http.post("/chat", json={"text": text, **more})
        return await response.json()

    added = await post("add backup 0 3 * * * digest")
    assert added["understood"] == [{"verb": "add", "job": "backup", "command": "add backup 0 3 * * * digest"}]
    asked = await post("把backup删了吧")
    assert asked["asks"] and asked["understood"] == [
        {"verb": "remove", "job": "backup", "command": "删除 backup"}
    ]
    assert not (await post("好", dry_run=True))["asks"]
    assert "dry_run" in (await post("好", dry_run="no"))["error"]
    assert len(await world.data("list")) == 1
    assert "error" not in await post("好") and await world.data("list") == []


@pytest.mark.parametrize("verb", ["help", "帮助"])
async def test_the_short_help_works_when_pasted_line_by_line(talk, verb):
    page = (await talk.ok(verb)).reply.text
    examples = re.findall(r"(?m)^  (\S.*)", page)
    assert len(examples) > 4 and len(page.splitlines()) < 12
    for line in examples:
        await talk.ok(line)


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("code", ["service.tour", "sentence.examples"])
async def test_the_greetings_examples_work(talk, code, lang):
    await talk.ok("add demo manual copy")
    examples = re.findall(r"(?m)^  (\S.*)", Translator(lang, "UTC", 0)(code))
    assert len(examples) > 1
    for line in examples:
        await talk.ok(line)


async def test_the_manuals_sentences_give_the_verbs_that_it_says(talk):
    page = (Path(__file__).parents[3] / "docs/sentences.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| (.+) \| (.+) \| `(\w+)` \|$", page)
    assert len(rows) > 5
    for *sentences, verb in rows:
        for sentence in sentences:
            assert [each.verb for each in (await talk.ok(sentence, dry_run=True)).understood] == [verb], (
                sentence
            )
