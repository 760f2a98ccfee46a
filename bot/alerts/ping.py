"""Tells something outside that the service is well, so that silence means it is not."""

import asyncio
from typing import Protocol

from bot.alerts import webhooks
from bot.channels.base import Undelivered
from bot.settings import Settings
from scheduler.log import log
from scheduler.reasons import make_reason

RETRY = 5  # seconds after a first failure, and between looks at a service that is not well


class Watched(Protocol):
    @property
    def settings(self) -> Settings: ...

    def health(self) -> dict[str, bool]: ...


async def ping_while_healthy(service: Watched) -> None:
    """Ping CRONBEAT_PING_URL at its interval while every part works. A run of failures is logged once."""
    settings, failing = service.settings, False
    while settings.ping_url:
        wait = min(RETRY, settings.ping_interval)
        health = service.health()
        if health and all(health.values()):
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
    """POST, or GET where that is refused. Healthchecks may ignore a GET and still answer 200."""
    answer = await webhooks.request("POST", url, follow=True)
    if answer.status in (404, 405, 501):
        answer = await webhooks.request("GET", url, follow=True)
    if answer.status >= 300:
        raise Undelivered(make_reason("alert.status", status=answer.status))
    if b"(not found)" in answer.body:  # Healthchecks' answer for a check that does not exist
        raise Undelivered(make_reason("alert.status", status=404))
