"""A schedule as the rest of the program sees it."""

from dataclasses import dataclass, field

from scheduler.reasons import Reason
from scheduler.schedules.cronline import cron_line
from scheduler.schedules.describe import English
from scheduler.schedules.describe_zh import Chinese
from scheduler.schedules.rules import Interval, Once, Pattern, Rule
from scheduler.schedules.stamps import interval_text, stamp
from scheduler.schedules.warnings import warnings_for
from scheduler.schedules.zones import zone

JUST_BEFORE = 0.001  # taken off a time, so that `next` and `between` include that time itself


@dataclass(frozen=True)
class Schedule:
    """When a job runs. Two are equal if they fire by the same rule, however they were written."""

    tz: str  # the zone that its text names, or else the job's
    rule: Rule | None = None  # None for `manual`, `after JOB` and `on new files`
    follows: tuple[str, ...] = ()  # as written: `events.job_names` splits those joined by 和
    on_new_files: bool = False
    text: str = field(default="", compare=False)  # portable; left empty where the rule itself says it
    anchor: float = field(default=0.0, compare=False)
    notes: tuple[Reason, ...] = field(default=(), compare=False)  # warnings about how it was written

    @property
    def once(self) -> bool:
        return isinstance(self.rule, Once)

    @property
    def uses_workdays(self) -> bool:
        return isinstance(self.rule, Pattern) and self.rule.days.calendar is not None

    def next(self, after: float) -> float | None:
        """Return the first due time strictly after this one."""
        return self.rule.next(after, self.tz) if self.rule else None

    def upcoming(self, after: float, count: int) -> list[float]:
        found: list[float] = []
        while len(found) < count and (due := self.next(found[-1] if found else after)) is not None:
            found.append(due)
        return found

    def between(self, start: float, end: float) -> tuple[int, float | None]:
        """Return how many due times lie in (start, end], and the last of them."""
        return self.rule.between(start, end, self.tz) if self.rule else (0, None)

    def shortest_gap(self, after: float) -> float | None:
        """Return the least time from one run to the next, or None if it does not run twice."""
        if not self.rule or len(self.upcoming(after, 2)) < 2:
            return None
        return self.rule.shortest_gap(after, self.tz)

    def describe(self, lang: str) -> str:
        """Say what it means, in `en` or `zh`, without its zone and without a full stop."""
        words = (Chinese if lang == "zh" else English)(self.tz, self.anchor)
        return words.on_new_files if self.on_new_files else words.sentence(self.rule, self.follows)

    def cron_line(self, tz: str | None = None, at: float | None = None) -> str | None:
        """Return the cron line that fires at the same instants in `tz`, all through the year after `at`."""
        zone(tz or self.tz)
        return cron_line(self.rule, self.tz, tz or self.tz, self.anchor if at is None else at)

    def warnings(self, now: float) -> list[Reason]:
        """Return what its writer may not expect, from how it was written and from the year ahead."""
        if not isinstance(self.rule, Pattern):
            return list(self.notes)
        return [*self.notes, *warnings_for(self.rule, self.tz, now)]

    def portable(self) -> str:
        """Return a text that means the same in this zone at any anchor, with no dialect given."""
        if not self.text and isinstance(self.rule, Once):
            return stamp(self.rule.at, self.tz)
        if not self.text and isinstance(self.rule, Interval):
            return interval_text(self.rule.period / 1000, self.rule.origin(self.anchor))
        return self.text
