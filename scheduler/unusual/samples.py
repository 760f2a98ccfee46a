"""The figures of one successful task, and the findings about them."""

from enum import StrEnum
from typing import NamedTuple

DAY = 86400
LEAST_HISTORY = 7  # successes that a job needs before anything is judged
RECENT = 42  # the samples that say what is usual
MEMORY = 40 * DAY  # how long some samples are remembered, so that a monthly event has a precedent
TAUGHT_MEMORY = 400 * DAY
_QUARTER_DAY = DAY / 4


class Measure(StrEnum):
    """A figure that is compared. The values are stored."""

    OUTPUT = "output"  # bytes
    SECONDS = "seconds"
    ITEMS = "items"


class Finding(NamedTuple):
    """A figure that was far from what was expected."""

    measure: str
    distance: float  # the natural logarithm of actual / expected
    is_repeat: bool = False  # the task before had it too
    has_precedent: bool = False  # it is known to happen, so the task does not count as unusual


class Sample(NamedTuple):
    at: float  # the task's due time
    gap: float | None  # since the job's previous sample; None if unknown, or if that silence was unusual
    is_day_off: bool
    seconds: float | None  # of work; None if it says nothing, as after a retry
    items: int | None  # None for a job with no source
    bytes_in: int
    bytes_out: int | None  # None for a monitor
    findings: tuple[Finding, ...] = ()
    is_taught: bool = False  # someone has called it normal
    in_baseline: bool = True  # false after retries: it is judged, but says nothing about what is usual

    def value(self, measure: str) -> float | None:
        if measure == Measure.OUTPUT:
            return self.bytes_out
        return self.seconds if measure == Measure.SECONDS else self.items

    def finding(self, measure: str) -> Finding | None:
        for finding in self.findings:
            if finding.measure == measure:
                return finding
        return None


def is_kept_longer(sample: Sample, previous: Sample | None) -> bool:
    """Tell whether a sample is remembered for `MEMORY`, even when it is no longer among the recent ones.

    Those that begin a finding are precedents. The first of each quarter of a day show when work arrives.
    """
    if any(not finding.is_repeat for finding in sample.findings):
        return True
    return previous is None or sample.at // _QUARTER_DAY != previous.at // _QUARTER_DAY
