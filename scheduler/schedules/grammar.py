"""Reads a phrase's tokens as clauses in any order: how often, which days, what times, from and until when.

Nothing here knows the date, so the result can be cached. `meaning.py` turns it into a rule.
"""

from functools import lru_cache
from itertools import pairwise

from scheduler.reasons import Refusal
from scheduler.schedules import timeofday
from scheduler.schedules.dates import DayReader
from scheduler.schedules.phrase import Phrase, Span
from scheduler.schedules.tokens import tokenize
from scheduler.schedules.zones import DAY

SECONDS = {"millisecond": 0.001, "second": 1, "minute": 60, "quarter_hour": 900, "hour": 3600, "day": 86400}
_HALVES = {"year": (12, "month"), "month": (30, "day"), "week": (7, "day")}


@lru_cache(maxsize=4096)
def read(text: str) -> Phrase:
    """The result is shared: do not change it."""
    return _Reader(tokenize(text)).read(text)


class _Reader(DayReader):
    def read(self, text: str) -> Phrase:
        clauses = (self.bounds, self.exception, self.frequency, self.relative, self.past_the_hour)
        while self.at < len(self.tokens):
            if not any(clause() for clause in (*clauses, self.days, self.time, self.joiner)):
                raise self.stuck()
        phrase = self.phrase
        if phrase == Phrase() and not self.said:
            raise Refusal("schedule.unknown", value=text)
        self.check_pairs()
        in_month = phrase.months or phrase.shift or phrase.periods.keys() - {"day", "week"}
        only_last = phrase.recurring and not phrase.periods and all(pick.nth < 0 for pick in phrase.dates)
        in_week = phrase.shift and phrase.shift.unit == "week"
        if self.counted and (in_week or not (in_month or only_last)):
            raise Refusal("schedule.which_nth")
        if phrase.part in ("noon", "midnight") and not self.said:
            raise self.stuck()
        for said, second in zip(self.said, self.settled(), strict=False):
            if said.closes:
                phrase.windows.append((phrase.times.pop(), second))
            else:
                phrase.times.append(second)
        if phrase.step and len(phrase.times) == 1 and (phrase.weekdays or "day" in phrase.periods):
            phrase.windows.append((phrase.times.pop(), DAY - 1))  # 每天9点开始每2小时
        phrase.midnight = any(said.part == "midnight" for said in self.said)
        return phrase

    def settled(self) -> list[int]:
        seconds = timeofday.settle(self.said, self.phrase.part)
        if len(seconds) > len(self.said):  # 早晚8点 is two times
            if any(said.closes for said in self.said):
                raise Refusal("schedule.clash", value="早晚")
            self.phrase.times += seconds[len(self.said) :]
        return seconds

    def check_pairs(self) -> None:
        """One rule runs at each of its times on each of its days, so it cannot pair them off."""
        shape = "".join("T" if c == "T" else "D" for c in self.order if c != "&")
        turns = sum(a != b for a, b in pairwise(shape))
        days = self.order.replace("T", "")
        either = ("W&D" in days or "D&W" in days) and (self.phrase.recurring or not self.phrase.months)
        split = "T&" in self.order and turns == 2 and shape[0] == "T"
        if turns > 2 or split or either or (days.count("M") > 1 and len(self.date_lists) > 1):
            raise Refusal("schedule.two_schedules")

    def joiner(self) -> bool:
        if self.take("and"):
            self.order += "&"
            return True
        leads = self.sees("from|between|in", "days|month|date|nth|n|hour|clock|part") or self.sees("onward")
        return leads and bool(self.take("from|between|in|onward"))

    # How often

    def span(self, bare: bool = False) -> Span | None:
        """5 minutes, 1h30m, 一个半小时, an hour and a half. With `bare`, also a unit alone."""
        parts: list[Span] = []
        while True:
            if found := self.take("n", "half", "unit") or self.take("n", "unit", "half"):
                n = found[0].value + 0.5
            elif found := self.take("n", "unit") or self.take("half", "unit"):
                n = found[0].value if found[0].kind == "n" else 0.5
            elif bare and not parts and (found := self.take("unit")):
                return _span(1, found[0].value)
            else:
                break
            parts.append(Span(n, next(token.value for token in found if token.kind == "unit")))
            if self.sees("and", "n", "unit") and self.tokens[self.at + 2].value != parts[-1].unit:
                self.take("and")
        if len(parts) < 2:
            return _span(*parts[0]) if parts else None
        sizes = [SECONDS.get(part.unit, 0) for part in parts]
        if 0 in sizes or sizes != sorted(set(sizes), reverse=True):
            raise Refusal("schedule.two_schedules")
        return Span(sum(part.n * size for part, size in zip(parts, sizes, strict=True)), "second")

    def frequency(self) -> bool:
        if self.take("every"):
            self.phrase.recurring = True
            if span := self.span(bare=True):
                return self.every(span)
            if self.sees("n", "days") or self.sees("n", "part"):  # every other Monday
                n = self.take("n")[0].value
                return self.every(_span(n, "week" if self.sees("days") else "day"))
            return self.sees("days|part|month|date|nth|n|minute|hour")
        if count := self.take("n", "times"):
            self.phrase.count = count[0].value
            span = self.span()
            return self.every(span) if span else True
        start = self.at
        if (span := self.span()) and self.sees("n", "times"):  # 5分钟一次
            return self.every(span)
        self.at = start
        if found := self.take("unit:month|unit:quarter|unit:year"):  # of the month, 月底
            return self.every(Span(1, found[0].value))
        return False

    def every(self, span: Span) -> bool:
        self.phrase.recurring = True
        if span.n < 1:
            raise Refusal("schedule.too_short")
        if span.unit == "second":
            return self.once("step", span.n)
        if self.phrase.periods.setdefault(span.unit, int(span.n)) != span.n and span.n != 1:
            raise Refusal("schedule.two_schedules")
        return True

    def relative(self) -> bool:
        if found := self.take("ahead"):
            self.phrase.named_day = True
            return self.once("delay", Span(found[0].value, "day"))
        if found := self.take("shift", "unit:week|unit:month|unit:quarter|unit:year"):
            return self.once("shift", Span(found[0].value, found[1].value))
        if self.sees("shift", "days"):
            return self.once("shift", Span(self.take("shift")[0].value, ""))
        start, led = self.at, self.take("in")
        if not self.sees_year() and (span := self.span()):
            if self.take("later") or led:
                return self.once("delay", span)
            if start == 0 and self.at == len(self.tokens):
                raise Refusal("schedule.every_or_in")
        self.at = start
        return False

    # What times

    def past_the_hour(self) -> bool:
        """:30, 15 past, 第15分钟, 整点."""
        hourly = bool(self.phrase.step) and not self.said and not self.sees("n", "unit", "past", "n|hour")
        if self.take("minute") or (hourly and self.take("unit:minute", "n")):
            self.phrase.minutes.add(timeofday.number(self, "minute"))
        elif self.sees("nth", "unit:minute") or (hourly and self.sees("n", "unit:minute")):
            self.take("n|nth")
            self.phrase.minutes.add(timeofday.number(self, "minute"))
            self.take("unit")
            self.take("past")
        elif (self.sees("n", "past") and not self.sees("n", "past", "n|hour")) or (
            hourly and self.sees("n", "and", "n", "past|unit:minute")
        ):
            self.take("n")
            self.phrase.minutes.add(timeofday.number(self, "minute"))
            self.take("past")
        else:
            return False
        return True

    def time(self) -> bool:
        between = self.at > 0 and self.tokens[self.at - 1].kind == "between"
        start = self.at
        if said := self.one_time():
            self.said.append(said)
            self.order += "T"
            after = self.at
            if self.take("to|until|and" if between else "to|until"):
                self.take("ahead:1")
                if end := self.one_time():
                    self.said.append(end._replace(closes=True))
                else:
                    self.at = after
            return True
        self.at = start
        if not self.phrase.part and (found := self.take("part")):
            self.phrase.part = found[0].value
            return True
        return False

    def one_time(self) -> timeofday.Said | None:
        part = found[0].value if (found := self.take("part")) else ""
        said = timeofday.read(self, part)
        if not said and part in ("noon", "midnight"):
            return timeofday.Said(12, 0, part, found[0].text, exact=True)
        return said


def _span(n: float, unit: str) -> Span:
    if n % 1 and unit in _HALVES:
        return _span(n * _HALVES[unit][0], _HALVES[unit][1])
    if unit in SECONDS and (unit != "day" or n % 1):
        return Span(round(n * SECONDS[unit], 3), "second")
    if n % 1:
        raise Refusal("schedule.misplaced", value=f"{n:g}")
    return Span(n, unit)
