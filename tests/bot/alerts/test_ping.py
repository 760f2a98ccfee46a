import asyncio

import pytest

from bot.alerts.ping import ping_while_healthy
from bot.logs import logging_to
from tests.fakes.robots import KEY
from tests.world import until


@pytest.fixture
async def health(alerts, robots):
    """Starts the pings, with the clock's check failing."""
    await alerts.start(CRONBEAT_PING_URL=robots.url("ping"), CRONBEAT_PING_INTERVAL="10ms")
    health = {"clock": False, "watchdog": True, "database": True, "looks": 0}

    def check(name):
        health["looks"] += name == "clock"
        return health[name]

    alerts.runtime.checks |= {
        name: lambda name=name: check(name) for name in ("clock", "watchdog", "database")
    }
    pinging = asyncio.create_task(ping_while_healthy(alerts.runtime))
    yield health
    pinging.cancel()
    await asyncio.wait([pinging])


async def looks(health, count):
    enough = health["looks"] + count
    await until(lambda: health["looks"] >= enough)


@pytest.mark.parametrize("part", ["clock", "watchdog", "database"])
async def test_pings_go_out_only_while_every_part_works(health, robots, part):
    health["clock"] = True
    await until(lambda: robots.requests["ping"] >= 2)
    health[part] = False
    await looks(health, 1)
    before = robots.requests["ping"]
    await looks(health, 3)
    assert robots.requests["ping"] == before
    health[part] = True
    await until(lambda: robots.requests["ping"] > before)


async def test_a_monitor_that_takes_no_post_gets_a_get(health, robots):
    robots.answers["ping"].append((405, {}))
    health["clock"] = True
    assert (await until(lambda: robots.got["ping"]))[0] == "GET"


async def test_an_unknown_check_is_logged_once_without_its_url(alerts, health, robots):
    robots.answers["ping"] += [(200, "OK (not found)")] * 3
    with logging_to(alerts.runtime.settings, console=None):
        health["clock"] = True
        await until(lambda: robots.got["ping"])
    [line] = alerts.log_lines()
    assert (line["event"], line["why"]) == ("ping failed", "It answered HTTP 404.")
    assert KEY not in str(line)
