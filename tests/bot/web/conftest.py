import aiohttp
import pytest

from storage import jobs
from tests.bot.web.rig import READ_TOKEN, SKILLS


@pytest.fixture
async def door(world):
    """`await door(**settings)` starts the world with the job `deploy`, and gives a client with no credential."""
    clients = []

    async def start(**env):
        await world.start(SKILLS, CRONBEAT_READ_TOKEN=READ_TOKEN, **env)
        await world.data("add deploy manual keep hook_params=branch")
        world.secret = (await world.data("hook deploy"))["secret"]
        world.job = lambda name: world.runtime.store.read(lambda: jobs.by_name(name))
        clients.append(aiohttp.ClientSession(world.url, cookie_jar=aiohttp.CookieJar(unsafe=True)))
        return clients[-1]

    yield start
    for client in clients:
        await client.close()
