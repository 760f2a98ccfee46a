"""An index of job names, by their spelling, their sound and their pieces."""

import re
from collections.abc import Iterable

from bot.sentences.spelling import HAN, fold, pinyin, slips, sound

MOST_CHOICES = 5


class JobNames:
    """Building it takes time in proportion to the jobs, so keep it between messages.

    Each look-up takes folded text, and gives every job that fits.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._exact: dict[str, list[str]] = {}
        self._sounds: dict[str, list[str]] = {}
        self._folded = {name: fold(name) for name in names}
        for name, folded in self._folded.items():
            for spelling in {folded, re.sub("[-_.]", " ", folded).strip()} - {""}:
                self._exact.setdefault(spelling, []).append(name)
            for key in (
                {sound(folded), pinyin(folded)} if HAN.search(folded) else {re.sub("[-_.]", "", folded)}
            ):
                self._sounds.setdefault(key, []).append(name)
        lengths: dict[str, set[int]] = {}
        for spelling in self._exact:
            lengths.setdefault(spelling[0], set()).add(len(spelling))
        self._lengths = lengths
        self._joined = "\n".join(self._folded.values())

    def lengths(self, first: str) -> Iterable[int]:
        """How long the names are that start with this character."""
        return self._lengths.get(first, ())

    def exact(self, text: str) -> list[str]:
        return self._exact.get(text, [])

    def sounding(self, key: str) -> list[str]:
        return self._sounds.get(key, [])

    def misspelt(self, word: str) -> list[str]:
        return sorted({name for slip in slips(word) for name in self.exact(slip)})

    def containing(self, piece: str) -> list[str]:
        """The first few names that hold this piece. An English piece has to be a whole word of the name."""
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
