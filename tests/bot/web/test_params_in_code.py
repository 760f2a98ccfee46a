"""A webhook never sets a parameter whose text runs as code."""

import aiohttp

from tests.bot.web.helpers import bearer

RUNS_TEXT = """
[skills.calc]
params = { sum = "1", label = "" }
steps = [{ run = ["awk", "BEGIN { print {sum} }", "{label}"] }]
"""


async def test_text_that_runs_as_code_is_refused_even_if_the_job_lists_it(world):
    await world.start(RUNS_TEXT)
    await world.data("add sums manual calc hook_params=sum,label")
    headers = bearer((await world.data("hook sums"))["secret"])
    async with aiohttp.ClientSession(world.url, headers=headers) as client:
        refused = await client.post("/hooks/sums", json={"params": {"sum": "2"}})
        assert refused.status == 422
        assert "as code" in (await refused.json())["error"]
        assert (await client.post("/hooks/sums", json={"params": {"label": "x"}})).status == 202
