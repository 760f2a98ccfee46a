"""What the scripts share: calling ffmpeg and ffprobe."""

import json
import os
import subprocess
import sys
from contextlib import suppress


def file_url(path):
    """Return a path in a form in which ffmpeg reads no colon as a protocol, and no dash as an option."""
    return "file:" + os.path.abspath(path)


def start(*argv):
    try:
        return subprocess.Popen(argv, stdout=subprocess.PIPE, encoding="utf-8", errors="replace")
    except FileNotFoundError:
        sys.exit(f"{argv[0]} was not found: install ffmpeg")


def ffmpeg(*arguments):
    """Run ffmpeg, and yield the lines that it prints. Its errors go straight to the step's log."""
    with start("ffmpeg", "-nostdin", "-v", "error", *arguments) as process:
        yield from process.stdout
    if process.returncode:
        sys.exit(f"ffmpeg failed with status {process.returncode}")


def probe(path):
    """Return a video's length in seconds, and the kinds of its streams."""
    wanted = "format=duration:stream=codec_type"
    with start("ffprobe", "-v", "error", "-show_entries", wanted, "-of", "json", file_url(path)) as process:
        found = json.loads(process.stdout.read() or "{}")
    kinds = {stream.get("codec_type") for stream in found.get("streams", ())}
    if process.returncode or "video" not in kinds:
        sys.exit(f"not a readable video: {os.path.basename(path)}")
    return float(found["format"].get("duration") or _length_by_reading(path)), kinds


def _length_by_reading(path):
    """Measure a video that does not state its length, such as a browser's recording."""
    copy = ffmpeg("-i", file_url(path), "-c", "copy", "-progress", "pipe:1", "-f", "null", "-")
    return max(positions(copy), default=0)


def positions(progress_lines):
    """Yield the seconds that are done, from the output of `-progress`."""
    for line in progress_lines:
        key, _, value = line.strip().partition("=")
        if key == "out_time_us" and value.isdigit():
            yield int(value) / 1e6


def show_progress(text):
    """Write a line to the heartbeat file. `cronbeat task` shows the last one."""
    with suppress(KeyError, OSError), open(os.environ["CRONBEAT_HEARTBEAT"], "w") as file:
        print(text, file=file)
