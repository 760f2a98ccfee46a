"""Today's code against the first release, whose own benchmarks are taken from the git history."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from bench.harness import Line, Missing, interleaved, program, scratch

RELEASE = "62035c6"
GOAL = 0.95
ROOT = Path(__file__).parents[1]
STEPS = {"python": ('{ python = "noop:noop" }', 10_000), "commands": ('{ run = ["true", "{item}"] }', 2500)}
# The first release's benchmarks import pytest without using it.
MEASURE = """
import sys, types
sys.modules.setdefault("pytest", types.ModuleType("pytest"))
from bench import items
print(items.ours(items.skill(sys.argv[1]), int(sys.argv[2])))
"""


def against_release(runs):
    archive = subprocess.run([program("git"), "archive", RELEASE], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        raise Missing(f"a clone that has commit {RELEASE}")
    with scratch() as released:
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=released, check=True)
        for name, work in STEPS.items():
            now, then = interleaved(runs, partial(rate, ROOT, *work), partial(rate, released, *work))
            yield Line(
                f"{name}: {now:,.0f}/s, {RELEASE} {then:,.0f}: {now / then:.2f}x (goal {GOAL}x)",
                now >= GOAL * then,
            )


def rate(tree, step, count):
    command = [sys.executable, "-c", MEASURE, step, str(count)]
    return float(subprocess.run(command, cwd=tree, check=True, stdout=subprocess.PIPE).stdout)
