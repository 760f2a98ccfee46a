"""Growth: at ten times the size, one unit of any work may cost a quarter more at most.

    meter.py          CPU time and SQLite's steps, and the verdict
    site.py           a scratch home; installation.py fills one with jobs and their history
    verbs.py          every verb, on such an installation
    pages.py          every page and every route that reads, on the same
    features.py       lists the cases of running.py, files.py and many_jobs.py, each on a new site
    memory.py         the real service with many schedules

`python -m bench.growth WORD …` runs only the cases whose names have one of the words.
"""

from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import NamedTuple

from bench.growth import features, files, installation, many_jobs, memory, pages, running, verbs  # noqa: F401
from bench.growth.meter import compare, counting_steps, summary
from bench.growth.site import Site, new_site
from bench.harness import Line
from storage.db import database

JOBS = 500  # in the small installation


class Installation(NamedTuple):
    site: Site
    size: int
    names: dict

    def count(self, unit):
        """Return how many of a case's units there are: one, unless they grow with the installation."""
        return round(self.size * installation.SHARES[unit]) if unit in installation.SHARES else 1


def every_case(runs=None, words=()):
    """Yield a line for each case, and then one that sums them up. `compare` sets the number of runs."""

    def is_wanted(name):
        return not words or any(word in name for word in words)

    for verb in verbs.without_a_case():
        yield Line(f"the verb {verb} has no case in bench/growth/verbs.py", False)
    for path in pages.without_a_case():
        yield Line(f"the route {path} has no case in bench/growth/pages.py", False)
    if is_wanted("memory"):
        yield memory.every_minute()
    compared = []
    for each in chain(_on_installations(is_wanted), _on_new_sites(is_wanted)):
        compared.append(each)
        yield each.line()
    if compared:
        yield summary(compared)


def _on_installations(is_wanted):
    cases = [(verb.name, verb.unit, partial(verbs.measure, verb)) for verb in verbs.VERBS]
    cases += [(f"page {page.address}", page.unit, partial(pages.measure, page)) for page in pages.PAGES]
    cases = [case for case in cases if is_wanted(case[0])]
    if not cases:
        return
    with ExitStack() as stack:
        both = []
        for size in (JOBS, 10 * JOBS):
            site = stack.enter_context(new_site())
            both.append(Installation(site, size, installation.fill(site, size)))
        database.disconnect()
        with counting_steps(at_once=1):
            for name, unit, measure in cases:
                yield compare(name, unit, *(partial(measure, each) for each in both))


def _on_new_sites(is_wanted):
    for case in features.FEATURES:
        if is_wanted(name := f"feature {case.name}"):
            sizes = (partial(features.measure, case, count) for count in (case.small, 10 * case.small))
            with counting_steps(at_once=20):
                yield compare(name, case.unit, *sizes)
