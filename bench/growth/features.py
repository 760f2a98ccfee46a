"""The list of features. A case gets a new site, does `count` units of work, and returns the cost."""

from collections.abc import Callable
from typing import NamedTuple

from bench.growth.site import new_site


class Feature(NamedTuple):
    name: str
    unit: str
    small: int  # the large size is ten times this
    run: Callable


FEATURES = []


def feature(name, unit, small):
    def register(run):
        FEATURES.append(Feature(name, unit, small, run))
        return run

    return register


def measure(case, count):
    with new_site() as site:
        return case.run(site, count)
