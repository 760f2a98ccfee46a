"""Splits a message into known words, job names, times and unknown words."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from bot.sentences.model import Scene
from bot.sentences.spelling import HAN, fold, lengths_by_first_character, slips, sound
from bot.sentences.times import JOINT, PIECES, Piece, When
from bot.sentences.words import CORRECTED, WORDS

SCANNED = 200  # characters; the rest of a message is one unknown word, or the rest of a reminder's text
_MOST_CORRECTED = 12  # unknown English words whose slips are looked up
_ROUGHLY = ("like", "about", "around", "roughly", "exactly", "maybe")  # "in about an hour"
_LATIN = re.compile(r"[a-z0-9]+(?:[-_][a-z0-9]+)*")
_SHAPES = {
    "mention": re.compile(r"@[a-z]+:[a-z0-9_@.*=+-]*[a-z0-9_*=-]|@all"),
    "task_id": re.compile(r"#?t[0-9]{1,18}|#[0-9]{1,18}|(?:(?<=task )|(?<=任务))[0-9]{1,18}"),
    "alert_id": re.compile(r"a[0-9]{1,18}"),
    "pattern": re.compile(r"[a-z0-9_.-]+\*"),
    "count": re.compile(
        r"(?:[0-9]{1,3}|[一两二三四五六七八九十]) ?[次遍回轮趟期份]|once|twice"
        r"|(?:[0-9]{1,3}|two|three|four|five|six|seven|eight|nine|ten)(?: times)?"
    ),
}
_LENGTHS = lengths_by_first_character(WORDS)


@dataclass(frozen=True)
class SentenceToken:
    """A word, a name or a time in a message. Its kinds are those that `words.py` describes."""

    kinds: frozenset[str]
    start: int
    end: int
    text: str  # folded
    names: tuple[str, ...] = ()  # of the jobs, or the skill, that it may be
    when: When = When()  # noqa: RUF009 (frozen)
    clause: int = 0

    def is_(self, kinds: str) -> bool:
        """Tell whether it is of any of these kinds, which spaces separate."""
        return not self.kinds.isdisjoint(kinds.split())


def tokenize(text: str, scene: Scene) -> list[SentenceToken]:
    """Split a message into tokens. A word that is not known is tried again as a misspelling."""
    folded = fold(text[:SCANNED])
    scanner = _Scanner(folded, scene)
    tokens = scanner.cheapest()
    if scanner.offer_corrections([token for token in tokens if token.is_("unknown")]):
        tokens = scanner.cheapest()
    tokens = _join_unknown(_join_times(tokens, folded))
    tokens = _guess_a_reminder(tokens)
    if len(text) > SCANNED:
        tokens.append(SentenceToken(frozenset({"unknown", "rest"}), SCANNED, len(text), "…" * 20))
    return _number_clauses(tokens, folded)


class _Scanner:
    """Splits a text into tokens. Chinese has no spaces, so it weighs every split, and takes the cheapest.

    A known word costs 1, a corrected one more and an unknown character most. So the split with the fewest
    unknown characters wins, and among those the one with the longest words.
    """

    def __init__(self, text: str, scene: Scene) -> None:
        self.text, self.scene = text, scene
        self.inside_words = {match.end() for match in re.finditer("[a-z0-9](?=[a-z0-9])", text)}
        self.offers: list[list[tuple[float, SentenceToken]]] = [[] for _ in text]
        skills = {fold(skill): skill for skill in scene.skills if fold(skill) not in WORDS}
        for at, character in enumerate(text):
            if character != " " and self._is_edge(at):
                self._offer_known(at, skills)

    def _is_edge(self, at: int) -> bool:
        """Tell whether a token may start or end here. An English word or a number is never cut."""
        return at not in self.inside_words

    def _offer(self, cost: float, kinds: frozenset[str] | str, start: int, end: int, *names: str) -> None:
        if start < end <= len(self.text) and self._is_edge(end):
            kinds = frozenset(kinds.split()) if isinstance(kinds, str) else kinds
            self.offers[start].append((cost, SentenceToken(kinds, start, end, self.text[start:end], names)))

    def _offer_known(self, at: int, skills: dict[str, str]) -> None:
        text = self.text
        for length in self.scene.names.lengths(text[at]):
            word = text[at : at + length]
            if names := self.scene.names.exact(word):
                # A job that is called like a word of the grammar may not be what was meant.
                self._offer(0.8, "job near" if word in WORDS else "job", at, at + length, *names)
        is_object = text.endswith(("提醒", "提醒下", "提醒一下"), 0, at)  # so 提醒我去 does not hold 我去
        for length in _LENGTHS.get(text[at], ()):
            kinds = WORDS.get(text[at : at + length])
            if kinds and not (is_object and text[at] == "我" and kinds.isdisjoint({"me", "everyone"})):
                self._offer(1, kinds, at, at + length)
        for word, skill in skills.items():
            if text.startswith(word, at):
                self._offer(0.9, "skill", at, at + len(word), skill)
        for kind, pattern in PIECES:
            if match := pattern.match(text, at):
                self._offer(0.95, f"time {kind}", at, match.end())
        for kind, pattern in _SHAPES.items():
            if match := pattern.match(text, at):
                self._offer(0.97, kind, at, match.end())
        if match := _LATIN.match(text, at):
            self._offer(1.5, "unknown", at, match.end())  # whole, so that `backup-old` is not `backup`
        else:
            is_emoji = unicodedata.category(text[at]) in ("So", "Sk")
            self._offer(3, "unknown emoji" if is_emoji else "unknown", at, at + 1)

    def offer_corrections(self, unknown: list[SentenceToken]) -> bool:
        """Offer the names and verbs that the unknown words nearly are. False if there are no such words."""
        english = [each for each in unknown if each.text.isascii() and len(each.text) > 3]
        for token in english[:_MOST_CORRECTED]:
            self._correct_english(token)
        spans = {
            (start, end)
            for token in unknown
            if HAN.match(token.text)
            for start in range(max(token.start - 5, 0), token.end)
            for end in range(max(token.end, start + 2), min(start + 8, len(self.text)) + 1)
        }
        for start, end in sorted(spans):
            self._correct_chinese(start, end)
        return bool(unknown)

    def _correct_english(self, token: SentenceToken) -> None:
        names, word = self.scene.names, token.text
        if len(word) > 64:
            return
        if found := names.sounding(word) or names.misspelt(word):
            self._offer(1.4, "job near", token.start, token.end, *found)
        elif found := names.containing(word):
            self._offer(1.4, "job near piece", token.start, token.end, *found)
        elif len(word) > 4 and not word.endswith(("ed", "s")):
            for verb in sorted(_english_verbs().intersection(slips(word)))[:1]:
                self._offer(1.4, WORDS[verb] | {"near"}, token.start, token.end)
        if word.endswith("ing"):  # "mind pausing backup?"
            for verb in sorted(_english_verbs() & {word[:-3], word[:-3] + "e", word[:-4]}):
                self._offer(1.3, WORDS[verb] | {"near"}, token.start, token.end)

    def _correct_chinese(self, start: int, end: int) -> None:
        word = self.text[start:end]
        key = sound(word)
        if found := self.scene.names.sounding(key):
            self._offer(2.2, "job near", start, end, *found)
        elif verb := _verbs_by_sound().get(key):
            self._offer(2.5, WORDS[verb] | {"near"}, start, end)
        elif len(word) <= 4 and HAN.match(word) and (found := self.scene.names.containing(word)):
            self._offer(2.8, "job near piece", start, end, *found)

    def cheapest(self) -> list[SentenceToken]:
        """Return the offered tokens that cover the text at the lowest cost, working back from its end."""
        size = len(self.text)
        costs = [0.0] * (size + 1)
        best: list[SentenceToken | None] = [None] * size
        for at in reversed(range(size)):
            costs[at] = costs[at + 1]
            if self.offers[at]:
                cost, token = min(self.offers[at], key=lambda o: (o[0] + costs[o[1].end], -o[1].end))
                costs[at], best[at] = cost + costs[token.end], token
        tokens, at = [], 0
        while at < size:
            chosen = best[at]
            if chosen:
                tokens.append(chosen)
            at = chosen.end if chosen else at + 1
        return tokens


@cache
def _english_verbs() -> frozenset[str]:
    return frozenset(word for word in CORRECTED if word.isascii())


@cache
def _verbs_by_sound() -> dict[str, str]:
    return {sound(word): word for word in CORRECTED if len(word) > 1 and not word.isascii()}


def _join_times(tokens: list[SentenceToken], text: str) -> list[SentenceToken]:
    """Make one token of the pieces of each time, with the 后 or "in" that makes a length a delay."""
    result: list[SentenceToken] = []
    last = None  # where the latest time is in `result`
    for token in tokens:
        if token.is_("time"):
            if len(result) > 1 and result[-2].text == "in" and result[-1].text in _ROUGHLY:
                result.pop()
            [kind] = token.kinds - {"time"}
            start, pieces = token.start, [Piece(kind, token.text)]
            if last is not None and JOINT.fullmatch(joint := text[result[last].end : token.start]):
                start, pieces = (
                    result[last].start,
                    [*result[last].when.pieces, Piece("joint", joint), *pieces],
                )
                del result[last:]
            elif kind == "length" and result and result[-1].text in ("in", "after", "过", "等"):
                start, pieces = (
                    result.pop().start,
                    [Piece("delay", "in " if token.text.isascii() else "过"), *pieces],
                )
            last = len(result)
            result.append(
                SentenceToken(
                    frozenset({"time"}), start, token.end, text[start : token.end], when=When(tuple(pieces))
                )
            )
        elif last == len(result) - 1 and token.text in ("后", "之后", "以后") and result[-1].when.is_length:
            when = result[-1].when
            if not when.has("delay"):
                when = When((*when.pieces, Piece("delay", "后")))
            result[-1] = replace(result[-1], end=token.end, when=when)
        elif last == len(result) - 1 and token.is_("during"):
            result[-1] = replace(result[-1], end=token.end)
        else:
            result.append(token)
    return result


def _guess_a_reminder(tokens: list[SentenceToken]) -> list[SentenceToken]:
    """Take the unknown verb of "nag me at 5 to …" for "remind". As a guess, it is asked about first."""
    if len(tokens) < 5 or not (tokens[0].is_("unknown notices") and tokens[0].text.isascii()):
        return tokens
    at = 2 if tokens[1].text == "at" else 1
    rest = tokens[at + 1 :]
    has_time_and_text = any(each.is_("time") for each in rest) and any(
        each.text in ("to", "about") for each in rest
    )
    if tokens[at].text != "me" or not has_time_and_text:
        return tokens
    return [replace(tokens[0], kinds=frozenset({"remind", "me", "near"}), end=tokens[at].end), *rest]


def _join_unknown(tokens: list[SentenceToken]) -> list[SentenceToken]:
    """Join runs of unknown characters. A one-character verb beside one is part of some other word: 开会."""
    result: list[SentenceToken] = []
    for token in _fragments_as_unknown(tokens):
        if result and token.kinds == result[-1].kinds == {"unknown"} and result[-1].end == token.start:
            result[-1] = replace(result[-1], end=token.end, text=result[-1].text + token.text)
        else:
            result.append(token)
    return result


def _fragments_as_unknown(tokens: list[SentenceToken]) -> Iterator[SentenceToken]:
    """Yield the tokens, but as unknown each one-character word that touches an unknown character."""
    edges = {
        edge for t in tokens if t.kinds == {"unknown"} and HAN.match(t.text) for edge in (t.start, t.end)
    }
    for token in tokens:
        is_fragment = len(token.text) == 1 and token.is_(
            "weak add notices list ended look planned backfill past if"
        )
        if is_fragment and (token.start in edges or token.end in edges):
            yield replace(token, kinds=frozenset({"unknown"}))
        else:
            yield token


def _number_clauses(tokens: list[SentenceToken], text: str) -> list[SentenceToken]:
    """Give each token its clause's number. Punctuation ends one, as does a space between Chinese words."""
    result, clause = [], 0
    for token in tokens:
        if re.fullmatch(f"{HAN.pattern} {HAN.pattern}", text[max(token.start - 2, 0) : token.start + 1]):
            clause += 1
        result.append(replace(token, clause=clause))
        if token.is_("comma") or token.text == "?":
            clause += 1
    return result
