"""After a clock that was a day ahead for a few seconds, nothing waits for tomorrow."""

from contextlib import asynccontextmanager

import pytest

from bot.alerts import progress
from tests.bot.alerts.harness import DAY, HOUR, MINUTE

OPS = ["feishu:oc_ops"]


@pytest.fixture(params=[False, True], ids=["running on", "restarted"])
def a_day_ahead(request, alerts):
    @asynccontextmanager
    async def a_day_ahead():
        await alerts.passes()
        alerts.now += DAY
        yield
        await alerts.passes()
        alerts.now += 4 - DAY
        if request.param:
            await alerts.start()
        await alerts.passes()

    return a_day_ahead


async def test_a_backoff_and_a_pace_keep_their_length(alerts, robots, a_day_ahead):
    await alerts.start(robots.url("down"), robots.url("wecom"))
    robots.answers["down"] += [(500, {})] * 2
    async with a_day_ahead():
        for name in "ab":
            await alerts.fails(await alerts.job(name))
    assert (len(robots.got["down"]), len(robots.got["wecom"])) == (0, 1)
    for _ in range(2):
        await alerts.passes(7)
    assert (len(robots.got["down"]), len(robots.got["wecom"])) == (2, 2)


async def test_what_was_pending_is_not_given_up_as_a_day_old(any_alerts, robots):
    alerts = await any_alerts.start(robots.url("down"), robots.url("refusing"))
    robots.answers["down"].append((500, {}))
    robots.answers["refusing"].append((403, {}))
    alert = await alerts.fails(await alerts.job())
    robots.answers["down"].append((500, {}))  # the report about the other target cuts the backoff short
    await alerts.passes()
    await alerts.passes(DAY)
    await alerts.passes(4 - DAY)
    await alerts.passes(MINUTE)
    assert [each["state"] for each in await alerts.deliveries(alert)] == ["delivered", "failed"]


@pytest.mark.slow
async def test_an_alert_escalates_and_repeats_on_time(alerts, feishu, a_day_ahead):
    await alerts.start(**feishu.env, CRONBEAT_ADMINS="feishu:ou_admin")
    job = await alerts.job(chats=OPS)
    async with a_day_ahead():
        await alerts.fails(job)
        await alerts.fails(job)
    await alerts.passes(29 * MINUTE)
    assert len(feishu.posted) == 1
    await alerts.passes(MINUTE)
    assert feishu.posted[1].text.startswith("Not yet acknowledged: nightly T1")
    await alerts.passes(30 * MINUTE)
    assert len(feishu.buzzes) == 1
    assert feishu.posted[2].text.startswith("nightly T2")


async def test_a_snooze_keeps_its_length(alerts, feishu, a_day_ahead):
    await alerts.start(**feishu.env)
    await alerts.post("say", await alerts.task(await alerts.job(chats=OPS)), text="stand up")
    async with a_day_ahead():
        await alerts.reply("snooze T1 1h")
    await alerts.passes(HOUR - 1)
    assert len(feishu.posted) == 1
    await alerts.passes(1)
    assert len(feishu.posted) == 2


async def test_a_progress_card_goes_on_being_edited(alerts, feishu, a_day_ahead):
    await alerts.start(**feishu.env)
    await alerts.task(await alerts.job(chats=OPS), "running")
    async with a_day_ahead():
        await progress.update_cards(alerts.runtime, alerts.now)
    await alerts.passes(6 * MINUTE)
    await progress.update_cards(alerts.runtime, alerts.now)
    assert (len(feishu.posted), len(feishu.edits)) == (1, 1)


async def test_a_pause_or_a_mute_keeps_its_length_or_the_end_that_it_named(alerts, a_day_ahead):
    await alerts.start()
    earlier, timed, named = [await alerts.job(name) for name in ("earlier", "timed", "named")]
    start = alerts.now
    await alerts.reply("pause earlier 3d")
    async with a_day_ahead():
        assert not (await alerts.reply("pause all 20m")).refused
        for verb in ("pause", "mute"):
            for rest in ("timed for 10m", "named 5m", "named until 18:00"):
                assert not (await alerts.reply(f"{verb} {rest}")).refused
    earlier, timed, named = await alerts.runtime.store.read(
        lambda: [job.reload() for job in (earlier, timed, named)]
    )
    assert earlier.paused_until == start + 3 * DAY
    assert timed.paused_until == timed.muted_until == alerts.now + 10 * MINUTE
    assert timed.all_paused_until == alerts.now + 20 * MINUTE
    assert named.paused_until == named.muted_until == start + DAY + 6 * HOUR


async def test_an_alert_that_a_mute_deferred_comes_at_its_corrected_end(any_alerts, robots):
    alerts = await any_alerts.start(robots.url("wecom"))
    job = await alerts.job()
    alerts.now += DAY
    await alerts.reply("mute nightly 10m")
    await alerts.fails(job)
    await alerts.passes()
    await alerts.passes(-DAY)
    await alerts.passes(9 * MINUTE)
    assert not robots.got["wecom"]
    await alerts.passes(MINUTE)
    assert len(robots.got["wecom"]) == 1
