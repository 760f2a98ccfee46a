"""The contract of a channel: it turns a chat service's messages into `Incoming`, and posts a `Reply`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from bot.locales import Lang
from bot.reply import File, Mention, Reply
from scheduler.reasons import Reason, make_reason

if TYPE_CHECKING:
    from aiohttp.web import RouteDef

Json = dict[str, Any]

LinkState = Literal["connecting", "up", "down", "refused"]
"""The state of a channel's connection. `refused` needs a human, such as after a wrong secret."""

Remedy = Literal["retry", "shorten", "hold", "give_up"]
"""What to do with a message that was not accepted. `hold` keeps it for the chat's next answer."""


@dataclass(frozen=True)
class Quote:
    """The earlier message that a message replies to. A service gives its receipt, its text, or both."""

    receipt: str | None = None  # what `Channel.send` returned, if the message is ours
    text: str = ""


@dataclass(frozen=True)
class Incoming:
    """A message or a click. People and chats are named `channel:id`, such as `feishu:ou_…`."""

    text: str  # without the bot's own mention; other mentions read `@feishu:ou_…` or `@all`
    sender: str
    chat: str | None = None
    direct: bool = True  # nobody else reads the answer, so it may hold a secret
    id: str | None = None  # the same on a redelivery
    sent_at: float | None = None
    styled: bool = False  # part of it is bold or italic, so the client may have taken `*` signs away
    trusted: bool = False  # the terminal, the command line or the API token: an admin
    sender_name: str = ""  # empty where the service does not give it
    mentions: tuple[Mention, ...] = ()  # those that the service vouches for; typed look-alikes are not here
    quote: Quote | None = None
    exact: bool = False  # it comes from a button or a form, so it is a command and never a sentence
    spoken: bool = False  # it is the service's transcript of a voice message
    on_a_page: bool = False  # it was typed into the dashboard, so its answer points to buttons and forms

    def with_names(self, text: str, lang: Lang) -> str:
        """Replace the token of each real mention in a part of this message with `@name`."""
        names = {f"@{mention.id}": mention.label(lang) for mention in self.mentions}
        return re.sub(r"@[\w:-]+", lambda token: names.get(token[0], token[0]), text, flags=re.ASCII)


@dataclass(frozen=True)
class ChatOpened:
    """The bot was added to a group, or a person opened the direct chat. Services report it many times."""

    chat: str
    person: str | None  # who added the bot or opened the chat
    direct: bool


@dataclass(frozen=True)
class HeldMessage:
    """An alert or a notice that waits for its chat's next answer."""

    id: int
    reply: Reply


class Handler(Protocol):
    """The part of the service that a channel hands its messages and its state to."""

    async def handle(self, incoming: Incoming) -> Reply | None:
        """Run the command, commit, and return the answer. None means a redelivery, which needs none."""

    def link_changed(self, channel: str, state: LinkState, why: Reason | None = None) -> None:
        """Record the state of a channel's connection for `status`. `refused` raises one service alert."""

    def count_call(self, channel: str) -> None:
        """Record one call that counts against the chat service's monthly quota."""

    async def load_state(self, channel: str) -> dict[str, Any] | None:
        """Return what the channel last saved, in this process or another."""

    async def save_state(self, channel: str, state: dict[str, Any]) -> None:
        """Store what the channel must know after a restart. In an outage of the database it does nothing."""

    async def held_messages(self, chat: str) -> tuple[list[HeldMessage], int]:
        """Return the first messages that are held for a chat, alerts first, and how many there are in all."""

    async def release_held(self, carried: Sequence[HeldMessage]) -> None:
        """Record that these went with an answer which the service confirmed."""


class Undelivered(Exception):
    """The service did not accept a message. `why` is safe to log: it holds no URL and no secret."""

    def __init__(self, why: Reason, remedy: Remedy = "retry", retry_after: float | None = None) -> None:
        super().__init__(why)
        self.why, self.remedy, self.retry_after = why, remedy, retry_after


class Channel(ABC):
    """One chat service: where commands come from, and where answers and alerts go."""

    name: str
    can_edit = False  # it implements `edit`
    most_files: int | None = None  # with one message. Any others go as links

    # The service sets this to greet new chats. It returns the welcome, or None for a chat that has had one.
    welcome: Callable[[ChatOpened], Awaitable[Reply | None]] | None = None

    @abstractmethod
    async def listen(self, handler: Handler) -> None:
        """Hand each message to the handler until cancelled, and reconnect whenever the link is lost."""

    @abstractmethod
    async def send(self, chat: str, reply: Reply, key: str) -> str | None:
        """Post to a chat (`id` alone, without `channel:`), and return a receipt or raise Undelivered.

        The receipt is the message's ID, where the service gives one. `key` is the same on every try at
        one message, for services that can drop repeats.
        """

    async def upload(self, file: File) -> None:
        """Upload a file ahead of the `send` that carries it, once for all chats, or raise Undelivered.

        The remedy `give_up` means that this channel will not take the file, so a link must do.
        """
        raise Undelivered(make_reason("channel.takes_no_files"), "give_up")

    async def close(self) -> None:  # noqa: B027
        """Give answers under way a moment to leave, and release what `send` opened."""

    async def check(self, *, connected: bool = True) -> Reason | None:
        """Return what would keep this channel from answering, or None. It never opens a connection.

        `connected` says whether the running service may hold one, so that another program's can be told
        from ours.
        """
        return None

    def routes(self) -> "list[RouteDef]":
        """Return the HTTP routes to serve for this channel, whether or not this process listens."""
        return []

    async def edit(self, message: str, reply: Reply) -> None:
        """Replace the content of the message with this receipt."""
        raise NotImplementedError

    async def buzz(self, message: str, people: Sequence[str], how: Literal["app", "sms", "phone"]) -> None:
        """Call these people's attention to the message with this receipt. See `ChannelSpec.can_buzz`."""
        raise NotImplementedError
