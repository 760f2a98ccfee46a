"""What replies, pages, notices and the log each say of a task whose items have failed."""

import re

import pytest

from tests.bot.web.helpers import BROWSER, bearer
from tests.world import TOKEN, until

pytestmark = pytest.mark.slow


async def page(world, path):
    async with world.http.get(path, headers=bearer(TOKEN) | BROWSER) as response:
        assert response.status == 200
        return await response.text()


@pytest.mark.parametrize("policy", ["must_succeed", "skippable"])
async def test_a_deadline_is_told_of_beside_a_failure(world, policy):
    toml = """
        [skills.s]
        source = { command = "seq 300" }
        steps = [{ run = '[ "$CRONBEAT_ITEM" != 1 ] && sleep 0.2' }]
    """
    await world.start(toml)
    await world.data(f"add j manual s retries=0 concurrency=1 deadline=4s policy={policy}")

    task = await world.ended((await world.data("run j"))["id"])

    assert "exited with status 1" in task["reason"]
    told = f"Stopped: the deadline passed, with {task['items']['pending']} items left"
    for text in (await world.say("task T1"), await world.say("why T1"), await page(world, "/tasks/T1")):
        assert told in text
        assert "exited with status 1" in text
    await until(lambda: any(line["event"] == "notice" and told in line["text"] for line in world.log_lines()))
    await world.data("retry T1")
    assert told not in await world.say("task T1") + await world.say("why T1")


async def test_a_password_in_an_item_is_hidden_everywhere_and_the_item_is_found_without_it(world):
    (world.home / "urls").write_text("https://ann:pw12345@shop.example/1\n")
    await world.start("""
        [skills.s]
        source = { command = "cat urls" }
        retries = 0
        steps = [{ run = ["false"] }]
    """)
    await world.data("add j manual s")
    await world.ended((await world.data("run j"))["id"])
    shown = "https://ann:***@shop.example/1"

    texts = [
        await world.say(line) for line in ("task T1", "why T1", f"why T1 {shown}", "logs T1", "retry T1 1")
    ]
    await world.ended("T1")
    texts.append(await page(world, "/tasks/T1"))
    texts.append(await page(world, "/" + re.search(r"tasks/T1/items/\d+", texts[-1])[0]))
    await until(lambda: any(line["event"] == "alert" for line in world.log_lines()))
    texts.append(str(world.log_lines()))

    assert [text for text in texts if "pw12345" in text or shown not in text] == []
