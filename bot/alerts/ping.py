"""Tells something outside that the service is well, so that silence means it is not."""

import asyncio
from typing import TYPE_CHECKING

from bot.alerts import webhooks
from bot.channels.base import Undelivered
from scheduler.log import log
from scheduler.reasons import make_reason

if TYPE_CHECKING:
    from bot.runtime import Runtime

RETRY = 5


async def ping_while_healthy(runtime: "Runtime") -> None:
    settings, failing = runtime.settings, False
    while settings.ping_url:
        wait = min(RETRY, settings.ping_interval)
        if (health := runtime.health()) and all(health.values()):
            try:
                await _ping(settings.ping_url)
                failing, wait = False, settings.ping_interval
            except Undelivered as error:
                if failing:
                    wait = settings.ping_interval
                else:
                    log("ping failed", "warning", why=error.why)
                failing = True
        await asyncio.sleep(wait)


async def _ping(url: str) -> None:
    """Healthchecks may ignore a GET and still answer 200. Others take only GET, and say so."""
    answer = await webhooks.request("POST", url, follow=True)
    if answer.status in (404, 405, 501):
        answer = await webhooks.request("GET", url, follow=True)
    if answer.status >= 300 or b"(not found)" in answer.body:
        raise Undelivered(make_reason("alert.status", status=404 if answer.status < 300 else answer.status))
