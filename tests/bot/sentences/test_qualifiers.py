"""A word that belongs to a reminder's time is never left in its text."""

import pytest

from bot.sentences import read
from tests.bot.sentences.test_reading import SCENE, said


@pytest.mark.parametrize(
    ("sentence", "outcome", "text"),
    [
        ("提醒我明天8点前完成报告", "confirm", "完成报告"),
        ("提醒我明天8点之前交报告", "confirm", "交报告"),
        ("提醒我明天8点以前完成报告", "confirm", "完成报告"),
        ("提醒我明天8点后打电话", "confirm", "打电话"),
        ("提醒我明天8点以后打电话", "confirm", "打电话"),
        ("明天8点前提醒我交报告", "confirm", "交报告"),
        ("提醒我明天8点左右打电话", "act", "打电话"),
        ("提醒我明天8点前后打电话", "act", "打电话"),
        ("提醒我明天8点前往机场", "act", "前往机场"),
        ("提醒我十分钟后打电话", "act", "打电话"),
        ("今晚8点提醒我明天9点前交报告", "act", "明天9点前交报告"),
        ("remind me by 5pm to pay", "confirm", "pay"),
        ("remind me tomorrow before 5pm to pay", "confirm", "pay"),
        ("remind me about 5pm to pay", "confirm", "pay"),
        ("remind me to pay around 5pm", "act", "pay"),
        ("remind me to pay by 5pm", "confirm", "pay by 5pm"),
    ],
)
def test_the_text_is_whole_and_a_limit_is_asked_about(sentence, outcome, text):
    reading = read(sentence, SCENE)
    assert (reading.outcome, reading.commands[0].text.partition("text=")[2]) == (outcome, text)


def test_a_qualifier_alone_is_no_text():
    assert said(read("明天8点前提醒我", SCENE)) == "ask text for add"
