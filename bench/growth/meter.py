"""Measures what some work costs, and compares the cost of one unit at two sizes."""

import gc
import math
import sqlite3
import time
from contextlib import contextmanager
from operator import methodcaller
from typing import NamedTuple
from unittest.mock import patch

from bench.harness import Line

MOST_GROWTH = 1.25
ROUNDS = 5  # at most, of measuring both sizes in turn
_steps = 0


class Cost(NamedTuple):
    cpu: float  # seconds, in all threads of this process
    steps: float  # of SQLite's virtual machine, which are the same on a busy machine
    units: int = 1


@contextmanager
def counting_steps(at_once):
    """Have every SQLite connection that is opened during the block count its steps, so many at once.

    Counting them singly is exact, but slow where there are millions.
    """
    connect = sqlite3.connect

    def count():
        global _steps
        _steps += at_once

    def connect_and_count(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(count, at_once)
        return connection

    with patch("sqlite3.connect", connect_and_count):
        yield


class Meter:
    """Measures its `with` block, which does so many units of work, and then holds their `cost`."""

    def __init__(self, units=1):
        self._units = units

    def __enter__(self):
        gc.freeze()  # or the collector would walk all that earlier cases have left in the caches
        self._cpu, self._steps = time.process_time(), _steps
        return self

    def __exit__(self, *_):
        self.cost = Cost(time.process_time() - self._cpu, _steps - self._steps, self._units)
        gc.unfreeze()


def wants_more(costs):
    """Tell whether to repeat something that has cost this so far. A first run also fills the caches."""
    return len(costs) < 2 or (len(costs) < 10 and sum(cost.cpu for cost in costs) < 0.05)


class Comparison(NamedTuple):
    name: str
    unit: str
    small: Cost
    large: Cost

    def ratio(self, figure):
        """Return how many times as much a unit costs at the large size, in `cpu` or in `steps`."""
        small, large = (getattr(cost, figure) / cost.units for cost in (self.small, self.large))
        if not small:
            return math.inf if large else 1.0
        return large / small

    @property
    def is_flat(self):
        return max(self.ratio("cpu"), self.ratio("steps")) <= MOST_GROWTH

    def line(self):
        cpu, steps, units = self.large
        return Line(
            f"{self.name:50} CPU {self.ratio('cpu'):4.2f}x, steps {self.ratio('steps'):4.2f}x;"
            f" {cpu / units * 1000:7.3f} ms, {steps / units:6,.0f} steps per {self.unit}"
            + (f" of {units:,}" if units > 1 else ""),
            self.is_flat,
        )


def compare(name, unit, at_small, at_large):
    """Measure both sizes in turn, and return the round with the median ratio of CPU time.

    A quick case gets all the rounds. A slow one gets more than one only while its CPU time bends, since the
    cause may be a busy machine.
    """
    rounds, began = [], time.process_time()
    while True:
        rounds.append(Comparison(name, unit, at_small(), at_large()))
        median = sorted(rounds, key=methodcaller("ratio", "cpu"))[len(rounds) // 2]
        is_quick = time.process_time() - began < len(rounds)  # a second for each, with its set-up
        if len(rounds) == ROUNDS or median.ratio("steps") > MOST_GROWTH or (median.is_flat and not is_quick):
            return median


def summary(compared):
    """Return the line with the number of cases and the worst ratio of each figure."""
    bent = sum(not each.is_flat for each in compared)
    cpu, steps = (max(compared, key=methodcaller("ratio", figure)) for figure in ("cpu", "steps"))
    return Line(
        f"{len(compared)} cases at 10x the size, {bent} over {MOST_GROWTH}x; the worst are"
        f" {cpu.ratio('cpu'):.2f}x in CPU time ({cpu.name})"
        f" and {steps.ratio('steps'):.2f}x in steps ({steps.name})",
        not bent,
    )
