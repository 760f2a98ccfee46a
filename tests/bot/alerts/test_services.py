"""What the robots and push services demand, against loopback fakes."""

import apprise
import pytest

from bot.alerts import push, services
from tests.bot.alerts.harness import DAY, HOUR, MINUTE
from tests.fakes.robots import PUSH_KEY

SERVERCHAN, PUSHPLUS = f"schan://{PUSH_KEY}", f"pushplus://{PUSH_KEY}"


@pytest.fixture(autouse=True)
def on_loopback(robots, monkeypatch):
    monkeypatch.setattr(services, "SERVERCHAN_URL", f"http://127.0.0.1:{robots.port}/{{key}}.send")
    monkeypatch.setattr(services, "PUSHPLUS_URL", f"http://127.0.0.1:{robots.port}/send")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["feishu", "dingtalk"])
@pytest.mark.parametrize("lang", ["en", "zh"])
async def test_a_keyword_robot_that_takes_the_test_alert_takes_every_message(alerts, robots, name, lang):
    robots.keyword = "cronbeat"
    await alerts.start(robots.url(name), CRONBEAT_LANG=lang)
    jobs = [await alerts.job(f"job{n}") for n in range(7)]
    for job in jobs:
        await alerts.fails(job)
    for _ in range(8):
        await alerts.passes(4)
    await alerts.recovers(jobs[0])
    await alerts.passes(4)
    assert len(robots.got[name]) == robots.requests[name] == 7  # five alerts, a summary and a recovery


async def test_dingtalk_is_left_alone_for_its_ten_minutes(alerts, robots):
    await alerts.start(robots.url("dingtalk"))
    robots.answers["dingtalk"].append((200, {"errcode": 130101}))
    await alerts.fails(await alerts.job())
    await alerts.passes()
    await alerts.passes(10 * MINUTE - 1)
    assert robots.requests["dingtalk"] == 1
    await alerts.passes(2)
    assert len(robots.got["dingtalk"]) == 1


async def test_serverchan_gets_a_short_title_and_lines_that_stay_text(alerts, robots):
    await alerts.start(SERVERCHAN)
    await alerts.fails(await alerts.job("a-job-with-quite-a-long-name"), tail="![x](y) <b>")
    await alerts.passes()
    [sent] = robots.got["serverchan"]
    assert len(sent["title"]) == 32
    assert sent["desp"].startswith("a-job-with-quite-a-long-name T1: 4 anomalies\n\nBatch 2")
    assert r"!\[x\](y) \<b\>" in sent["desp"]


async def test_pushplus_gets_plain_text_for_its_topic(alerts, robots):
    await alerts.start(f"{PUSHPLUS}?topic=ops")
    alert = await alerts.fails(await alerts.job())
    await alerts.passes()
    [sent] = robots.got["pushplus"]
    assert (sent["title"], sent["template"], sent["topic"]) == ("nightly T1: 4 anomalies", "txt", "ops")
    assert "磁盘已满" in sent["content"]
    assert [each["state"] for each in await alerts.deliveries(alert)] == ["delivered"]


@pytest.mark.parametrize(
    ("url", "name", "status", "code", "cause"),
    [
        (PUSHPLUS, "pushplus", 200, 900, "shut for the day"),
        (PUSHPLUS, "pushplus", 200, 903, "does not know this token"),
        (PUSHPLUS, "pushplus", 200, 905, "real-name verification"),
        (SERVERCHAN, "serverchan", 400, 40001, "today's messages are used up"),
    ],
)
async def test_a_lasting_refusal_is_given_up_with_its_cause(alerts, robots, url, name, status, code, cause):
    await alerts.start(url)
    robots.answers[name].append((status, {"code": code, "msg": "请求次数过多"}))
    alert = await alerts.fails(await alerts.job())
    await alerts.passes()
    await alerts.passes(HOUR)
    [delivery] = await alerts.deliveries(alert)
    assert (delivery["state"], delivery["form"], robots.requests[name]) == ("failed", "whole", 1)
    assert cause in delivery["error"]


async def test_a_stuck_alert_stays_within_pushpluss_daily_limit(alerts, robots):
    await alerts.start(PUSHPLUS)
    robots.answers["pushplus"] += [(200, {"code": 999})] * 300
    await alerts.fails(await alerts.job())
    await alerts.passes()
    for _ in range(3 * 12):
        await alerts.passes(5 * MINUTE)
    assert 5 <= robots.requests["pushplus"] < 200 * 3 * HOUR / DAY / 2


@pytest.mark.parametrize(
    ("url", "sender", "server", "port", "mode"),
    [
        ("mailtos://me:CODE@qq.com?to=you@example.org", "me@qq.com", "smtp.qq.com", 587, "starttls"),
        ("mailtos://me:CODE@163.com?to=you@example.org", "me@163.com", "smtp.163.com", 465, "ssl"),
        (
            "mailtos://me%40qq.com:CODE@smtp.qq.com:465?to=you@example.org",
            "me@qq.com",
            "smtp.qq.com",
            465,
            "ssl",
        ),
        (
            "mailtos://smtp.example.org:465?user=me@example.org&pass=CODE&to=you@example.org",
            "me@example.org",
            "smtp.example.org",
            465,
            "ssl",
        ),
    ],
)
def test_mail_comes_from_the_account_with_the_ports_kind_of_tls(url, sender, server, port, mode):
    """Apprise only reads the URL here, and connects to nothing."""
    mail = apprise.Apprise.instantiate(push.complete_mail_url(url))
    assert (mail.from_addr[1], mail.smtp_host, mail.port, mail.secure_mode) == (sender, server, port, mode)
