import json

import pytest

from bot.channels.feishu.cards import draw
from bot.reply import Button, Reply, Section
from tests.fakes.feishu_cards import acceptable, elements, read

HOSTILE = '<at id=all></at> **b** [x](http://a.example) <font color="red"> 0 2 * * *'
PAUSE, PAGE = Button("Pause", "pause a"), Button("Open", "https://cron.example/")


def test_users_text_is_only_ever_plain_text():
    card = draw(Reply(HOSTILE, [Section(HOSTILE, [Button(HOSTILE, "list")]), Section(HOSTILE, output=True)]))
    assert acceptable(card)
    assert read(card) == ("\n".join([HOSTILE] * 3), [(HOSTILE, "list")])
    assert {each["tag"] for each in elements(card) if "content" in each} == {"plain_text"}


def test_a_lock_screen_shows_the_start_of_the_text_and_never_the_link():
    def summary(reason):
        reply = Reply("夜间剪辑 T7", [Section(f"批次 2\n原因：{reason}")], link=PAGE)
        return draw(reply)["config"]["summary"]["content"]

    assert summary("磁盘已满") == "夜间剪辑 T7\n批次 2\n原因：磁盘已满"
    assert 295 < len(summary("磁盘已满" * 1000).encode()) <= 300


def test_a_webhook_card_keeps_only_the_link():
    card = draw(Reply("t", [Section("s", [PAUSE])], link=PAGE), buttons=False)
    assert read(card)[1] == [("Open", "https://cron.example/")]


@pytest.mark.parametrize("filler", ["x", "长", '"\\', "😀", "\n"])
def test_long_output_keeps_its_end_and_spares_the_rest(filler):
    output = Section("start" + filler * 40_000 + "the cause", output=True)
    card = draw(Reply("T1", [Section("batch 7"), output, Section("last", [PAUSE])]))
    text, buttons = read(card)
    assert text.startswith("T1\nbatch 7\n…")
    assert text.endswith("the cause\nlast")
    assert text.count(filler) > 1000
    assert buttons == [("Pause", "pause a")]
    assert len(json.dumps(card)) <= 18_000


@pytest.mark.slow
@pytest.mark.parametrize(("count", "last"), [(50, "job 49"), (5000, "…")])
def test_many_sections_stay_within_the_limits(count, last):
    card = draw(Reply("jobs", [Section(f"job {n}", [PAUSE] * 2) for n in range(count)], link=PAGE))
    assert acceptable(card)
    assert len(json.dumps(card)) <= 18_000
    assert read(card)[0].startswith("jobs\njob 0\njob 1\n")
    assert read(card)[0].endswith(last)


@pytest.mark.parametrize("title", ["很长的标题" * 30, "two\nlines"])
def test_a_title_too_long_for_the_header_is_still_shown_whole(title):
    assert title in read(draw(Reply(title)))[0]


def test_the_fake_refuses_what_schema_2_refuses():
    card = draw(Reply("t", [Section("s")]))
    (div,) = card["body"]["elements"]
    for wrong in ([{"tag": "note"}], [{"tag": "action"}], [div | {"colour": "red"}], [div] * 100):
        assert not acceptable(card | {"body": {"elements": wrong}})
