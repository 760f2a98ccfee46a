"""The forecast on a task's page and in the API."""

from tests.bot.web.helpers import page
from tests.world import until

SLOW_THIRD = """
    [skills.s]
    source = { command = "seq 4" }
    concurrency = 1
    steps = [{ run = '[ $CRONBEAT_ITEM -lt 3 ] || sleep 60' }]
"""


async def test_a_running_tasks_page_and_json_have_its_forecast(world):
    await world.start(SLOW_THIRD)
    await world.data("add slow manual s")
    await world.data("run slow")

    async def has_forecast():
        return "forecast" in await (await world.http.get("/api/tasks/T1")).json()

    await until(has_forecast)
    assert "Forecast" in (await page(world.http, "/tasks/T1", **{"Accept-Language": "en"})).text
    await world.data("cancel T1")
    await world.ended("T1")
    assert not await has_forecast()
    assert "Forecast" not in (await page(world.http, "/tasks/T1", **{"Accept-Language": "en"})).text
