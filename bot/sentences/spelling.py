"""Makes spellings comparable: letter case, widths, traditional characters, homophones and slips."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from string import ascii_lowercase

HAN = re.compile("[\u3400-\u9fff]")
_MARKS = {"’": "'", "‘": "'", "。": ".", "…": ".", "\n": ";", "\r": " ", "\t": " "}


def fold(text: str) -> str:
    """Return a text in lower case, plain width and simplified characters, each at its old position."""
    return "".join(map(_fold_character, text))


@lru_cache(maxsize=8192)
def _fold_character(character: str) -> str:
    if character in _MARKS:
        return _MARKS[character]
    if unicodedata.category(character) == "Cf" or character == "\ufe0f":
        return " "
    plain = unicodedata.normalize("NFKC", character).lower()
    if HAN.match(plain):
        plain = _simplifier()(plain)
    return plain if len(plain) == 1 else character


@cache
def _simplifier() -> Callable[[str], str]:
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC("t2s").convert
    return convert


def sound(text: str) -> str:
    """Return pinyin without tones, and without what many accents merge (zh and z, -ng and -n)."""
    return "".join(map(_syllable, text))


@lru_cache(maxsize=8192)
def _syllable(character: str) -> str:
    if not HAN.match(character):
        return character
    return re.sub("(?<=[zcs])h|(?<=n)g", "", pinyin(character))


def pinyin(text: str) -> str:
    from anyascii import anyascii  # pypinyin knows more readings, but takes over 50 MB

    return anyascii(text).lower()


def slips(word: str) -> Iterator[str]:
    """Yield every spelling that is one dropped, swapped, wrong or added letter away."""
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in ascii_lowercase:
            yield head + letter + tail
            yield head + letter + tail[1:]


def lengths_by_first_character(words: Iterable[str]) -> dict[str, set[int]]:
    """Return how long the words are that start with each character, so that only those lengths are tried."""
    lengths: dict[str, set[int]] = {}
    for word in words:
        lengths.setdefault(word[0], set()).add(len(word))
    return lengths
