"""Runs ours and its peers in turn, and takes medians."""

import shutil
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.world import Service

PEERS = Path(__file__).with_name("peers")


class Line(NamedTuple):
    text: str
    met: bool | None = None  # None where there is no goal


class Missing(Exception):
    pass


def program(name):
    if not shutil.which(name):
        raise Missing(name)
    return name


def interleaved(runs, *sides):
    """The median of each side. They take turns, so that a drift in the machine's speed hits all alike."""
    rounds = [[side() for side in sides] for _ in range(runs)]
    return [statistics.median(figures) for figures in zip(*rounds, strict=True)]


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="cronbeat-bench-") as folder:
        yield Path(folder)


@contextmanager
def service(toml="", files=None, **env):
    """The real `cronbeat serve`, with default settings but for those given."""
    with scratch() as home:
        for name, text in (files or {}).items():
            (home / name).write_text(text)
        made = Service(home)
        try:
            yield made.start(toml, **env)
            made.kill(15)
        finally:
            made.close()


def run_job(running, job, total, **params):
    """Seconds from the webhook being sent to the task's end being stored."""
    began = time.time()
    task_id = running.get(f"/hooks/{job}", {"params": params})["id"]
    task = {"finished_at": None}
    while not task["finished_at"]:  # asking often would add a forecast's work each time, which no peer does
        task = running.get(f"/api/tasks/{task_id}?wait=20s")
    assert task["status"] == "succeeded" and task["items"]["total"] == total, task
    return moment(task["finished_at"]) - began


def seconds_of(*command, **more):
    began = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **more)
    return time.perf_counter() - began


def moment(iso):
    return datetime.fromisoformat(iso).timestamp()


def p99(values):
    return sorted(values)[int(len(values) * 0.99) - 1]


def megabytes(running):
    """Resident, of the service and all its children."""
    process = psutil.Process(running.process.pid)
    return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]) / 1e6
