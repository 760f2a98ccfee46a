"""Predicts one figure of a task from earlier tasks.

It works on logarithms, so that "ten times as much" is one distance at any size, and with medians, so that a
few wild tasks move nothing.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import compress
from math import exp, log, sqrt
from statistics import median
from typing import NamedTuple

from scheduler.unusual.samples import DAY, Measure, Sample

_MAD_TO_SIGMA = 1.4826
_LEAST_DAY_DIFFERENCE = log(1.5)
_LEAST_WEEKDAY_DIFFERENCE = log(3)
_GROWTH_MUST_EXPLAIN = 0.7  # growth is assumed only if it leaves less than this share of the spread
_FEW = 4
_SMALLEST = {Measure.OUTPUT: 1, Measure.SECONDS: 0.01, Measure.ITEMS: 1}  # since 0 has no logarithm


class Expectation(NamedTuple):
    usual: float  # what the figure should have been, in its own unit
    distance: float  # of the actual figure from that
    spread: float  # the standard deviation of such distances
    residuals: list[float]  # the distance of each sample in the baseline


def expectations(measure: Measure, sample: Sample, baseline: Sequence[Sample]) -> list[Expectation]:
    """Return the predictions of a figure that fit the history about equally well, with the best first.

    A batch's time and output may follow the bytes of its input, as in transcoding, or the number of its
    items, as with thumbnails. Where the history cannot tell which, both are returned.
    """
    everything = [*baseline, sample]
    values = [max(each.value(measure) or 0, _SMALLEST[measure]) for each in everything]
    if measure is Measure.ITEMS or sample.items is None:
        return [_predict(values, [1] * len(values), everything)]

    counts = [each.items or 1 for each in everything]
    found = [_predict(values, counts, everything)]
    if all(each.bytes_in for each in everything):
        found.append(_predict(values, [each.bytes_in for each in everything], everything))
    found.sort(key=lambda each: each.spread)
    good_enough = 1.3 * found[0].spread + 0.02
    # The average of a few items varies more than the average of many.
    widening = sqrt(max(median(counts) / counts[-1], 1))
    return [each._replace(spread=each.spread * widening) for each in found if each.spread <= good_enough]


def _predict(values: Sequence[float], sizes: Sequence[int], samples: Sequence[Sample]) -> Expectation:
    """Predict the last value from the others, in proportion to its size, for its kind of day, with growth."""
    *levels, actual = (log(value / size) for value, size in zip(values, sizes, strict=True))
    centres, residuals = _centres(levels, samples)
    slope = _growth(residuals)
    grown = [level + slope * (len(levels) - index) for index, level in enumerate(levels)]
    centres_with_growth, residuals_with_growth = _centres(grown, samples)
    if _spread(residuals_with_growth) < _GROWTH_MUST_EXPLAIN * _spread(residuals):
        centres, residuals = centres_with_growth, residuals_with_growth
    spread = _spread(residuals)
    is_alike = [each.is_day_off == samples[-1].is_day_off for each in samples[:-1]]
    if 0 < sum(is_alike) <= _FEW:  # they may disagree, as a Saturday does with a Sunday's full backup
        spread = max(spread, median(map(abs, compress(residuals, is_alike))))
    return Expectation(exp(centres[-1]) * sizes[-1], actual - centres[-1], spread, residuals)


def _centres(levels: Sequence[float], samples: Sequence[Sample]) -> tuple[list[float], list[float]]:
    """Return the usual level for each sample, and each level's distance from it. The last has no level.

    Days off have their own where they differ, and so has a day of the week that stands out, such as that of
    a weekly full backup.
    """
    centres = [median(levels)] * len(samples)
    days_off = [each.is_day_off for each in samples]
    by_kind = _medians(levels, days_off, least=1)
    if len(by_kind) == 2 and abs(by_kind[True] - by_kind[False]) > _LEAST_DAY_DIFFERENCE:
        centres = [by_kind[is_day_off] for is_day_off in days_off]
    if samples[-1].at - samples[0].at > 13 * DAY:
        weekdays = [(each.is_day_off, each.at // DAY % 7) for each in samples]
        by_weekday = _medians(levels, weekdays, least=2)
        for index, weekday in enumerate(weekdays):
            if abs(by_weekday.get(weekday, centres[index]) - centres[index]) > _LEAST_WEEKDAY_DIFFERENCE:
                centres[index] = by_weekday[weekday]
    return centres, [level - centre for level, centre in zip(levels, centres, strict=False)]


def _medians(levels: Sequence[float], groups: Sequence[Hashable], least: int) -> dict[Hashable, float]:
    members = defaultdict(list)
    for level, group in zip(levels, groups, strict=False):
        members[group].append(level)
    return {group: median(found) for group, found in members.items() if len(found) >= least}


def _growth(residuals: Sequence[float]) -> float:
    """Return the growth from one task to the next, as the median over pairs that lie half a history apart."""
    half = len(residuals) // 2
    return median(late - early for early, late in zip(residuals, residuals[half:], strict=False)) / half


def _spread(residuals: Sequence[float]) -> float:
    """Return their standard deviation, with a margin, since a short history understates it."""
    return _MAD_TO_SIGMA * median(map(abs, residuals)) * (1 + 5 / len(residuals))
