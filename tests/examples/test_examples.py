"""Each example, run from a copy of its folder as its README says."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.needs import need

ROOT = Path(__file__).parents[2]
TONE = "sine=440:d=3"
WITH_A_PAUSE = f"{TONE},volume=0:enable='between(t,0.5,2.5)'"


def install(service, example):
    shutil.copytree(ROOT / "examples" / example, service.home, dirs_exist_ok=True)
    service.json("add", "example", "manual", example, "retries=0")
    return service.home / "inbox"


def run(service, **env):
    for file in (service.home / "inbox").rglob("*"):
        os.utime(file, (0, 0))  # or it would be waited for
    task = service.json("run", "example", "--wait", **env)
    return task["status"], {name: count for name, count in task["items"].items() if count and name != "total"}


def film(path, sound):
    inputs = [
        "-f",
        "lavfi",
        "-i",
        "testsrc=s=65x49:r=10:d=3",
        *(["-f", "lavfi", "-i", sound] if sound else []),
    ]
    path.parent.mkdir(exist_ok=True)
    subprocess.run([need("ffmpeg"), "-v", "error", *inputs, f"file:{path}"], check=True)


def test_video_auto_editor_cuts_the_silence_and_lists_the_results(service):
    need("ffprobe")
    inbox = install(service, "video_auto_editor")
    film(inbox / """-周会: 第1集 "a" 'b' 100%d.MOV""", WITH_A_PAUSE)
    film(inbox / "day 2/talking.mkv", TONE)
    film(inbox / "no sound.mp4", None)
    (inbox / "corrupt.mp4").write_bytes(b"not a video")

    assert run(service) == ("failed", {"done": 3, "failed": 1})

    index = json.loads((service.home / "edited/index.json").read_bytes())
    assert {entry["file"]: entry["seconds"] for entry in index} == {
        """-周会: 第1集 "a" 'b' 100%d.mp4""": pytest.approx(1.3, abs=0.2),
        "day 2/talking.mp4": pytest.approx(3, abs=0.2),
        "no sound.mp4": pytest.approx(3, abs=0.2),
    }


def test_csv_summary_totals_each_file_once(service):
    inbox = install(service, "csv_summary")
    (inbox / "bad.csv").write_text("region,amount\nnorth,many\n")

    assert run(service) == ("partial", {"done": 1, "failed": 1})

    summary = json.loads((service.home / "summaries/march.json").read_bytes())
    assert summary == {"华东": "1300.40", "华南": "830.00"}
    (inbox / "bad.csv").write_text("region,amount\r\nnorth,3\r\n", encoding="utf-8-sig")
    assert run(service) == ("succeeded", {"done": 1, "skipped": 1})


def test_meeting_notes_publishes_what_the_agent_wrote(service):
    install(service, "meeting_notes")
    path = f"{ROOT / 'tests/fakes'}:{os.path.dirname(sys.executable)}"

    assert run(service, PATH=path) == ("succeeded", {"done": 1})

    assert (service.home / "actions/planning.md").read_text() == "- update the help pages\n"
