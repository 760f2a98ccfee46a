import asyncio

import pytest

from bot.channels.base import Undelivered
from bot.channels.wecom.channel import WeCom
from bot.locales import Translator
from bot.reply import Button, Reply, Section
from tests.bot.channels.rig import attached, hurry
from tests.fakes.chat import until
from tests.fakes.wecom import FakeWeCom

CARD = Reply(
    "backup failed", [Section("exit 1", [Button("Pause", "pause backup"), Button("Logs", "logs T1")])]
)


@pytest.fixture
async def rig(monkeypatch):
    hurry(monkeypatch, WeCom)
    async with FakeWeCom() as fake, attached(fake) as (channel, door):
        fake.active.add(fake.group)
        await door.reaches("up")
        yield fake, channel, door


async def test_groups_and_direct_chats_are_answered_and_can_be_written_to(rig):
    fake, channel, door = rig
    assert await fake.say("list", id="m1") == "heard list"
    assert await fake.say("help", direct=True) == "heard help"
    assert [(each.sender, each.chat, each.direct) for each in door.heard] == [
        ("wecom:Admin", "wecom:wrOps", False),
        ("wecom:Admin", "wecom:dm-Admin", True),
    ]
    assert door.heard[0].id == "wecom:m1"
    await channel.send("dm-Admin", Reply("长" * 30_000), "A1")
    assert fake.posted[-1].chat == "dm-Admin" and fake.posted[-1].text.endswith("长…")


async def test_mixed_messages_and_pictures_are_answered(rig):
    fake, _, _ = rig
    items = [{"msgtype": "image"}, {"msgtype": "text", "text": {"content": "@cronbeat list"}}]
    assert await fake.say("", msgtype="mixed", mixed={"msg_item": items}) == "heard list"
    assert await fake.say("", msgtype="image", direct=True) == "heard"


async def test_frames_that_make_no_sense_do_not_end_the_link(rig):
    fake, _, door = rig
    for frame in ("[]", "{", "{}", '{"headers": {"req_id": "unknown"}}', '{"cmd": "new", "body": 1}'):
        await fake.socket.send_str(frame)
    await fake.event({"eventtype": "enter_chat"})
    assert await fake.say("list") == "heard list"
    assert (door.states, len(door.heard)) == (["connecting", "up"], 1)


async def test_a_click_updates_the_card_and_only_the_clicker_sees_a_refusal(rig):
    fake, channel, door = rig
    await channel.send(fake.group, CARD, "A1")
    door.reply = Reply("Ask an admin", refused=True)
    assert await fake.click(fake.posted[0], "Pause", user=fake.stranger) == "Ask an admin"
    door.reply = None
    assert await fake.click(fake.posted[0], "Pause") == "heard pause backup"
    await fake.wait_for("heard pause backup")
    assert len(fake.posted) == 2
    assert [each.get("userids") for each in fake.updates] == [["Stranger"], None]
    assert len(fake.updates[1]["template_card"]["button_list"]) == 2
    assert [each.sender for each in door.heard] == ["wecom:Stranger", "wecom:Admin"]


async def test_a_click_too_late_for_the_card_is_answered_in_the_chat(rig):
    fake, channel, door = rig
    await channel.send(fake.group, CARD, "A1")
    fake.update_within, door.reply = 0, Reply("Ask an admin", refused=True)
    await fake.press(fake.posted[0], "Pause")
    await fake.wait_for("Ask an admin")
    assert fake.updates == []


async def test_a_card_from_before_a_restart_still_works():
    async with FakeWeCom() as fake:
        async with attached(fake) as (_, door):
            door.reply = CARD
            card = await fake.ask("show backup")
            await until(lambda: card.buttons)
        async with attached(fake) as (_, door):
            await door.reaches("up")
            assert await fake.click(card, "Logs") == "heard logs T1"


@pytest.mark.parametrize("code", [846605, 846609])
async def test_a_refused_reply_is_sent_instead(rig, code):
    fake, _, _ = rig
    fake.fail_next = [code]
    await fake.tell("list")
    assert (await fake.wait_for("heard list")).answers is None
    assert fake.connections == (2 if code == 846609 else 1)


async def test_an_answer_outlives_the_connection_that_asked(rig):
    fake, _, door = rig
    door.open.clear()
    await fake.tell("list")
    await until(lambda: door.heard)
    fake.drop()
    await door.reaches("down")
    door.open.set()
    await fake.wait_for("heard list")
    assert fake.refusals == []


async def test_a_command_that_could_not_be_stored_is_still_answered(rig):
    fake, _, door = rig
    door.reply = OSError("disk full")
    assert "Try again" in await fake.say("list")


@pytest.mark.parametrize(
    ("code", "remedy", "words"),
    [
        (846607, "retry", "nobody there has written"),
        (45009, "retry", "slow down"),
        (40058, "shorten", "size or content"),
        (93006, "give_up", "does not know that chat"),
        (12345, "give_up", "12345"),
    ],
)
async def test_each_error_has_its_remedy(rig, code, remedy, words):
    fake, channel, _ = rig
    fake.fail_next = [code]
    with pytest.raises(Undelivered) as caught:
        await channel.send(fake.group, CARD, "A1")
    assert caught.value.remedy == remedy and words in Translator("en", "UTC", 0).of(caught.value.why)


async def test_a_full_chat_waits_and_others_do_not(rig):
    fake, channel, _ = rig
    sends = [channel.send(fake.group, Reply(str(n)), str(n)) for n in range(32)]
    waiting = [each for each in await asyncio.gather(*sends, return_exceptions=True) if each]
    assert [(each.remedy, each.retry_after > 30) for each in waiting] == [("retry", True)] * 2
    assert (len(fake.posted), fake.refusals) == (30, [])
    assert await fake.say("list", chat=fake.other_group) == "heard list"


async def test_after_eviction_it_does_not_fight_for_the_robot(rig):
    fake, _, door = rig
    async with attached(fake) as (_, other):
        assert (await door.reaches("refused"))["code"] == "channel.wecom_evicted"
        assert await fake.say("list") == "heard list"
        await asyncio.sleep(0.1)  # ten times the wait after an ordinary loss
        assert (fake.attempts, other.states) == (2, ["connecting", "up"])


async def test_a_process_that_does_not_listen_never_connects():
    async with FakeWeCom() as fake, attached(fake, listen=False) as (channel, _):
        with pytest.raises(Undelivered) as caught:
            await channel.send(fake.group, CARD, "A1")
        assert (caught.value.remedy, await channel.check(), fake.attempts) == ("retry", None, 0)
