"""What a message comes to, before and after it is carried out."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from bot import sentences
from bot.channels.base import Quote
from bot.commands import Call, Caller
from bot.commands.model import Outcome
from bot.locales import Lang
from bot.reply import Mention, Reply
from storage.conversations import OpenQuestion

QUESTION_LIFE = 600  # seconds
_OPENING = 120  # characters


def place_of(caller: Caller) -> str:
    """Return the chat in which a caller speaks. The terminal and the API token are each a chat of one."""
    return caller.chat or caller.sender


@dataclass(frozen=True)
class UnderstoodCommand:
    """An exact command that a message was read as."""

    verb: str  # its English name
    job: str | None
    command: str


@dataclass(frozen=True)
class PlannedCommand:
    """One command to carry out."""

    call: Call
    understood: UnderstoodCommand
    task: str | None = None  # the one that it names
    checked: Outcome | None = None  # what `call.check` gave, if that has been run


@dataclass(frozen=True)
class PendingQuestion:
    """What the bot has asked: whether to run `commands`, or for the one thing that is `missing`."""

    lang: Lang
    commands: Sequence[str] = ()
    missing: sentences.MissingDetail | None = None
    mentions: tuple[Mention, ...] = ()  # of the message that led to it, for a reminder
    id: str = field(default_factory=lambda: f"Q{os.urandom(4).hex()}")
    opening: str = ""  # the first letters and digits of a confirmation, by which a quote of it is known

    @property
    def takes_any_text(self) -> bool:
        return self.missing is not None and self.missing.slot is sentences.Slot.TEXT

    def worded_as(self, text: str) -> "PendingQuestion":
        return replace(self, opening=letters_of(text)[:_OPENING])

    def is_in(self, quote: Quote) -> bool:
        """Tell whether a quoted message is this question."""
        return bool(self.opening) and self.opening in letters_of(quote.text)

    def to_json(self) -> dict[str, Any]:
        return {
            "lang": self.lang,
            "commands": list(self.commands),
            "missing": self.missing.to_json() if self.missing else None,
            "mentions": [asdict(mention) for mention in self.mentions],
            "opening": self.opening,
        }

    @classmethod
    def from_row(cls, row: OpenQuestion) -> "PendingQuestion":
        data = row.data
        missing = sentences.MissingDetail.from_json(data["missing"]) if data["missing"] else None
        mentions = tuple(Mention(**each) for each in data["mentions"])
        return cls(data["lang"], data["commands"], missing, mentions, row.id, data.get("opening", ""))


def letters_of(text: str) -> str:
    """Return a text's letters and digits, which are the same however a service marks it up."""
    return "".join(filter(str.isalnum, text))


@dataclass(frozen=True)
class MessagePlan:
    """What to do about a message: carry out `commands`, or else give `reply`. Making one changes nothing."""

    commands: Sequence[PlannedCommand] = ()
    reply: Reply | None = None
    is_exact: bool = False  # the commands are as they were typed
    proposed: Sequence[UnderstoodCommand] = ()  # what `asks` is about
    asks: PendingQuestion | None = None
    answers: PendingQuestion | None = None  # closed with the first command, so that only one answer acts
    drops_question: bool = False  # the person has moved on, so a later "yes" must not answer it


@dataclass(frozen=True)
class Answer:
    """The reply to a message, with how the message was read."""

    reply: Reply
    understood: Sequence[UnderstoodCommand] = ()
    asks: bool = False  # it waits for a confirmation or an answer
