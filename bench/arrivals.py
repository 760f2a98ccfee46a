"""The schedule `on new files`: how soon a task starts, and what watching costs."""

import os
import statistics
import time

import psutil

from bench.harness import Line, scratch, service
from scheduler.executor.fingerprint import fingerprint
from storage import fingerprints, jobs
from storage.db import database
from storage.migrations import open_database
from storage.states import ContentState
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


def watching(runs, count=100_000, seconds=90):
    with scratch() as inbox, service(WATCHED.format(folder=inbox, settle=SETTLE)) as running:
        running.json("pause", "folder")
        _fill_with_processed_files(running, inbox, count)
        running.json("resume", "folder")
        _drop(running, inbox / "99/first.mp4", timeout=120)  # by which time it has been through the rest

        process = psutil.Process(running.process.pid)

        def share_over(seconds):
            began = sum(process.cpu_times()[:2])
            time.sleep(seconds)
            return (sum(process.cpu_times()[:2]) - began) / seconds

        # A look at everything may still be due that was timed while the folder was small. Later ones are
        # spaced to take 0.1% of a core.
        yield Line(f"in the first 65 s after the files came: {share_over(65):.2%} of a core")
        share = share_over(seconds)
        yield Line(
            f"the whole service, watching {count:,} unchanged files: {share:.2%} of a core", share < 0.01
        )

        for where, folder in (("a watched folder", "0"), ("a new folder", "new-{}")):
            delays = [
                _drop(running, inbox / folder.format(run) / f"{len(where)}-{run}.mp4") for run in range(runs)
            ]
            text = f"from settled to its step, in {where}: {statistics.median(delays):.2f} s"
            yield Line(f"{text}, at worst {max(delays):.2f} s", max(delays) < 2)


def _fill_with_processed_files(running, inbox, count):
    """Make files, and store that the job has processed them, which a task would take minutes to do."""
    hashed = {}
    for number in range(count):
        path = inbox / f"{number // 1000}/{number}.mp4"
        path.parent.mkdir(exist_ok=True)
        path.write_text(str(number))
        hashed[str(path)] = fingerprint(str(path))
    open_database(str(running.home / "cronbeat.db"), backups=running.home / "backups")
    with database.transaction():
        job = jobs.by_name("folder")
        for path, (stamp, sha256) in hashed.items():
            fingerprints.remember_file(path, stamp, sha256)
            fingerprints.record(sha256, job.id, 0, ContentState.DONE)
    database.disconnect()


def _drop(running, path, timeout=30):
    """Seconds from a new file's settling to its step's running."""
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(os.urandom(1000))
    started = running.home / f"{path.name}.started"
    wait_for(started.exists, timeout)
    time.sleep(0.5)
    return started.stat().st_mtime - path.stat().st_mtime - SETTLE
