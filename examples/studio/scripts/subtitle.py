"""Copy a video, and add a subtitle track with its title. Put your speech recognition in `transcribe`."""

import os
import subprocess
import sys
from pathlib import Path


def transcribe(video: str, title: str) -> str:
    """Return subtitles in SRT. A real model would run on the GPU whose number is in CRONBEAT_SLOT."""
    return f"1\n00:00:00,000 --> 00:00:03,000\n{title}\n"


source, target = sys.argv[1:]
subtitles = Path(os.environ["CRONBEAT_WORK"], "subtitles.srt")
subtitles.write_text(transcribe(source, Path(target).stem), encoding="utf-8")
inputs = ["-i", source, "-i", str(subtitles)]
subprocess.run(["ffmpeg", "-v", "error", *inputs, "-c", "copy", "-c:s", "mov_text", target], check=True)
