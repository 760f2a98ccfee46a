"""The part of the grammar that reads days: 每周一三五, the 1st and 15th, last Friday, until March 12."""

from scheduler.reasons import Refusal
from scheduler.schedules import timeofday
from scheduler.schedules.cron import DATE, MONTH, NTH, YEAR
from scheduler.schedules.days import WEEKDAYS, Pick, each
from scheduler.schedules.phrase import Day, Phrase
from scheduler.schedules.tokens import Cursor, Token

_DATE, _MONTH = DATE._replace(example="2030-01-15 09:00"), MONTH._replace(example="2030-01-15 09:00")


class DayReader(Cursor):
    """A clause's method notes what it read in `phrase`, or reads nothing and returns False."""

    def __init__(self, tokens: list[Token]) -> None:
        super().__init__(tokens)
        self.phrase = Phrase()
        self.said: list[timeofday.Said] = []
        self.order = ""  # a letter for each clause: Weekdays, Dates, Months, Time, and & for "and"
        self.date_lists: set[frozenset[Pick]] = set()
        self.counted = False  # it said "2nd Tuesday", which needs a month to count in

    def once(self, name: str, value: object) -> bool:
        if getattr(self.phrase, name) not in (None, value):
            raise Refusal("schedule.two_schedules")
        setattr(self.phrase, name, value)
        return True

    def sees_year(self) -> bool:
        return self.sees("n") and len(self.tokens[self.at].text) == 4 and self.tokens[self.at].value > 999

    def year(self) -> int | None:
        start = self.at
        self.take("and")
        if not self.sees_year() or self.sees("n", "unit:second|unit:minute|unit:hour|unit:day"):
            self.at = start
            return None
        year = YEAR._replace(example=_DATE.example).number(str(self.take("n")[0].value))
        self.take("unit:year")
        return year

    def day(self) -> Day | None:
        """A single day with its month, in any of the usual orders."""
        if found := self.take("ymd"):
            year, month, day = found[0].value
        else:
            start, year = self.at, self.year() if self.sees("n") else None
            timed = self.sees("month", "n", "suffix|unit")
            if not timed and (found := self.take("month", "date|nth|n")) and not self.sees("days|unit:day"):
                month, day = found[0].value, found[1].value
            elif not found and (found := self.take("nth|n", "month")):
                day, month = found[0].value, found[1].value
            if not found or self.sees("days|unit:day") or day > 999:
                self.at = start
                return None
            year = year or self.year()
        year = year if year is None else YEAR._replace(example=_DATE.example).number(str(year))
        return Day(year, _MONTH.number(str(month)), _DATE.number(str(day)))

    def bound(self) -> Day | None:
        if day := self.day():
            return day
        if found := self.take("ahead"):
            return Day(ahead=found[0].value)
        if not self.sees("days|date|nth", "to|until") and (found := self.take("days|date|nth")):
            return Day(weekday=found[0].value) if found[0].kind == "days" else Day(day=found[0].value)
        return None

    def bounds(self) -> bool:
        """starting tomorrow, 从5月1日起, until March 12, 3月15日到3月16日."""
        start = self.at
        if self.take("until|to") and (day := self.bound()):
            return self.once("last", day)
        self.at = start
        led = self.take("from|between")
        if day := self.bound():
            after = self.at
            joined = self.take("to|until") or (led and led[0].kind == "between" and self.take("and"))
            if joined and (last := self.bound()) and (last.month or last.ahead):
                return self.once("first", day) and self.once("last", last)
            self.at = after
            if self.take("onward") or (led and led[0].kind == "from" and not self.sees("to")):
                return self.once("first", day)
        self.at = start
        return False

    def series(self, kinds: str, size: int) -> list[int]:
        """1, 3 and 5 to 7. A range may wrap, as Friday to Monday does."""
        values: list[int] = []
        while found := self.take(kinds) if not values else self.more(kinds):
            value = found[-1].value
            value = WEEKDAYS.index(value) + 1 if isinstance(value, str) else value
            if not isinstance(value, int) or not 1 <= abs(value) <= size:
                raise (_MONTH if size == 12 else _DATE).refuse(str(value))
            if found[0].kind in ("to", "until"):
                if min(value, values[-1]) < 0:
                    raise self.stuck()
                values += [(values[-1] + n) % size + 1 for n in range((value - values[-1]) % size)]
            else:
                values.append(value)
        return values

    def more(self, kinds: str) -> list[Token]:
        if self.sees("and|to|until", "n", "suffix|unit"):
            return []
        return self.take("and|to|until", kinds) or ([] if "n" in kinds.split("|") else self.take(kinds))

    def kinds_of_day(self) -> set[Pick]:
        picks: set[Pick] = set()
        while self.sees("days"):
            if named := self.series("|".join(f"days:{name}" for name in WEEKDAYS), 7):
                picks |= each(n - 1 for n in named)
            else:
                kind = self.take("days")[0].value
                picks |= {"weekday": each(range(5)), "weekend": each((5, 6))}.get(kind, {Pick(kind)})
            if self.sees("and", "days"):
                self.take("and")
        return picks

    def exception(self) -> bool:
        start, led = self.at, self.take("except")
        picks = self.kinds_of_day()
        while led and (self.take("every", "days") or self.take("and", "every", "days")):
            self.at -= 1
            picks |= self.kinds_of_day()
        if picks and (self.take("excepted") or led):
            self.phrase.without |= picks
            self.phrase.recurring = True
            return True
        self.at = start
        return False

    def days(self) -> bool:
        phrase, dates = self.phrase, set()
        if day := self.day():
            phrase.years |= {day.year} if day.year else set()
            phrase.months.add(day.month or 0)
            self.order += "M"
            dates = {day.day or 0}
            if self.sees("and|to", "date|nth") and self.tokens[self.at - 1].kind in ("date", "nth"):
                self.at -= 1
                dates = set(self.series("date|nth", 31))
        elif self.sees("n") and (year := self.year()):
            phrase.years.add(year)
            return True
        elif months := self.series("month", 12):
            phrase.months.update(months)
            self.order += "M"
            return True
        elif weekdays := self.kinds_of_day():
            phrase.weekdays |= weekdays
            self.order += "W"
            return True
        elif self.sees("unit:day", "n") and self.take("unit"):
            dates = set(self.series("n", 31))
        elif self.sees("nth"):
            return self.ordinals()
        else:
            dates = set(self.series("date", 31))
        return self.add_dates({Pick("day", n) for n in dates})

    def ordinals(self) -> bool:
        """the 1st and 15th, the last day, the second Tuesday, 最后一个工作日."""
        nths = self.series("nth", 31)
        if found := self.take("unit:day|days:weekday|days:workday|days:holiday"):
            self.counted = True
            return self.add_dates({Pick(found[0].value, n) for n in nths})
        if self.sees("days:weekend"):
            raise self.stuck()
        if weekdays := self.kinds_of_day():
            self.counted = True
            for n in nths:
                NTH.number(str(abs(n)))
            return self.add_dates({Pick(pick.kind, n) for pick in weekdays for n in nths})
        return self.add_dates({Pick("day", n) for n in nths})

    def add_dates(self, picks: set[Pick]) -> bool:
        if picks:
            self.phrase.dates |= picks
            self.date_lists.add(frozenset(picks))
            self.order += "D"
        return bool(picks)
