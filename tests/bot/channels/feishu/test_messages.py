import json

import pytest

from bot.channels.feishu.messages import from_click, from_message
from tests.fakes.feishu import BOT, FakeFeishu

ME, BOB = {"key": "@_user_1", "id": {"open_id": BOT}}, {"key": "@_user_10", "id": {"open_id": "ou_bob"}}
AT_ME = {"tag": "at", "user_id": "@_user_1"}


def read(kind, content, mentions=(ME, BOB)):
    event = FakeFeishu().message("", message_type=kind, content=json.dumps(content), mentions=mentions)
    return from_message(event["event"], BOT)


def text(words, *style):
    return {"tag": "text", "text": words, "style": style}


@pytest.mark.parametrize(
    ("typed", "command"),
    [
        ("@_user_1 add a */5 * * * * b", "add a */5 * * * * b"),
        ("暂停备份@_user_1", "暂停备份"),
        ("@_all @_user_1 allow@_user_10", "allow @feishu:ou_bob"),
        ("@_user_1 run a text=@_user_7", "run a text=@_user_7"),
        ("@_user_1 u=[https://a.example/x_(y)](https://a.example/x_(y))", "u=https://a.example/x_(y)"),
        ("@_user_1 to=[a@b.example](mailto:a@b.example)", "to=a@b.example"),
        ("@_user_1 f=[run.sh](http://run.sh/)", "f=run.sh"),
        ("@_user_1 u=[周报](https://docs.example/d/1)", "u=https://docs.example/d/1"),
        ("@_user_1 text=a[0](b)", "text=a[0](b)"),
    ],
)
def test_text(typed, command):
    assert read("text", {"text": typed}).text == command


@pytest.mark.parametrize(
    ("post", "command", "styled"),
    [
        ({"title": "", "content": [[AT_ME, text(" list")]]}, "list", False),
        ({"zh_cn": {"title": "列表", "content": [[AT_ME]]}}, "列表", False),
        ({"content": [[AT_ME], [{"tag": "code_block", "text": "explain * * *\n"}]]}, "explain * * *", False),
        ({"content": [[text("add a 0 2 "), text(" ", "italic"), AT_ME]]}, "add a 0 2", True),
        ({"content": [[AT_ME, text("list", "underline"), {"tag": "img"}]]}, "list", False),
        ({"content": [[text("f="), {"tag": "a", "text": "a.sh", "href": "http://a.sh"}]]}, "f=a.sh", False),
        ({"content_v2": [[{"tag": "md", "text": "@_user_1 list"}]]}, "list", False),
    ],
)
def test_rich_text(post, command, styled):
    incoming = read("post", post)
    assert (incoming.text, incoming.styled) == (command, styled)


def test_a_picture_for_the_bot_is_an_empty_command():
    assert read("image", {"image_key": "img_1"}).text == ""


def test_messages_for_others_and_from_bots_are_ignored():
    assert read("text", {"text": "@_user_10 list"}, [BOB]) is None
    assert read("text", {"text": "@_all list"}, None) is None
    event = FakeFeishu().message("list")["event"]
    event["sender"]["sender_type"] = "app"
    assert from_message(event, BOT) is None


@pytest.mark.parametrize("value", ["pause", None, {"command": 1}, {}])
def test_a_click_on_a_button_that_is_not_ours_is_ignored(value):
    assert from_click({"action": {"value": value}}, "ev") is None
