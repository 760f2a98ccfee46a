"""Sentences and the exact commands that they give. The clock stands at 10:00 on a Wednesday."""

import json
import random
import subprocess
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from bot.commands.parser import from_text
from bot.sentences import Cause, JobNames, MissingDetail, Outcome, Scene, Slot, answer, read
from bot.sentences.words import WORDS
from scheduler.config.names import check_name
from scheduler.schedules import parse

TZ = "Asia/Shanghai"
NOW = datetime(2026, 3, 11, 10, tzinfo=ZoneInfo(TZ)).timestamp()
JOBS = {
    "备份": "0 4 * * *",
    "剪辑": "0 2 * * *",
    "日报": "0 18 * * 1-5",
    "数据同步": "0 * * * *",
    "backup": "0 3 * * *",
    "sales-report": "0 9 * * 1",
}
HARMLESS = {"list", "show", "status", "tasks", "task", "logs", "why", "plan", "alerts", "skills", "help"}
HARMLESS |= {"doctor", "explain", "digest", "whoami"}


def schedule_of(name):
    return parse(JOBS.get(name, "0 9 * * *"), tz=TZ, anchor=NOW)


SCENE = Scene(JobNames(JOBS), NOW, TZ, skills=["remind", "video_auto_editor"], schedule_of=schedule_of)
AFTER_ALERT = replace(SCENE, job="剪辑", task="T7", alert="A3")
CLIENTS = replace(SCENE, names=JobNames([*JOBS, "客户甲", "客户乙", "喝水"]))


def said(reading):
    """A reading in the form that `cases.txt` gives it."""
    if reading.question:
        return f"ask {reading.question.slot} for {reading.question.verb}"
    if reading.outcome in (Outcome.ACT, Outcome.CONFIRM):
        return f"{reading.outcome} " + " ; ".join(command.text for command in reading.commands)
    return str(reading.outcome)


def changes(reading):
    return [command for command in reading.commands if command.verb not in HARMLESS]


def lines(name):
    text = Path(__file__).with_name(name).read_text(encoding="utf-8")
    return [line for line in text.splitlines() if line and not line.startswith("#")]


@pytest.mark.slow
def test_requests_give_their_commands():
    expected = dict(line.split("  =>  ") for line in lines("cases.txt"))
    assert {text: said(read(text, SCENE)) for text in expected} == expected


def test_what_is_no_request_proposes_no_change():
    assert [text for text in lines("no_requests.txt") if changes(read(text, SCENE))] == []


def test_what_is_no_request_makes_no_change_when_it_stands_for_a_job():
    readings = {text: read(text, AFTER_ALERT) for text in lines("no_requests.txt")}
    assert [text for text, each in readings.items() if each.outcome is Outcome.ACT and changes(each)] == []


@pytest.mark.parametrize("kind", ["not", "doubt", "if", "hearsay", "someone", "past", "someday"])
def test_no_word_of_these_kinds_lets_a_change_through(kind):
    for word in (word for word, kinds in WORDS.items() if kind in kinds):
        orders = (
            ["pause backup", "run backup"] if word.isascii() else ["暂停备份", "把剪辑改到三点", "重试T4"]
        )
        for order in orders:
            reading = read(f"{word} {order}", SCENE)
            assert not (reading.outcome is Outcome.ACT and changes(reading)), (word, order)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("不要删除备份", Cause.NEGATED),
        ("should I pause backup?", Cause.WONDERING),
        ("老板说把日报停了", Cause.STATEMENT),
        ("删除备份的旧文件", Cause.OFF_TOPIC),
        ("磁盘满了，剪辑先暂停", Cause.LEFT_OVER),
        ("把被份停一下", Cause.NEAR),
        ("赞停剪辑", Cause.NEAR),
        ("删掉日报", Cause.DESTRUCTIVE),
        ("全部暂停", Cause.SEVERAL),
        ("周五的日报跳过", Cause.NOT_NEXT),
        ("十分钟后暂停备份", Cause.UNSUPPORTED),
        ("今天早上8点提醒我开会", Cause.BAD_TIME),
    ],
)
def test_it_says_why_it_does_not_simply_act(text, cause):
    reading = read(text, SCENE)
    assert reading.outcome is not Outcome.ACT
    assert reading.cause is cause


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("重试一下", "act 重试 T7"),
        ("知道了", "act 确认 A3"),
        ("got it", "act ack A3"),
        ("把它停一下", "act 暂停 剪辑"),
        ("停一下", "confirm 暂停 剪辑"),
        ("stop it", "confirm pause 剪辑"),
        ("mute it for 2 hours", "act mute 剪辑 2h"),
        ("十分钟后再提醒我", "act 稍后 A3 10分钟"),
        ("snooze 1h", "act snooze A3 1h"),
        ("为什么", "act 诊断 剪辑"),
        ("看下日志", "act 日志 T7"),
        ("cancel it", "confirm cancel T7"),
        ("暂停备份", "act 暂停 备份"),
    ],
)
def test_it_means_what_the_chat_last_spoke_of(text, expected):
    assert said(read(text, AFTER_ALERT)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("把客户开头的任务都停一下", "confirm 暂停 客户*"),
        ("暂停所有客户任务", "confirm 暂停 客户*"),
        ("把客户*停一下", "confirm 暂停 客户*"),
        ("把客户停一下", "ask job for pause"),
        ("取消喝水的提醒", "confirm 删除 喝水"),
        ("喝水提醒改到十点", "act 修改 喝水 10:00"),
        ("每天8点提醒我喝水", "act 添加 喝水-2 每天 08:00 remind text=喝水"),
    ],
)
def test_names_that_share_a_piece_and_reminders_that_exist(text, expected):
    assert said(read(text, CLIENTS)) == expected


@pytest.mark.parametrize(
    ("outcome", "texts"),
    [
        (Outcome.YES, ["好", "好的，谢谢", "是", "Yes please", "OK!", "确认"]),
        (Outcome.NO, ["不", "算了吧", "不用了", "nope", "never mind", "取消"]),
        (Outcome.THANKS, ["谢谢", "謝謝啦🙏", "thank you!", "知道了"]),
        (Outcome.GREETING, ["你好", "在吗", "hello"]),
    ],
)
def test_small_talk(outcome, texts):
    assert {text: read(text, SCENE).outcome for text in texts} == dict.fromkeys(texts, outcome)


@pytest.mark.parametrize(
    ("first", "replies", "expected"),
    [
        ("暂停两小时", ["备份"], "act 暂停 备份 2小时"),
        ("暂停两小时", ["被份"], "confirm 暂停 备份 2小时"),
        ("删掉吧", ["日报"], "confirm 删除 日报"),
        ("别再报警了", ["剪辑", "一个小时"], "act 静音 剪辑 1小时"),
        ("明天提醒我交报告", ["下午三点"], "act 添加 交报告 明天 下午三点 remind text=交报告"),
        ("今天早上8点提醒我开会", ["明天早上8点"], "act 添加 开会 明天早上8点 remind text=开会"),
        (
            "remind me",
            ["in 5 minutes", "Check the oven"],
            "act add check-oven in 5 minutes remind text=Check the oven",
        ),
        ("改下备份的时间", ["五点"], "act 修改 备份 05:00"),
        ("提醒我买菜", ["算了"], "no"),
    ],
)
def test_the_missing_thing_is_taken_from_the_next_message_after_a_restart(first, replies, expected):
    reading = read(first, SCENE)
    for reply in replies:
        stored = json.dumps(reading.question.to_json())
        reading = answer(MissingDetail.from_json(json.loads(stored)), reply, SCENE)
    assert said(reading) == expected


@pytest.mark.parametrize(("first", "reply"), [("暂停一下", "看下备份的日志"), ("提醒我买菜", "日报改到7点")])
def test_a_new_request_is_no_answer(first, reply):
    assert answer(read(first, SCENE).question, reply, SCENE) is None


def test_a_piece_of_several_names_offers_them():
    question = read("把客户停一下", CLIENTS).question
    assert (question.slot, question.choices) == (Slot.JOB, ("客户甲", "客户乙"))
    assert said(answer(question, "客户乙", CLIENTS)) == "act 暂停 客户乙"


@pytest.mark.parametrize(
    "text",
    [
        "set x=1 limit=5",
        'say "hi" tz=UTC',
        "給ＡＢＣ回電",
        "@feishu:ou_Ab1 交周报",
        "看 https://example.com/?a=1&b=2",
        "第一行\n删除 备份",
        "$(reboot) `id`",
        "all",
        "42",
        "🎂",
        "写" * 19_000,
    ],
    ids=lambda text: text[:12],
)
def test_a_reminders_text_reaches_the_command_as_typed(text):
    [command] = read(f"明天下午3点提醒我 {text}", SCENE).commands
    args = from_text(command.text)
    assert args.pairs == {"text": text}
    assert args.words == ["添加", check_name(command.job), "明天下午3点", "remind"]


@pytest.mark.parametrize(
    "text",
    [
        "remind me at 9am UTC to call",
        "remind me every day at 9am except sunday to run",
        "每天早上9点提醒我开会 持续一周",
        "@feishu:ou_1 明天9点提醒我开会",
        "pause backup for 2 hours tomorrow",
        "change backup to 5am UTC",
        "暂停备份2",
        "跳过备份0次",
        "备份暂停再恢复",
        "一会暂停备份",
        "暂停备份的时候",
        "run backup with crf=20",
    ],
)
def test_a_word_that_may_alter_the_request_is_never_passed_over(text):
    assert read(text, SCENE).outcome is not Outcome.ACT


def test_two_requests_in_one_message_keep_their_own_times():
    assert said(read("备份改到5点 剪辑改到3点", SCENE)) == "confirm 修改 备份 05:00 ; 修改 剪辑 03:00"


def test_a_reminder_knows_whether_it_is_for_the_sender():
    assert read("半小时后提醒我取快递", SCENE).reminds_sender
    assert read("明晚九点提醒我去跑步", SCENE).reminds_sender
    assert read("remind me at 5pm to leave", SCENE).reminds_sender
    assert not read("每周五下午5点提醒大家写周报", SCENE).reminds_sender


def test_a_reminders_name_avoids_jobs_that_the_sender_cannot_see():
    scene = replace(SCENE, is_taken={"开会", "开会-2"}.__contains__)
    assert read("每天早上9点提醒我开会", scene).commands[0].job == "开会-3"


def test_an_open_hour_is_settled_only_by_a_schedule_that_is_near():
    assert said(read("剪辑改到三点", SCENE)) == "act 修改 剪辑 03:00"
    assert said(read("日报改到三点", SCENE)) == "act 修改 日报 15:00"
    assert said(read("剪辑改到12点", SCENE)) == "act 修改 剪辑 00:00"
    assert read("剪辑改到八点", SCENE).outcome is Outcome.CONFIRM
    assert read("剪辑改到三点", replace(SCENE, schedule_of=lambda name: None)).outcome is Outcome.CONFIRM


@pytest.mark.slow
def test_any_jumble_of_words_is_read_and_never_destroys_without_asking():
    chance = random.Random(1)
    odd = [
        *JOBS,
        "明天",
        "今晚",
        "3点",
        "每天",
        "两小时",
        "99点",
        "2月30号",
        "5pm",
        "0分钟",
        "T4",
        "@feishu:ou_1",
        "*",
    ]
    words = [*WORDS, *odd * 40, *["删除", "cancel", "提醒我", "改到", "跳过", "rename"] * 40]
    for _ in range(1500):
        text = chance.choice(["", " "]).join(chance.choices(words, k=chance.randint(0, 6)))
        reading = read(text, chance.choice([SCENE, AFTER_ALERT]))
        if reading.outcome is Outcome.ACT:
            assert not {command.verb for command in reading.commands} & {"remove", "cancel", "ignore"}, text
            assert not any(command.job == "all" for command in reading.commands), text
        if reading.outcome is Outcome.UNREAD:
            assert len(reading.commands) in (2, 3), text
            assert not changes(reading), text


def test_importing_it_loads_no_dictionary():
    code = "import sys, bot.sentences; sys.exit('opencc' in sys.modules or 'anyascii' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[3]).returncode == 0


def test_jitter_is_as_long_as_was_said_at_any_fraction_of_a_second():
    reading = read("备份随机延迟5分钟", replace(SCENE, now=NOW + 0.4))
    assert said(reading) == "act 修改 备份 jitter=5分钟"
