"""Scanning and hashing."""

import os

from bench.harness import Line, interleaved, run_job, seconds_of, service

FOLDER = """
    [skills.folder]
    source = { dir = "inbox", glob = "**/*", settle = "0" }
    steps = [{ run = ["true"] }]
    [jobs.folder]
    schedule = "manual"
    skill = "folder"
"""


def rescan(runs, count=100_000):
    with service(FOLDER) as running:
        for number in range(count):
            folder = running.home / f"inbox/{number // 1000}"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.mp4").write_text(str(number))
        task = running.json("run", "folder", "mark_done=true")
        running.ended(task["id"], timeout=900)
        us, find = interleaved(
            runs,
            lambda: run_job(running, "folder", count),
            lambda: seconds_of("find", running.home / "inbox", "-type", "f", "-printf", "%p %s %T@\n"),
        )
    yield Line(f"{count:,} unchanged files in {us:.2f} s, find {find:.2f} s: {us / find:.1f}x its time")


def hashing(runs, files=8, size=128 << 20):
    with service(FOLDER + "concurrency = 1") as running:
        paths = [running.home / f"inbox/{number}" for number in range(files)]
        paths[0].parent.mkdir()
        for path in paths:
            path.write_bytes(os.urandom(size))

        def ours():
            for path in paths:  # new content, which must be read again
                with open(path, "r+b") as file:
                    file.write(os.urandom(16))
            return run_job(running, "folder", files)

        us, tool = interleaved(runs, ours, lambda: seconds_of("sha256sum", *paths))
    total = files * size / 1e6
    yield Line(f"{total / us:,.0f} MB/s on one worker, sha256sum {total / tool:,.0f}: {tool / us:.2f}x")
