"""Splits what people type into words and `key=value` pairs. Words are tidied; values stay as typed."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

from bot.locales import printable

QUOTES = "\"'`“”‘’「」『』＂＇"
MARKS = f"{QUOTES},.:;!?。、"  # what a sentence may put around a word
_CLOSERS = {'"': '"”', "“": '”"“', "”": "”", "＂": "＂", "'": "'’", "‘": "’'", "「": "」", "`": "`"}
_LETTERS = "A-Za-zＡ-Ｚａ-ｚ_"
_FIRST_KEY = re.compile(r"(?<![^\s，；])([^\W\d]\w*)\s?[=＝]")
# Inside a value only a Latin word starts the next pair, so Chinese text may hold an equals sign.
_NEXT_KEY = re.compile(rf"(?:[,;]?\s|[，；])([{_LETTERS}][{_LETTERS}0-9]*)\s?[=＝]")
_FENCE = re.compile(r"```(?:(?:text|plain\w*|sh|bash|shell|console)?[ \t]*\n)?")
_MENTION = re.compile(r"@(\w+:\S+)")


@dataclass(frozen=True)
class Args:
    words: list[str] = field(default_factory=list)
    pairs: dict[str, str] = field(default_factory=dict)  # keys in lower case
    mentions: list[str] = field(default_factory=list)  # people, as `channel:id`

    def __str__(self) -> str:
        pairs = (f"{key}={value}" for key, value in self.pairs.items())
        return " ".join([*self.words, *(f"@{each}" for each in self.mentions), *pairs])


def from_text(text: str) -> Args:
    """A value runs up to the next `key=`, so it needs quotes only if it holds one itself."""
    text = _FENCE.sub(" ", text).strip()
    if len(text) > 1 and text[-1] in _CLOSERS.get(text[0], ""):
        text = text[1:-1]
    key = _FIRST_KEY.search(text)
    head, pairs = text[: key.start()] if key else text, {}
    while key:
        name = _plain(key[1]).casefold()
        pairs[name], key = _value(text, key.end())
    return _args(head.rstrip("，； "), pairs)


def from_argv(argv: Iterable[str]) -> Args:
    """The shell has done the splitting: a value is never cut, and keeps its quotes."""
    head: list[str] = []
    pairs: dict[str, str] = {}
    name = ""
    for argument in argv:
        if key := _FIRST_KEY.match(argument):
            name = _plain(key[1]).casefold()
            pairs[name] = argument[key.end() :]
        elif name:
            pairs[name] += f" {argument}"
        else:
            head.append(argument)
    return _args(" ".join(head), pairs)


def _value(text: str, start: int) -> tuple[str, re.Match[str] | None]:
    """The value that starts here, and the key after it."""
    opening = len(text) - len(text[start:].lstrip())
    if closers := _CLOSERS.get(text[opening : opening + 1]):
        closing = re.compile(f"[{closers}]").search(text, opening + 1)
        if closing:
            following = _NEXT_KEY.search(text, closing.end())
            if not text[closing.end() : following.start() if following else None].strip(" \n,，。"):
                return text[opening + 1 : closing.start()], following
    following = _NEXT_KEY.search(text, start)
    return text[start : following.start() if following else None].strip(), following


def _args(head: str, pairs: dict[str, str]) -> Args:
    head = _plain(head)
    return Args(_MENTION.sub(" ", head).split(), pairs, _MENTION.findall(head))


def _plain(text: str) -> str:
    text = printable(unicodedata.normalize("NFKC", text).replace("\r", " "))
    return "".join(c for c in text if unicodedata.category(c) != "Cf")


def bare(word: str) -> str:
    """A word without the quotes and punctuation around it."""
    return word.strip(MARKS)


def phrase(words: Iterable[str]) -> str:
    """Words as one text, such as a schedule, without quotes around it."""
    return " ".join(words).strip(f"{QUOTES} ,。")
