"""The schedule `on new files`: how soon a task starts, and what watching costs."""

import os
import statistics
import time

import psutil

from bench.harness import Line, scratch, service
from tests.world import wait_for

SETTLE = 1
WATCHED = """
    [skills.folder]
    source = {{ dir = "{folder}", glob = "**/*", settle = "{settle}s" }}
    steps = [{{ run = ["touch", "{{name}}.started"] }}]
    [jobs.folder]
    schedule = "on new files"
    skill = "folder"
"""


def watching(runs, count=100_000, seconds=60):
    with scratch() as inbox, service(WATCHED.format(folder=inbox, settle=SETTLE)) as running:
        running.json("pause", "folder")
        for number in range(count):
            folder = inbox / str(number // 1000)
            folder.mkdir(exist_ok=True)
            (folder / f"{number}.mp4").write_text(str(number))
        time.sleep(SETTLE)
        running.ended(running.json("run", "folder", "mark_done=true")["id"], timeout=900)
        running.json("resume", "folder")
        _drop(running, inbox / "0/first.mp4", timeout=120)  # by which time it has been through the rest

        process = psutil.Process(running.process.pid)
        began = sum(process.cpu_times()[:2])
        time.sleep(seconds)
        share = (sum(process.cpu_times()[:2]) - began) / seconds
        yield Line(
            f"the whole service, watching {count:,} unchanged files: {share:.2%} of a core", share < 0.01
        )

        for where, folder in (("a watched folder", "0"), ("a new folder", "new-{}")):
            delays = [
                _drop(running, inbox / folder.format(run) / f"{len(where)}-{run}.mp4") for run in range(runs)
            ]
            text = f"from settled to its step, in {where}: {statistics.median(delays):.2f} s"
            yield Line(f"{text}, at worst {max(delays):.2f} s", max(delays) < 2)


def _drop(running, path, timeout=30):
    """Seconds from a new file's settling to its step's running."""
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(os.urandom(1000))
    started = running.home / f"{path.name}.started"
    wait_for(started.exists, timeout)
    time.sleep(0.5)
    return started.stat().st_mtime - path.stat().st_mtime - SETTLE
