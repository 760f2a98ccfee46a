"""A supervisor's private files: the beat file, and what it hands to steps by name."""

import math
import os
from contextlib import suppress
from time import monotonic

from scheduler.executor.failure import Failed
from scheduler.executor.output import decode, mask

PROGRESS_CHARS = 200
_LOOK_BACK = 16384
_MAX_BEAT_FILE = 1 << 20
_FRESH = 0.05  # seconds, which is longer than the gap between the items of a batch


class Scratch:
    """A temporary folder that only this user can read."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.beat_file = os.path.join(folder, "heartbeat")
        self.work = os.path.join(folder, "work")  # `{work}`, for an item with no folder of its own
        self._seen = (0, 0)
        self._prepared_at = -math.inf

    def write(self, name: str, content: bytes) -> str:
        """Write a file in the folder, and return its path."""
        path = os.path.join(self.folder, name)
        try:
            os.makedirs(self.folder, 0o700, exist_ok=True)  # again, if a cleaner of old files took it
            if os.lstat(self.folder).st_uid != os.geteuid():
                raise PermissionError(0, "it belongs to another user")
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(content)
        except OSError as error:
            raise Failed("step.file_error", path=path, error=error.strerror) from None
        return path

    def prepare(self) -> None:
        """Leave an empty beat file and an empty work folder for the next attempt.

        Most attempts write to neither, and then this costs one `stat` for each.
        """
        self._reset_beats()
        if not self._is_work_untouched():
            self._remove_work()
            self._make_work()
        self._prepared_at = monotonic()

    def prepare_if_stale(self) -> None:
        """Prepare again after a pause, in which a cleaner of old files may have come."""
        if monotonic() - self._prepared_at > _FRESH:
            self.prepare()

    def _reset_beats(self) -> None:
        self._seen = self._stat()
        if self._seen[1]:
            with suppress(Failed):  # a full disk must not stop the job that would clean it
                self.write("heartbeat", b"")
            self._seen = self._stat()

    def _is_work_untouched(self) -> bool:
        try:
            return not os.stat(self.work).st_mtime_ns
        except OSError:
            return False

    def _make_work(self) -> None:
        if self._seen[1] >= 0:  # the beat file exists, so its folder does and is ours
            with suppress(OSError):
                os.mkdir(self.work)
                os.utime(self.work, (0, 0))  # so that any change shows, however soon it comes

    def _remove_work(self) -> None:
        try:
            os.rmdir(self.work)
        except OSError:
            import shutil  # slow to import, and most supervisors never need it

            shutil.rmtree(self.work, ignore_errors=True)

    def has_new_beat(self) -> bool:
        """Tell whether the beat file was touched or written since the last call."""
        before, self._seen = self._seen, self._stat()
        return self._seen != before and self._seen[1] >= 0

    def progress(self, secrets: list[bytes]) -> str:
        """Return the last line of the beat file, masked."""
        try:
            with open(self.beat_file, "rb") as file:
                file.seek(max(0, self._seen[1] - _LOOK_BACK))
                text: str = mask(decode(file.read(_LOOK_BACK)), secrets)
        except OSError:
            return ""
        if self._seen[1] > _MAX_BEAT_FILE:
            self._reset_beats()
        return "".join(text.strip().splitlines()[-1:]).strip()[-PROGRESS_CHARS:]

    def remove(self) -> None:
        self._remove_work()
        with suppress(OSError):
            for name in os.listdir(self.folder):
                os.unlink(os.path.join(self.folder, name))
            os.rmdir(self.folder)

    def _stat(self) -> tuple[int, int]:
        """Return the beat file's time and size. The size is -1 if it is missing."""
        try:
            stat = os.stat(self.beat_file)
        except OSError:
            return 0, -1
        return stat.st_mtime_ns, stat.st_size
