"""Keeps a channel's connection alive: pings it, and rebuilds it with backoff."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NoReturn

from bot.channels.base import Handler, LinkState
from bot.concurrency import cancel_all
from scheduler.reasons import Reason, make_reason


@dataclass(frozen=True)
class Timing:
    """How often a channel pings and how long it waits, in seconds."""

    ping_every: float
    ack_timeout: float  # for the answer to one ping or frame
    connect_timeout: float = 10
    first_wait: float = 1
    longest_wait: float = 60
    refused_wait: float = 600  # only a human can mend it, and trying often gets an app throttled
    steady: float = 30  # a link that lasted this long starts its backoff afresh

    def backoff(self, failures: int) -> float:
        """Return the wait after this many failures in a row. It doubles each time, with jitter."""
        return min(self.first_wait * 2.0 ** min(failures, 20), self.longest_wait) * random.uniform(0.5, 1)


class LinkLost(Exception):
    """A connection ended or could not be made. With `refused`, trying again soon will not help."""

    def __init__(self, why: Reason, *, refused: bool = False) -> None:
        super().__init__(why)
        self.why, self.refused = why, refused


def unreachable(error: BaseException) -> Reason:
    """Describe a network error by its type alone, because its text may hold a URL with credentials."""
    return make_reason("channel.unreachable", error=type(error).__name__)


async def stay_connected(
    name: str, handler: Handler, connect: Callable[[Callable[[], None]], Awaitable[None]], timing: Timing
) -> NoReturn:
    """Connect again whenever the link is lost, and tell the handler of each change of state.

    `connect(up)` holds one connection. It calls `up` once it is ready, and ends when the connection does.
    """
    reported: tuple[LinkState, Reason | None] | None = None
    up_since: float | None = None
    failures = 0

    def report(state: LinkState, why: Reason | None = None) -> None:
        nonlocal reported
        if reported != (state, why):
            reported = state, why
            handler.link_changed(name, state, why)

    def up() -> None:
        nonlocal up_since
        up_since = time.monotonic()
        report("up")

    report("connecting")
    while True:
        up_since, lost = None, LinkLost(make_reason("channel.closed"))
        try:
            await connect(up)
        except LinkLost as error:
            lost = error
        except Exception as error:
            lost = LinkLost(unreachable(error))
        if up_since is not None and time.monotonic() - up_since >= timing.steady:
            failures = 0
        report("refused" if lost.refused else "down", lost.why)
        await asyncio.sleep(timing.refused_wait if lost.refused else timing.backoff(failures))
        failures += 1


async def keep_alive(ping: Callable[[], Awaitable[object]], timing: Timing) -> NoReturn:
    """Ping until two in a row go unanswered, then raise LinkLost. `ping` returns when it is answered."""
    missed = 0
    while missed < 2:
        try:
            async with asyncio.timeout(timing.ack_timeout):
                await ping()
        except TimeoutError:
            missed += 1
        else:
            missed = 0
            await asyncio.sleep(timing.ping_every)
    raise LinkLost(make_reason("channel.no_pong"))


async def first_to_end(*work: Awaitable[object]) -> None:
    """Run all the work until one part ends, cancel the rest, and raise what that part raised."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel_all(tasks)
    next(task for task in tasks if task in done).result()
