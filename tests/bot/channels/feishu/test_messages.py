import json

import pytest

from bot.channels.feishu.messages import from_click, from_message
from bot.reply import EVERYONE, Mention
from tests.fakes.feishu import BOT, FakeFeishu

ME, BOB = {"key": "@_user_1", "id": {"open_id": BOT}}, {"key": "@_user_10", "id": {"open_id": "ou_bob"}}
AT_ME = {"tag": "at", "user_id": "@_user_1"}


def read(kind, content, mentions=(ME, BOB)):
    event = FakeFeishu().message("", message_type=kind, content=json.dumps(content), mentions=mentions)
    return from_message(event["event"], BOT)


def md(words):
    return {"tag": "md", "text": words}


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
        ({"content_v2": [[md("@_user_1 list")]]}, "list", False),
        ({"title": "周报", "content": [[AT_ME, text("list")]]}, "list", False),
        ({"content": [[{"tag": "at", "user_id": BOT}, text("list")]]}, "list", False),
        ({"en_us": {"content": [[text("0 "), text("/5 ", "bold")]]}}, "0 /5", True),
        (
            {"content": [[{"tag": "a", "text": "a.sh", "href": "http://a.sh", "style": ["bold"]}]]},
            "a.sh",
            True,
        ),
        ({"content": [[text("0 /5")]], "content_v2": [[text("0 /5", "italic")]]}, "0 /5", True),
        ({"content": [[text("0 /5")]], "content_v2": [[md("0 */5*")]]}, "0 /5", True),
        ({"content_v2": [[md("0 **/5**")]]}, "0 **/5**", True),
        ({"content_v2": [[md("0 _/5_")]]}, "0 _/5_", True),
        ({"content_v2": [[md("add a_b_c */5 */2 * * * x")]]}, "add a_b_c */5 */2 * * * x", False),
        ({"content_v2": [[md("`*a*`")]]}, "`*a*`", False),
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


def test_style_tags_in_a_text_message_mark_it_as_styled():
    assert read("text", {"text": "@_user_1 0 <i>/5 </i> * * *"}).styled
    assert not read("text", {"text": "@_user_1 0 */5 * * * *"}).styled


def test_a_private_chat_is_direct():
    event = FakeFeishu().message("pair 1", direct=True, chat_type="private")["event"]
    assert from_message(event, None).direct


@pytest.mark.parametrize(
    ("ids", "sender"),
    [({"union_id": "on_a", "user_id": "7"}, "feishu:on_a"), ({"user_id": "7"}, "feishu:user-7")],
)
def test_a_sender_without_an_open_id_is_still_named(ids, sender):
    event = FakeFeishu().message("whoami")["event"]
    event["sender"]["sender_id"] = ids
    assert from_message(event, BOT).sender == sender


def test_real_mentions_come_with_their_names():
    event = FakeFeishu().message("提醒@小王 和@all 交周报", at={"小王": "ou_wang", "all": "all"})["event"]
    incoming = from_message(event, BOT)
    assert incoming.text == "提醒 @feishu:ou_wang 和 @all 交周报"
    assert incoming.mentions == (Mention("feishu:ou_wang", "小王"), EVERYONE)
    assert incoming.with_names(incoming.text, "zh").split() == ["提醒", "@小王", "和", "@所有人", "交周报"]


def test_real_mentions_in_a_post():
    nodes = [AT_ME, text("hi"), {"tag": "at", "user_id": "ou_bob"}, {"tag": "at", "user_id": "@_all"}]
    assert read("post", {"content": [nodes]}).mentions == (Mention("feishu:ou_bob"), EVERYONE)


def test_typed_text_is_not_a_mention():
    typed = "@feishu:ou_bob @all @所有人 @_allow @_user_7 <at id=all></at>"
    incoming = read("text", {"text": f"@_user_1 {typed}"}, [ME])
    assert (incoming.with_names(incoming.text, "en"), incoming.mentions) == (typed, ())
    assert read("post", {"content": [[AT_ME, text("@_all @_user_10")]]}).mentions == ()
    assert from_message(FakeFeishu().message("a @_all", direct=True)["event"], None).mentions == ()
