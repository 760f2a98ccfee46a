"""What a command answers and an alert says, before any channel draws it. Every string is plain text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from bot.locales import Lang

Tone = Literal["info", "good", "warn", "bad"]


@dataclass(frozen=True)
class Button:
    label: str
    command: str  # a click is this text, typed by whoever clicked
    danger: bool = False


@dataclass(frozen=True)
class Section:
    text: str = ""
    buttons: Sequence[Button] = ()
    output: bool = False  # a step's output: fixed width, and its end matters most when it must be cut


@dataclass(frozen=True)
class Reply:
    title: str
    sections: Sequence[Section] = ()
    tone: Tone = "info"
    data: Any = None  # what `--json` and the API give
    refused: bool = False
    lang: Lang = "en"  # for the few words that a channel adds
    link: Button | None = None  # a page of our own dashboard; `command` holds its URL

    @property
    def text(self) -> str:
        parts = [self.title, *(section.text for section in self.sections)]
        return "\n".join(filter(None, [*parts, self.link.command if self.link else ""]))


def cut(text: str, limit: int, *, keep_end: bool = False) -> str:
    """At most `limit` bytes of UTF-8, because that is what the services count."""
    raw = text.encode(errors="replace")
    if len(raw) <= limit:
        return text
    room = max(limit - len("…".encode()), 0)
    if keep_end:
        return "…" + raw[len(raw) - room :].decode(errors="ignore")
    return raw[:room].decode(errors="ignore") + "…"
