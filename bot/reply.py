"""What a command answers and an alert says, before any channel draws it. Every string is plain text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from bot.locales import Lang, catalogue, printable

Tone = Literal["info", "good", "warn", "bad"]


@dataclass(frozen=True)
class Button:
    """A command that one press runs."""

    label: str
    command: str  # a click is this text, typed by whoever clicked
    danger: bool = False


@dataclass(frozen=True)
class Section:
    """A paragraph of a reply, with the buttons that belong to it."""

    text: str = ""
    buttons: Sequence[Button] = ()
    output: bool = False  # a step's output: fixed width, and its end matters most when it must be cut
    # A channel that can draw one of these shows it in place of `text`, which says the same in plain words.
    rows: Sequence[Sequence[str]] = ()  # a table whose rows are equally long. The first is its heading
    link: Button | None = None  # a file to download; `command` holds its URL


@dataclass(frozen=True)
class File:
    """A file on this machine that goes with a reply."""

    path: str
    name: str  # what the chat calls it. Its ending decides whether it is a picture or a video
    size: int


@dataclass(frozen=True)
class Mention:
    """A person to notify. Only these become @-mentions: nothing in a text ever does."""

    id: str  # `channel:id`, or that of EVERYONE
    name: str = ""

    def label(self, lang: Lang) -> str:
        """Return the mention as text, for where a real one cannot be made."""
        if self.id == EVERYONE.id:
            return "@" + catalogue("channel")["everyone"][lang]
        return "@" + printable(self.name or self.id.partition(":")[2])


EVERYONE = Mention("all")


@dataclass(frozen=True)
class Field:
    """One thing that a form asks for.

    Its value joins the form's command as `key=value` (`pair`), as one word (`word`), or as a phrase such
    as a schedule (`words`).
    """

    key: str
    label: str
    kind: Literal["pair", "word", "words"] = "pair"
    choices: Sequence[str] = ()  # with none, it is free text
    default: str = ""
    hint: str = ""  # an example, shown while the field is empty
    required: bool = False


@dataclass(frozen=True)
class Form:
    """Fields whose values complete a command, which then runs as if typed by whoever submitted them."""

    command: str  # its start, such as `add`
    fields: Sequence[Field]
    submit: str  # the button's label

    @property
    def text(self) -> str:
        """The command to type instead, and then a line for each field that has choices or an example."""
        words = [f"<{field.label}>" for field in self.fields if field.kind != "pair"]
        pairs = [f"{field.key}=<{field.label}>" for field in self.fields if field.kind == "pair"]
        lines = [" ".join([self.command, *words, *pairs])]
        for field in self.fields:
            if values := " | ".join(field.choices) or field.hint or field.default:
                lines.append(f"{field.label}: {values}")
        return "\n".join(lines)


@dataclass(frozen=True)
class Reply:
    """One message from the bot."""

    title: str
    sections: Sequence[Section] = ()
    tone: Tone = "info"
    data: Any = None  # what `--json` and the API give
    refused: bool = False
    lang: Lang = "en"  # for the few words that a channel adds
    link: Button | None = None  # a page of our own dashboard; `command` holds its URL
    mentions: Sequence[Mention] = ()  # shown on a line of their own, under the title
    form: Form | None = None
    files: Sequence[File] = ()  # uploaded by a channel that can; elsewhere their paths are shown
    qr_code: str = ""  # a link in this reply, which a terminal and the dashboard draw for a phone to scan

    def flattened(self) -> "Reply":
        """Return this reply with its mentions, files and form as text, for where they cannot be drawn."""
        sections = list(self.sections)
        if self.mentions:
            sections.insert(0, Section(" ".join(mention.label(self.lang) for mention in self.mentions)))
        sections += [Section(printable(file.path)) for file in self.files]
        if self.form:
            sections.append(Section(self.form.text))
        return replace(self, sections=sections, mentions=(), form=None, files=())

    @property
    def text(self) -> str:
        """All of the reply but its buttons, as plain text."""
        parts = [self.title, *(section.text for section in self.flattened().sections)]
        if self.link:
            parts.append(self.link.command)
        return "\n".join(filter(None, parts))


def cut(text: str, limit: int, *, keep_end: bool = False) -> str:
    """Shorten text to at most `limit` bytes of UTF-8, which is what the chat services count."""
    raw = text.encode(errors="replace")
    if len(raw) <= limit:
        return text
    room = max(limit - len("…".encode()), 0)
    if keep_end:
        return "…" + raw[len(raw) - room :].decode(errors="ignore")
    return raw[:room].decode(errors="ignore") + "…"
