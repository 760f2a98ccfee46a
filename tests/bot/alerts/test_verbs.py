"""`alerts`, `ack` and `mute`, as people type them."""

import asyncio
import re
import time

import pytest

from bot.alerts import probe, targets
from tests.bot.alerts.harness import ADMIN, MEMBER, MINUTE, OPS
from tests.world import until

OTHER = "feishu:oc_other"


@pytest.fixture
async def sending(alerts):
    """Call it to run the sender's own loop, which `alerts test` waits for."""
    running = []
    yield lambda: running.append(asyncio.create_task(alerts.sender.run()))
    for task in running:
        task.cancel()


async def test_alerts_shows_each_delivery_and_who_acknowledged(alerts, say, robots):
    await alerts.start(robots.url("down"), robots.url("wecom", key="wrong"))
    assert (await say("alerts")).text == "No alerts."
    robots.answers["down"] += [(503, {})] * 9
    await alerts.fails(await alerts.job(chats=[OPS]))
    await alerts.passes()
    listed = await say("alerts")
    assert "has been failing since" in listed.sections[0].text
    assert [button.command for section in listed.sections for button in section.buttons] == ["ack A1"]
    assert [each["kind"] for each in (await say("alerts nightly")).data] == ["service", "anomalies"]
    for name in ("A1", "t1"):
        one = (await say(f"alerts {name}")).text
        assert "Batch 2" in one
        assert f"✓ {OPS}: delivered" in one
        assert re.search(r"http-\w+: waiting, after \d tr\w+. It answered HTTP 503.", one)
        assert "not delivered. It does not know this webhook (code 93000)" in one
    assert "已确认" in (await say("确认 A1")).text
    acknowledged = await say("告警 A1")
    assert f"{ADMIN} 已于" in acknowledged.text
    assert not any(each.buttons for each in acknowledged.sections)


async def test_a_url_that_was_replaced_is_no_longer_shown_as_failing(alerts, robots):
    await alerts.start(robots.url("wecom", key="wrong"))
    await alerts.fails(await alerts.job())
    await alerts.passes()
    assert "has been failing" in (await alerts.reply("alerts")).text
    await alerts.start(robots.url("wecom"))
    assert "has been failing" not in (await alerts.reply("alerts")).text


async def test_here_brings_alerts_to_a_chat_and_off_ends_that(alerts, say, feishu):
    first, second = await alerts.job("first"), await alerts.job("second")

    async def hears():
        seen = len(feishu.posted)
        for job in (first, second):
            await alerts.fails(job, trigger="run")
        await alerts.passes()
        return [(each.chat, each.text.split()[0]) for each in feishu.posted[seen:]]

    assert await hears() == []
    assert "only in the log" in (await say("alerts")).text
    await say("alerts here")
    assert await hears() == [("oc_ops", "first"), ("oc_ops", "second")]
    await say("告警 本群 SECOND")
    assert await hears() == [("oc_ops", "second")]
    await say("alerts off")
    assert await hears() == []


async def test_a_member_reaches_only_this_chats_alerts(alerts, say, robots):
    await alerts.start(robots.url("hook"))
    for name, chat in (("ours", OPS), ("theirs", OTHER)):
        await alerts.fails(await alerts.job(name, chats=[chat]))
    await alerts.passes()
    [seen] = (await say("alerts", MEMBER)).data
    assert (seen["job"], [each["target"] for each in seen["deliveries"]]) == ("ours", [OPS])
    theirs = ["alerts A2", "alerts T2", "alerts theirs", "ack A2", "ack T2", "ack theirs", "mute theirs 1h"]
    for text in [*theirs, "alerts here", "alerts off"]:
        assert (await say(text, MEMBER)).refused, text
    assert "theirs" not in (await say("ack all", MEMBER)).text
    acknowledged = {each["job"]: bool(each["acknowledged_at"]) for each in (await say("alerts")).data}
    assert acknowledged == {"ours": True, "theirs": False}


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("ack", "ack A7"),
        ("ack A9", "no alert A9"),
        ("ack nightly", "No alert waits"),
        ("ack T1", "No alert waits"),
        ("mute nightly", "mute nightly 2h"),
        ("mute nightly soon", "soon"),
        ("mute nightyl 1h", "nightly"),
        ("alerts test", "CRONBEAT_ALERT_URLS"),
    ],
)
async def test_a_refusal_names_the_way_out(alerts, say, text, hint):
    await alerts.task(await alerts.job())
    reply = await say(text)
    assert reply.refused
    assert hint in reply.text


async def test_alerts_test_tries_every_target_once(alerts, say, sending, robots, feishu):
    toml = f'[skills.own]\nsteps = [{{ say = "x" }}]\nalert_urls = ["{robots.url("own")}"]'
    await alerts.start(robots.url("down"), toml=toml)
    await alerts.job(skill="own", chats=[OTHER])
    robots.answers["down"].append((503, {}))
    sending()
    reply = await say("alerts test")
    assert (reply.title, reply.tone) == ("The test alert was accepted by 2 of 3 targets.", "bad")
    assert "HTTP 503" in reply.text
    assert [each["kind"] for each in robots.got["own"]] == ["service"]
    assert (await say("alerts test", MEMBER)).data[0]["target"] == OPS
    assert [(each.chat, each.text.split("\n")[0]) for each in feishu.posted] == [
        ("oc_other", "cronbeat: test alert"),
        ("oc_ops", "cronbeat: test alert"),
    ]
    await alerts.passes(MINUTE)
    assert (robots.requests["down"], robots.requests["own"]) == (1, 1)


async def test_a_test_alert_does_not_wait_behind_those_that_fail(alerts, sending, robots):
    await alerts.start(robots.url("down"))
    robots.answers["down"] += [(503, {})] * 9
    for name in "abcd":
        await alerts.fails(await alerts.job(name))
    await alerts.passes()
    sending()
    await until(lambda: robots.requests["down"] == 2)
    await alerts.passes()
    assert "HTTP 503" in (await alerts.reply("alerts test")).text


async def test_with_no_service_the_test_alert_is_sent_by_whoever_asked(alerts, robots):
    runtime = (await alerts.start(robots.url("hook"))).runtime
    about = runtime.settings, runtime.catalog

    wanted = await runtime.store.read(lambda: targets.every_target(*about, []))
    tried = await probe.from_command_line(wanted, *about, time.time(), service_is_up=False)
    assert [each.state for each in tried] == ["delivered"]
    assert len(robots.got["hook"]) == 1


async def test_three_test_alerts_at_once_hold_up_no_read_and_blame_no_healthy_target(alerts, sending, robots):
    await alerts.start(robots.url("slow"), robots.url("quick"))
    robots.gate = asyncio.Event()
    sending()
    tests = [asyncio.create_task(alerts.reply("alerts test")) for _ in range(3)]
    await until(lambda: robots.requests["slow"] and robots.got["quick"])
    assert not (await alerts.reply("list")).refused
    assert not any(test.done() for test in tests)
    robots.gate.set()
    for reply in await asyncio.gather(*tests):
        assert [each["state"] for each in reply.data] == ["delivered", "delivered"]


async def test_ack_all_takes_the_alerts_about_the_service_from_an_admin(alerts, say):
    await alerts.post("service", reason={"code": "alert.expired"})
    await alerts.passes()
    assert (await say("ack all", MEMBER)).refused
    assert "1 alert about cronbeat itself" in (await say("ack all")).text
    assert (await say("alerts")).data[0]["acknowledged_at"]
    assert (await say("ack all")).refused


async def test_mute_takes_a_time_and_several_jobs(alerts, say):
    for name in ("client1", "client2", "other"):
        await alerts.job(name, chats=[OPS])
    assert (await say("mute other until 18:00")).data["muted_until"] == "2027-03-01T18:00:00+08:00"
    question = await say("mute client* 2h")
    muted = await say(question.data["command"])
    assert [each["name"] for each in muted.data] == ["client1", "client2"]
    assert {each["muted_until"] for each in muted.data} == {"2027-03-01T14:00:00+08:00"}


async def test_digest_covers_what_the_caller_may_see(alerts, say):
    await alerts.task(await alerts.job("ours", chats=[OPS]), "succeeded")
    await alerts.fails(await alerts.job("theirs", chats=[OTHER]))
    await alerts.passes()
    assert [each["job"] for each in (await say("digest")).data["jobs"]] == ["theirs", "ours"]
    members = await say("汇总", MEMBER)
    assert members.text.splitlines()[2:] == [
        "没有需要处理的问题。",
        "ours：成功 1 次，失败 0 次，跳过 0 次，错过 0 次",
    ]
