"""An `unusual` alert reaches people once, and is no incident."""

from scheduler.reasons import make_reason
from storage.outbox import incidents
from tests.bot.alerts.harness import DAY, HOUR

REASON = make_reason("unusual.took", seconds=4, usual=360, given=None)


async def test_it_goes_to_the_alert_targets_and_never_escalates(alerts, robots, feishu):
    await alerts.start(robots.url("hook"), **feishu.env, CRONBEAT_ADMINS="feishu:ou_admin")
    job = await alerts.job(chats=["feishu:oc_ops"])
    alert = await alerts.post("unusual", await alerts.task(job, "succeeded"), reason=REASON)
    for seconds in (0, HOUR, HOUR, DAY):
        await alerts.passes(seconds)
    [sent] = robots.got["hook"]
    assert (sent["id"], sent["kind"], sent["job"], sent["task_id"]) == (
        alert.label,
        "unusual",
        "nightly",
        "T1",
    )
    assert "4" in sent["reason"] and "6" in sent["reason"] and len(feishu.posted) == 1
    assert [each["rung"] for each in await alerts.deliveries(alert)] == [None, None]
    assert not await alerts.runtime.store.read(incidents.all_open)


async def test_it_waits_out_the_quiet_hours(alerts, feishu):
    await alerts.start(**feishu.env, TZ="Asia/Shanghai", CRONBEAT_QUIET_HOURS="11:00-13:00")
    job = await alerts.job(chats=["feishu:oc_ops"])
    await alerts.post("unusual", await alerts.task(job, "succeeded"), reason=REASON)
    await alerts.passes()
    assert not feishu.posted
    await alerts.passes(HOUR)
    assert len(feishu.posted) == 1
