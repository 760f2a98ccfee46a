"""The digest and the progress card."""

import pytest

from bot.alerts import progress
from storage import people
from storage.db.table import update_row
from tests.bot.alerts.harness import DAY, HOUR, MINUTE

OPS, OTHER = ["feishu:oc_ops"], ["feishu:oc_other"]


async def digest(alerts, feishu, *, by_admin):
    job = await alerts.job("daily", "digest", OPS)
    added = {"act": "a", "at": alerts.now, "sender": "feishu:ou_x", "verb": "add", "detail": ""}
    await alerts.runtime.store.write(lambda: people.record(job_id=job.id, by_admin=by_admin, **added))
    await alerts.post("digest", await alerts.task(job, "succeeded"))
    await alerts.passes()
    return feishu.posted[-1].text.splitlines()


async def test_the_digest_counts_the_last_day_with_trouble_first(any_alerts, feishu):
    alerts = await any_alerts.start(**feishu.env)
    backup, video = await alerts.job("backup"), await alerts.job("video")
    await alerts.task(backup, "failed")
    alerts.now += DAY + 1
    for status in ("succeeded", "succeeded", "skipped", "running"):
        await alerts.task(backup, status)
    await alerts.task(video, "missed", more_firings=4)
    await alerts.fails(video)
    await alerts.passes()
    await alerts.runtime.store.write(lambda: update_row(backup, paused_until=alerts.now + HOUR))
    alerts.now += 10 * MINUTE
    assert await digest(alerts, feishu, by_admin=True) == [
        "The last 24 hours",
        "Up to 2027-03-02 12:10:01 Asia/Shanghai: 2 done, 1 failed, 1 skipped, 5 missed",
        "Needs a human:",
        "video: A1, in trouble since 2027-03-02 12:00:01 Asia/Shanghai (10 min ago)",
        "video — 0 done, 1 failed, 0 skipped, 5 missed",
        "backup — 2 done, 0 failed, 1 skipped, 0 missed",
        "Paused: backup",
    ]


async def test_a_members_digest_covers_only_that_chat(alerts, feishu):
    await alerts.start(**feishu.env)
    await alerts.task(await alerts.job("ours", chats=OPS), "succeeded")
    await alerts.fails(await alerts.job("theirs", chats=OTHER))
    await alerts.passes()
    assert (await digest(alerts, feishu, by_admin=False))[2:] == [
        "Nothing needs a human.",
        "ours — 1 done, 0 failed, 0 skipped, 0 missed",
    ]


@pytest.fixture
async def look(alerts, feishu):
    await alerts.start(**feishu.env)

    async def look(seconds):
        alerts.now += seconds
        await progress.update_cards(alerts.runtime, alerts.now)

    return look


async def test_a_long_task_has_one_card_that_is_edited_rarely_and_shows_its_end(alerts, feishu, look):
    task = await alerts.task(await alerts.job(chats=OPS), "running", stage="steps", total=200, done=37)
    await look(4 * MINUTE)
    assert not feishu.calls
    await look(2 * MINUTE)
    assert "T1" in feishu.posted[0].text
    assert "37" in feishu.posted[0].text
    for _ in range(100):
        await look(15 * MINUTE)
    assert 3 <= len(feishu.edits) < progress.MOST_CALLS
    await alerts.runtime.store.write(
        lambda: update_row(task, status="succeeded", done=200, finished_at=alerts.now)
    )
    await look(1)
    calls = feishu.calls
    await look(DAY)
    assert (len(feishu.posted), feishu.calls) == (1, calls)
    assert "succeeded" in feishu.edits[-1].text
    assert feishu.edits[-1].id == feishu.posted[0].id


async def test_cards_are_few(alerts, feishu, look):
    await alerts.task(await alerts.job("silent", chats=OTHER, notify="never"), "running")
    await alerts.task(await alerts.job("muted", chats=OTHER), "running")
    await alerts.reply("mute muted 1h")
    for n in range(5):
        await alerts.task(await alerts.job(f"job{n}", chats=OPS), "running")
    await look(6 * MINUTE)
    assert [each.chat for each in feishu.posted] == ["oc_ops"] * progress.MOST_CARDS_IN_A_CHAT


@pytest.mark.parametrize(("code", "cards"), [(1500, 1), (230002, 0)], ids=["busy", "bot removed"])
async def test_a_refused_card_is_tried_again_only_if_that_can_help(alerts, feishu, look, code, cards):
    await alerts.task(await alerts.job(chats=OPS), "running")
    feishu.fail_next = [code]
    for _ in range(2):
        await look(6 * MINUTE)
    assert (feishu.refusals, len(feishu.posted)) == ([code], cards)


async def test_set_aside_files_are_counted_once_and_named_in_a_recovery(any_alerts, feishu):
    alerts = await any_alerts.start(**feishu.env)
    await alerts.fails(job := await alerts.job(chats=OPS))
    await alerts.passes()
    for _ in range(3):
        task = await alerts.task(job, "succeeded", total=5, done=3, skipped=2, set_aside=2)
    await alerts.post("recovered", task, set_aside=2)
    await alerts.passes()
    assert "Not processed: 2 files set aside." in feishu.posted[1].text
    lines = await digest(alerts, feishu, by_admin=True)
    assert lines[-1] == "nightly — 3 done, 1 failed, 0 skipped, 0 missed; 2 files set aside"
