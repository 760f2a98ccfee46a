"""Whole batches of files, from the scan to the last published result, against the same steps under xargs."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from bench.harness import Line, interleaved, program, run_job, scratch, seconds_of, service

VIDEO_EXAMPLE = Path(__file__).parents[1] / "examples/video_auto_editor"
COPY = """
    [skills.copy]
    source = { dir = "FOLDER/inbox", glob = "*", settle = "0" }
    output = "FOLDER/copied"
    steps = [{ run = ["dd", "if={item}", "of={out}/{name}", "bs=64k", "conv=fsync", "status=none"] }]
    [jobs.copy]
    schedule = "manual"
    skill = "copy"
"""
EDIT_ONE = """
    parts=$(python3 scripts/find_cuts.py "inbox/$0" -35 0.8) &&
    length=$(python3 scripts/cut.py "inbox/$0" "edited/$0" "$parts" 23) &&
    python3 scripts/check.py "edited/$0" "$length"
"""


def small_files(runs, count=1500, size=20_000):
    def fill(folder, prefix, number):
        (folder / "inbox").mkdir()
        for each in range(number):
            (folder / "inbox" / f"{prefix}{each}").write_bytes(os.urandom(size))
        os.sync()  # or the first fsync of either side would write these

    def ours():
        folder = kept.enter_context(scratch())
        with service(COPY.replace("FOLDER", str(folder))) as running:
            fill(folder, "warm", 20)
            run_job(running, "copy", 20)
            (folder / "inbox").rename(folder / "warm")
            fill(folder, "", count)
            seconds = run_job(running, "copy", count)
            assert len(os.listdir(folder / "copied")) == count + 20
            return count / seconds

    def xargs():
        folder = kept.enter_context(scratch())
        fill(folder, "", count)
        (folder / "copied").mkdir()
        copy = ["dd", "if=inbox/{}", "of=copied/{}", "bs=64k", "conv=fsync", "status=none"]
        return count / seconds_of("xargs", "-P4", "-I{}", *copy, input=names_in(folder), cwd=folder)

    # Nothing is deleted between the turns: for a while afterwards, ext4 is slower to make files.
    with ExitStack() as kept:
        us, peer = interleaved(runs, ours, xargs)
    yield Line(f"{us:,.0f} files/s, xargs {peer:,.0f}: {us / peer:.2f}x (goal 0.45x)", us >= 0.45 * peer)


def video(runs, count=40):
    # Both sides get this interpreter as `python3`, since a version manager's shim is slow to start.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    toml = (VIDEO_EXAMPLE / "cronbeat.toml").read_text()
    toml += '[jobs.edit]\nschedule = "manual"\nskill = "video_auto_editor"\n'

    def lay_out(folder):
        shutil.copytree(VIDEO_EXAMPLE / "scripts", folder / "scripts")
        shutil.copytree(clips, folder / "inbox")

    def ours():
        with service(toml, PATH=path) as running:
            lay_out(running.home)
            return run_job(running, "edit", count)

    def xargs():
        with scratch() as folder:
            lay_out(folder)
            (folder / "edited").mkdir()
            there = {"cwd": folder, "env": os.environ | {"PATH": path}, "stderr": subprocess.DEVNULL}
            each = seconds_of("xargs", "-P4", "-n1", "sh", "-c", EDIT_ONE, input=names_in(folder), **there)
            return each + seconds_of("python3", "scripts/update_index.py", "edited", **there)

    with scratch() as clips:
        make_clips(clips, count)
        us, peer = interleaved(runs, ours, xargs)
    yield Line(
        f"{count} clips in {us:.1f} s, xargs {peer:.1f} s: {peer / us:.2f}x (goal 0.97x)", peer >= 0.97 * us
    )


def make_clips(folder, count):
    """Make clips of 6 seconds at 640 by 360, each with 2 seconds of silence in the middle."""
    picture = "testsrc2=size=640x360:rate=25:duration=6"
    sound = "sine=duration=6,volume=0:enable='between(t,2,4)'"
    ffmpeg, whole = [program("ffmpeg"), "-v", "error"], folder / "whole.mp4"
    subprocess.run([*ffmpeg, "-f", "lavfi", "-i", picture, "-f", "lavfi", "-i", sound, whole], check=True)
    outputs = []
    for number in range(count):  # the title keeps them from being duplicates
        outputs += ["-c", "copy", "-metadata", f"title={number}", folder / f"{number:02}.mp4"]
    subprocess.run([*ffmpeg, "-i", whole, *outputs], check=True)
    whole.unlink()
    for clip in folder.iterdir():
        os.utime(clip, (time.time() - 3600,) * 2)  # so that they have settled


def names_in(folder):
    return "".join(f"{name}\n" for name in sorted(os.listdir(folder / "inbox"))).encode()
