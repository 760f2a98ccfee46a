"""A phrase with the moment, zone and calendar in which it is read, and arithmetic on dates."""

from calendar import monthrange
from datetime import date, timedelta

from scheduler.reasons import Reason, Refusal
from scheduler.schedules.days import LAST_YEAR
from scheduler.schedules.phrase import Phrase, Span
from scheduler.schedules.workdays import Calendar
from scheduler.schedules.zones import local

MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}


class PhraseContext:
    """A phrase with what it takes to read it. `notes` collects what had to be assumed."""

    def __init__(self, phrase: Phrase, text: str, tz: str, anchor: float, calendar: Calendar) -> None:
        self.phrase = phrase
        self.text = text
        self.tz = tz
        self.anchor = anchor
        self.calendar = calendar
        self.now = local(anchor, tz)
        self.today = self.now.date()
        self.notes: list[Reason] = []
        self.step = phrase.step
        if phrase.minutes and not phrase.step:
            self.step = 3600  # minutes past the hour imply every hour

    def clash(self) -> Refusal:
        return Refusal("schedule.clash", value=self.text)

    def never(self) -> Refusal:
        return Refusal("schedule.never", value=self.text)


def add_span(day: date, span: Span) -> date:
    """Return the day so long after this one. A month that is too short gives its last day."""
    months, days = 0, span.n
    if span.unit in MONTHS_IN:
        months, days = int(span.n * MONTHS_IN[span.unit]), 0
    elif span.unit == "week":
        days *= 7
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    if year + days // 365 > LAST_YEAR:
        raise Refusal("schedule.too_far", year=LAST_YEAR)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1])) + timedelta(days)


def period_of(today: date, shift: Span) -> tuple[date, date]:
    """Return the first and last day of this or a later week, month, quarter or year."""
    if shift.unit == "week":
        start = today - timedelta(today.weekday())  # weeks start on Monday
    else:
        start = date(today.year, today.month - (today.month - 1) % MONTHS_IN[shift.unit], 1)
    return add_span(start, shift), add_span(start, Span(shift.n + 1, shift.unit)) - timedelta(1)
