"""Hears from the kernel what changes in a source's folders, through watchfiles."""

import os
from collections.abc import Collection, Generator
from typing import Any

import psutil

from scheduler.executor.mounts import mount_point
from scheduler.executor.source_files import SourceFiles, within
from scheduler.reasons import Reason, make_reason

MOST_FOLDERS = 10_000  # no other thread runs while watchfiles sets its watches
TICK = 0.2  # seconds for which one `read` waits

# On any other file system, another machine may make changes of which this kernel never hears.
_LOCAL = frozenset(
    {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "jfs", "tmpfs", "ramfs", "overlay"}
    | {"vfat", "msdos", "exfat", "ntfs", "ntfs3", "fuseblk", "ecryptfs", "apfs", "hfs", "ufs"}
)


class CannotWatch(Exception):
    """The folder must be polled."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason


def check_is_local(files: SourceFiles) -> None:
    """Raise CannotWatch if the source, or a subfolder that it reads, is on a network share."""
    kinds = {each.mountpoint: each.fstype for each in psutil.disk_partitions(all=True)}
    inside = [point for point in kinds if (relative := within(files.real, point)) and files.enters(relative)]
    top = mount_point(files.real)
    while top not in kinds and top != "/":  # a btrfs subvolume looks like a mount point, but is not listed
        top = os.path.dirname(top)
    for point in (top, *inside):
        if (kind := kinds.get(point, "?")) not in _LOCAL:
            raise CannotWatch(make_reason("arrival.on_a_share", kind=kind))


class Changes:
    """Watches on a fixed set of folders. All paths are relative to `top`, which is itself "".

    Each folder has a watch of its own. A recursive one would also walk what is excluded, and follow links
    onto shares, with the interpreter's lock held.
    """

    def __init__(self, top: str, folders: Collection[str]) -> None:
        import watchfiles  # only a service with such a job pays for it

        if len(folders) > MOST_FOLDERS:
            raise CannotWatch(make_reason("arrival.too_many_folders", most=MOST_FOLDERS))
        self.folders, self._top = frozenset(folders), top
        self._batches: Generator[set[tuple[Any, str]], None, None] = watchfiles.watch(
            *(os.path.join(top, folder) if folder else top for folder in folders),
            watch_filter=None,
            debounce=int(1000 * TICK),
            step=int(500 * TICK),
            rust_timeout=int(1000 * TICK),
            yield_on_timeout=True,
            force_polling=False,
            recursive=False,
            ignore_permission_denied=False,  # which would also hide that the watches have run out
        )
        self._modified = watchfiles.Change.modified
        self._unread = self._next_batch()  # the watches are set only now

    def read(self) -> set[str]:
        """Wait a moment, and return the paths that have changed since the last call.

        A watched folder is among them only if it was removed, moved or made again.
        """
        changed, self._unread = self._unread | self._next_batch(), set()
        return changed

    def close(self) -> None:
        self._batches.close()

    def _next_batch(self) -> set[str]:
        try:
            batch = next(self._batches)
        except FileNotFoundError:
            raise
        except (OSError, RuntimeError, UnicodeError) as error:  # no watches left, or a name that is not UTF-8
            cause = str(error).partition(". about ")[0][:200]  # the rest is for watchfiles' developers
            raise CannotWatch(make_reason("arrival.no_watches", error=cause)) from None
        changes = ((kind, within(self._top, path)) for kind, path in batch)
        return {path for kind, path in changes if kind != self._modified or path not in self.folders}
