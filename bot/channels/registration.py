"""What the flows that create a bot by a scanned code have in common. `cronbeat connect` runs them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import aiohttp
import msgspec

from bot.channels.link import unreachable
from bot.reply import Reply
from bot.settings import Settings
from scheduler.reasons import Reason, Refusal

T = TypeVar("T")
TIMEOUT = 10


@dataclass(frozen=True)
class Code:
    """What a person is shown, to create the bot."""

    content: str  # of the QR code
    link: str  # does the same in a browser
    life: float  # seconds


@dataclass(frozen=True, repr=False)
class Credentials:
    """What a scan, or typing, gives."""

    values: Mapping[str, str]  # by variable, for `.env`
    person: str | None = None  # who scanned, as `channel:id`, where the service says


@dataclass
class Findings:
    """What a check of new credentials found."""

    fault: Reason | None = None  # the bot cannot answer until this is mended
    notes: list[Reason] = field(default_factory=list)
    greeted: bool = False


class Dialogue(Protocol):
    """How a flow reaches the person at the terminal."""

    def show(self, code: Code) -> None:
        """Draw a code, and say how to scan it."""

    def ask_digits(self, *, is_retry: bool) -> str:
        """Ask for the digits that the phone shows after the scan."""


class Flow(Protocol):
    """The functions of a channel's `registration` module."""

    async def register(self, settings: Settings, dialogue: Dialogue) -> Credentials:
        """Get a code, show it, and wait for its scan. Raise a Refusal if that gives no credentials."""

    async def check(
        self, settings: Settings, person: str | None, hello: Reply, *, service_is_up: bool
    ) -> Findings:
        """Try the saved credentials without disturbing a running service, and greet the person."""


class NoAnswer(Refusal):
    """A request failed in a way that may pass: the network, or a gateway's page in place of the answer."""


async def request(url: str, shape: type[T], form: Mapping[str, str] | None = None) -> T:
    """GET the URL, or POST a form to it, and return its JSON whatever the HTTP status."""
    try:
        async with (
            aiohttp.ClientSession(trust_env=True, timeout=aiohttp.ClientTimeout(TIMEOUT)) as http,
            http.request("POST" if form else "GET", url, data=form) as response,
        ):
            return msgspec.json.decode(await response.read(), type=shape)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise NoAnswer("connect.no_answer", why=unreachable(error)) from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise NoAnswer("connect.odd_answer", status=response.status) from None


async def wait_for_scan(
    poll: Callable[[], Awaitable[Credentials | None]], life: float, interval: Callable[[], float]
) -> Credentials:
    """Poll until there are credentials or the code's life is over.

    A poll that gets no answer is tried again, since the person may have created the bot meanwhile.
    """
    end = time.monotonic() + life
    while True:
        await asyncio.sleep(interval())
        try:
            if credentials := await poll():
                return credentials
            failure = Refusal("connect.expired")
        except NoAnswer as error:
            failure = Refusal("connect.cut_off", why=error.reason)
        if time.monotonic() >= end:
            raise failure
