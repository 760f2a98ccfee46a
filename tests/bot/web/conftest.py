import aiohttp
import pytest

from tests.bot.web.helpers import READ_TOKEN, SKILLS
from tests.bot.web.job_pages import Admin
from tests.bot.web.schema_check import as_described


@pytest.fixture
async def start_web(world):
    """`await start_web(**settings)` starts a service with the job `deploy`, and returns a client.

    The client has no credential. Every answer that it gets is checked against the OpenAPI document.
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


@pytest.fixture
async def admin(start_web):
    return await Admin.of(await start_web())
