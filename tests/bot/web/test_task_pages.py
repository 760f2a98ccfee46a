"""The pages of a task and of its items, in the running service."""

import re
import time

import pytest

from bot import links
from bot.web.dashboard.logs import log_of
from tests.bot.web.helpers import BROWSER, PUBLIC_URL, READ_TOKEN, bearer
from tests.bot.web.task_helpers import SKILLS, addresses, page, put, run, shows


@pytest.fixture
async def start(world):
    async def started(**env):
        await world.start(SKILLS, CRONBEAT_READ_TOKEN=READ_TOKEN, CRONBEAT_PUBLIC_URL=PUBLIC_URL, **env)

    return started


async def names(world, query=""):
    html = await (await world.http.get(f"/tasks/T1?{query}")).text()
    return re.findall(r'items/\d+">([^<]+MP4)</a>', html.partition('id="attempts"')[0])


async def test_items_are_filtered_searched_and_paged(world, start, database_url, monkeypatch):
    monkeypatch.setattr("bot.web.dashboard.pages.task.ITEMS_A_PAGE", 2)
    await start(CRONBEAT_DATABASE_URL=database_url)
    put(world.home, {f"cam-{n}/C0001.MP4": f"{'good' if n == 'b' else 'bad'} {n}" for n in "abcd"})
    await world.ended(await run(world, "clips", "concurrency=1"))
    a, b, c, d = (f"cam-{n}/C0001.MP4" for n in "abcd")
    for query, expected in {
        "": [a, c],
        "page=2": [d],
        "page=99": [d],
        "page=-1&show=nonsense": [a, c],
        "show=all": [a, b],
        "show=done": [b],
        "show=running": [],
        "show=all&q=M-D/": [d],
        "show=all&q=c0001&page=2": [c, d],
        "show=all&q=%25": [],
        "show=all&q=%00%FF": [],
    }.items():
        assert await names(world, query) == expected, query
    shown = await shows(world, "/tasks/T1", "1–2 of 3")
    assert {"retry T1 1", "ignore T1 2", "retry T1", "ignore T1", "why T1"} <= set(shown.commands)

    await shows(world, "/alerts", "Item: cam-")

    first, second = (await addresses(world, "/tasks/T1", "items"))[:2]
    own = await shows(world, second, "working on bad c")
    assert "working on bad a" not in own.text
    assert "broken frame" in await world.say(own.commands[-1])
    assert (await page(world.http, "/tasks/T1/logs")).text.count("working on") == 4
    assert (await page(world.http, "/tasks/T1/logs?show=anomalies")).text.count("working on") == 3

    await world.data("ignore T1 1")
    assert (await shows(world, first, "ignored")).commands[:-1] == ["retry T1 1"]
    await world.data("ignore T1")
    assert {"retry T1", "ignore T1"}.isdisjoint((await page(world.http, "/tasks/T1")).commands)


async def test_anomalies_are_counted_as_they_are_listed_also_after_a_retry(world, start):
    await start()
    put(world.home, {"a": "bad a", "b": "bad b"})
    await world.ended(await run(world, "clips"))
    (world.home / "mended").touch()
    await world.data("retry T1")
    assert (await world.ended("T1"))["anomalies"] == 0
    shown = await shows(world, "/tasks/T1", "Anomalies20 towards an alert")
    assert shown.text.count("broken frame") == 2


async def test_an_items_page_is_only_for_its_own_task_and_for_those_who_have_logged_in(world, start):
    await start()
    put(world.home, {f"{n}.MP4": f"bad {n}" for n in range(21)})
    await world.ended(await run(world, "clips"))
    await world.ended(await run(world, "wordy"))
    item = (await addresses(world, "/tasks/T1", "items"))[0]
    for path in (item.replace("T1", "T2"), "/tasks/T1/items/x", f"/tasks/T1/items/{'9' * 18}"):
        await page(world.http, path, 404)
    for path in ("/tasks/T1", item, "/tasks/T1/logs", "/alerts", "/approvals", "/system"):
        assert not (await page(world.http, path, **bearer(READ_TOKEN))).commands

    key = links.task_url(world.settings, 1, time.time()).partition("?")[2]
    nobody = BROWSER | bearer("")
    for path in (item, "/tasks/T1/logs"):
        response = await world.http.get(f"{path}?{key}", headers=nobody)
        assert response.status == 401
        assert "working on" not in await response.text()
    html = await (await world.http.get(f"/tasks/T1?{key}", headers=nobody)).text()
    assert f"tasks/T1?{key}&amp;show=failed&amp;page=2" in html
    assert "/items/" not in html


@pytest.mark.slow
async def test_steps_checkpoints_and_resources_follow_an_item(world, start):
    await start()
    await run(world, "staged")
    await shows(world, "/tasks/T1", "waits for gpu")
    shown = await shows(world, "/tasks/T1", "step encode · checkpoint cut reached")
    assert "Resource gpu 1 of 1 in use 1 item waits" in shown.text
    await shows(world, "/system", "staged T1 · 1 item waits")
    running = (await addresses(world, "/tasks/T1?show=running", "items"))[0]
    await shows(world, running, "cut done ⚑ checkpoint encode running uses gpu upload to come")
    (world.home / "open").touch()
    await world.ended("T1")
    await shows(world, running, "cut done ⚑ checkpoint encode done uses gpu upload failed")
    (world.home / "mended").touch()
    await world.data("retry T1")
    await shows(world, running, "upload done")


async def test_the_segments_after_a_checkpoint_are_shown_as_one_attempt_that_continues(world):
    await world.start("""
        [skills.s]
        retries = 0
        steps = [
          { run = "echo cut", checkpoint = true },
          { run = "echo upload; until [ -e open ]; do sleep 0.05; done; test -e mended" },
        ]
    """)
    await run(world, "s")
    await shows(world, "/tasks/T1/logs", "cut")
    [item] = await addresses(world, "/tasks/T1/logs", "items")

    def headings(shown):
        return re.findall(r"Attempt \d(?:, continued)?", shown.text)

    assert headings(await shows(world, item, "continued")) == ["Attempt 1, continued", "Attempt 1"]
    (world.home / "open").touch()
    await world.ended("T1")
    (world.home / "mended").touch()
    await world.data("retry T1")
    await world.ended("T1")
    for path in (item, "/tasks/T1", "/tasks/T1/logs"):
        assert headings(await page(world.http, path)) == ["Attempt 2", "Attempt 1, continued", "Attempt 1"]


async def test_the_forecast_is_set_against_finish_by(world):
    await world.start("""
        [skills.s]
        source = { command = "seq 4" }
        concurrency = 1
        steps = [{ run = '[ $CRONBEAT_ITEM -lt 3 ] || sleep 60' }]
    """)
    in_two_hours = world.runtime.tr().time(time.time() // 60 * 60 + 7200).split()[1]
    await run(world, "s", f"finish_by={in_two_hours}")
    shown = await shows(world, "/tasks/T1", "to spare")
    assert re.search(rf"Forecast.* To finish by\S+ {in_two_hours}1 h 5\d min to spare", shown.text)


async def test_a_reminders_task_can_be_acknowledged_and_snoozed(world, start):
    await start()
    await world.ended(await run(world, "remind", "text=Tea"))
    assert (await page(world.http, "/tasks/T1")).commands == ["ack T1", "snooze T1 1h", "why T1"]
    await world.data("snooze T1 1h")
    await world.data("ack T1")
    assert (await page(world.http, "/tasks/T1")).commands == ["why T1"]


@pytest.mark.parametrize(
    ("output", "last_lines", "expected"),
    [
        (None, 2, ("", False)),
        ("1%\r50%\r100%\ndone\n", None, ("100%\ndone", False)),
        ("one\r\ntwo\r\n", 2, ("one\ntwo", False)),
        ("1%\r2%\r", 2, ("2%", False)),
        ("\x1b[31mred\x1b[0m", 2, ("red", False)),
        ("a\nb\nc\n", 2, ("b\nc", True)),
        ("x" * 9000, 2, ("x" * 8000, True)),
    ],
    ids=range(7),
)
def test_a_log_shows_the_last_state_of_each_line_and_says_when_it_is_cut(output, last_lines, expected):
    assert log_of(output, last_lines) == expected
