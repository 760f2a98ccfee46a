"""Delivered means that the target accepted it."""

import asyncio
import json

import pytest

from bot.alerts import addresses, services
from bot.channels.base import Channel
from bot.logs import logging_to
from bot.reply import Reply
from scheduler.reasons import make_reason
from storage.db import database
from storage.outbox import deliveries, subscriptions
from tests.bot.alerts.harness import DAY, HOUR, MINUTE
from tests.fakes.robots import KEY, SECRET
from tests.world import until

ROBOTS = ("feishu", "wecom", "dingtalk")


async def test_a_plain_url_gets_the_alert_json_in_the_jobs_zone(any_alerts, robots):
    alerts = await any_alerts.start(robots.url("hook"))
    await alerts.fails(await alerts.job(tz="Europe/Berlin"))
    await alerts.passes()
    assert robots.got["hook"] == [
        {
            "id": "A1",
            "kind": "anomalies",
            "task_id": "T1",
            "job": "nightly",
            "batch": 2,
            "item": "/in/片头.mp4",
            "last_heartbeat": "2027-03-01T04:59:55.250+01:00",
            "reason": "ffmpeg exited with status 1. 磁盘已满",
            "anomalies": 4,
            "text": "nightly T1: 4 anomalies\nBatch 2 · last heartbeat 2027-03-01 04:59:55 Europe/Berlin\n"
            "Reason: ffmpeg exited with status 1. 磁盘已满\nItem: 片头.mp4\nAlert A1",
        }
    ]


async def test_each_robot_gets_a_signed_alert_that_fits(alerts, robots):
    await alerts.start(*map(robots.url, ROBOTS), CRONBEAT_LANG="zh")
    await alerts.fails(await alerts.job("夜间剪辑"), tail="<@all> " + "很长的报错" * 3000)
    await alerts.passes()
    for name in ROBOTS:
        [text] = robots.got[name]
        for fact in ("夜间剪辑 T1", "批次 2", "最后心跳 2027-03-01 11:59:55 Asia/Shanghai", "退出码为 1"):
            assert fact in text[:150]
        assert "确认 A1" in text
    assert "<@all>" not in robots.got["wecom"][0]


@pytest.mark.parametrize("name", ["feishu", "dingtalk"])
async def test_the_secret_may_be_in_the_query_too(alerts, robots, name):
    await alerts.start(robots.url(name).replace("#", "?" if name == "feishu" else "&"))
    await alerts.fails(await alerts.job())
    await alerts.passes()
    assert len(robots.got[name]) == 1


def test_feishus_signature():
    _, body = services.FEISHU_ROBOT.build_request("#secret=cronbeat", Reply("x"), 1700000000)
    assert body["sign"] == "uN47U9OW9A2KWDIqJgyuEIEsqc99zblPuHyGVnNODqI="


@pytest.mark.parametrize(
    ("written", "kind", "url"),
    [
        ("wecombot://a-b", "wecom-webhook", "https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=a-b"),
        (
            "dingtalk://S@t/",
            "dingtalk-webhook",
            "https://oapi.dingtalk.com/robot/send?access_token=t#secret=S",
        ),
        ("barks://host/${PHONE}", "barks", "barks://host/abc"),
        ("https://sctapi.ftqq.com/SCT1a.send?title=x", "schan", "schan://SCT1a"),
        ("https://7.push.ft07.com/send/sctp7ta.send", "schan", "schan://sctp7ta"),
        ("http://www.pushplus.plus/send?token=ab12&title=x", "pushplus", "pushplus://ab12"),
        ("https://www.pushplus.plus/send/ab12?topic=ops", "pushplus", "pushplus://ab12?topic=ops"),
        ("https://api.day.app/K3y/推送内容?level=active", "barks", "barks://api.day.app/K3y?level=active"),
        ("https://ntfy.sh/t0pic", "ntfys", "ntfys://ntfy.sh/t0pic"),
        ("https://example.org/send?token=a", "http", "https://example.org/send?token=a"),
        ("HTTPS://example.org/x", "http", "HTTPS://example.org/x"),
    ],
)
def test_how_a_url_is_read(written, kind, url):
    found = addresses.read(written, {"PHONE": "abc"})
    assert (found.label, found.url) == (kind, url)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "answer", "state"),
    [
        ("wecom", (200, {"errcode": 93000}), "failed"),
        ("wecom", (200, {"errcode": 93001}), "failed"),
        ("wecom", (200, {"errcode": 93004}), "failed"),
        ("wecom", (200, {"errcode": 93008}), "failed"),
        ("wecom", (200, {"errcode": -1}), "pending"),
        ("wecom", (200, "a proxy's page"), "pending"),
        ("dingtalk", (200, {"errcode": 310000}), "failed"),
        ("feishu", (200, {"code": 19021}), "failed"),
        ("feishu", (200, {"code": 11232}), "pending"),
        ("feishu", (400, {"code": 9499, "msg": "too many request"}), "pending"),
        ("hook", (200, {"errcode": 93000}), "pending"),
        ("hook", (302, {}, ("Location", "/login/page")), "failed"),
        ("hook", (403, {}), "failed"),
        ("hook", (503, {}), "pending"),
    ],
)
async def test_a_refusal_is_not_a_delivery(alerts, robots, name, answer, state):
    await alerts.start(robots.url(name))
    robots.answers[name].append(answer)
    alert = await alerts.fails(await alerts.job())
    await alerts.passes()
    assert [(each["state"], each["form"]) for each in await alerts.deliveries(alert)] == [(state, "whole")]
    await alerts.passes(5)
    assert len(robots.got[name]) == (state == "pending")
    assert not robots.got["login"]


@pytest.mark.parametrize(("name", "answer"), [("wecom", {"errcode": 40058}), ("feishu", {"code": 230028})])
async def test_refused_content_goes_again_without_the_steps_words(alerts, robots, name, answer):
    await alerts.start(robots.url(name))
    robots.answers[name].append((200, answer))
    alert = await alerts.fails(await alerts.job(), tail="call 13800138000")
    await alerts.passes()
    await alerts.passes(4)
    [text] = robots.got[name]
    assert all(fact in text for fact in ("T1", "Batch 2", "11:59:55", "status 1"))
    assert "138" not in text
    assert "片头" not in text
    assert (await alerts.deliveries(alert))[0]["form"] == "minimal"


async def test_backoff_grows_and_a_day_ends_it(any_alerts, robots):
    alerts = await any_alerts.start(robots.url("down"), robots.url("up"), CRONBEAT_ESCALATE="none")
    robots.answers["down"] += [(500, {})] * 100
    alert = await alerts.fails(await alerts.job())
    await alerts.passes()
    for _ in range(20):
        await alerts.passes(3)
    assert 4 <= robots.requests["down"] <= 5
    await alerts.passes(HOUR)
    assert [each["kind"] for each in robots.got["up"]] == ["anomalies", "service"]
    assert "HTTP 500" in robots.got["up"][1]["reason"]
    await alerts.passes(DAY)
    assert [each["state"] for each in await alerts.deliveries(alert)] == ["failed", "delivered"]


async def test_a_start_cuts_the_backoff_short_but_not_the_targets_own_limit(alerts, robots):
    await alerts.start(robots.url("down"), robots.url("busy"))
    robots.answers["down"].append((500, {}))
    robots.answers["busy"].append((429, {}, ("Retry-After", "120")))
    await alerts.fails(await alerts.job())
    await alerts.passes()
    await alerts.start()
    running = asyncio.create_task(alerts.sender.run())
    await until(lambda: robots.got["down"])
    running.cancel()
    await alerts.passes(119)
    assert robots.requests["busy"] == 1
    await alerts.passes(2)
    assert len(robots.got["busy"]) == 1


async def test_a_robot_is_paced(alerts, robots):
    await alerts.start(robots.url("wecom"))
    for name in "abc":
        await alerts.fails(await alerts.job(name))
    counts = []
    for wait in (0, 2, 1.2, 3.2):
        await alerts.passes(wait)
        counts.append(len(robots.got["wecom"]))
    assert counts == [1, 1, 2, 3]


async def test_a_silent_target_delays_no_other_and_a_stop_repeats_nothing(alerts, robots):
    await alerts.start(robots.url("slow"), robots.url("quick"))
    robots.gate = asyncio.Event()
    running = asyncio.create_task(alerts.sender.run())
    for name in "ab":
        await alerts.fails(await alerts.job(name))
    await until(lambda: len(robots.got["quick"]) == 2 and robots.requests["slow"])
    running.cancel()
    robots.gate.set()
    await alerts.sender.flush(30)
    assert [each["job"] for each in robots.got["slow"]] == ["a", "b"]


async def test_one_message_that_keeps_failing_blocks_no_other(alerts, robots):
    await alerts.start(robots.url("hook"))
    robots.answers["hook"].append((500, {}))
    await alerts.fails(first := await alerts.job("a"))
    await alerts.passes()
    await alerts.recovers(first)
    await alerts.fails(await alerts.job("b"))
    await alerts.passes()
    assert [(e["job"], e["kind"]) for e in robots.got["hook"]] == [
        ("b", "anomalies"),
        ("a", "anomalies"),
        ("a", "recovered"),
    ]


@pytest.mark.slow
async def test_dead_targets_are_reported_once_and_no_log_has_their_secrets(alerts, robots, capfd):
    dead = [robots.url("wecom", key="wr0ng-key"), robots.url("dingtalk", secret="wr0ng-secret")]
    dead += ["nosuch://wr0ng-scheme", "http://127.0.0.1:99999/wr0ng", "bark://${UNSET}"]
    toml = f"[defaults]\nalert_urls = {json.dumps(dead)}"
    await alerts.start(robots.url("hook"), toml=toml, CRONBEAT_ESCALATE="none")
    job = await alerts.job()
    with logging_to(alerts.runtime.settings):
        for _ in range(3):
            await alerts.fails(job, trigger="run")
            for _ in range(8):
                await alerts.passes(4)
    reports = [each["reason"] for each in robots.got["hook"] if each["kind"] == "service"]
    assert len(reports) == len(dead)
    assert all(any(hint in each for each in reports) for hint in ("93000", "#secret=", "${UNSET}"))
    assert not database.read(deliveries.queues)
    written = b"".join(path.read_bytes() for path in alerts.home.parent.rglob("*.db*")).decode(
        errors="ignore"
    )
    shown = json.dumps([alerts.log_lines(), reports, (await alerts.reply("alerts")).text, capfd.readouterr()])
    assert "not delivered" in shown
    for secret in ("wr0ng", KEY, SECRET, "127.0.0.1"):
        assert secret not in shown
    assert written.count("wr0ng-key") == written.count("alert_urls")  # only in the copy of cronbeat.toml


async def test_a_chat_waits_for_a_process_that_has_its_channel(alerts, feishu):
    await alerts.start()
    await alerts.fails(await alerts.job(chats=["feishu:oc_ops"]))
    await alerts.sender.flush(30)
    await alerts.start(**feishu.env, CRONBEAT_PUBLIC_URL="https://cron.example")
    await alerts.passes(MINUTE)
    [card] = feishu.posted
    assert [command for _, command in card.buttons][:5] == [
        "logs T1",
        "retry T1 1",
        "ignore T1 1",
        "ack A1",
        "pause nightly",
    ]
    assert "https://cron.example/tasks/T1?key=" in json.dumps(card.raw)


async def test_a_message_that_cannot_be_read_costs_no_other(alerts, robots):
    await alerts.start(robots.url("hook"))
    job = await alerts.job(chats=["feishu:oc_ops"])
    await alerts.post("ended", await alerts.task(job))
    await alerts.post("unheard of")
    await alerts.fails(job, cause="step.from_another_release")
    await alerts.passes()
    assert [each["reason"] for each in robots.got["hook"]] == ["step.from_another_release"]


async def test_an_alert_that_cannot_be_read_is_still_told_and_listed(alerts, robots):
    await alerts.start(robots.url("hook"))
    await alerts.post("failed", await alerts.task(await alerts.job()), of_another_release=1)
    await alerts.passes()
    [alert] = robots.got["hook"]
    assert (alert["job"], alert["kind"]) == ("nightly", "failed")
    assert "A1 (failed) cannot be read" in (await alerts.reply("alerts")).text


async def test_the_terminal_gets_what_is_fresh(alerts):
    class Screen(Channel):
        listen = None

        async def send(self, chat, reply, key):
            shown.append(reply.text)

    shown = []
    await alerts.start()
    task = await alerts.task(await alerts.job())
    await alerts.post("say", task, text="yesterday")
    alerts.now += DAY
    await alerts.start()
    alerts.runtime.channels["terminal"] = Screen()
    await alerts.post("say", task, text="开站会")
    await alerts.passes()
    assert shown == ["开站会"]


async def test_an_emergency_needs_no_database_and_is_recorded_later(alerts, robots, feishu):
    await alerts.start(robots.url("hook"), robots.url("late"), **feishu.env)
    await alerts.runtime.store.write(lambda: subscriptions.subscribe("feishu:oc_ops", []))
    await alerts.passes()
    robots.answers["late"].append((503, {}))
    with database.transaction():  # nobody else can write
        for _ in range(2):
            await alerts.sender.emergency(make_reason("reason.database", cause="disk full", at=0))
        assert "disk full" in robots.got["hook"][0]["reason"]
        assert "disk full" in feishu.posted[0].text
    await alerts.passes()
    await alerts.passes(5)
    [alert] = (await alerts.reply("alerts")).data
    assert [each["state"] for each in alert["deliveries"]] == ["delivered"] * 3
    assert (len(robots.got["hook"]), len(robots.got["late"]), len(feishu.posted)) == (1, 1, 1)
