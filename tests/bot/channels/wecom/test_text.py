import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.channels.wecom.drawing import card, card_buttons, escape, markdown
from bot.channels.wecom.messages import without_mention
from bot.reply import Button, Reply, Section
from tests.fakes.wecom import acceptable, read, tokens

PIECES = [
    *"*_`~<>[]()#|-=+:!&\\ \n\ra1名",
    "    ",
    "<@all>",
    "<font>",
    "](",
    "http://a.example",
    "&amp;",
    "1. ",
]
PLAIN = {"paragraph_open", "paragraph_close", "text", "code_inline", "softbreak", "hardbreak"}


@pytest.mark.parametrize(
    ("text", "name", "group", "command"),
    [
        ("@值班助手\u2005暂停备份", "", True, "暂停备份"),
        ("暂停备份@值班助手", "", True, "暂停备份"),
        ("@cronbeat列表", "", True, "列表"),
        ("list@cronbeat", "", True, "list"),
        ("pause @ops a", "", True, "pause a"),
        ("@ops allow @bob", "", True, "allow @bob"),
        ("allow @bob @ops", "", True, "allow @bob"),
        ("@bob @Cron Beat list", "Cron Beat", True, "@bob list"),
        ("add a @ops @daily mail to=a@b.example", "", True, "add a @daily mail to=a@b.example"),
        ("@ops run a to=me@cronbeat", "", True, "run a to=me@cronbeat"),
        ("allow @bob", "", False, "allow @bob"),
        ("@ops list", "", False, "list"),
    ],
)
def test_only_the_bots_mention_is_dropped(text, name, group, command):
    assert without_mention(text, name, group=group) == command


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_shown_and_none_is_markup(text):
    escaped = escape(text)
    assert {token.type for token in tokens(escaped)} <= PLAIN
    assert "<@" not in escaped
    assert "<font" not in escaped
    assert "](" not in escaped
    assert unicodedata.normalize("NFKC", read(escaped)).split() == text.split()


@pytest.mark.parametrize(
    "text", ["add n */5 2 * * * video_auto_editor crf=20", "https://a.example/hooks/a?k=_x-_y_", "每天*两次*"]
)
def test_commands_and_addresses_can_be_copied_back(text):
    assert read(escape(text)) == text


def test_everyone_is_never_mentioned():
    assert "@" not in escape("@all 请@所有人 <@all> <@bob>").replace("＜@bob", "")


def test_a_reply_is_cut_by_bytes_to_fit_a_webhook():
    output = Section("* 长\n" * 5000 + "the cause", output=True)
    reply = Reply("T1", [Section("batch 7"), output], "bad", link=Button("Open", "https://cron.example/"))
    text = markdown(reply, limit=4096)
    assert 3000 < len(text.encode()) <= 4096
    assert text.startswith("🔴 **T1**\n\nbatch 7\n\n> …")
    assert text.endswith("> the cause\n\n[Open](https://cron.example/)")


def test_a_card_holds_six_buttons_that_can_be_told_apart_and_keeps_the_next_page():
    pauses = [Button("Pause", f"pause j{n}") for n in range(9)]
    buttons = [Button("Long", "x" * 2000), pauses[0], *pauses, Button("Next", "list 2")]
    drawn = card("jobs", card_buttons(Reply("jobs", [Section("", buttons)]))[0])
    assert acceptable(drawn)
    assert [each["text"] for each in drawn["button_list"]] == [*(f"pause j{n}" for n in range(5)), "Next"]
    assert card_buttons(Reply("jobs")) == ([], "")
