"""Splits what people type into words and `key=value` pairs. Words are tidied; values stay as typed.

Anyone can send a message, so everything here takes time in proportion to its length.
"""

import re
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from bot.locales import printable
from bot.quoting import CLOSERS, QUOTES, quoted_if_needed

MARKS = f"{QUOTES},.:;!?。、"  # what a sentence may put around a word
CONFIRMED = "--yes"  # among a command's words: do not ask first
HERE_WORDS = ("here", "这里", "本群")  # the chat in which a command is given
OFF_WORDS = ("off", "关闭", "取消")
_LETTERS = "A-Za-zＡ-Ｚａ-ｚ_"
_FIRST_KEY = re.compile(r"(?<![^\s，；])([^\W\d]\w*)\s?[=＝]")
# Inside a value only a Latin word starts the next pair, so Chinese text may hold an equals sign.
_NEXT_KEY = re.compile(rf"(?:[,;]?\s|[，；])([{_LETTERS}][{_LETTERS}0-9]*)\s?[=＝]")
_OPENING_QUOTE = re.compile(rf"\s*+([{''.join(CLOSERS)}])")
_FENCE = re.compile(r"```(?:(?:text|plain\w*|sh|bash|shell|console)?[ \t]*\n)?")
_MENTION = re.compile(r"@(\w+:\S+)")
_CHUNK = re.compile(r"\s*+\S{1,500}|\s+")


@dataclass(frozen=True)
class Args:
    """What follows a verb."""

    words: list[str] = field(default_factory=list)
    pairs: dict[str, str] = field(default_factory=dict)  # keys in lower case
    mentions: list[str] = field(default_factory=list)  # people, as `channel:id`
    confirmed: bool = False

    def __str__(self) -> str:
        pairs = (f"{key}={value}" for key, value in self.pairs.items())
        return " ".join([*self.words, *(f"@{each}" for each in self.mentions), *pairs])

    def as_typed(self) -> str:
        """Return a text that `from_text` reads as these words, mentions and pairs."""
        pairs = {key: quoted_if_needed(value) or value for key, value in self.pairs.items()}
        return str(Args(self.words, pairs, self.mentions))


class _Pair(NamedTuple):
    key: re.Match[str]
    value: str
    quotes: tuple[int, int] | None  # where its opening and closing quotes are, if it starts with one


class _Closing(NamedTuple):
    """The quote that closes a value, and what follows it."""

    position: int  # the length of the text if there is none
    next_key: re.Match[str] | None
    ends_the_value: bool  # else more text follows, and the quotes are part of the value


def from_text(text: str) -> Args:
    """Read a typed command. A value runs up to the next `key=`, so it needs quotes only if it holds one."""
    text = unwrapped(text)
    pairs = list(_pairs(text))
    head = text[: pairs[0].key.start()] if pairs else text
    return _args(head.rstrip("，； "), {_plain(pair.key[1]).casefold(): pair.value for pair in pairs})


def from_argv(argv: Iterable[str]) -> Args:
    """Read a command that a shell has split. A value is never cut, and keeps its quotes."""
    head: list[str] = []
    values: dict[str, list[str]] = {}
    current = head
    for argument in argv:
        if key := _FIRST_KEY.match(argument):
            current = values[_plain(key[1]).casefold()] = [argument[key.end() :]]
        else:
            current.append(argument)
    return _args(" ".join(head), {name: " ".join(parts) for name, parts in values.items()})


def split_at_keys(pairs: Mapping[str, str], keys: Mapping[str, str]) -> dict[str, str]:
    """Read pairs again, knowing that these Chinese keys start a pair too. `keys` gives each its Latin name.

    They are known only once the skill is, and in other skills' values they stay text.
    """
    if not keys:
        return dict(pairs)
    inner_key = re.compile(rf"(?<=[\s，；])({'|'.join(keys)})(?=\s?[=＝])")
    result: dict[str, str] = {}
    for key, value in pairs.items():
        renamed, count = inner_key.subn(lambda found: keys[found[1]], value)
        result |= from_text(f"{key}={renamed}").pairs if count else {key: value}
    return result


def unwrapped(text: str) -> str:
    """Return a message without code fences, and without quotes around the whole of it."""
    text = _FENCE.sub(" ", text).strip()
    if len(text) > 1 and text[-1] in CLOSERS.get(text[0], ""):
        return text[1:-1]
    return text


def quoted_spans(text: str) -> deque[tuple[int, int]]:
    """Return where each quoted value of an unwrapped text opens and closes."""
    return deque(pair.quotes for pair in _pairs(text) if pair.quotes)


def bare(word: str) -> str:
    """Return a word without the quotes and punctuation around it."""
    return word.strip(MARKS)


def as_word(text: str) -> str:
    """Return what is left of a text that is typed among a command's words, without the signs around it."""
    return bare(" ".join(_plain(text).split()))


def phrase(words: Iterable[str]) -> str:
    """Return words as one text, such as a schedule, without quotes around it."""
    return " ".join(words).strip(f"{QUOTES} ,。")


def _pairs(text: str) -> Iterator[_Pair]:
    # By opening quote. Without it, each of many quotes that never close would search to the end.
    closings: dict[str, _Closing] = {}
    key = _FIRST_KEY.search(text)
    while key:
        quotes = None
        if opening := _OPENING_QUOTE.match(text, key.end()):
            closing = closings.get(opening[1])
            if closing is None or closing.position < opening.end():
                closing = closings[opening[1]] = _find_closing(text, opening)
            if closing.position < len(text):
                quotes = (opening.start(1), closing.position)
            if closing.ends_the_value:
                yield _Pair(key, text[opening.end() : closing.position], quotes)
                key = closing.next_key
                continue
        next_key = _NEXT_KEY.search(text, key.end())
        yield _Pair(key, text[key.end() : next_key.start() if next_key else None].strip(), quotes)
        key = next_key


def _find_closing(text: str, opening: re.Match[str]) -> _Closing:
    closing = re.compile(f"[{CLOSERS[opening[1]]}]").search(text, opening.end())
    if not closing:
        return _Closing(len(text), None, False)
    next_key = _NEXT_KEY.search(text, closing.end())
    between = text[closing.end() : next_key.start() if next_key else None]
    return _Closing(closing.start(), next_key, not between.strip(" \n,，。"))


def _args(head: str, pairs: dict[str, str]) -> Args:
    head = _plain(head)
    return Args(_MENTION.sub(" ", head).split(), pairs, _MENTION.findall(head))


def _plain(text: str) -> str:
    """Return text with full-width signs made plain, and without invisible characters."""
    if text.isascii():
        return printable(text.replace("\r", " "))
    # In pieces, because normalizing a long run of accents takes quadratic time.
    text = "".join(unicodedata.normalize("NFKC", chunk) for chunk in _CHUNK.findall(text))
    text = printable(text.replace("\r", " "))
    return "".join(c for c in text if unicodedata.category(c) != "Cf")
