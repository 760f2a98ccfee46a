"""The forecast's error on a batch of real ffmpeg runs."""

import random
import subprocess
import time

from bench.harness import Line, moment, program, service

GOAL = 0.2
ENCODE = """
    [skills.encode]
    source = { dir = "inbox", glob = "*.mp4", settle = "0" }
    output = "encoded"
    [[skills.encode.steps]]
    run = ["ffmpeg", "-v", "error", "-i", "{item}", "-c:v", "libx264", "-threads", "1", "{out}/{name}"]
    [jobs.encode]
    schedule = "manual"
    skill = "encode"
    concurrency = 2
"""


def accuracy(runs, count=50):
    """Run one batch for a job with no history, and compare each forecast with the time that was left."""
    with service(ENCODE) as running:
        make_clips(running.home, count)
        task_id, seen = running.json("run", "encode")["id"], []
        while not (task := running.get(f"/api/tasks/{task_id}"))["finished_at"]:
            if "forecast" in task and count / 5 <= task["items"]["done"] <= count * 4 / 5:
                seen.append((time.time(), {key: moment(at) for key, at in task["forecast"].items()}))
            time.sleep(0.25)
    assert (task["status"], task["items"]["done"]) == ("succeeded", count), task
    end = moment(task["finished_at"])
    errors = [abs(forecast["at"] - end) / (end - asked) for asked, forecast in seen]
    inside = sum(forecast["earliest"] <= end <= forecast["latest"] for _, forecast in seen)
    yield Line(
        f"{count} clips of 1 to 20 s in {end - moment(task['started_at']):.0f} s:"
        f" off by {errors[0]:.0%} of the time left when a fifth was done (goal {GOAL:.0%})",
        errors[0] <= GOAL,
    )
    yield Line(f"from then to four fifths: at most {max(errors):.0%}, in range {inside} times of {len(seen)}")


def make_clips(home, count):
    """Cut clips of mixed lengths, most of them short, from one generated video."""
    ffmpeg, whole, rng = [program("ffmpeg"), "-v", "error"], home / "whole.mp4", random.Random(1)
    picture = "testsrc2=size=640x360:rate=25:duration=20"
    subprocess.run([*ffmpeg, "-f", "lavfi", "-i", picture, "-preset", "ultrafast", whole], check=True)
    (home / "inbox").mkdir(exist_ok=True)
    outputs = []
    for number in range(count):
        seconds = min(max(rng.lognormvariate(1.5, 0.8), 1), 20)
        title = f"title={number}"  # so that two of one length are no duplicates
        outputs += ["-t", f"{seconds:.2f}", "-c", "copy", "-metadata", title, home / f"inbox/{number:02}.mp4"]
    subprocess.run([*ffmpeg, "-i", whole, *outputs], check=True)
