"""What a channel is: it turns a message into a command, and draws a Reply."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from bot.reply import Reply
from scheduler.reasons import Reason

if TYPE_CHECKING:
    from aiohttp.web import RouteDef


@dataclass(frozen=True)
class Incoming:
    """A message or a click. People and chats are named `channel:id`, such as `feishu:ou_…`."""

    text: str  # without the bot's own mention; other people's mentions read `@feishu:ou_…`
    sender: str
    chat: str | None = None
    direct: bool = True  # nobody else reads the answer, so it may hold a secret
    id: str | None = None  # the same on a redelivery
    sent_at: float | None = None
    styled: bool = False  # the client turned part of the text into bold or italics, which eats `*`
    trusted: bool = False  # the terminal, the command line or the API token: an admin


class Door(Protocol):
    """All that a channel may ask of the service."""

    async def handle(self, incoming: Incoming) -> Reply | None:
        """Runs the command and commits. None means a redelivery, which needs no answer."""

    def link_changed(self, channel: str, state: "LinkState", why: Reason | None = None) -> None:
        """Shown by `status`. `refused` needs a human, and raises one service alert."""

    def count_call(self, channel: str) -> None:
        """One call that counts against the service's monthly quota."""


LinkState = Literal["connecting", "up", "down", "refused"]


class Undelivered(Exception):
    """The service did not accept a message. `why` is safe to log: it holds no URL and no secret."""

    def __init__(
        self,
        why: Reason,
        remedy: Literal["retry", "shorten", "give_up"] = "retry",
        retry_after: float | None = None,
    ) -> None:
        super().__init__(why)
        self.why, self.remedy, self.retry_after = why, remedy, retry_after


class Channel(ABC):
    name: str

    @abstractmethod
    async def listen(self, door: Door) -> None:
        """Take commands until cancelled, mending the link as needed. `send` works without it if it can."""

    @abstractmethod
    async def send(self, chat: str, reply: Reply, key: str) -> str | None:
        """Post to a chat (`id` alone, without `channel:`) and return the message's ID, or raise Undelivered.

        `key` is the same on every try at one message, for services that can drop repeats.
        """

    async def close(self) -> None:  # noqa: B027
        """Give answers under way a moment to leave, and release what `send` opened."""

    async def check(self) -> Reason | None:
        """For `doctor`: what is wrong, as far as can be told without a second connection."""
        return None

    def routes(self) -> "list[RouteDef]":
        """What the HTTP door must serve for this channel, whether or not this process listens."""
        return []

    can_edit = False

    async def edit(self, message: str, reply: Reply) -> None:
        raise NotImplementedError

    async def buzz(self, message: str, people: Sequence[str], how: Literal["app", "sms", "phone"]) -> None:
        raise NotImplementedError
