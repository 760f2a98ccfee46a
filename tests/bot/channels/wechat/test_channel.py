"""Personal WeChat in the running service: its limits, what is held, quotes, files, and a lost session."""

import asyncio
import time

import pytest

from bot.alerts import addresses, delivery
from bot.channels.wechat.channel import WeChat
from storage.outbox import deliveries
from tests.bot.channels.helpers import set_timing
from tests.fakes.media import mp4, png
from tests.fakes.robots import PUSH_KEY
from tests.fakes.wechat import LOST_ANSWER, REFUSED, TOKEN, UNCONFIRMED, WINDOW, FakeWeChat
from tests.fakes.wecom import FakeWeCom
from tests.world import until

CHAT = f"wechat:{FakeWeChat.group}"
SKILLS = f"""
[skills.broken]
steps = [{{ run = "echo 磁盘已满 >&2; exit 1" }}]
backoff = ["10ms"]

[skills.report]
steps = [{{ run = ["echo", "42 orders"] }}]

[skills.post]
steps = [{{ run = 'cp inbox/* "$CRONBEAT_WORK"' }}, {{ send = "{{work}}/*", text = "Fresh files" }}]

[skills.publish]
source = {{ dir = "inbox", settle = "0" }}
output = "published"
concurrency = 1
steps = [
  {{ run = ["cp", "{{item}}", "{{out}}/{{name}}"] }},
  {{ ask = "Publish {{name}}?", show = "{{out}}/{{name}}" }},
]

[jobs]
nightly = {{ schedule = "manual", skill = "broken", chat = "{CHAT}", notify = "never" }}
weekly = {{ schedule = "manual", skill = "broken", chat = "{CHAT}", notify = "never" }}
daily = {{ schedule = "manual", skill = "report", chat = "{CHAT}", notify = "output" }}
poster = {{ schedule = "manual", skill = "post", chat = "{CHAT}" }}
studio = {{ schedule = "manual", skill = "publish", chat = "{CHAT}" }}
"""


@pytest.fixture
async def robots(robots, monkeypatch):
    monkeypatch.setattr("bot.alerts.services.SERVERCHAN_URL", f"http://127.0.0.1:{robots.port}/{{key}}.send")
    return robots


@pytest.fixture(autouse=True)
async def started(world, wechat, robots):
    """The service, with a group robot and a program as its other targets."""
    (world.home / "inbox").mkdir()
    urls = f"{robots.url('feishu')} {robots.url('hook')}"
    await world.start(
        SKILLS, **wechat.env, CRONBEAT_ADMINS=f"wechat:{wechat.admin}", CRONBEAT_ALERT_URLS=urls
    )
    await wechat.connected()
    yield
    await world.stop()


async def held(world, count=1):
    """Wait until exactly so many messages are held, and return their deliveries."""

    async def are_held():
        return await world.runtime.store.read(lambda: deliveries.count_held(CHAT)) == count

    await until(are_held)
    return await world.runtime.store.read(lambda: deliveries.held_for(CHAT, 100))


async def way_to_wechat(world, alert="A1"):
    [shown] = await world.data(f"alerts {alert}")
    return next(each for each in shown["deliveries"] if each["target"] == CHAT)


async def run(world, job):
    return await world.ended((await world.data(f"run {job}"))["id"])


async def test_a_voice_message_is_read_from_its_transcript(world, wechat):
    assert "暂停 daily" in await wechat.say("把daily暂停一下。", voice=True)
    assert (await world.data("show daily"))["paused"]
    assert "no transcript" in await wechat.say("", voice=True)


async def test_it_names_itself_and_sends_nothing_to_stretch_the_limits(world, wechat):
    await wechat.say("list")
    await world.stop()
    assert {path for path, _, _ in wechat.requests} == {
        *("msg/notifystart", "getconfig", "getupdates", "sendmessage", "msg/notifystop")
    }
    for _, _, body in wechat.requests:
        assert body["base_info"]["bot_agent"].startswith("cronbeat/")
        assert body["base_info"]["channel_version"].startswith("2.4.9/cronbeat-")
    assert len(wechat.calls("sendmessage")) == 1


async def test_only_the_owner_s_direct_messages_reach_a_command(world, wechat):
    await world.data(f"allow wechat:{wechat.stranger} admin")
    assert "Only the person" in await wechat.say("pause daily", user=wechat.stranger)
    await wechat.tell("pause daily", group_id="123@chatroom")
    await wechat.tell("pause daily", message_type=2)
    wechat.deliver({"item_list": "not a list"})
    assert "admin" in await wechat.say("whoami")
    assert len(wechat.posted) == 2 and not (await world.data("show daily"))["paused"]


@pytest.mark.slow
@pytest.mark.parametrize("reply", ["Retry", "retry.", "重试", "重试一下"])
async def test_a_quote_of_an_older_alert_acts_on_that_alert_after_a_restart(world, wechat, reply):
    await wechat.say("list")
    await run(world, "nightly")
    alert = await wechat.wait_for("nightly T1")
    await run(world, "weekly")
    await wechat.wait_for("weekly T2")
    await world.stop()
    await world.start()
    answer = await wechat.say(reply, quote=alert)
    assert "T1" in answer and "T2" not in answer and "etry" in answer.replace("重试", "retry")


async def test_a_quote_by_text_works_and_an_unknown_one_or_a_doubt_changes_nothing(world, wechat):
    await wechat.say("list")
    await run(world, "nightly")
    alert = await wechat.wait_for("nightly T1")
    await wechat.say("pause it", quote={"svr_id": "12345"})
    await wechat.say("should I pause it?", quote=alert)
    await wechat.say("Pause", quote={"svr_id": "12345"})
    assert not (await world.data("show nightly"))["paused"]
    await wechat.say("pause it", quote={"message_item": alert.raw})
    assert (await world.data("show nightly"))["paused"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cause", "words", "requests"),
    [
        ("never written", "only after you have written", 0),
        ("a day ago", "24 hours", 0),
        (REFUSED, "code -2", 1),
        (UNCONFIRMED, "did not confirm", 1),
    ],
)
async def test_an_alert_that_wechat_does_not_take_goes_by_the_others_and_with_the_next_answer(
    world, wechat, robots, cause, words, requests
):
    if cause == "a day ago":
        await wechat.tell("list", ago=WINDOW)
        await wechat.connected(2)
    elif cause != "never written":
        await wechat.say("list")
        wechat.fail_next = [cause]
    before = len(wechat.calls("sendmessage"))

    await run(world, "nightly")
    await held(world)
    await until(lambda: robots.got["feishu"] and robots.got["hook"])
    way = await way_to_wechat(world)
    assert (way["state"], way["delivered_at"]) == ("pending", None) and words in way["error"]
    await world.stop()
    await world.start()
    assert len(wechat.calls("sendmessage")) == before + requests

    answer = await wechat.say("whoami")
    assert all(part in answer for part in ("admin", "nightly T1", "磁盘已满", "retry T1"))
    await held(world, 0)
    assert (await way_to_wechat(world))["state"] == "delivered"
    assert "nightly" not in await wechat.say("whoami")
    assert len(robots.got["feishu"]) == len(robots.got["hook"]) == 1


async def test_after_a_refusal_nothing_is_tried_until_the_owner_writes_anew(world, wechat):
    await wechat.say("list", id="first")
    wechat.fail_next = [REFUSED]
    await run(world, "daily")
    await held(world)
    await wechat.tell("list", id="first")  # a redelivery
    await wechat.connected(3)
    await run(world, "nightly")
    await held(world, 2)
    assert len(wechat.calls("sendmessage")) == 2
    answer = await wechat.say("whoami")
    assert answer.index("nightly T2") < answer.index("42 orders")


@pytest.mark.slow
async def test_notices_leave_room_for_an_alert_and_the_count_survives_a_restart(world, wechat, robots):
    world.env["CRONBEAT_ALERT_URLS"] += f" schan://{PUSH_KEY}"
    await wechat.say("list")
    for _ in range(3):
        await run(world, "daily")
    await until(lambda: len(wechat.posted) == 4)
    await world.stop()
    await world.start()
    await run(world, "daily")
    await held(world)
    [forwarded] = await until(lambda: robots.got["serverchan"])
    assert "daily T4" in str(forwarded) and not robots.got["hook"]  # a program gets only alerts

    await run(world, "nightly")
    await wechat.wait_for("nightly T5")
    await run(world, "weekly")
    await held(world, 2)
    assert len(wechat.calls("sendmessage")) == 5 and not wechat.refusals


@pytest.mark.slow
async def test_what_is_held_goes_to_an_admin_s_direct_chat_and_to_no_group(world, wechat, robots):
    async with FakeWeCom() as wecom:
        await world.stop()
        await world.start(**wecom.env, CRONBEAT_ADMINS=f"wechat:{wechat.admin},wecom:{wecom.admin}")
        await wecom.say("alerts here")
        await wecom.say("alerts here", direct=True)
        await world.data(f"add private manual remind text=biopsy chat={CHAT}")
        for job in ("private", "daily", "nightly"):
            await run(world, job)
        for words in ("biopsy", "42 orders"):
            await wecom.wait_for(words, chat=f"dm-{wecom.admin}")

        # A target gets its messages in order, so with the alert the groups have had all that they will get.
        await wecom.wait_for("nightly T3", chat=wecom.group)
        await until(lambda: "nightly T3" in str(robots.got["feishu"]))
        assert len([each for each in wecom.posted if each.chat == wecom.group and not each.answers]) == 1
        assert len(robots.got["feishu"]) == 1
        assert "biopsy" in await wechat.say("whoami")
        await world.stop()


def test_only_a_service_that_reaches_one_person_is_private():
    private = ["https://sctapi.ftqq.com/SCT1.send", "pushplus://abc", "barks://h/key", "mailtos://a:b@qq.com"]
    shared = [
        "pushplus://abc?topic=team",
        "pushplus://abc?channel=webhook",
        "wecombot://key",
        "slack://a/b/c",
    ]
    assert [url for url in private + shared if addresses.read(url, {}).is_personal] == private


async def test_a_picture_is_answered_with_what_the_bot_can_read(wechat):
    assert "only text and voice" in await wechat.say("", item_list=[{"type": 2, "image_item": {}}])


@pytest.mark.slow
async def test_an_unconfirmed_answer_delivers_nothing_and_comes_with_the_next(world, wechat):
    await run(world, "nightly")
    await held(world)
    wechat.fail_next = [UNCONFIRMED]
    await wechat.tell("pause daily")
    await until(lambda: not wechat.fail_next)
    assert (await way_to_wechat(world))["state"] == "pending"
    answer = await wechat.say("whoami")
    assert "nightly T1" in answer and "Paused daily" in answer


@pytest.mark.slow
async def test_many_held_messages_come_in_turns_and_each_once(world, wechat):
    await world.data(f"add note manual remind text={'长' * 700} chat={CHAT}")
    for _ in range(5):
        await run(world, "note")
    await held(world, 5)
    answers = [await wechat.say("help") for _ in range(5)]
    assert "Still waiting" in answers[0] and "Still waiting" not in answers[-1]
    assert sum(answer.count("长" * 700) for answer in answers) == 5
    assert len(wechat.posted) == 5 and not wechat.refusals


@pytest.mark.slow
async def test_a_quote_of_an_answer_does_not_mean_the_alert_that_came_with_it(world, wechat):
    await run(world, "nightly")
    await held(world)
    answer = await wechat.ask("show daily")
    await held(world, 0)
    await wechat.say("pause it", quote=answer)
    assert [job["name"] for job in await world.data("list") if job["paused"]] == ["daily"]


@pytest.mark.slow
async def test_what_is_held_for_too_long_is_given_up(world, wechat, monkeypatch):
    monkeypatch.setattr(delivery, "HELD_LIFE", 0.05)
    await run(world, "nightly")

    async def failed():
        [shown] = await world.data("alerts A1")
        return any(each["state"] == "failed" for each in shown["deliveries"])

    await until(failed)
    assert (await way_to_wechat(world))["tries"] == 2


@pytest.mark.slow
async def test_a_held_alert_outlives_the_day_for_which_others_are_tried(world, wechat):
    await run(world, "nightly")
    await held(world)
    world.runtime.now = lambda: time.time() + 3 * 86400
    await run(world, "daily")
    assert len(await held(world, 2)) == 2


@pytest.mark.slow
async def test_wechat_gets_no_repeat_of_an_alert_unless_asked(world, wechat, robots):
    await world.stop()
    await world.start(CRONBEAT_ESCALATE="remind:1s")
    await wechat.say("edit nightly urgent=true")
    await run(world, "nightly")

    async def repeats():
        [shown] = await world.data("alerts A1")
        return [each["target"] for each in shown["deliveries"] if each["rung"]]

    assert CHAT not in await until(repeats)
    await wechat.say("snooze A1 1s")
    await until(lambda: sum("磁盘已满" in each.text and not each.answers for each in wechat.posted) == 2)


@pytest.mark.slow
async def test_a_send_whose_answer_is_lost_is_tried_again_under_the_same_id(world, wechat, monkeypatch):
    monkeypatch.setattr("bot.alerts.services.BACKOFF", (0.01,))
    await wechat.say("list")
    wechat.fail_next = [LOST_ANSWER]
    await run(world, "nightly")
    await until(lambda: len(wechat.posted) == 3)
    first, second = (each["msg"]["client_id"] for each in wechat.calls("sendmessage")[1:])
    assert first == second


@pytest.mark.slow
async def test_an_outage_uses_up_no_message_and_loses_no_command(world, wechat, monkeypatch):
    monkeypatch.setattr("bot.alerts.services.BACKOFF", (0.01,))
    await wechat.say("list")
    wechat.refuse_connections = True
    await run(world, "daily")
    await until(lambda: len(wechat.calls("sendmessage")) > 12)
    wechat.refuse_connections = False
    await wechat.wait_for("42 orders")

    await world.stop()
    await wechat.tell("pause daily")
    await world.start()
    await wechat.wait_for("Paused daily")
    assert wechat.calls("getupdates")[-1]["get_updates_buf"] != ""


async def test_files_arrive_as_what_they_are_and_those_beyond_the_limit_by_name(world, wechat):
    for name, content in {"a.png": png(), "b.mp4": mp4(), "c.csv": b"x,y\n"}.items():
        (world.home / "inbox" / name).write_bytes(content)
    await wechat.say("list")
    await run(world, "poster")
    text = await wechat.wait_for("Fresh files")
    assert [(file.kind, file.content) for file in wechat.files()] == [("picture", png()), ("video", mp4())]
    assert "c.csv" in text.text and "only 2 files" in text.text and not wechat.refusals


@pytest.mark.slow
async def test_a_file_that_the_cdn_refuses_does_not_cost_its_text(world, wechat):
    (world.home / "inbox/a.png").write_bytes(png())
    wechat.cdn_status = 403
    await wechat.say("list")
    await run(world, "poster")
    await wechat.wait_for("Fresh files", "did not take the file", "a.png")


@pytest.mark.slow
async def test_held_files_follow_the_next_answer(world, wechat):
    (world.home / "inbox/订单.csv").write_bytes(b"x,y\n")
    wechat.gives_full_url = False
    await run(world, "poster")
    await held(world)
    assert not wechat.uploads
    assert "It has files" in await wechat.say("whoami")
    [file] = await until(wechat.files)
    assert (file.kind, file.name, file.content) == ("file", "订单.csv", b"x,y\n")


@pytest.mark.slow
async def test_a_question_has_its_previews_and_a_quote_answers_it(world, wechat):
    for name in "ab":
        (world.home / f"inbox/{name}.png").write_bytes(png() + name.encode())
    await wechat.say("run studio")
    question = await wechat.wait_for("Publish a.png?", "Publish b.png?")
    assert [file.content for file in wechat.files()] == [png() + b"a", png() + b"b"]

    async def states():
        return [each["state"] for each in (await world.data("task T1"))["approvals"]]

    await wechat.say("通过", quote=next(each for each in wechat.posted if each.files))
    assert await states() == ["waiting", "waiting"]  # a picture does not say which question it belongs to
    await wechat.say("reject 2", quote=question)
    await wechat.say("通过 #1", quote=question)
    assert await states() == ["approved", "rejected"]


@pytest.mark.slow
async def test_an_ended_session_alerts_once_by_the_others_and_recovers(world, wechat, robots, monkeypatch):
    await wechat.say("list")
    await world.stop()
    set_timing(monkeypatch, WeChat, refused_wait=0.05)
    await world.start()
    wechat.bind_elsewhere()
    await until(lambda: len(wechat.refusals) > 3 and robots.got["hook"])
    [alert] = robots.got["hook"]
    assert "cronbeat connect wechat --replace" in alert["reason"]
    assert "cronbeat connect wechat --replace" in await world.say("status")
    await run(world, "daily")
    await held(world)
    assert len(wechat.calls("sendmessage")) == 1

    wechat.token = TOKEN
    assert "42 orders" in await wechat.say("whoami")
    assert TOKEN not in str(world.log_lines())


async def test_doctor_objects_while_wechat_is_the_only_way_and_takes_no_message(world, wechat, service):
    async def findings(check, **env):
        polls = len(wechat.calls("getupdates"))
        data = await asyncio.to_thread(service.json, "doctor", **wechat.env | env)
        assert len(wechat.calls("getupdates")) == polls
        return [(each["level"], each["text"]) for each in data["findings"] if each["check"] == check]

    await wechat.say("alerts here")
    await wechat.connected(2)
    assert [
        each["level"] for each in (await world.data("doctor"))["findings"] if each["check"] == "phone"
    ] == ["ok"]
    [(level, text)] = await findings("phone")
    assert level == "bad" and "only way" in text
    [(level, text)] = await findings("channels", CRONBEAT_WECHAT_TOKEN="old")
    assert level == "bad" and "--replace" in text


async def test_a_test_alert_is_answered_at_once_and_not_held(world, wechat):
    tried = {each["target"]: each for each in await world.data("alerts test")}
    assert tried[CHAT]["state"] == "failed" and "written" in tried[CHAT]["error"]
    assert "could not be sent" not in await wechat.say("whoami")
