"""The files in `logs/`, and their rotation.

A file is named for its start and never renamed, so several processes can append to the newest with no lock.
Rotating handlers, such as concurrent-log-handler, rename a file of one fixed name instead.
"""

import os
import time
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from bot.settings import Settings

_FILES = 10  # the size that is kept is split into this many, so that the oldest can go


class LogFiles:
    """Starts a new file each day, and whenever the newest has a tenth of `CRONBEAT_KEEP_LOGS`."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._folder = settings, settings.home / "logs"
        self._folder.mkdir(mode=0o700, exist_ok=True)

    def append(self, text: str) -> None:
        """Add the text in one write, so that it cannot interleave with another process's."""
        path = self._current()
        with open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(text.encode(errors="replace"))

    def _current(self) -> Path:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        now = datetime.now(ZoneInfo(self._settings.tz))
        files = sorted(self._folder.glob("cronbeat-*.jsonl"))
        is_from_today = bool(files) and f"{now:%Y-%m-%d}" in files[-1].name
        if is_from_today and files[-1].stat().st_size <= self._settings.keep_logs / _FILES:
            return files[-1]
        self._delete_oldest(files)
        return self._folder / f"cronbeat-{now:%Y-%m-%dT%H%M%S}.jsonl"

    def _delete_oldest(self, files: list[Path]) -> None:
        """Delete the files that are too old, or that leave no room for one more."""
        room = self._settings.keep_logs * (1 - 1 / _FILES)
        for file in reversed(files):
            try:
                stat = file.stat()
            except FileNotFoundError:  # another process is starting its new file too, and has deleted it
                continue
            room -= stat.st_size
            if room < 0 or stat.st_mtime < time.time() - self._settings.keep:
                file.unlink(missing_ok=True)
