import asyncio

import pytest

from bot.channels.base import Quote, Undelivered
from bot.channels.wecom.channel import WeCom
from bot.channels.wecom.connection import proxy_for
from bot.locales import Translator
from bot.reply import Button, Reply, Section
from tests.bot.channels.helpers import running_channel, set_timing
from tests.fakes.wecom import FakeWeCom
from tests.world import until

CARD = Reply(
    "backup failed", [Section("exit 1", [Button("Pause", "pause backup"), Button("Logs", "logs T1")])]
)


@pytest.fixture
async def chat(monkeypatch):
    set_timing(monkeypatch, WeCom)
    async with FakeWeCom() as fake, running_channel(fake) as (channel, handler):
        fake.active.add(fake.group)
        await handler.reaches("up")
        yield fake, channel, handler


async def test_groups_and_direct_chats_are_answered_and_can_be_written_to(chat):
    fake, channel, handler = chat
    assert await fake.say("list", id="m1") == "heard list"
    assert await fake.say("help", direct=True) == "heard help"
    assert [(each.sender, each.chat, each.direct) for each in handler.heard] == [
        ("wecom:Admin", "wecom:wrOps", False),
        ("wecom:Admin", "wecom:dm-Admin", True),
    ]
    assert handler.heard[0].id == "wecom:m1"
    await channel.send("dm-Admin", Reply("长" * 30_000), "A1")
    assert fake.posted[-1].chat == "dm-Admin"
    assert fake.posted[-1].text.endswith("长…")


async def test_mixed_messages_and_pictures_are_answered(chat):
    fake, _, _ = chat
    items = [{"msgtype": "image"}, {"msgtype": "text", "text": {"content": "@cronbeat list"}}]
    assert await fake.say("", msgtype="mixed", mixed={"msg_item": items}) == "heard list"
    assert await fake.say("", msgtype="image", direct=True) == "heard"


async def test_frames_that_make_no_sense_do_not_end_the_link(chat):
    fake, _, handler = chat
    for frame in ("[]", "{", "{}", '{"headers": {"req_id": "unknown"}}', '{"cmd": "new", "body": 1}'):
        await fake.socket.send_str(frame)
    await fake.event({"eventtype": "enter_chat"})
    assert await fake.say("list") == "heard list"
    assert (handler.states, len(handler.heard)) == (["connecting", "up"], 1)


async def test_a_click_updates_the_card_and_only_the_clicker_sees_a_refusal(chat):
    fake, channel, handler = chat
    await channel.send(fake.group, CARD, "A1")
    handler.reply = Reply("Ask an admin", refused=True)
    assert await fake.click(fake.posted[0], "Pause", user=fake.stranger) == "Ask an admin"
    handler.reply = None
    assert await fake.click(fake.posted[0], "Pause") == "heard pause backup"
    await fake.wait_for("heard pause backup")
    assert len(fake.posted) == 2
    assert [each.get("userids") for each in fake.updates] == [["Stranger"], None]
    assert len(fake.updates[1]["template_card"]["button_list"]) == 2
    assert [each.sender for each in handler.heard] == ["wecom:Stranger", "wecom:Admin"]


async def test_a_click_too_late_for_the_card_is_answered_in_the_chat(chat):
    fake, channel, handler = chat
    await channel.send(fake.group, CARD, "A1")
    fake.update_within, handler.reply = 0, Reply("Ask an admin", refused=True)
    await fake.press(fake.posted[0], "Pause")
    await fake.wait_for("Ask an admin")
    assert fake.updates == []


async def test_a_card_from_before_a_restart_still_works():
    async with FakeWeCom() as fake:
        async with running_channel(fake) as (_, handler):
            handler.reply = CARD
            card = await fake.ask("show backup")
            await until(lambda: card.buttons)
        async with running_channel(fake) as (_, handler):
            await handler.reaches("up")
            assert await fake.click(card, "Logs") == "heard logs T1"


@pytest.mark.parametrize("code", [846605, 846609])
async def test_a_refused_reply_is_sent_instead(chat, code):
    fake, _, _ = chat
    fake.fail_next = [code]
    await fake.tell("list")
    assert (await fake.wait_for("heard list")).answers is None
    assert fake.connections == (2 if code == 846609 else 1)


async def test_an_answer_outlives_the_connection_that_asked(chat):
    fake, _, handler = chat
    handler.open.clear()
    await fake.tell("list")
    await until(lambda: handler.heard)
    fake.drop()
    await handler.reaches("down")
    handler.open.set()
    await fake.wait_for("heard list")
    assert fake.refusals == []


async def test_a_command_that_could_not_be_stored_is_still_answered(chat):
    fake, _, handler = chat
    handler.reply = OSError("disk full")
    assert "Try again" in await fake.say("list")


@pytest.mark.parametrize(
    ("code", "remedy", "words"),
    [
        (846607, "retry", "nobody there has written"),
        (45009, "retry", "slow down"),
        (40058, "shorten", "size or content"),
        (93006, "give_up", "does not know that chat"),
        (93001, "give_up", "Add it to the group again"),
        (40201, "shorten", "size or content"),
        (45033, "retry", "slow down"),
        (12345, "give_up", "12345"),
    ],
)
async def test_each_error_has_its_remedy(chat, code, remedy, words):
    fake, channel, _ = chat
    fake.fail_next = [code]
    with pytest.raises(Undelivered) as caught:
        await channel.send(fake.group, CARD, "A1")
    assert caught.value.remedy == remedy
    assert words in Translator("en", "UTC", 0).of(caught.value.why)


async def test_a_full_chat_waits_and_others_do_not(chat):
    fake, channel, _ = chat
    sends = [channel.send(fake.group, Reply(str(n)), str(n)) for n in range(32)]
    waiting = [each for each in await asyncio.gather(*sends, return_exceptions=True) if each]
    assert [(each.remedy, each.retry_after > 30) for each in waiting] == [("retry", True)] * 2
    assert (len(fake.posted), fake.refusals) == (30, [])
    assert await fake.say("list", chat=fake.other_group) == "heard list"


async def test_after_eviction_it_does_not_fight_for_the_robot(chat):
    fake, _, handler = chat
    async with running_channel(fake) as (_, other):
        assert (await handler.reaches("refused"))["code"] == "channel.wecom_evicted"
        assert await fake.say("list") == "heard list"
        await asyncio.sleep(0.1)  # ten times the wait after an ordinary loss
        assert (fake.attempts, other.states) == (2, ["connecting", "up"])


async def test_a_process_that_does_not_listen_never_connects():
    async with FakeWeCom() as fake, running_channel(fake, listen=False) as (channel, _):
        with pytest.raises(Undelivered) as caught:
            await channel.send(fake.group, CARD, "A1")
        assert (caught.value.remedy, await channel.check(), fake.attempts) == ("retry", None, 0)


async def test_a_voice_message_is_its_transcript(chat):
    fake, _, handler = chat
    assert await fake.say("", direct=True, msgtype="voice", voice={"content": "暂停备份"}) == "heard 暂停备份"
    assert handler.heard[0].spoken


async def test_a_quote_comes_with_its_text(chat):
    fake, _, handler = chat
    await fake.say("重试", quote={"msgtype": "text", "text": {"content": "backup T7 failed"}})
    await fake.say("list")
    assert [each.quote for each in handler.heard] == [Quote(text="backup T7 failed"), None]


async def test_buttons_that_would_look_alike_are_numbered_and_explained(chat):
    fake, channel, _ = chat
    sections = [Section(name, [Button("Pause", f"pause {name}")]) for name in ("customer-a", "customer-b")]
    await channel.send(fake.group, Reply("jobs", sections), "A1")
    assert fake.posted[0].text.endswith("① pause customer-a\n② pause customer-b")
    assert await fake.click(fake.posted[0], "② Pause") == "heard pause customer-b"


async def test_a_late_acknowledgement_repeats_no_answer_but_an_alert_is_tried_again(monkeypatch):
    set_timing(monkeypatch, WeCom, ack_timeout=0.5)
    async with FakeWeCom() as fake, running_channel(fake) as (channel, handler):
        fake.withhold_acks, handler.reply = 1, CARD
        await fake.tell("show backup")
        await until(lambda: any(each.buttons for each in fake.posted))
        assert len(fake.posted) == 1

        fake.withhold_acks = 1
        with pytest.raises(Undelivered) as caught:
            await channel.send(fake.group, CARD, "A1")
        assert caught.value.remedy == "retry"


async def test_https_proxy_carries_the_connection(monkeypatch):
    requests = []

    async def proxy(reader, writer):
        requests.append(await reader.readline())
        writer.close()

    async with await asyncio.start_server(proxy, "127.0.0.1") as server, FakeWeCom() as fake:
        url = f"wss://{fake.address}/"
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert proxy_for(url) is None
        monkeypatch.setenv("no_proxy", "")
        async with running_channel(fake, wecom_ws_url=url):
            await until(lambda: requests)
        assert requests[0].decode().split()[:2] == ["CONNECT", fake.address]
