"""What a button or the sentence box answers is true, and points to the page's own controls."""

import aiohttp
import pytest

from tests.bot.web.job_pages import Admin
from tests.bot.web.task_helpers import SKILLS, put, questions_wait, run, shows


@pytest.fixture
async def admin(world):
    await world.start(SKILLS)
    async with aiohttp.ClientSession(world.url, cookie_jar=aiohttp.CookieJar(unsafe=True)) as client:
        yield await Admin.of(client)


async def test_the_sentence_box_is_answered_in_the_words_of_a_page(admin):
    added = await admin.post("/say", {"text": "remind me every weekday at 9:30am about standup"})
    assert "Choose a chat in the job's form" in added.text
    assert "chat=here" not in added.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("why T1", "Answer on the Approvals page."),
        ("ack A99", "The Alerts page lists them."),
        ("approve T1 9", "The Approvals page shows their numbers."),
    ],
)
async def test_a_reply_names_a_page_and_not_a_command(world, admin, command, advice):
    put(world.home, {"a.txt": "a"})
    await questions_wait(world, await run(world, "review"), 1)
    assert advice in (await admin.do(command)).text


@pytest.mark.parametrize(("lang", "label"), [("en", "Progress"), ("zh", "看进度")])
async def test_a_reply_links_to_the_page_of_its_task(admin, lang, label):
    await admin.do("add report manual wordy")
    started = await admin.post("/do", {"command": "run report"}, lang)
    assert f'href="tasks/T1">{label}</a>' in started.html


async def test_why_says_that_a_reminder_reaches_nobody(admin):
    await admin.do("add tea daily remind text=Tea")
    assert "reaches nobody" in (await admin.do("why tea")).text


async def test_why_gives_the_start_that_a_window_to_avoid_leaves(admin):
    await admin.do("add early 0 4 1 1 * wordy avoid=3am to 6am")
    assert "-01-01 06:00" in (await admin.do("why early")).text


async def test_the_overview_says_what_a_task_waits_for(world):
    await world.start(SKILLS)
    put(world.home, {"a.txt": "a"})
    await run(world, "review")
    assert "heartbeat" not in (await shows(world, "/", "0 of 1 · It waits for approval")).text


async def test_a_tasks_card_tells_apart_failed_files_of_one_name(world, admin):
    put(world.home, {"cam-a/C1.MP4": "bad a", "cam-c/C1.MP4": "bad c", "cam-c/C2.MP4": "bad d"})
    await world.ended(await run(world, "clips"))
    words = (await admin.do("task T1")).text.split()
    assert sorted(word for word in words if "MP4" in word) == ["cam-a/C1.MP4", "cam-c/C1.MP4", "cam-c/C2.MP4"]
