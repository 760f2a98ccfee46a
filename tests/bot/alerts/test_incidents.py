"""Few and meaningful: folding, bursts, escalation and quiet hours."""

from datetime import datetime

import pytest

from bot.alerts.timing import quiet_until
from bot.settings import Settings
from tests.bot.alerts.harness import DAY, HOUR, MINUTE

OPS = ["feishu:oc_ops"]
COUNTS = {"total": 3, "done": 2, "skipped": 0, "failed": 1, "pending": 0, "alerted": False}


@pytest.fixture
async def got(alerts, robots):
    await alerts.start(robots.url("hook"))
    return robots.got["hook"]


@pytest.fixture
async def posted(alerts, feishu):
    await alerts.start(**feishu.env, CRONBEAT_ADMINS="feishu:ou_admin")
    return feishu.posted


def titles(posted):
    return [each.text.partition("\n")[0] for each in posted]


async def test_a_job_that_keeps_failing_gives_one_alert_summaries_and_one_recovery(any_alerts, robots):
    alerts = await any_alerts.start(robots.url("hook"))
    job, got = await alerts.job(), robots.got["hook"]
    for _ in range(30):
        await alerts.fails(job)
        await alerts.passes()
        alerts.now += 10 * MINUTE
    await alerts.recovers(job)
    await alerts.passes(DAY)
    assert [(each["kind"], each["task_id"]) for each in got] == [
        ("anomalies", "T1"),
        ("anomalies", "T7"),
        ("anomalies", "T25"),
        ("recovered", "T31"),
    ]
    assert "5 more alerts" in got[1]["text"]
    assert "17 more alerts" in got[2]["text"]


async def test_what_alerts_again(alerts, got):
    job = await alerts.job()

    async def count_sent(wait=MINUTE, **how):
        before = len(got)
        await alerts.reply("ack nightly")
        await alerts.passes(wait)
        await alerts.fails(job, **how)
        await alerts.passes()
        return len(got) - before

    assert await count_sent(known=True) == 1
    assert await count_sent() == 0
    assert await count_sent(cause="step.timeout") == 1
    assert await count_sent(trigger="run") == 1
    assert await count_sent(task=await alerts.task(job, times_retried=1)) == 1  # retried
    assert await count_sent(DAY) == 1
    assert await count_sent(DAY, known=True) == 0


async def test_flapping_is_told_until_it_is_plain_and_again_when_it_ends(alerts, got):
    job = await alerts.job()
    for _ in range(20):
        for change in (alerts.fails, alerts.recovers):
            await change(job)
            await alerts.passes(MINUTE)
    assert [each["kind"] for each in got] == ["anomalies", "recovered"] * 2 + ["anomalies"]
    await alerts.passes(10 * MINUTE)
    assert (len(got), got[-1]["kind"], got[-1]["task_id"]) == (6, "recovered", "T40")


async def test_recovered_goes_only_where_the_alert_went(alerts, robots, got):
    await alerts.fails(job := await alerts.job())
    await alerts.passes()
    await alerts.start(robots.url("hook"), robots.url("new"))
    await alerts.recovers(job)
    await alerts.recovers(await alerts.job("never_alerted"))
    await alerts.passes()
    assert [each["kind"] for each in got] == ["anomalies", "recovered"]
    assert not robots.got["new"]


@pytest.mark.slow
async def test_a_burst_becomes_a_summary_for_people_only(any_alerts, feishu, robots):
    alerts = await any_alerts.start(robots.url("hook"), **feishu.env, CRONBEAT_ADMINS="feishu:ou_admin")
    jobs = [await alerts.job(f"job{n}", chats=OPS) for n in range(25)]
    for job in jobs:
        await alerts.fails(job)
    for wait in (0, 10, 30 * MINUTE, 10, 30 * MINUTE):
        await alerts.passes(wait)
    assert len(robots.got["hook"]) == 25
    assert titles(feishu.posted)[4:6] == ["job4 T5: 4 anomalies", "20 more alerts"]
    assert "job5 T6" in feishu.posted[5].text
    assert "and 5 more" in feishu.posted[5].text
    assert titles(feishu.posted)[11:] == ["20 more alerts are not yet acknowledged"]
    assert len(feishu.buzzes) == 1
    for job in jobs:
        await alerts.recovers(job)
    await alerts.sender.flush(30)
    assert titles(feishu.posted)[17:] == ["20 more jobs have recovered"]


async def test_bad_ends_are_told_now_and_then_and_good_ones_always(alerts, posted):
    job = await alerts.job(chats=OPS)
    for status in ["partial"] * 8 + ["succeeded"] * 2 + ["failed"]:
        await alerts.post(
            "ended", await alerts.task(job, status), status=status, reason=None, seconds=90, **COUNTS
        )
        await alerts.passes(30 * MINUTE)
    assert [title.split()[1] for title in titles(posted)] == ["T1", "T7", "T9", "T10", "T11"]
    assert posted[0].text.startswith(
        "nightly T1 ended partly done after 1 min 30 s\n2 done, 0 skipped, 1 failed"
    )
    assert titles(posted)[-1] == "nightly T11 failed after 1 min 30 s"


async def test_an_alert_escalates_and_paid_steps_are_capped_and_never_repeated(alerts, feishu, posted):
    await alerts.start(CRONBEAT_ESCALATE="remind:5m app:20m sms:40m phone:1h", CRONBEAT_BUZZ_PER_DAY="1")
    alert = await alerts.fails(await alerts.job(chats=OPS))
    await alerts.passes()
    await alerts.passes(5 * MINUTE)
    assert titles(posted) == ["nightly T1: 4 anomalies", "Not yet acknowledged: nightly T1: 4 anomalies"]
    await alerts.passes(15 * MINUTE)
    assert feishu.buzzes == [(posted[1].id, "app", ["ou_admin"])]
    feishu.fail_next = [1500]
    for _ in range(3):
        await alerts.passes(20 * MINUTE)
    assert len(feishu.buzzes) == 1
    assert [(each["rung"], each["state"], each["tries"]) for each in await alerts.deliveries(alert)][2:] == [
        ("app", "delivered", 1),
        ("sms", "failed", 1),
        ("phone", "failed", 0),
    ]


@pytest.mark.parametrize(
    "text", ["ack A1", "确认 t1", "ack 1", "ack all", "mute nightly 3h", "pause nightly"]
)
async def test_what_ends_the_escalation(alerts, feishu, posted, text):
    await alerts.fails(await alerts.job(chats=OPS))
    await alerts.passes()
    assert not (await alerts.reply(text)).refused
    await alerts.passes(HOUR)
    await alerts.passes(HOUR)
    assert (len(posted), feishu.buzzes) == (1, [])


async def test_an_old_alert_does_not_acknowledge_a_new_incident(alerts, posted):
    job = await alerts.job(chats=OPS)
    for change in (alerts.fails, alerts.recovers, alerts.fails):
        await change(job)
        await alerts.passes()
    await alerts.reply("ack A1")
    await alerts.passes(30 * MINUTE)
    assert titles(posted)[3:] == ["Not yet acknowledged: nightly T3: 4 anomalies"]


async def test_a_mute_holds_the_newest_alert_until_it_ends(alerts, got):
    jobs = [await alerts.job(name) for name in ("broken", "mended", "unmuted")]
    for job in jobs:
        await alerts.reply(f"静音 {job.name} 2 小时")
        await alerts.fails(job)
        await alerts.fails(job)
    await alerts.recovers(jobs[1])
    await alerts.passes(HOUR)
    assert not got
    await alerts.reply("mute unmuted off")
    await alerts.passes()
    assert [each["task_id"] for each in got] == ["T6"]
    await alerts.passes(HOUR)
    assert [each["task_id"] for each in got] == ["T6", "T2"]


async def test_quiet_hours_hold_notices_and_what_is_not_urgent(alerts, posted):
    await alerts.start(CRONBEAT_QUIET_HOURS="11:00-14:00")
    await alerts.fails(await alerts.job("minor", chats=OPS, urgent="false"))
    await alerts.fails(major := await alerts.job("major", chats=OPS))
    await alerts.post("say", await alerts.task(major), text="hello")
    await alerts.passes()
    await alerts.reply("ack major")
    await alerts.passes(2 * HOUR - 1)
    assert titles(posted) == ["major T2: 4 anomalies"]
    assert "held until 2027-03-01 14:00" in (await alerts.reply("alerts minor")).text
    await alerts.passes(1)
    await alerts.passes(2 * HOUR)
    assert titles(posted)[1:] == ["minor T1: 4 anomalies", "hello"]


@pytest.mark.parametrize(
    ("at", "until"),
    [
        ("2027-03-27T22:59+01:00", "2027-03-27T22:59+01:00"),
        ("2027-03-27T23:00+01:00", "2027-03-28T07:00+02:00"),
        ("2027-03-28T06:59+02:00", "2027-03-28T07:00+02:00"),
        ("2027-03-28T07:00+02:00", "2027-03-28T07:00+02:00"),
    ],
)
def test_quiet_hours_across_midnight_and_a_change_of_clocks(tmp_path, at, until):
    settings = Settings(tmp_path, tz="Europe/Berlin", quiet_hours="23:00-07:00")
    at, until = (datetime.fromisoformat(each).timestamp() for each in (at, until))
    assert quiet_until(settings, at) == until
