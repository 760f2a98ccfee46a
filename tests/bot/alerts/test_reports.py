"""The digest and the progress card."""

import pytest

from bot.alerts import progress
from storage import people
from storage.db.table import update_row
from tests.bot.alerts.rig import DAY, HOUR, MINUTE

OPS, OTHER = ["feishu:oc_ops"], ["feishu:oc_other"]


async def digest(desk, feishu, *, by_admin):
    job = await desk.job("daily", "digest", OPS)
    added = {"act": "a", "at": desk.now, "sender": "feishu:ou_x", "verb": "add", "detail": ""}
    await desk.runtime.store.write(lambda: people.record(job_id=job.id, by_admin=by_admin, **added))
    await desk.post("digest", await desk.task(job, "succeeded"))
    await desk.passes()
    return feishu.posted[-1].text.splitlines()


async def test_the_digest_counts_the_last_day_with_trouble_first(any_desk, feishu):
    desk = await any_desk.start(**feishu.env)
    backup, video = await desk.job("backup"), await desk.job("video")
    await desk.task(backup, "failed")
    desk.now += DAY + 1
    for status in ("succeeded", "succeeded", "skipped", "running"):
        await desk.task(backup, status)
    await desk.task(video, "missed", more_firings=4)
    await desk.fails(video)
    await desk.passes()
    await desk.runtime.store.write(lambda: update_row(backup, paused_until=desk.now + HOUR))
    desk.now += 10 * MINUTE
    assert await digest(desk, feishu, by_admin=True) == [
        "The last 24 hours",
        "Up to 2027-03-02 12:10:01 Asia/Shanghai: 2 done, 1 failed, 1 skipped, 5 missed",
        "Needs a human:",
        "video: A1, in trouble since 2027-03-02 12:00:01 Asia/Shanghai (10 min ago)",
        "video — 0 done, 1 failed, 0 skipped, 5 missed",
        "backup — 2 done, 0 failed, 1 skipped, 0 missed",
        "Paused: backup",
    ]


async def test_a_members_digest_covers_only_that_chat(desk, feishu):
    await desk.start(**feishu.env)
    await desk.task(await desk.job("ours", chats=OPS), "succeeded")
    await desk.fails(await desk.job("theirs", chats=OTHER))
    await desk.passes()
    assert (await digest(desk, feishu, by_admin=False))[2:] == [
        "Nothing needs a human.",
        "ours — 1 done, 0 failed, 0 skipped, 0 missed",
    ]


@pytest.fixture
async def look(desk, feishu):
    await desk.start(**feishu.env)

    async def look(seconds):
        desk.now += seconds
        await progress.look(desk.runtime)

    return look


async def test_a_long_task_has_one_card_that_is_edited_rarely_and_shows_its_end(desk, feishu, look):
    task = await desk.task(await desk.job(chats=OPS), "running", stage="steps", total=200, done=37)
    await look(4 * MINUTE)
    assert not feishu.calls
    await look(2 * MINUTE)
    assert "T1" in feishu.posted[0].text and "37" in feishu.posted[0].text
    for _ in range(100):
        await look(15 * MINUTE)
    assert 3 <= len(feishu.edits) < progress.CALLS
    await desk.runtime.store.write(
        lambda: update_row(task, status="succeeded", done=200, finished_at=desk.now)
    )
    await look(1)
    calls = feishu.calls
    await look(DAY)
    assert (len(feishu.posted), feishu.calls) == (1, calls)
    assert "succeeded" in feishu.edits[-1].text and feishu.edits[-1].id == feishu.posted[0].id


async def test_cards_are_few(desk, feishu, look):
    await desk.task(await desk.job("silent", chats=OTHER, notify="never"), "running")
    await desk.task(await desk.job("muted", chats=OTHER), "running")
    await desk.reply("mute muted 1h")
    for n in range(5):
        await desk.task(await desk.job(f"job{n}", chats=OPS), "running")
    await look(6 * MINUTE)
    assert [each.chat for each in feishu.posted] == ["oc_ops"] * progress.IN_A_CHAT


@pytest.mark.parametrize(("code", "cards"), [(1500, 1), (230002, 0)], ids=["busy", "bot removed"])
async def test_a_refused_card_is_tried_again_only_if_that_can_help(desk, feishu, look, code, cards):
    await desk.task(await desk.job(chats=OPS), "running")
    feishu.fail_next = [code]
    for _ in range(2):
        await look(6 * MINUTE)
    assert (feishu.refusals, len(feishu.posted)) == ([code], cards)
