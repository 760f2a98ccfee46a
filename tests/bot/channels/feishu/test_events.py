import asyncio
import json
import subprocess
import sys
import time

import aiohttp
import psutil
import pytest

from bot.channels.feishu.callbacks import decrypt
from bot.channels.feishu.channel import Feishu
from bot.reply import Button, Reply, Section
from tests.bot.channels.helpers import receiver_of, running_channel, set_timing
from tests.fakes.feishu import ENCRYPT_KEY, SECRET, TICKET, VERIFICATION_TOKEN, FakeFeishu, sealed
from tests.world import until

CARD = Reply("backup failed", [Section("exit 1", [Button("Pause", "pause backup")])])


@pytest.fixture
async def chat(request, monkeypatch):
    """Events come over HTTP unless a test asks for the socket, whose process takes seconds to start."""
    over_socket = getattr(request, "param", "http") == "socket"
    set_timing(monkeypatch, Feishu)
    monkeypatch.setattr(Feishu, "ack_within", 60)
    async with FakeFeishu(http=not over_socket) as fake, running_channel(fake) as (channel, handler):
        await handler.reaches("up")
        yield fake, channel, handler


@pytest.fixture
def secret_in_environment(monkeypatch):
    monkeypatch.setenv("FEISHU_APP_SECRET", SECRET)


both_ways = pytest.mark.parametrize("chat", ["socket", "http"], indirect=True)
over_socket = pytest.mark.parametrize("chat", ["socket"], indirect=True)


async def test_groups_and_direct_chats_are_answered_and_no_call_is_idle(chat):
    fake, _, handler = chat
    assert fake.calls == 0
    assert await fake.say("list", id="om_1", age=600) == "heard list"
    assert await fake.say("help", direct=True) == "heard help"
    await fake.say("status")
    group, direct, _ = handler.heard
    assert (group.sender, group.chat, group.id) == ("feishu:ou_admin", "feishu:oc_ops", "feishu:om_1")
    assert not group.direct
    assert direct.direct
    assert group.sent_at <= time.time() - 600 < direct.sent_at
    await until(lambda: handler.calls == fake.calls == 4)  # three answers, and the bot's own ID once


async def test_what_is_not_for_the_bot_is_acknowledged_and_ignored(chat):
    fake, _, handler = chat
    assert await fake.push(fake.event("im.message.message_read_v1", {})) == (200, {})
    assert await fake.push(fake.message("list", mentions=None)) == (200, {})
    assert handler.heard == fake.posted == []


@both_ways
async def test_a_burst_is_handled_together_and_acknowledged_only_once_stored(chat):
    fake, _, handler = chat
    handler.open.clear()
    acks = [asyncio.create_task(fake.push(fake.message(f"run {n}"))) for n in range(4)]
    await until(lambda: len(handler.heard) == 4)
    assert not any(ack.done() for ack in acks)
    handler.open.set()
    assert await asyncio.gather(*acks) == [(200, {})] * 4


@both_ways
async def test_slow_commands_do_not_hold_the_acknowledgement_and_are_still_answered(chat):
    fake, channel, handler = chat
    await channel.send(fake.group, CARD, "A1")
    channel.ack_within = 0.01
    handler.open.clear()
    assert await fake.push(fake.message("doctor")) == (500, {})
    assert "Working on it" in await fake.click(fake.posted[0], "Pause")
    handler.open.set()
    await fake.wait_for("heard doctor")
    await fake.wait_for("heard pause backup")


async def test_a_command_that_could_not_be_stored_is_asked_for_again(chat):
    fake, channel, handler = chat
    handler.reply = OSError("disk full")
    assert await fake.push(fake.message("list")) == (500, {})
    await channel.send(fake.group, CARD, "A1")
    assert "Try again" in await fake.click(fake.posted[0], "Pause")


async def test_a_click_is_its_command_and_only_the_clicker_sees_a_refusal(chat):
    fake, channel, handler = chat
    await channel.send(fake.group, CARD, "A1")
    card = fake.posted[0]
    handler.reply = Reply("Ask an admin", refused=True)
    assert await fake.click(card, "Pause", user=fake.stranger) == "Ask an admin"
    handler.reply = None
    assert await fake.click(card, "Pause") == "heard pause backup"
    assert (await fake.wait_for("heard pause backup")).answers == card.id
    assert (len(fake.posted), fake.edits) == (2, [])
    stranger, admin = handler.heard
    assert (stranger.sender, stranger.chat, stranger.direct) == ("feishu:ou_stranger", "feishu:oc_ops", False)
    assert stranger.id != admin.id


@over_socket
async def test_split_events_and_card_frames_arrive(chat):
    fake, channel, handler = chat
    assert await fake.push(fake.message("列表"), parts=3) == (200, {})
    assert [each.text for each in handler.heard] == ["列表"]
    await channel.send(fake.group, CARD, "A1")
    assert await fake.click(await fake.wait_for("backup"), "Pause", frame_type="card") == "heard pause backup"


@over_socket
async def test_the_sdk_prints_and_logs_no_credentials(secret_in_environment, chat, capfd, caplog):
    fake, channel, handler = chat
    caplog.set_level("INFO")
    fake.drop()
    await handler.reaches("up", 2)
    told = "".join(capfd.readouterr()) + caplog.text + str(handler.links)
    assert not any(word in told for word in (SECRET, TICKET, "[Lark]", "Traceback"))
    assert channel.routes() == []
    process = receiver_of(psutil.Process())
    assert SECRET not in str(process.cmdline()) + str(process.environ())


@pytest.mark.parametrize(
    ("fault", "last_words"),
    [
        ([230011], "heard list"),  # the question was recalled
        ([230019], "heard list"),
        ([230111], "heard list"),
        ([230050], "heard list"),
        ([231003], "heard list"),
        ([230020, 503, 11232], "heard list"),
        ([230028], "heard list\nThe chat service refused the full answer."),
        ([230028, 230022], "The chat service refused the full answer."),
    ],
)
async def test_an_answer_gets_through_faults(chat, fault, last_words):
    fake, _, _ = chat
    fake.fail_next = list(fault)
    await fake.tell("list")
    assert (await fake.wait_for(chat=fake.group)).text.startswith(last_words)
    assert fake.refusals == fault


async def test_an_answer_whose_receipt_was_lost_is_not_doubled(chat):
    fake, _, _ = chat
    fake.lose_next_answer = True
    await fake.tell("list", direct=True)
    await until(lambda: fake.calls == 2)
    assert len(fake.posted) == 1


async def post(fake, body, headers=None):
    async with aiohttp.request("POST", fake.events_url, data=body, headers=headers) as response:
        return response.status, await response.json()


@pytest.mark.slow
def test_decryption_agrees_with_the_sdk():
    events = [{"text": "列表" + "x" * length} for length in range(17)]  # every length of padding
    encrypted = [json.loads(sealed(event)[0])["encrypt"] for event in events]
    script = (
        "import sys, lark_oapi; cipher = lark_oapi.AESCipher(sys.argv[1]);"
        "print(*map(cipher.decrypt_str, sys.argv[2:]), sep='\\n')"
    )
    by_the_sdk = subprocess.check_output([sys.executable, "-c", script, ENCRYPT_KEY, *encrypted]).splitlines()
    assert [decrypt(ENCRYPT_KEY, each) for each in encrypted] == by_the_sdk
    assert [json.loads(each) for each in by_the_sdk] == events


async def test_the_challenge_needs_no_signature(chat):
    body, _ = sealed({"type": "url_verification", "challenge": 'a"b', "token": VERIFICATION_TOKEN})
    assert await post(chat[0], body) == (200, {"challenge": 'a"b'})


async def test_every_event_that_fails_a_check_gets_the_same_401(chat):
    fake, _, handler = chat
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
    assert handler.heard == []
    assert await post(fake, *sealed(event, stamp=int(time.time()) - 7 * 3600)) == (200, {})


async def test_http_events_work_in_a_process_that_does_not_listen():
    async with FakeFeishu(http=True) as fake, running_channel(fake, listen=False):
        assert await fake.say("list") == "heard list"
        assert fake.attempts == 0
