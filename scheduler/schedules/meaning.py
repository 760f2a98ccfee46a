"""What a phrase means, given when it was written."""

from calendar import monthrange
from dataclasses import replace
from datetime import date, timedelta
from functools import lru_cache
from math import ceil, floor

from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.schedules.days import EVERY_WEEKDAY, LAST_YEAR, WEEKDAYS, Cycle, Days, Pick, each
from scheduler.schedules.phrase import Day, Phrase, Span
from scheduler.schedules.rules import Interval, Once, Pattern, Rule, Times
from scheduler.schedules.workdays import Calendar
from scheduler.schedules.zones import DAY, instant, local

_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_SURE_IN_A_MONTH = {"day": 31, "weekday": 20, "workday": 15}  # and 4 of any other kind of day


class Meaning:
    """`rule`, with `notes` on what had to be assumed."""

    def __init__(self, phrase: Phrase, text: str, tz: str, anchor: float, calendar: Calendar) -> None:
        self.phrase, self.text, self.tz, self.anchor, self.calendar = phrase, text, tz, anchor, calendar
        self.now = local(anchor, tz)
        self.today = self.now.date()
        self.notes: list[Reason] = []
        self.step = phrase.step or (3600 if phrase.minutes else None)
        several = len(phrase.weekdays) > 1 or any(pick.kind not in WEEKDAYS for pick in phrase.weekdays)
        repeats = phrase.recurring or phrase.first or phrase.last or (several and not phrase.shift)
        if phrase.count not in (
            1,
            len(phrase.times),
            len(phrase.weekdays),
            len(phrase.dates),
            len(phrase.minutes),
        ):
            raise Refusal("schedule.how_many")
        if phrase.part and not (phrase.times or phrase.windows):
            raise Refusal("schedule.needs_time")
        if phrase.windows and not self.step:
            raise Refusal("schedule.needs_step")
        self.rule: Rule = self.repeating() if repeats and not (phrase.delay and self.step) else self.one_off()

    def clash(self) -> Refusal:
        return Refusal("schedule.clash", value=self.text)

    def repeating(self) -> Rule:
        phrase = self.phrase
        if phrase.delay or (phrase.shift and not phrase.shift.unit):
            raise self.clash()
        first, last = self.bounds()
        days = replace(self.days(), first=first, last=last)
        cycles = [Span(n, unit) for unit, n in phrase.periods.items() if n > 1]
        if len(cycles) > 1 or (last and first and "year" in phrase.periods and not phrase.months):
            raise self.clash()
        if self.step and not phrase.windows and (phrase.times or not _aligned(self.step)):
            if replace(days, first=None) != Days() or cycles or phrase.minutes or len(phrase.times) > 1:
                raise Refusal("schedule.needs_hours")
            return self.interval(self.step, first)
        timed = bool(self.step or phrase.times)
        days = self.filled(days, bool(cycles), timed)
        if timed:
            pattern = self.pattern(days)
        elif cycles and not (phrase.dates or phrase.weekdays or first):
            pattern = Pattern(days, Times((self.now.hour * 60 + self.now.minute,)))
            first = self.today
        else:
            pattern = Pattern(days, Times((0,)))
            self.notes.append(make_reason("schedule.no_time"))
        return self.cycled(pattern, cycles[0], first) if cycles else pattern

    def interval(self, step: float, first: date | None) -> Interval:
        start = floor(self.anchor)
        if self.phrase.times or first:
            second = sum(self.phrase.times)
            start = instant(first or self.today, second, self.tz)
            if not first and start <= self.anchor:
                start = instant(self.today + timedelta(1), second, self.tz)
        return Interval.through(start, step, self.anchor)

    def cycled(self, pattern: Pattern, cycle: Span, first: date | None) -> Pattern:
        """The first run that the rest of the phrase allows starts the count."""
        due = pattern.next(instant(first, 0, self.tz) - 1 if first else self.anchor, self.tz)
        if due is None:
            return pattern
        day = local(due, self.tz).date()
        unit = "month" if cycle.unit == "quarter" else cycle.unit
        every = int(cycle.n) * (3 if cycle.unit == "quarter" else 1)
        return replace(pattern, days=replace(pattern.days, cycle=Cycle.through(day, every, unit)))

    def days(self) -> Days:
        phrase = self.phrase
        weekdays, without = frozenset(phrase.weekdays), frozenset(phrase.without)
        if Pick("holiday") in without and weekdays & each((5, 6)):
            raise self.clash()  # a weekend is a day off, so next to nothing would be left
        if without <= EVERY_WEEKDAY and weekdays <= EVERY_WEEKDAY and without:
            weekdays, without = (weekdays or EVERY_WEEKDAY) - without, frozenset()
            if not weekdays:
                raise self.clash()
        elif not weekdays and without == {Pick("holiday")}:
            weekdays, without = frozenset([Pick("workday")]), frozenset()
        dates = frozenset(phrase.dates)
        if dates and not weekdays and all(pick.kind in WEEKDAYS for pick in dates):
            dates, weekdays = frozenset(), dates  # where a cron line has them
        statutory = any(pick.kind in ("workday", "holiday") for pick in dates | weekdays | without)
        days = Days(
            dates=dates,
            weekdays=frozenset() if weekdays >= EVERY_WEEKDAY else weekdays,
            without=without,
            months=frozenset(phrase.months),
            years=frozenset(phrase.years),
            calendar=self.calendar if statutory else None,
        )
        units = {*phrase.periods, phrase.shift.unit if phrase.shift else ""}
        if phrase.dates and not phrase.months and "month" not in units and units & {"quarter", "year"}:
            # The first day of a quarter is in its first month, and the last in its last.
            size = 3 if "quarter" in units else 12
            if any(abs(pick.nth) > _SURE_IN_A_MONTH.get(pick.kind, 4) for pick in phrase.dates):
                raise Refusal("schedule.which_nth")
            if len({pick.nth < 0 for pick in phrase.dates}) > 1:
                raise Refusal("schedule.two_schedules")
            days = replace(days, months=frozenset(range(size if min(phrase.dates).nth < 0 else 1, 13, size)))
        return days

    def filled(self, days: Days, counted: bool, timed: bool) -> Days:
        """`weekly` is cron's @weekly, `every 2 weeks` counts from today, and `weekly at 9` lacks a day."""
        periods = self.phrase.periods
        if "week" in periods and self.phrase.dates:
            raise self.clash()
        if self.phrase.weekdays and not days.months and periods.keys() & {"quarter", "year"}:
            raise Refusal("schedule.needs_day")
        if not periods or "day" in periods or self.phrase.dates or self.phrase.weekdays:
            if (
                self.phrase.recurring
                and not periods
                and days.months
                and not (days.dates or days.weekdays or self.step)
            ):
                raise Refusal("schedule.needs_day")
            return days
        if timed and not counted:
            raise Refusal("schedule.needs_day")
        day = days.first or self.today if counted else date(2023, 1, 1)  # a Sunday
        if "week" in periods:
            return replace(days, weekdays=each([day.weekday()]))
        size = min(_MONTHS_IN[unit] for unit in periods)
        months = frozenset(range((day.month - 1) % size + 1, 13, size) if size > 1 else ())
        return replace(days, dates=frozenset([Pick("day", day.day)]), months=days.months or months)

    def pattern(self, days: Days) -> Pattern:
        phrase, step = self.phrase, self.step
        if not step:
            seconds = phrase.times
        elif phrase.times or step % 1 or (phrase.minutes and step % 3600):
            raise self.clash()
        elif not phrase.windows:
            return Pattern(days, _all_day(int(step), frozenset(phrase.minutes)), fixed=step == DAY)
        else:
            seconds = [second for window in phrase.windows for second in self.within(*window, int(step))]
        late = {second // DAY for second in seconds}
        if late != {0} and replace(days, first=None, last=None) != Days():
            moved = days.shifted(min(late)) if len(late) == 1 else None
            if not moved:
                raise Refusal("schedule.past_midnight")
            days = moved
            self.notes.append(make_reason("schedule.next_day"))
        elif late != {0} and (days.first or days.last):
            if len(late) > 1:
                raise Refusal("schedule.past_midnight")
            days = days.shifted(min(late)) or days
        if not (times := Times.of(second % DAY for second in seconds)):
            raise Refusal("schedule.two_schedules")
        return Pattern(days, times, fixed=not step or step >= 3600)

    def within(self, start: int, end: int, step: int) -> list[int]:
        """Both ends count, unless the steps are seconds or the end is midnight."""
        end += DAY * (end <= start)
        stop = end + (step >= 60 and (end != DAY or not self.phrase.weekdays) and end - start < DAY)
        if not self.phrase.minutes:
            return list(range(start, stop, step))
        hours = range(start - start % 3600, stop, step)
        found = [s for hour in hours for m in self.phrase.minutes if start <= (s := hour + m * 60) < stop]
        if not found:
            raise self.clash()
        return found

    def one_off(self) -> Rule:
        phrase, delay = self.phrase, self.phrase.delay
        days = self.days()
        if delay and (
            phrase.shift or phrase.periods or phrase.first or phrase.last or days.dates or days.months
        ):
            raise self.clash()
        if delay and not (phrase.times or self.step):
            if days != Days() or phrase.named_day:
                raise Refusal("schedule.needs_time")
            if delay.unit == "second":
                return Once(float(ceil(self.anchor + delay.n)))
            second = self.now.hour * 3600 + self.now.minute * 60 + self.now.second
            return Once(float(instant(_add(self.today, delay), second, self.tz)))
        if not (phrase.times or self.step):
            raise Refusal("schedule.needs_time")
        if delay and delay.unit == "second":
            raise self.clash()
        if self.step and not phrase.windows and not _aligned(self.step):
            raise Refusal("schedule.needs_hours")
        first, last = (_add(self.today, delay),) * 2 if delay else self.soonest(days)
        matching = [
            date.fromordinal(day) for day in replace(days, first=first, last=last).since(first.toordinal())
        ]
        if not matching:
            raise Refusal("schedule.never", value=self.text)
        first, last = matching[0], matching[-1]
        if len(matching) == (last - first).days + 1:
            days = Days()
        if phrase.midnight and phrase.times == [0] and (delay or self.days() != Days()):
            if first != self.today:
                raise Refusal("schedule.which_midnight")
            first = last = first + timedelta(1)
        if len(phrase.times) == 1 and first == last and not self.step:
            return Once(float(instant(first, phrase.times[0], self.tz)))
        return self.pattern(replace(days, first=first, last=last))

    def soonest(self, days: Days) -> tuple[date, date]:
        """The day, week or month that a phrase without `every` speaks of."""
        shift, today = self.phrase.shift, self.today
        if shift and shift.unit:
            return _period(today, shift)
        if not shift and not days.years:
            self.notes.append(make_reason("schedule.only_once"))
        start = today + timedelta(1 if shift and shift.n else 0)
        if days.years:
            start = date(min(days.years), 1, 1)
        elif start == today and instant(today, max(self.phrase.times, default=DAY), self.tz) <= self.anchor:
            start += timedelta(1)
        if days.months and not (days.dates or days.weekdays):
            raise Refusal("schedule.needs_day")
        # "Friday, March 5" is the next March 5, which has to be a Friday; not the next one that is.
        sought = replace(days, weekdays=frozenset()) if days.dates and days.months else days
        if (found := next(sought.since(start.toordinal()), None)) is None:
            raise Refusal("schedule.never", value=self.text)
        day = date.fromordinal(found)
        named = not days.calendar and days.weekdays != each(range(5))
        if shift and shift.n and named and (shift.n > 1 or day <= _period(today, Span(0, "week"))[1]):
            raise Refusal("schedule.which_week", this=str(day), following=str(day + timedelta(7)))
        if len(days.years) > 1:
            return day, date(max(days.years), 12, 31)
        if len(days.months) > 1:
            return day, _add(day, Span(1, "year")) - timedelta(1)
        if len(self.phrase.dates) > 1:
            return day, _add(day, Span(1, "month")) - timedelta(1)
        return day, day + timedelta(6 if days.weekdays == each((5, 6)) and day.weekday() == 5 else 0)

    def bounds(self) -> tuple[date | None, date | None]:
        phrase = self.phrase
        if phrase.shift:
            if phrase.first or phrase.last:
                raise self.clash()
            return _period(self.today, phrase.shift)
        first = self.dated(phrase.first, self.today) if phrase.first else None
        if not phrase.last:
            return first, None
        if phrase.first and first and not phrase.first.year and phrase.first.month and not phrase.last.year:
            # A range that has begun is this year's.
            last = self.dated(phrase.last, self.today)
            return self.dated(phrase.first, _add(last, Span(-1, "year")) + timedelta(1)), last
        return first, self.dated(phrase.last, first or self.today)

    def dated(self, day: Day, since: date) -> date:
        if day.ahead is not None:
            return self.today + timedelta(day.ahead)
        if day.weekday and day.weekday not in WEEKDAYS:
            raise self.clash()
        days = Days(
            dates=frozenset([Pick(day.weekday or "day", day.day or 0)]),
            months=frozenset([day.month] if day.month else []),
            years=frozenset([day.year] if day.year else []),
        )
        for found in days.since((date(day.year, 1, 1) if day.year else since).toordinal()):
            return date.fromordinal(found)
        raise Refusal("schedule.never", value=self.text)


def _aligned(step: float) -> bool:
    """Whether it divides the minute, the hour or the day, and so can keep to the clock."""
    return any(step % unit == 0 and whole % step == 0 for unit, whole in ((1, 60), (60, 3600), (3600, DAY)))


@lru_cache(maxsize=256)
def _all_day(step: int, minutes: frozenset[int]) -> Times:
    marks = sorted(minutes or {0})
    starts = range(0, 1440, max(1, step // 60))
    return Times(tuple(start + m for start in starts for m in marks), tuple(range(0, 60, step)))


def _add(day: date, span: Span) -> date:
    months, days = (span.n * _MONTHS_IN[span.unit], 0.0) if span.unit in _MONTHS_IN else (0, span.n)
    year, month = divmod(day.year * 12 + day.month - 1 + int(months), 12)
    days *= 7 if span.unit == "week" else 1
    if year + days // 365 > LAST_YEAR:
        raise Refusal("schedule.too_far", year=LAST_YEAR)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1])) + timedelta(days)


def _period(today: date, shift: Span) -> tuple[date, date]:
    """The first and last day of this or a later week, month, quarter or year. A week starts on Monday."""
    if shift.unit == "week":
        start = today - timedelta(today.weekday())
    else:
        start = date(today.year, today.month - (today.month - 1) % _MONTHS_IN[shift.unit], 1)
    return _add(start, shift), _add(start, Span(shift.n + 1, shift.unit)) - timedelta(1)
