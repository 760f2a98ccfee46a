import asyncio
import json
import time

import aiohttp
import pytest

from bot.channels.feishu.callbacks import decrypt
from bot.channels.feishu.channel import Feishu
from bot.reply import Button, Reply, Section
from tests.bot.channels.rig import attached, hurry
from tests.fakes.chat import until
from tests.fakes.feishu import SECRET, TICKET, VERIFICATION_TOKEN, FakeFeishu, sealed

CARD = Reply("backup failed", [Section("exit 1", [Button("Pause", "pause backup")])])


@pytest.fixture(params=["socket", "http"])
async def rig(request, monkeypatch):
    hurry(monkeypatch, Feishu)
    monkeypatch.setattr(Feishu, "ack_within", 60)
    async with FakeFeishu(http=request.param == "http") as fake, attached(fake) as (channel, door):
        await door.reaches("up")
        yield fake, channel, door


over_http = pytest.mark.parametrize("rig", ["http"], indirect=True)
over_socket = pytest.mark.parametrize("rig", ["socket"], indirect=True)


async def test_groups_and_direct_chats_are_answered_and_no_call_is_idle(rig):
    fake, _, door = rig
    assert fake.calls == 0
    assert await fake.say("list", id="om_1", age=600) == "heard list"
    assert await fake.say("help", direct=True) == "heard help"
    await fake.say("status")
    group, direct, _ = door.heard
    assert (group.sender, group.chat, group.id) == ("feishu:ou_admin", "feishu:oc_ops", "feishu:om_1")
    assert not group.direct and direct.direct
    assert group.sent_at <= time.time() - 600 < direct.sent_at
    await until(lambda: door.calls == fake.calls == 4)  # three answers, and the bot's own ID once


async def test_what_is_not_for_the_bot_is_acknowledged_and_ignored(rig):
    fake, _, door = rig
    assert await fake.push(fake.event("im.message.message_read_v1", {})) == (200, {})
    assert await fake.push(fake.message("list", mentions=None)) == (200, {})
    assert door.heard == fake.posted == []


async def test_a_burst_is_handled_together_and_acknowledged_only_once_stored(rig):
    fake, _, door = rig
    door.open.clear()
    acks = [asyncio.create_task(fake.push(fake.message(f"run {n}"))) for n in range(4)]
    await until(lambda: len(door.heard) == 4)
    assert not any(ack.done() for ack in acks)
    door.open.set()
    assert await asyncio.gather(*acks) == [(200, {})] * 4


async def test_slow_commands_do_not_hold_the_acknowledgement_and_are_still_answered(rig):
    fake, channel, door = rig
    await channel.send(fake.group, CARD, "A1")
    channel.ack_within = 0.01
    door.open.clear()
    assert await fake.push(fake.message("doctor")) == (500, {})
    assert "Working on it" in await fake.click(fake.posted[0], "Pause")
    door.open.set()
    await fake.wait_for("heard doctor")
    await fake.wait_for("heard pause backup")


async def test_a_command_that_could_not_be_stored_is_asked_for_again(rig):
    fake, channel, door = rig
    door.reply = OSError("disk full")
    assert await fake.push(fake.message("list")) == (500, {})
    await channel.send(fake.group, CARD, "A1")
    assert "Try again" in await fake.click(fake.posted[0], "Pause")


async def test_a_click_is_its_command_and_only_the_clicker_sees_a_refusal(rig):
    fake, channel, door = rig
    await channel.send(fake.group, CARD, "A1")
    card = fake.posted[0]
    door.reply = Reply("Ask an admin", refused=True)
    assert await fake.click(card, "Pause", user=fake.stranger) == "Ask an admin"
    door.reply = None
    assert await fake.click(card, "Pause") == "heard pause backup"
    assert (await fake.wait_for("heard pause backup")).answers == card.id
    assert (len(fake.posted), fake.edits) == (2, [])
    stranger, admin = door.heard
    assert (stranger.sender, stranger.chat, stranger.direct) == ("feishu:ou_stranger", "feishu:oc_ops", False)
    assert stranger.id != admin.id


@over_socket
async def test_split_events_and_card_frames_arrive(rig):
    fake, channel, door = rig
    assert await fake.push(fake.message("列表"), parts=3) == (200, {})
    assert [each.text for each in door.heard] == ["列表"]
    await channel.send(fake.group, CARD, "A1")
    assert await fake.click(await fake.wait_for("backup"), "Pause", frame_type="card") == "heard pause backup"


@over_socket
async def test_the_sdk_prints_and_logs_no_credentials(rig, capfd, caplog):
    fake, channel, door = rig
    caplog.set_level("INFO")
    fake.drop()
    await door.reaches("up", 2)
    told = "".join(capfd.readouterr()) + caplog.text + str(door.links)
    assert not any(word in told for word in (SECRET, TICKET, "[Lark]", "Traceback"))
    assert channel.routes() == []


@over_http
@pytest.mark.parametrize(
    ("fault", "last_words"),
    [
        ([230011], "heard list"),  # the question was recalled
        ([230019], "heard list"),
        ([230020, 503, 11232], "heard list"),
        ([230028], "heard list\nThe chat service refused the full answer."),
        ([230028, 230022], "The chat service refused the full answer."),
    ],
)
async def test_an_answer_gets_through_faults(rig, fault, last_words):
    fake, _, _ = rig
    fake.fail_next = list(fault)
    await fake.tell("list")
    assert (await fake.wait_for(chat=fake.group)).text.startswith(last_words)
    assert fake.refusals == fault


@over_http
async def test_an_answer_whose_receipt_was_lost_is_not_doubled(rig):
    fake, _, _ = rig
    fake.lose_next_answer = True
    await fake.tell("list", direct=True)
    await until(lambda: fake.calls == 2)
    assert len(fake.posted) == 1


async def post(fake, body, headers=None):
    async with aiohttp.request("POST", fake.events_url, data=body, headers=headers) as response:
        return response.status, await response.json()


def test_decryption_agrees_with_the_sdk():
    assert decrypt("cronbeat", "AAAAAAAAAAAAAAAAAAAAAJYT8qAV63RlYpM/UgyCB6s=") == b'{"a":1}'


@over_http
async def test_the_challenge_needs_no_signature(rig):
    body, _ = sealed({"type": "url_verification", "challenge": 'a"b', "token": VERIFICATION_TOKEN})
    assert await post(rig[0], body) == (200, {"challenge": 'a"b'})


@over_http
async def test_every_event_that_fails_a_check_gets_the_same_401(rig):
    fake, _, door = rig
    event = fake.message("remove backup")
    body, headers = sealed(event)
    bad = [
        (body, None),
        (body + b" ", headers),
        (body, headers | {"x-lark-signature": "签名"}),
        (json.dumps(event), None),
        (b"\xff", None),
        (b'{"encrypt": "AAAA"}', None),
        (b"[" * 4000, None),
        sealed([]),
        sealed(event, key="another"),
        sealed(event, stamp=int(time.time()) - 9 * 3600),
        sealed(event | {"header": event["header"] | {"token": "another"}}),
        sealed(event | {"header": event["header"] | {"app_id": "cli_another"}}),
        sealed({"type": "url_verification", "challenge": "c", "token": "another"}),
    ]
    assert [await post(fake, *each) for each in bad] == [(401, {"error": "unauthorized"})] * len(bad)
    assert door.heard == []
    assert await post(fake, *sealed(event, stamp=int(time.time()) - 7 * 3600)) == (200, {})


async def test_http_events_work_in_a_process_that_does_not_listen():
    async with FakeFeishu(http=True) as fake, attached(fake, listen=False):
        assert await fake.say("list") == "heard list"
        assert fake.attempts == 0
