"""Turns a phrase in either language into the same tokens. Every character has to be part of one."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from scheduler.reasons import Refusal, did_you_mean
from scheduler.schedules.cron import WEEKDAY
from scheduler.schedules.days import WEEKDAYS
from scheduler.schedules.vocabulary import LEAD_WORDS, WORDS

_DIGITS = dict(zip("零〇一二两三四五六七八九", (0, 0, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9), strict=True))
_NUMERALS = re.compile("[零〇一二两三四五六七八九十百]+")
_SIMPLIFIED = str.maketrans(
    "週點鐘時個號後兩禮從間數節過頭執運與這開農曆陰臘", "周点钟时个号后两礼从间数节过头执运与这开农历阴腊"
)
_WEEKDAY_OF = dict(zip("一二三四五六七日天1234567", (*WEEKDAYS, "sun", "sun", *WEEKDAYS), strict=True))
# 周一三五, 周一至五, 周1,3,5. A last numeral that 点 or the like follows is not a weekday.
# Neither is the 三 of 每周三天.
_WEEKDAY_RUN = re.compile(
    r"(?P<prefix>[下这本隔双]个?)?(?:周|星期|礼拜)(?![一二三四五七1-7]天(?!天))"
    r"(?P<run>[一二三四五六七日天](?![点时次])(?:[,和到至~/-]?[一二三四五六日天](?![点时次]))*"
    r"|[1-7](?:[,和到至~/-]?[1-7])*(?![0-9:]| ?[点时次号]))"
)
_NO_SUCH_WEEKDAY = re.compile(r"(?:周|星期|礼拜)([八九](?![点时十])|[089](?![0-9:]| ?[点时]))")
_NUMERIC = re.compile(
    r"(?P<ymd>[0-9]{4}(?P<mark>[-/.])[0-9]{1,2}(?P=mark)[0-9]{1,2}(?![0-9]))"
    r"|(?P<short_year>[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}(?![0-9:点号]| ?[ap]m))"
    r"|(?P<pair>[0-9]{1,2}/[0-9]{1,2}(?:/[0-9]{4})?(?![0-9:点号]| ?[ap]m)"
    r"|[0-9]{1,2}-[0-9]{1,2}-[0-9]{4}(?![0-9]))"
    # 10-08 is a date only where a time follows it. Anywhere else it is a range.
    r"|(?P<month_day>(?:0[1-9]|1[0-2])-[0-3][0-9](?= (?:at )?[0-9]{1,2}(?:[:点]| ?[ap]m)| ?[早晚上中下凌]))"
    r"|(?P<clock>[0-9]{1,2}(?: ?: ?[0-9]{2}){1,2}(?![0-9])|[0-9]{1,2}\.[0-9]{2}(?= ?[ap]\.?m))"
    r"|:(?P<minute>[0-9]{2})(?![0-9])"
    r"|(?P<nth>[0-9]{1,2})(?:st|nd|rd|th)\b"
    r"|(?P<second>second)(?= (?:mon|tue|wed|thu|fri|sat|sun|day|week|work|business|trading|year|hour)"
    r"| and | of |, ?(?:and )?(?:third|fourth|fifth|last))"
    r"|(?<=[0-9])(?P<suffix>[ap])(?![a-z]|\.m)"
    # 月初九点 is nine o'clock at the start of the month.
    r"|(?P<lunar_day>初(?!二?十[一二三]?[点时]|[一二三四五六七八九]个)[一二三四五六七八九十](?![点时号日])"
    r"|廿[一二三四五六七八九])"
    r"|(?P<n>[0-9]{1,9}(?:\.[0-9]{1,3})?(?![0-9]))"
)
_LONGEST_WORD = max(map(len, WORDS))
_UNSPOKEN_LEADS = frozenset(["measure", "plural", "lunar"])


class Token(NamedTuple):
    """One meaningful word or number, and where it stands in the text.

    Small words such as `at`, `of` and 的 are not tokens. They are the `leads` of the token after them, so
    that a rule can tell `June 9` from `June at 9` without having to step over them.
    """

    kind: str
    value: Any
    text: str
    start: int
    end: int
    leads: frozenset[str] = frozenset()

    @property
    def is_attached(self) -> bool:
        """Whether no small word or bracket parts it from the token before."""
        return self.leads <= _UNSPOKEN_LEADS


def tokenize(text: str) -> list[Token]:
    """Split a lower-case phrase into tokens. The last is always of the kind `end`."""
    simplified = text.translate(_SIMPLIFIED)
    if wrong := _NO_SUCH_WEEKDAY.search(simplified):
        raise WEEKDAY._replace(low=1, example="每周一9点").refuse(wrong[1])
    tokens: list[Token] = []
    leads: set[str] = set()
    for token in _scan(simplified):
        if token.kind == "refused":
            raise Refusal(f"schedule.{token.value}", value=token.text)
        if token.kind in LEAD_WORDS:
            leads.add(token.kind)
        else:
            _append(tokens, token._replace(leads=frozenset(leads)), simplified)
            leads = set()
    tokens.append(Token("end", None, "", len(text), len(text), frozenset(leads)))
    return tokens


def chinese_number(text: str) -> int:
    """Return the value of Chinese numerals: a number under 1000, or the four digits of a year."""
    if match := re.fullmatch("(?:([^十百])百)?[零〇]?(?:([^十百]?)(十))?([^十百])?", text):
        hundreds, tens, ten, ones = match.groups()
        last = _DIGITS.get(ones, 0) * (10 if text[-2:-1] == "百" else 1)  # 一百二 is 120
        return _DIGITS.get(hundreds, 0) * 100 + (_DIGITS.get(tens, 1) * 10 if ten else 0) + last
    if len(text) == 4 and set(text) <= set(_DIGITS):
        return int("".join(str(_DIGITS[c]) for c in text))
    raise Refusal("schedule.word", value=text[:20], hint=None)


def _scan(text: str) -> Iterator[Token]:
    """Yield the text's tokens. Chinese weekdays are found first, or their numerals would be numbers."""
    position = 0
    for match in _WEEKDAY_RUN.finditer(text):
        run, run_start = match["run"], match.start("run")
        if len(run) > 1 and run[-1] == "二" and run[-2] in _WEEKDAY_OF and text.startswith("十", match.end()):
            raise Refusal("schedule.which_numeral", value=f"{match[0]}十")
        # In 下周一 the 周 belongs to 下周 as well.
        yield from _scan_words(text[: run_start if match["prefix"] else match.start()], position)
        position = run_start if match["prefix"] else match.start()
        for end, character in enumerate(run, run_start + 1):
            if character in _WEEKDAY_OF:
                yield Token("days", _WEEKDAY_OF[character], text[position:end], position, end)
            else:
                yield Token(WORDS[character], "", character, position, end)
            position = end
    yield from _scan_words(text, position)


def _scan_words(text: str, position: int) -> Iterator[Token]:
    while position < len(text):
        if text[position] == " " or (text[position] == "." and text[position - 1].isalpha()):
            position += 1
        elif match := _NUMERIC.match(text, position):
            yield Token(*_read_numeric(match), match[0], position, match.end())
            position = match.end()
        elif word := _longest_word(text, position):
            for meaning in WORDS[word].split():
                kind, _, value = meaning.partition(":")
                is_number = value[-1:].isdigit()
                yield Token(kind, int(value) if is_number else value, word, position, position + len(word))
            position += len(word)
        elif match := _NUMERALS.match(text, position):
            yield Token("n", chinese_number(match[0]), match[0], position, match.end())
            position = match.end()
        else:
            raise _unknown_word(text, position)


def _longest_word(text: str, position: int) -> str | None:
    """Return the longest known word at this position. An English one has to end where the letters do."""
    for end in range(min(len(text), position + _LONGEST_WORD), position, -1):
        if text[position:end] in WORDS and not re.fullmatch("[a-z]{2}", text[end - 1 : end + 1]):
            return text[position:end]
    return None


def _unknown_word(text: str, position: int) -> Refusal:
    if position == 0 and not any(c.isdigit() for c in text) and not text.isascii():
        return Refusal("schedule.unknown", value=text)
    word = re.split(r"(?<=[a-z])[^a-z]|[ ,]|(?<=[^0-9])[0-9]", text[position:])[0][:20]
    similar = (known for known in WORDS if known[:1] == word[:1] and len(known) > 3)
    return Refusal("schedule.word", value=word, hint=did_you_mean(word, similar))


def _read_numeric(match: re.Match[str]) -> tuple[str, Any]:
    """Return the kind and value of the token for a match of `_NUMERIC`."""
    kind, text = str(match.lastgroup), match[0]
    numbers = [int(n) for n in re.findall("[0-9]+", text)]
    match kind:
        case "second":
            return "nth", 2
        case "suffix":
            return "suffix", f"{text}m"
        case "lunar_day":
            return kind, chinese_number(text[1]) + (20 if text[0] == "廿" else 0)
        case "n":
            return kind, float(text) if "." in text else int(text)
        case "short_year":
            raise Refusal("schedule.which_year", value=text)
        case "month_day":
            return "ymd", (None, *numbers)
        case "pair":
            a, b, *year = numbers
            if text == "24/7":
                raise Refusal("schedule.misplaced", value=text)
            if a != b and max(a, b) <= 12:
                raise Refusal("schedule.which_date", value=text, a=a, b=b)
            return "ymd", (year[0] if year else None, min(a, b), max(a, b))
        case "ymd" | "clock":
            return kind, (*numbers, 0)[:3]
    return kind, numbers[0]


def _append(tokens: list[Token], token: Token, text: str) -> None:
    """Add a token, or merge it with the one before where the two are one thing: 第3, 15号, 9点, `, and`."""
    if not tokens:
        tokens.append(token)
        return
    last = tokens[-1]
    merged = last._replace(text=text[last.start : token.end], end=token.end)
    if last.kind == "ordinal" and _is_whole_number(token):
        tokens[-1] = merged._replace(kind="nth", value=token.value * last.value)
    elif last.kind == "nth" and token.kind == "to_last":
        tokens[-1] = merged._replace(value=-last.value)
    elif last.kind == "comma" and token.kind == "and":
        tokens[-1] = token
    elif _is_whole_number(last) and (kind := _marked_kind(tokens, token, text)):
        tokens[-1] = merged._replace(kind=kind)
        _mark_list(tokens, kind)
    else:
        tokens.append(token)


def _is_whole_number(token: Token) -> bool:
    return token.kind == "n" and isinstance(token.value, int)


def _marked_kind(tokens: list[Token], mark: Token, text: str) -> str | None:
    """Return what `mark` makes of the number before it: a `date`, a `month`, an `hour`, or nothing."""
    if mark.kind == "mark":
        return str(mark.value)
    if mark.text not in ("月", "日") or mark.leads:
        return None
    # 每3日 and 3日后 count days.
    if len(tokens) > 1 and tokens[-2].text in ("每", "每隔"):
        return None
    if mark.text == "日" and text.startswith(("后", "之后", "以后"), mark.end):
        return None
    return "month" if mark.text == "月" else "date"


def _mark_list(tokens: list[Token], kind: str) -> None:
    """Give the kind of the last number to those listed before it, as in 1、11、21号."""
    index = len(tokens) - 3
    while index >= 0 and tokens[index + 1].kind in ("and", "comma", "to") and _is_whole_number(tokens[index]):
        before = tokens[index - 1].kind if index else ""
        if before == "hour" or (before == "month" and kind != "date"):
            return  # the 30 of 9点30和18点 is a minute, and the 5 of 3月5,9点 a date
        tokens[index] = tokens[index]._replace(kind=kind)
        index -= 2


def between_as_range(tokens: list[Token]) -> list[Token]:
    """Rewrite `between A and B` and A和B之间 as `from A to B`, so that no rule can take them for a list."""
    rewritten: list[Token] = []
    is_open = False
    last_link = None
    for token in tokens:
        if token.kind == "between":
            is_open = True
            rewritten.append(token._replace(kind="from"))
        elif token.kind in ("and", "to", "until"):
            last_link = len(rewritten)
            rewritten.append(token._replace(kind="to") if is_open else token)
            is_open = False
        elif token.kind == "between_those" and last_link is not None:
            rewritten[last_link] = rewritten[last_link]._replace(kind="to")
        else:
            rewritten.append(token)
    if is_open:
        raise Refusal("schedule.misplaced", value="between")
    return rewritten
