"""The studio example in the real program: from a clip in the folder to a video in the chat."""

import asyncio
import glob
import os
import shutil
import subprocess

from tests.examples.test_examples import ROOT, TONE, WITH_A_PAUSE, film
from tests.fakes.feishu import FakeFeishu
from tests.needs import need
from tests.world import until

GOOD, BAD = "周会 第1集.mp4", """it's 100%d "live".mp4"""
FAIL_THREE_TIMES = """
with open("uploads", "a") as tries:
    if tries.write(".") and tries.tell() <= 3:
        raise SystemExit("503 Service Unavailable")
"""


def install(service, tmp_path):
    """Copies the example, makes its upload flaky, and returns a PATH whose ffmpeg notes each call."""
    shutil.copytree(ROOT / "examples/studio", service.home, dirs_exist_ok=True)
    upload = service.home / "scripts/upload.py"
    upload.write_text(FAIL_THREE_TIMES + upload.read_text())
    shim = tmp_path / "bin/ffmpeg"
    shim.parent.mkdir()
    shim.write_text(f'#!/bin/sh\necho "$*" >> ffmpeg-calls\nexec {need("ffmpeg")} "$@"\n')
    shim.chmod(0o755)
    return f"{shim.parent}:{os.environ['PATH']}"


def names(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".gitkeep")


async def test_clips_are_cut_once_and_only_the_approved_one_is_published(service, tmp_path):
    path, home, shoot = install(service, tmp_path), service.home, tmp_path / "shoot"
    film(shoot / GOOD, TONE)
    film(shoot / BAD, WITH_A_PAUSE)
    original = (shoot / GOOD).read_bytes()
    (home / "inbox/drafts").mkdir()

    async def card_for(name):
        card = await chat.wait_for(f"Publish {name}?")
        line = next(line for line in card.text.splitlines() if f"Publish {name}?" in line)
        task = card.command("approve").split()[1]
        return card, f"{task} {line.split()[0].lstrip('#')}"

    async with FakeFeishu() as chat:
        admin = {"CRONBEAT_ADMINS": f"feishu:{chat.admin}"}
        await asyncio.to_thread(service.start, **chat.env, **admin, CRONBEAT_LEASE="2s", PATH=path)
        await chat.connected()
        await chat.say("add studio on new files publish backoff=100ms")
        film(home / "inbox/drafts/unfinished.mp4", None)
        for name in (GOOD, BAD):
            shutil.copy(shoot / name, home / "inbox")

        (good_card, good), (bad_card, bad) = await card_for(GOOD), await card_for(BAD)
        assert [file.kind for file in chat.files()] == ["picture", "picture"]
        assert "rejected 1" in await chat.click(bad_card, f"reject {bad}")
        service.kill()
        assert not list(home.glob("published/*.mp4")) and not (home / "uploads").exists()
        await asyncio.to_thread(service.start)
        await chat.connected(2)
        assert "stranger" in await chat.click(good_card, f"approve {good}", user=chat.stranger)
        assert "approved 1" in await chat.click(good_card, f"approve {good}")
        await chat.wait_for(f"{GOOD} is out")
        task = await asyncio.to_thread(service.ended, good.split()[0])
        assert "no longer waits" in await chat.click(good_card, f"approve {good}")
        assert "no longer waits" in await chat.click(bad_card, f"approve {bad}")
        await until(lambda: not glob.glob("**/.cronbeat-*", root_dir=home, recursive=True))

    assert (task["status"], task["anomalies"], (home / "uploads").read_text()) == ("succeeded", 3, "....")
    calls = (home / "ffmpeg-calls").read_text().splitlines()
    assert [sum(f"inbox/{name}" in call for call in calls) for name in (GOOD, BAD, "drafts")] == [1, 1, 0]
    assert sum("mov_text" in call for call in calls) == 2
    assert names(home / "published") == names(home / "site") == names(home / "originals") == [GOOD]
    assert names(home / "inbox") == ["drafts", BAD]
    assert (home / "originals" / GOOD).read_bytes() == original
    published = home / "published" / GOOD
    assert [file.content for file in chat.files() if file.kind == "video"] == [published.read_bytes()]
    subtitles = [need("ffmpeg"), "-v", "error", "-i", published, "-f", "srt", "-"]
    assert "周会 第1集" in subprocess.check_output(subtitles, encoding="utf-8")
