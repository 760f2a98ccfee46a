"""Turns a phrase in either language into the same tokens. Every character has to be part of one."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from scheduler.reasons import Refusal, did_you_mean
from scheduler.schedules.cron import WEEKDAY
from scheduler.schedules.days import WEEKDAYS
from scheduler.schedules.vocabulary import WORDS

_DIGITS = dict(zip("零〇一二两三四五六七八九", (0, 0, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9), strict=True))
_NUMERAL = "[零〇一二两三四五六七八九十百]"
_SIMPLIFIED = str.maketrans(
    "週點鐘時個號後兩禮從間數節過頭執運與這開", "周点钟时个号后两礼从间数节过头执运与这开"
)
_WEEKDAY_OF = dict(zip("一二三四五六七日天1234567", (*WEEKDAYS, "sun", "sun", *WEEKDAYS), strict=True))
# 周一三五, 周一至五, 周1,3,5. A last numeral that 点 or the like follows is not a weekday.
_WEEKDAY_RUN = re.compile(
    r"([下这本隔双]个?)?(?:周|星期|礼拜)"
    r"((?:[一二三四五六七日天](?![点时次])(?:[,和到至~/-]?[一二三四五六日天](?![点时次]))*)"
    r"|[1-7](?:[,和到至~/-]?[1-7])*(?![0-9:]| ?[点时次]))"
)
_PIECE = re.compile(
    r"(?P<ymd>[0-9]{4}(?P<mark>[-/.])[0-9]{1,2}(?P=mark)[0-9]{1,2}(?![0-9]))"
    r"|(?P<pair>[0-9]{1,2}/[0-9]{1,2}(?:/[0-9]{4})?(?![0-9:点号]))"
    r"|(?P<clock>[0-9]{1,2}(?::[0-9]{2}){1,2}(?![0-9])|[0-9]{1,2}\.[0-9]{2}(?= ?[ap]\.?m))"
    r"|:(?P<minute>[0-9]{2})(?![0-9])"
    r"|(?P<nth>[0-9]{1,2})(?:st|nd|rd|th)\b"
    r"|(?P<second>second)(?= (?:mon|tue|wed|thu|fri|sat|sun|day|week|work|business|and |of ))"
    r"|(?P<n>[0-9]{1,9}(?:\.[0-9]{1,3})?(?![0-9]))"
)
_REFUSED = {
    "lunar": "schedule.lunar",
    "zone_inside": "schedule.zone_inside",
    "which_gap": "schedule.which_gap",
}
_LONGEST_WORD = max(map(len, WORDS))


class Token(NamedTuple):
    kind: str
    value: Any
    text: str


def tokenize(text: str) -> list[Token]:
    spaced = text.translate(_SIMPLIFIED)
    spaced = re.sub(r"(?<=[0-9]) ?: ?(?=[0-9])", ":", spaced)
    # After a number 月 and 日 name a date, except in 每3日 and 3日后, which count.
    spaced = re.sub(f"(每隔?(?:[0-9]|{_NUMERAL})+)(?=[月日])|(?=日[之以]?后)", r"\1个", spaced)
    spaced = _WEEKDAY_RUN.sub(_weekdays, spaced)
    if wrong := re.search(r"(?:周|星期|礼拜)([八九](?![点时十])|[089](?![0-9:]| ?[点时]))", spaced):
        raise WEEKDAY._replace(low=1, example="每周一9点").refuse(wrong[1])
    spaced = re.sub(
        f"((?:[0-9]|{_NUMERAL}) ?)(月份?|日)", lambda m: m[1] + ("号" if m[2] == "日" else "月份"), spaced
    )
    tokens: list[Token] = []
    for token in _scan(spaced, text):
        if token.kind in _REFUSED:
            raise Refusal(_REFUSED[token.kind], value=token.text)
        _join(tokens, token)
    return tokens


def _weekdays(match: re.Match[str]) -> str:
    if (
        re.search("[一-龥]二$", match[2])
        and match[2][-2] in _WEEKDAY_OF
        and match.string.startswith("十", match.end())
    ):
        raise Refusal("schedule.which_numeral", value=f"{match[0]}十")
    return (f"{match[1]}周 " if match[1] else " ") + " ".join(_WEEKDAY_OF.get(c, c) for c in match[2]) + " "


def _scan(text: str, typed: str) -> Iterator[Token]:
    at = 0
    while at < len(text):
        if text[at] == " " or (text[at] == "." and text[at - 1].isalpha()):
            at += 1
        elif match := _PIECE.match(text, at):
            yield _piece(match)
            at = match.end()
        elif word := _word(text, at):
            for token in WORDS[word].split():
                kind, _, value = token.partition(":")
                yield Token(kind, int(value) if value[-1:].isdigit() else value, word)
            at += len(word)
        elif match := re.compile(f"{_NUMERAL}+").match(text, at):
            yield Token("n", chinese_number(match[0]), match[0])
            at = match.end()
        elif at == 0 and not any(c.isdigit() for c in text) and not text.isascii():
            raise Refusal("schedule.unknown", value=typed)
        else:
            word = re.split(r"(?<=[a-z])[^a-z]|[ ,]|(?<=[^0-9])[0-9]", text[at:])[0][:20]
            near = did_you_mean(word, (known for known in WORDS if known[:1] == word[:1] and len(known) > 3))
            raise Refusal("schedule.word", value=word, hint=near)


def _word(text: str, at: int) -> str | None:
    """The longest known word here. An English one has to end where the letters do."""
    for end in range(min(len(text), at + _LONGEST_WORD), at, -1):
        if text[at:end] in WORDS and not re.fullmatch("[a-z]{2}", text[end - 1 : end + 1]):
            return text[at:end]
    return None


def _piece(match: re.Match[str]) -> Token:
    kind, text = str(match.lastgroup), match[0]
    numbers = [int(n) for n in re.findall("[0-9]+", text)]
    match kind:
        case "second":
            return Token("nth", 2, text)
        case "n":
            return Token("n", float(text) if "." in text else int(text), text)
        case "pair":
            a, b, *year = numbers
            if a != b and max(a, b) <= 12:
                raise Refusal("schedule.which_date", value=text, a=a, b=b)
            return Token("ymd", (year[0] if year else None, min(a, b), max(a, b)), text)
        case "ymd" | "clock":
            return Token(kind, (*numbers, 0)[:3], text)
    return Token(kind, numbers[0], text)


def chinese_number(text: str) -> int:
    if match := re.fullmatch("(?:([^十百])百)?[零〇]?(?:([^十百]?)(十))?([^十百])?", text):
        hundreds, tens, ten, ones = match.groups()
        last = _DIGITS.get(ones, 0) * (10 if text[-2:-1] == "百" else 1)  # 一百二 is 120
        return _DIGITS.get(hundreds, 0) * 100 + (_DIGITS.get(tens, 1) * 10 if ten else 0) + last
    if len(text) == 4 and set(text) <= set(_DIGITS):
        return int("".join(str(_DIGITS[c]) for c in text))
    raise Refusal("schedule.word", value=text[:20], hint=None)


def _join(tokens: list[Token], token: Token) -> None:
    """Add a token, joining a number with what says its kind: 第3, 15号, 9点, and each of 1、11、21号."""
    last = tokens[-1] if tokens else Token("", None, "")
    marked = {"datemark": "date", "monthmark": "month", "oclock": "hour"}.get(token.kind)
    if isinstance(token.value, int) and token.kind == "n" and last.kind in ("ordinal", "backward"):
        tokens[-1] = Token("nth", token.value * (1 if last.kind == "ordinal" else -1), last.text + token.text)
    elif token.kind == "tolast" and last.kind == "nth":
        tokens[-1] = last._replace(value=-last.value)
    elif marked and last.kind == "n" and isinstance(last.value, int):
        at = len(tokens) - 1
        tokens[at] = Token(marked, last.value, last.text + token.text)
        while (
            at >= 2
            and tokens[at - 1].kind in ("and", "to")
            and tokens[at - 2].kind == "n"
            and isinstance(tokens[at - 2].value, int)
            and (at == 2 or tokens[at - 3].kind != "hour")  # the 30 of 9点30和18点 is a minute
        ):
            at -= 2
            tokens[at] = tokens[at]._replace(kind=marked)
    else:
        tokens.append(token)


class Cursor:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens, self.at = tokens, 0

    def sees(self, *kinds: str) -> bool:
        """Whether these come next. Each is `kind`, `kind:value`, or several of those with `|` between."""
        ahead = self.tokens[self.at : self.at + len(kinds)]
        return len(ahead) == len(kinds) and all(
            not {token.kind, f"{token.kind}:{token.value}"}.isdisjoint(kind.split("|"))
            for token, kind in zip(ahead, kinds, strict=True)
        )

    def take(self, *kinds: str) -> list[Token]:
        if not self.sees(*kinds):
            return []
        self.at += len(kinds)
        return self.tokens[self.at - len(kinds) : self.at]

    def stuck(self) -> Refusal:
        return Refusal("schedule.misplaced", value=self.tokens[min(self.at, len(self.tokens) - 1)].text)
