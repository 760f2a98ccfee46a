"""Measures what some work costs, and compares the cost of one unit at two sizes."""

import gc
import sqlite3
import time
from contextlib import contextmanager
from typing import NamedTuple
from unittest.mock import patch

from bench.harness import Line

MOST_GROWTH = 1.25
_STEPS_A_TICK = 50
# A unit may always cost this much more. Such differences come from the meters, and not from the size.
_CPU_NOISE, _STEPS_NOISE = 0.0003, 4 * _STEPS_A_TICK
_ticks = 0


class Cost(NamedTuple):
    cpu: float  # seconds, in all threads of this process
    steps: float  # of SQLite's virtual machine, which are the same on a busy machine
    units: int = 1

    def least(self, other):
        """The lower of each figure. What else the machine does can only add to them."""
        return Cost(min(self.cpu, other.cpu), min(self.steps, other.steps), self.units)


@contextmanager
def counting_steps():
    """Have every SQLite connection that is opened during the block count its steps."""
    connect = sqlite3.connect

    def tick():
        global _ticks
        _ticks += 1

    def connect_and_count(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(tick, _STEPS_A_TICK)
        return connection

    with patch("sqlite3.connect", connect_and_count):
        yield


class Meter:
    """Measures its `with` block, which does so many units of work, and then holds their `cost`."""

    def __init__(self, units=1):
        self._units = units

    def __enter__(self):
        gc.freeze()  # or the collector would walk all that earlier cases have left in the caches
        self._cpu, self._ticks = time.process_time(), _ticks
        return self

    def __exit__(self, *_):
        self.cost = Cost(time.process_time() - self._cpu, (_ticks - self._ticks) * _STEPS_A_TICK, self._units)
        gc.unfreeze()


def wants_more(costs):
    """Tell whether to repeat something that has cost this so far. Only a long first run stands alone."""
    spent = sum(cost.cpu for cost in costs)
    return spent < 1 if len(costs) < 2 else len(costs) < 6 and spent < 0.2


def is_flat(small, large):
    """Tell whether a unit costs at most a quarter more at the large size, in CPU time and in steps."""
    allowed = MOST_GROWTH * large.units / small.units
    return (
        large.cpu <= small.cpu * allowed + _CPU_NOISE and large.steps <= small.steps * allowed + _STEPS_NOISE
    )


def compare(name, unit, at_small, at_large, runs):
    """Measure both sizes in turn, and return the line for their best figures.

    A case that bends is measured again, up to `runs` times in all, since the cause may be a busy machine.
    """
    small, large = at_small(), at_large()
    for _ in range(runs - 1):
        if is_flat(small, large):
            break
        small, large = small.least(at_small()), large.least(at_large())
    cpu = [cost.cpu / cost.units * 1000 for cost in (small, large)]
    steps = [cost.steps / cost.units for cost in (small, large)]
    return Line(
        f"{name:44} {cpu[0]:8.3f} to {cpu[1]:8.3f} ms ({cpu[1] / cpu[0]:5.2f}x),"
        f" {steps[0]:7,.0f} to {steps[1]:7,.0f} steps for each {unit}",
        is_flat(small, large),
    )
