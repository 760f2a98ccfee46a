"""An index of job names, by their spelling, their sound and their pieces."""

import re
from collections.abc import Iterable

from bot.sentences.spelling import HAN, fold, lengths_by_first_character, pinyin, slips, sound

MOST_CHOICES = 5


class JobNames:
    """Finds jobs by a word of a sentence. Each look-up takes folded text, and gives every job that fits.

    Building it takes time in proportion to the jobs, so keep it between messages.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._exact: dict[str, list[str]] = {}
        self._sounds: dict[str, list[str]] = {}
        self._folded = {name: fold(name) for name in names}
        for name, folded in self._folded.items():
            for spelling in {folded, re.sub("[-_.]", " ", folded).strip()} - {""}:
                self._exact.setdefault(spelling, []).append(name)
            keys = {sound(folded), pinyin(folded)} if HAN.search(folded) else {re.sub("[-_.]", "", folded)}
            for key in keys:
                self._sounds.setdefault(key, []).append(name)
        self._lengths = lengths_by_first_character(self._exact)
        self._joined = "\n".join(self._folded.values())

    def lengths(self, first: str) -> Iterable[int]:
        """Return the lengths of the names that start with this character."""
        return self._lengths.get(first, ())

    def exact(self, text: str) -> list[str]:
        return self._exact.get(text, [])

    def sounding(self, key: str) -> list[str]:
        return self._sounds.get(key, [])

    def misspelt(self, word: str) -> list[str]:
        return sorted({name for slip in slips(word) for name in self.exact(slip)})

    def containing(self, piece: str) -> list[str]:
        """Return the first few names that hold this piece, which in English must be a whole word."""
        if piece not in self._joined:
            return []
        whole = re.compile(rf"(?<![a-z]){re.escape(piece)}(?![a-z])")
        found = []
        for name, folded in self._folded.items():
            if piece in folded and whole.search(folded):
                found.append(name)
                if len(found) == MOST_CHOICES:
                    break
        return found
