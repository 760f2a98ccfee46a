"""python -m bench [--runs N] [NAME …]"""

import argparse
import os
import platform
import sys

from bench import (
    arrivals,
    batches,
    clock,
    dashboard,
    entry_points,
    files,
    forecast,
    growth,
    items,
    release,
    sentences,
    task_pages,
    unusual,
)
from bench.harness import Missing

BENCHMARKS = {
    "python": items.python_items,
    "commands": items.commands,
    "files": batches.small_files,
    "video": batches.video,
    "release": release.against_release,
    "burst": clock.burst,
    "webhooks": entry_points.webhooks,
    "postgres": items.on_postgres,
    "list": entry_points.cold_list,
    "idle": entry_points.idle,
    "distinct": clock.distinct_burst,
    "exact": clock.exact,
    "rescan": files.rescan,
    "arrivals": arrivals.watching,
    "hashing": files.hashing,
    "feishu": entry_points.with_feishu,
    "scale": items.scale,
    "history": entry_points.long_history,
    "job_pages": dashboard.job_pages,
    "task_pages": task_pages.task_pages,
    "growth": growth.every_case,
    "sentences": sentences.reading,
    "forecast": forecast.accuracy,
    "unusual": unusual.accuracy,
}

parser = argparse.ArgumentParser(prog="bench", epilog=f"names: {', '.join(BENCHMARKS)}")
parser.add_argument("names", nargs="*", metavar="NAME")
parser.add_argument("--runs", type=int, default=5)
given = parser.parse_args()
if unknown := set(given.names) - BENCHMARKS.keys():
    parser.error(f"no benchmark is called {', '.join(unknown)}")

machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
print(f"{machine}, median of {given.runs}")
missed = 0
for name in given.names or BENCHMARKS:
    try:
        for line in BENCHMARKS[name](given.runs):
            missed += line.met is False
            verdict = {True: "met", False: "MISSED", None: ""}[line.met]
            print(f"{name:9} {line.text}  {verdict}", flush=True)
    except Missing as program:
        missed += 1
        print(f"{name:9} not run: install {program}")
sys.exit(bool(missed))
