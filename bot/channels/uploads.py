"""What every channel needs to send files: one upload for all chats, and no part of a message posted twice."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from bot.channels.base import Undelivered
from bot.channels.caches import put_bounded
from bot.concurrency import cancel_all
from bot.reply import File
from scheduler.reasons import make_reason

MB = 1 << 20
REUSED_FOR = 12 * 3600  # WeCom keeps an upload for 3 days, and Feishu for good
REMEMBERED = 500  # uploads, and posted parts
SLOWEST_UPLINK = 50_000  # bytes a second; an upload that is slower counts as stuck


@dataclass(frozen=True)
class MediaKind:
    """One way in which a service shows a file, and the files that it takes for that."""

    name: str  # the service's own word
    max_size: int
    endings: tuple[str, ...] = ("",)  # of the file's name, in lower case
    min_size: int = 1

    def takes(self, file: File) -> bool:
        return file.name.lower().endswith(self.endings) and self.min_size <= file.size <= self.max_size


@dataclass(frozen=True)
class Upload:
    """A file that the service has, and the key by which a message refers to it."""

    kind: str
    key: str


class FileRefused(Undelivered):
    """The service does not take the file as this kind of media, though it might as a plainer one."""


class Uploads:
    """Uploads each file once, as the best kind of media that the service takes it for.

    An upload runs in a task of its own, so that it goes on when whoever waits for it gives up for now.
    """

    def __init__(self, kinds: Sequence[MediaKind], upload: Callable[[File, str], Awaitable[str]]) -> None:
        """`kinds` ends with the plainest. `upload` takes a file and a kind's name, and returns the key."""
        self._kinds, self._upload = kinds, upload
        self._tasks: dict[File, tuple[asyncio.Task[Upload | Undelivered], float]] = {}

    async def get(self, file: File) -> Upload:
        """Return the file's upload, and make it if there is none. Raise Undelivered if that fails."""
        task, started_at = self._tasks.get(file, (None, 0.0))
        if not task or (task.done() and time.time() > started_at + REUSED_FOR):
            task = asyncio.create_task(self._try_each_kind(file))
            put_bounded(self._tasks, file, (task, time.time()), REMEMBERED)
        await asyncio.wait([task])
        if task.exception() or isinstance(task.result(), Undelivered):
            self.forget(file)
        result = task.result()
        if isinstance(result, Undelivered):
            raise result
        return result

    def forget(self, file: File) -> None:
        """Have the next `get` upload the file again."""
        self._tasks.pop(file, None)

    async def close(self) -> None:
        tasks = [task for task, _ in self._tasks.values()]
        self._tasks.clear()
        await cancel_all(tasks)

    async def _try_each_kind(self, file: File) -> Upload | Undelivered:
        """Upload the file. A failure is returned and not raised, since nobody may be waiting for it."""
        plainest = self._kinds[-1]
        why = make_reason("channel.file_too_small")
        if file.size > plainest.max_size:
            why = make_reason("channel.file_too_large", limit=plainest.max_size // MB)
        for kind in self._kinds:
            if kind.takes(file):
                try:
                    return Upload(kind.name, await self._upload(file, kind.name))
                except FileRefused as refusal:
                    why = refusal.why
                except Undelivered as error:
                    return error
                except OSError as error:
                    why = make_reason("channel.file_unreadable", error=os.strerror(error.errno or 0))
                    break
        return Undelivered(why, "give_up")


class PostedParts:
    """Remembers the files of a message that have been posted, so that a retry posts only the rest."""

    def __init__(self, uploads: Uploads) -> None:
        self._uploads = uploads
        self._posted: dict[Hashable, None] = {}

    async def post(
        self,
        message: Hashable,
        files: Mapping[File, Upload],
        post: Callable[[File, Upload], Awaitable[object]],
    ) -> None:
        """Post each of these files as a message of its own, unless an earlier try at `message` has.

        An upload that the service no longer knows is made again. If that is refused too, the remedy is
        `shorten`, so that the message's text is not lost with the file.
        """
        for file, upload in files.items():
            if (message, file) in self._posted:
                continue
            try:
                await post(file, upload)
            except FileRefused:
                self._uploads.forget(file)
                try:
                    await post(file, await self._uploads.get(file))
                except Undelivered as error:
                    if error.remedy in ("retry", "hold"):
                        raise
                    raise Undelivered(error.why, "shorten") from None
            put_bounded(self._posted, (message, file), None, REMEMBERED)


def time_allowed(size: int) -> float:
    """Return the seconds in which so many bytes must have reached the service."""
    return 30 + size / SLOWEST_UPLINK
