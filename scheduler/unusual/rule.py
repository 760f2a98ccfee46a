"""The rule for `unusual`. It needs no set-up, so it must hardly ever be wrong.

A figure is a finding only if it passes three tests: a factor, the job's own spread, and a floor. A finding
makes its task unusual unless it has a precedent, and is news unless the task before had it too.
"""

from collections.abc import Callable, Sequence
from math import log
from statistics import median
from typing import NamedTuple

from scheduler.unusual.expectation import Expectation, expectations
from scheduler.unusual.samples import DAY, LEAST_HISTORY, MEMORY, Finding, Measure, Sample


class Threshold(NamedTuple):
    factor: float  # between the actual and the usual figure
    spreads: float  # the same distance, in the job's standard deviations
    floor: float  # the plain difference, in the figure's unit
    habit: int  # after so many occasions within `MEMORY`, it is something that this job does


FALLS = {
    Measure.OUTPUT: Threshold(factor=4, spreads=4, floor=4096, habit=3),
    Measure.SECONDS: Threshold(factor=8, spreads=10, floor=30, habit=2),
    Measure.ITEMS: Threshold(factor=8, spreads=8, floor=10, habit=2),
}
RISES = {
    Measure.OUTPUT: Threshold(factor=8, spreads=10, floor=1 << 20, habit=2),
    Measure.SECONDS: Threshold(factor=8, spreads=10, floor=60, habit=2),
    Measure.ITEMS: Threshold(factor=8, spreads=8, floor=30, habit=2),
}
_SIMILAR = 0.7  # a precedent went at least this share of the distance
_ITEM_FALL = log(8)
_UNKNOWN_DAY = log(5)  # more room on a kind of day that the history does not have
# Spans after which things recur, each with its tolerance: a day, a week, and a month of any length.
_RHYTHMS = ((DAY, 3600), (7 * DAY, 3600), (29.5 * DAY, 1.6 * DAY))


class Verdict(NamedTuple):
    sample: Sample  # with its findings, as it is to be remembered
    usual: dict[str, float]  # by measure

    @property
    def unusual(self) -> list[Finding]:
        return [finding for finding in self.sample.findings if not finding.has_precedent]

    @property
    def is_news(self) -> bool:
        return any(not finding.is_repeat for finding in self.unusual)


def judge(
    sample: Sample,
    recent: Sequence[Sample],
    older: Callable[[], Sequence[Sample]] = tuple,
    is_day_off: Callable[[float], bool] | None = None,
) -> Verdict:
    """Compare a task with the job's recent successes, which are given oldest first.

    The two functions are slow, and are called only about a finding. `older` returns the earlier samples
    that are still remembered. `is_day_off` knows the holidays, where the sample knows only the weekend.
    """
    if _is_light([*recent, sample]):
        return Verdict(sample, {})
    verdict = _compare(sample, recent, older)
    if verdict.unusual and is_day_off:
        swapped = _compare(sample._replace(is_day_off=not sample.is_day_off), recent, older)
        if not swapped.unusual and is_day_off(sample.at) != sample.is_day_off:
            return swapped
    return verdict


def judge_item(sample: Sample, recent: Sequence[Sample]) -> float | None:
    """Return the usual output for one file of a batch, if its own is far below that.

    Single files vary more than whole tasks, and there are many more of them, so the factor is larger.
    """
    baseline = _baseline(Measure.OUTPUT, recent)
    if len(baseline) < LEAST_HISTORY or not sample.bytes_in:
        return None
    found = expectations(Measure.OUTPUT, sample, baseline)
    if all(each.distance < -_ITEM_FALL and _is_far(Measure.OUTPUT, sample, each, baseline) for each in found):
        return found[0].usual
    return None


def has_shrunk(size: int, replaced: int) -> bool:
    """Tell whether one item's output is far smaller than the files that it would replace."""
    threshold = FALLS[Measure.OUTPUT]
    return replaced - size >= threshold.floor and replaced > threshold.factor * size


def _is_light(samples: Sequence[Sample]) -> bool:
    """Tell whether every figure is under its floor. Most frequent jobs are so, and need no arithmetic."""
    size, seconds, items = (FALLS[each].floor for each in (Measure.OUTPUT, Measure.SECONDS, Measure.ITEMS))
    return all(
        (each.bytes_out or 0) < size and (each.seconds or 0) < seconds and (each.items or 0) < items
        for each in samples
    )


def _compare(sample: Sample, recent: Sequence[Sample], older: Callable[[], Sequence[Sample]]) -> Verdict:
    findings: list[Finding] = []
    usual: dict[str, float] = {}
    for measure in Measure:
        if sample.value(measure) is None:
            continue
        baseline = _baseline(measure, recent)
        if len(baseline) < LEAST_HISTORY:
            continue
        figures = [each.value(measure) or 0 for each in (*baseline, sample)]
        if max(figures) < FALLS[measure].floor:
            usual[measure] = median(figures[:-1])
            continue
        best, *others = expectations(measure, sample, baseline)
        usual[measure] = best.usual
        if all(_is_far(measure, sample, each, baseline) for each in (best, *others)):
            seen = [
                each._replace(findings=(Finding(measure, residual),))
                for each, residual in zip(baseline, best.residuals, strict=True)
                if not each.finding(measure)
            ]
            known = [*older(), *recent, *seen]
            findings.append(_classify(Finding(measure, best.distance), sample, recent[-1], known))
    return Verdict(sample._replace(findings=tuple(findings)), usual)


def _baseline(measure: Measure, recent: Sequence[Sample]) -> list[Sample]:
    """Return the samples that say what is usual for a figure.

    Those that were unusual in it are left out. But once a finding has lasted for `LEAST_HISTORY` tasks in a
    row, it is the new normal, and all before it is left out instead.
    """
    baseline: list[Sample] = []
    in_a_row: list[Sample] = []
    for each in recent:
        if not each.in_baseline:
            continue
        finding = each.finding(measure)
        if finding:
            in_a_row = [*in_a_row, each] if finding.is_repeat else [each]
            if len(in_a_row) >= LEAST_HISTORY:
                baseline = list(in_a_row)
            elif finding.has_precedent and not finding.is_repeat:
                baseline.append(each)
        elif each.value(measure) is not None:
            baseline.append(each)
            in_a_row = []
    return baseline


def _threshold(measure: str, distance: float) -> Threshold:
    return (FALLS if distance < 0 else RISES)[Measure(measure)]


def _is_far(measure: Measure, sample: Sample, expected: Expectation, baseline: Sequence[Sample]) -> bool:
    threshold = _threshold(measure, expected.distance)
    if abs((sample.value(measure) or 0) - expected.usual) < threshold.floor:
        return False
    needed = max(log(threshold.factor), threshold.spreads * expected.spread)
    if not any(each.is_day_off == sample.is_day_off for each in baseline):
        needed += _UNKNOWN_DAY
    if measure is Measure.ITEMS:
        needed += _explained_by_gap(sample, expected.distance, baseline)
    return abs(expected.distance) > needed


def _explained_by_gap(sample: Sample, distance: float, baseline: Sequence[Sample]) -> float:
    """Return how much of a distance in items comes from the time that they had to gather, as in a pause."""
    gaps = [each.gap for each in baseline if each.gap]
    if not gaps:
        return 0
    longer = log(max(sample.at - baseline[-1].at, 0.001) / median(gaps))
    return max(longer if distance > 0 else -longer, 0)


def _classify(finding: Finding, sample: Sample, previous: Sample, known: Sequence[Sample]) -> Finding:
    """Say whether a finding repeats that of the previous task, and whether it has a precedent."""
    measure = finding.measure
    similar = [each for each in known if _covers(each, finding, sample)]
    is_taught = any(each.is_taught for each in similar)
    before = previous.finding(measure)
    if before and _covers(previous, finding, sample):
        return finding._replace(is_repeat=True, has_precedent=is_taught or before.has_precedent)

    ages = [
        sample.at - each.at
        for each in similar
        if sample.at - each.at < MEMORY and not (each.finding(measure) or finding).is_repeat
    ]
    has_rhythm = any(abs(age - span) <= tolerance for age in ages for span, tolerance in _RHYTHMS)
    is_habit = len(ages) >= _threshold(measure, finding.distance).habit
    return finding._replace(has_precedent=is_taught or has_rhythm or is_habit)


def _covers(earlier: Sample, finding: Finding, sample: Sample) -> bool:
    """Tell whether an earlier task went about as far the same way, and to about the same figure.

    The figure matters because the usual one moves: a second tenfold fall is not excused by the first.
    """
    its = earlier.finding(finding.measure)
    if not its or its.distance * finding.distance <= 0:
        return False
    threshold = _threshold(finding.measure, finding.distance)
    then, now = earlier.value(finding.measure) or 0, sample.value(finding.measure) or 0
    if finding.distance < 0 and then < threshold.floor and abs(its.distance) > log(threshold.factor):
        return True  # it had next to nothing, and nothing is further than that
    if abs(its.distance) < _SIMILAR * abs(finding.distance):
        return False
    if finding.measure != Measure.ITEMS:
        by_bytes = earlier.bytes_in and sample.bytes_in
        then /= earlier.bytes_in if by_bytes else earlier.items or 1
        now /= sample.bytes_in if by_bytes else sample.items or 1
    return now * threshold.factor > then if finding.distance < 0 else now < then * threshold.factor
