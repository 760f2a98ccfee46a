"""The main job: added in a Feishu group, fired by the clock, cut by ffmpeg, and alerted about."""

import asyncio
import json
import os
import re
import shutil
from datetime import datetime
from pathlib import Path

import pytest

from tests.examples.test_examples import TONE, WITH_A_PAUSE, film
from tests.fakes.feishu import FakeFeishu
from tests.needs import need
from tests.world import until

NAMES = ["周会 第1集.mp4", """it's "live".mp4""", "-rf.mp4"]


async def test_a_job_added_in_feishu_cuts_real_videos_and_alerts_about_the_corrupt_one(service):
    need("ffprobe")
    shutil.copytree(
        Path(__file__).parents[1] / "examples/video_auto_editor", service.home, dirs_exist_ok=True
    )
    inbox, edited = service.home / "inbox", service.home / "edited"
    for name, sound in zip(NAMES, (WITH_A_PAUSE, TONE, None), strict=True):
        film(inbox / name, sound)
    shutil.copy(inbox / NAMES[0], inbox / "周会 第1集 副本.mp4")
    (inbox / "坏了.mp4").write_bytes(b"not a video")
    for file in inbox.iterdir():
        os.utime(file, (0, 0))  # or it would be waited for

    async def get(path):
        return await asyncio.to_thread(service.get, path)

    async def night():
        """Lets the clock fire the job once, and returns that task."""

        async def new():
            return [
                task for task in await get("/api/tasks") if task["id"] not in known and task["started_at"]
            ]

        known = {task["id"] for task in await get("/api/tasks")}
        await chat.say("恢复 夜剪")
        task = (await until(new))[-1]
        assert "已暂停 夜剪" in await chat.say("暂停夜剪")
        return await asyncio.to_thread(service.ended, task["id"], 100)

    async with FakeFeishu() as chat:
        await asyncio.to_thread(service.start, **chat.env)
        await chat.connected()
        code = await until(lambda: re.search(r"pair (\S+)", service.console))
        assert "now an admin" in await chat.say(f"pair {code[1]}")
        await chat.say("add 夜剪 manual video_auto_editor crf=30 backoff=100ms batch_size=2")
        await chat.say("pause 夜剪")
        assert "Every 3 seconds (Asia/Shanghai)" in await chat.say("edit 夜剪 */3 * * * * *")

        first = await night()

        assert {key: first["items"][key] for key in ("done", "skipped", "failed")} == {
            "done": 3,
            "skipped": 1,
            "failed": 1,
        }
        seconds = {
            entry["file"]: entry["seconds"] for entry in json.loads((edited / "index.json").read_bytes())
        }
        assert sorted(seconds.values()) == pytest.approx([1.3, 3, 3], abs=0.2)
        assert {name.replace(" 副本", "") for name in seconds} == set(NAMES)

        posted = await chat.wait_for(f"夜剪 {first['id']}: 4 anomalies", chat=chat.group)
        batch = sorted(path.name for path in inbox.glob("*.mp4")).index("坏了.mp4") // 2 + 1
        beat = re.search(rf"Batch {batch} · last heartbeat (.{{19}}) Asia/Shanghai", posted.text)
        assert beat, posted.text
        assert first["started_at"][:19] <= datetime.fromisoformat(beat[1]).isoformat() <= first["finished_at"]
        assert "Invalid data found" in posted.text
        assert "坏了.mp4" in posted.text
        assert re.search(r"夜剪.*video_auto_editor\s+paused", await chat.say("list"))

        stamps = {path: path.stat().st_mtime_ns for path in edited.glob("*.mp4")}
        await chat.click(posted, "ignore")
        second = await night()

        assert (second["status"], second["items"]["done"], second["items"]["skipped"]) == ("succeeded", 0, 5)
        assert {path: path.stat().st_mtime_ns for path in edited.glob("*.mp4")} == stamps
        assert sum("anomalies" in each.text.partition("\n")[0] for each in chat.posted) == 1
        count = len(await get("/api/tasks"))
        await asyncio.sleep(3.2)
        assert len(await get("/api/tasks")) == count
