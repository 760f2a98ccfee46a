"""Today's code against the first release, whose own benchmarks are taken from the git history.

A few per cent are less than a machine's drift. So both services stay up and take many short turns, and the
figure is the median of the ratios of neighbouring turns.
"""

import statistics
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from bench.harness import Line, Missing, program, scratch

RELEASE = "62035c6"
GOAL = 0.95
TURNS_A_RUN = 5
ROOT = Path(__file__).parents[1]
STEPS = {"python": ('{ python = "noop:noop" }', 3000), "commands": ('{ run = ["true", "{item}"] }', 1000)}
# The first release's benchmarks import pytest without using it.
MEASURE = """
import sys, types
sys.modules.setdefault("pytest", types.ModuleType("pytest"))
from bench import harness, items
with harness.service(items.skill(sys.argv[1]), items.NOOP) as running:
    for count in map(int, sys.stdin):
        print(count / harness.run_job(running, "many", count, count=count), flush=True)
"""


def against_release(runs):
    archive = subprocess.run([program("git"), "archive", RELEASE], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        raise Missing(f"a clone that has commit {RELEASE}")
    with scratch() as released:
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=released, check=True)
        for name, (step, count) in STEPS.items():
            with serving(ROOT, step) as now, serving(released, step) as then:
                ratios = [ratio(now, then, count, turn) for turn in range(TURNS_A_RUN * runs)]
            low, middle, high = statistics.quantiles(ratios)
            text = f"{name}: {middle:.2f}x {RELEASE}, half of {len(ratios)} turns in {low:.2f} to {high:.2f}"
            yield Line(f"{text} (goal {GOAL}x)", middle >= GOAL)


def ratio(now, then, count, turn):
    """Each side goes first in every other turn."""
    rates = {side: side(count) for side in ((now, then) if turn % 2 else (then, now))}
    return rates[now] / rates[then]


@contextmanager
def serving(tree, step):
    """A warm service from this source tree, as a function from a number of items to their rate."""
    command = [sys.executable, "-c", MEASURE, step]
    with subprocess.Popen(
        command, cwd=tree, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as side:

        def rate(count):
            print(count, file=side.stdin, flush=True)
            return float(side.stdout.readline())

        rate(100)
        yield rate
