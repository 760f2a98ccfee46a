"""Finishing a task in the browser: its items, logs, results, questions and alerts."""

import re
import subprocess

import pytest
from playwright.async_api import expect

from tests.bot.web.helpers import READ_TOKEN
from tests.bot.web.task_helpers import SKILLS, put, questions_wait, run
from tests.bot.web.test_alert_pages import about_the_service
from tests.fakes.robots import FakeRobots
from tests.needs import need

pytestmark = pytest.mark.slow


async def press(tab, name, within=None):
    """Press a command's button, and close its answer."""
    await tab.click("button", name, within)
    await expect(tab.dialog.locator(".reply:not(.bad)")).to_be_visible()
    await tab.click("button", "Close")


@pytest.fixture
def agrees(tab):
    """Answer yes whenever a button asks whether it is really meant."""
    tab.page.on("dialog", lambda question: question.accept())


def made_by_ffmpeg(path, *options):
    source = ["-f", "lavfi", "-i", "testsrc=size=160x90:rate=5", *options]
    subprocess.run([need("ffmpeg"), "-v", "error", *source, path], check=True)
    return path.read_bytes()


async def test_each_failed_item_is_found_read_retried_or_ignored(world, tab, agrees):
    await world.start(SKILLS, CRONBEAT_READ_TOKEN=READ_TOKEN)
    put(world.home, {f"cam-{n:02}/C0001.MP4": f"{'bad' if n < 23 else 'good'} {n}" for n in range(25)})
    await world.ended(await run(world, "clips"))
    await tab.log_in(world.url, "tasks/T1")
    rows = tab.page.locator(".item")
    await expect(rows).to_have_count(20)
    await tab.click("link", "Next")
    await expect(rows).to_contain_text([f"cam-{n}/C0001.MP4" for n in (20, 21, 22)])

    await press(tab, "Ignore", rows.first)
    await expect(rows.first).to_contain_text("ignored")
    await tab.click("link", "Log", rows.nth(1))
    await expect(tab.page.locator("pre")).to_contain_text("working on bad 21")
    (world.home / "mended").touch()
    await press(tab, "Retry")
    await expect(tab.heading).to_have_text("cam-21/C0001.MP4 done")
    assert (await world.ended("T1"))["items"]["done"] == 3

    await tab.click("link", "T1")
    await expect(tab.page.locator("#facts")).to_contain_text(re.compile(r"Anomalies\s*23"))
    await tab.page.get_by_label("Find an item").fill("cam-24")
    await tab.page.keyboard.press("Enter")
    await expect(rows).to_have_text([re.compile(r"cam-24/C0001.MP4\s*done")])

    await tab.page.context.clear_cookies()
    await tab.log_in(world.url, "tasks/T1", READ_TOKEN)
    await expect(rows).to_have_count(20)
    await expect(tab.page.locator("main").get_by_role("button")).to_have_count(0)


async def test_a_cancel_shows_during_the_grace_and_its_attempt_is_no_success(world, tab, agrees):
    await world.start(SKILLS)
    await tab.log_in(world.url, f"tasks/{await run(world, 'stubborn')}")
    await expect(tab.page.locator("pre")).to_have_text("begun")
    await press(tab, "Cancel")
    await expect(tab.heading).to_contain_text("being cancelled")
    await expect(tab.page.locator("#live")).to_contain_text("being stopped")
    (world.home / "open").touch()
    await expect(tab.heading).to_have_text(re.compile(r"T1\s+cancelled"))
    await expect(tab.page.locator(".attempt")).to_contain_text("stopped")
    await expect(tab.page.locator(".attempt .good")).to_have_count(0)


async def test_a_long_log_says_that_it_is_cut_and_progress_shows_its_last_state(world, tab):
    await world.start(SKILLS)
    await world.ended(await run(world, "wordy"))
    await tab.log_in(world.url, "tasks/T1")
    await expect(tab.page.get_by_text("Only the end is shown.")).to_be_visible()
    await tab.click("link", "Whole log")
    await expect(tab.page.locator("pre")).to_have_text(
        re.compile(r"^line 1\n.*line 500\n100%\nfinished$", re.S)
    )


async def test_the_page_stays_still_as_items_start_and_end(world, tab):
    await world.start("""
        [skills.s]
        source = { command = "seq 5" }
        concurrency = 2
        heartbeat_interval = "100ms"
        steps = [{ run = 'seq $((CRONBEAT_ITEM * 20)); until [ -e $CRONBEAT_ITEM ]; do sleep 0.05; done' }]
    """)
    await tab.log_in(world.url, f"tasks/{await run(world, 's')}")
    await expect(tab.page.locator("#live .dot")).to_have_count(2)
    positions = "[...document.querySelectorAll('.item')].map((row) => row.getBoundingClientRect().top)"
    before = await tab.page.evaluate(positions)
    for done in range(1, 5):
        (world.home / str(done)).touch()
        await expect(tab.page.locator("#facts")).to_contain_text(f"{done} of 5")
        assert await tab.page.evaluate(positions) == before
    assert len(before) == 5


async def test_previews_and_results_play_in_the_page(world, tab, agrees, tmp_path):
    await world.start(SKILLS)
    files = {
        "a.png": made_by_ffmpeg(tmp_path / "a.png", "-frames:v", "1"),
        "b.webm": made_by_ffmpeg(tmp_path / "b.webm", "-t", "30"),
        "c.html": "<script>console.error('ran')</script>",
        "d.txt": "unwanted",
    }
    put(world.home, files)
    await questions_wait(world, await run(world, "review"), 4)
    await tab.log_in(world.url, "approvals")
    picture, video = tab.page.get_by_role("img", name="a.png"), tab.page.locator("video")
    await expect(picture).to_have_js_property("naturalWidth", 160)
    await video.evaluate("(video) => { video.muted = true; video.currentTime = 5; return video.play(); }")
    await press(tab, "Reject", tab.page.locator(".question", has_text="d.txt"))
    await press(tab, "Approve", tab.page.locator(".question", has_text="a.png"))
    await expect(tab.heading).to_have_text("2 questions wait for approval")
    assert await video.evaluate("(video) => !video.paused && video.currentTime >= 5")
    await press(tab, re.compile("^Approve all"))
    await world.ended("T1")

    await tab.open("tasks/T1#results")
    await expect(picture).to_have_js_property("naturalWidth", 160)
    await expect(video).to_have_js_property("duration", 30)
    async with tab.page.expect_download() as started:
        await tab.click("link", "Download", tab.page.locator(".file", has_text="c.html"))
    download = await started.value
    assert (download.suggested_filename, (await download.path()).read_text()) == ("c.html", files["c.html"])


async def test_alerts_are_paged_and_one_about_cronbeat_is_acknowledged(world, tab):
    await world.start(SKILLS)
    await about_the_service(world, 22)
    await tab.log_in(world.url, "alerts")
    await tab.click("link", "Next")
    await press(tab, "Snooze", tab.page.locator("#alert-2"))
    await expect(tab.page.locator("#alert-2")).to_contain_text("snoozed until")
    await press(tab, "Acknowledge", tab.page.locator("#alert-1"))
    await expect(tab.page.locator(".alert")).to_have_count(1)
    await tab.click("link", "About cronbeat")
    await tab.click("link", "Next")
    await expect(tab.page.locator("#alert-1")).to_contain_text("acknowledged")


async def test_a_target_that_is_back_is_reached_again(world, tab):
    robots = await FakeRobots().start()
    robots.answers["phone"] = [(404, {})]
    await world.start(SKILLS, CRONBEAT_ALERT_URLS=robots.url("phone"))
    await world.data("alerts test")
    await tab.log_in(world.url, "system")
    target = tab.page.locator(".target", has_text="(entry 1 of CRONBEAT_ALERT_URLS)")
    await expect(target.locator(".pill")).to_contain_text("not reached")
    await press(tab, "Send a test", target)
    await expect(target.locator(".pill")).to_have_text(re.compile("^reached"))
    await robots.close()
