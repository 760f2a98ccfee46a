import aiohttp
import pytest

from tests.bot.web.described import as_described
from tests.bot.web.rig import READ_TOKEN, SKILLS


@pytest.fixture
async def door(world):
    """`await door(**settings)` starts the world with the job `deploy`, and gives a client with no credential.

    Every answer that this client gets, in any test, is held against the OpenAPI description.
    """
    clients = []

    async def start(**env):
        await world.start(SKILLS, CRONBEAT_READ_TOKEN=READ_TOKEN, **env)
        await world.data("add deploy manual keep hook_params=branch")
        world.secret = (await world.data("hook deploy"))["secret"]
        jar = aiohttp.CookieJar(unsafe=True)
        clients.append(aiohttp.ClientSession(world.url, cookie_jar=jar, middlewares=[as_described]))
        return clients[-1]

    yield start
    for client in clients:
        await client.close()
