"""What goes into a command, and what a verb may give back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, TypeAlias, TypeVar

from bot.commands.parser import Args
from bot.locales import Lang, Translator
from bot.reply import Mention, Reply, Section
from bot.settings import Settings
from bot.verb_names import verb_name
from scheduler.config import Catalog
from scheduler.reasons import Reason

if TYPE_CHECKING:  # it imports asyncio, which the command line does not need
    from storage.db.store import Store

T = TypeVar("T")

Role = Literal["admin", "reader", "member", "anyone"]
"""A reader, which is the read-only token, sees every job and changes nothing."""


class Configuration(Protocol):
    """`cronbeat.toml`, as it was last read."""

    @property
    def catalog(self) -> Catalog:
        """The last version of the file that could be read."""

    @property
    def problem(self) -> Reason | None:
        """What is wrong with it now, if anything."""


class Service(Protocol):
    """What commands need of the running service."""

    @property
    def settings(self) -> Settings: ...

    @property
    def store(self) -> "Store": ...

    @property
    def declarations(self) -> Configuration: ...

    @property
    def channels(self) -> Mapping[str, Any]: ...

    @property
    def now(self) -> Callable[[], float]: ...

    def health(self) -> dict[str, bool]: ...


@dataclass(frozen=True)
class Caller:
    """Who gives a command, from where, and how they want the answer."""

    sender: str  # `channel:id`. The channels `cli` and `terminal` are people at this machine
    role: Role | None = None  # given by an entry point that has checked a credential; else it is looked up
    chat: str | None = None
    direct: bool = True  # nobody else reads the answer
    lang: Lang | None = None  # instead of the language of the verb
    on_a_page: bool = False  # it comes from a button or a form of the dashboard
    json: bool = False  # it wants `data` whole, where a chat gets the start of a long list
    asks_first: bool = False  # it was typed in a chat, so a change to several jobs needs a confirmation
    styled: bool = False  # the message had bold or italic text, so it may have lost `*` signs
    mentions: tuple[Mention, ...] = ()  # the real ones of this command, which a reminder keeps


@dataclass(frozen=True)
class Command:
    """A row of the command table."""

    verb: str
    aliases: tuple[str, ...]  # the first is its Chinese name
    who: Literal["admin", "member", "anyone"]
    writes: bool | Callable[[Args], bool]
    needs_skills: bool  # the command line refuses it while `cronbeat.toml` is broken and no service runs
    help: str

    def name(self, lang: Lang) -> str:
        return verb_name(self.verb, lang)

    def changes(self, args: Args) -> bool:
        return self.writes(args) if callable(self.writes) else self.writes

    def is_open_to(self, role: Role) -> bool:
        return role == "admin" or self.who == "anyone" or (self.who == "member" and role != "anyone")


@dataclass(frozen=True)
class Write(Generic[T]):
    """A change that a verb has checked, and how to word its result.

    Only `change` runs under the write lock, so it must be quick. A Refusal from it undoes it.
    """

    change: Callable[[], T]
    reply: Callable[[T], Reply]


@dataclass(frozen=True)
class Deferred:
    """An answer that must wait, as for the network. `finish` runs on the event loop and holds no thread."""

    finish: Callable[[], Awaitable[Reply]]


Outcome: TypeAlias = Reply | Write[Any] | Deferred


class Stale(Exception):
    """A job was changed between a verb's check and its write. The verb is then run again."""


@dataclass(frozen=True)
class Refused(Reply):
    """The answer to a command that was not carried out."""

    code: str = ""  # such as `job.unknown`


@dataclass(frozen=True)
class NeedsConfirmation(Reply):
    """The question that a verb asks before it changes several jobs. Nothing has been changed."""

    command: str = ""  # the exact command to run on a yes, which does not ask again


def refused(tr: Translator, why: Reason, *sections: Section) -> Refused:
    """Word a refusal. Its sections follow the reason."""
    text = tr.of(why)
    parts = [Section(text), *sections]
    return Refused("", parts, "bad", {"error": text}, refused=True, lang=tr.lang, code=why["code"])
