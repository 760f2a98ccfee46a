"""Hears from the kernel what changes in a source's folders, through watchfiles."""

import os
from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any

import psutil

from scheduler.executor.mounts import mount_point
from scheduler.executor.source_files import SourceFiles, within
from scheduler.reasons import Reason, make_reason

MOST_FOLDERS = 5000  # no other thread runs while watchfiles sets its watches
TICK = 0.2  # seconds for which one `read` waits
_ROUNDS = 5
_Batches = Generator[set[tuple[Any, str]], None, None]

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
    """Watches on a source's folders. All paths are relative to the source, which is itself "".

    Each folder has a watch of its own. A recursive one would also walk what is excluded, and follow links
    onto shares, with the interpreter's lock held.
    """

    def __init__(self, files: SourceFiles) -> None:
        self.folders: frozenset[str] = frozenset()
        self._files = files
        self._batches: _Batches | None = None
        self._unread: set[str] = set()

    def watch_under(self, *subfolders: str) -> None:
        """Watch these folders too, and all that the source reads under them.

        It goes on until a walk finds no folder without a watch, since more can be made in between. If
        folders come and go faster than that, it raises CannotWatch.
        """
        for _ in range(_ROUNDS):
            found = {folder for each in subfolders for folder in self._files.folders(each)}
            if found <= self.folders:
                return
            with suppress(FileNotFoundError):  # a folder went meanwhile
                self._replace_watches(self.folders | found)
        raise CannotWatch(make_reason("arrival.folders_change"))

    def read(self) -> set[str]:
        """Return the paths that have changed since the last call, after a moment's wait if none has.

        A watched folder is among them only if it was removed, moved or made again.
        """
        if self._batches and not self._unread:
            self._receive(self._batches)
        changed, self._unread = self._unread, set()
        return changed

    def is_unwatched_folder(self, relative: str) -> bool:
        if relative in self.folders or not self._files.enters(relative):
            return False
        path = os.path.join(self._files.real, relative)
        return not os.path.islink(path) and os.path.isdir(path)

    def close(self) -> None:
        if self._batches:
            self._batches.close()

    def _replace_watches(self, folders: frozenset[str]) -> None:
        """Watch exactly these folders. watchfiles cannot add one, so all are set before the old ones end."""
        import watchfiles  # only a service with such a job pays for it

        if len(folders) > MOST_FOLDERS:
            raise CannotWatch(make_reason("arrival.too_many_folders", most=MOST_FOLDERS))
        batches = watchfiles.watch(
            *(os.path.normpath(os.path.join(self._files.real, folder)) for folder in folders),
            watch_filter=None,
            debounce=int(1000 * TICK),
            step=int(500 * TICK),
            rust_timeout=int(1000 * TICK),
            yield_on_timeout=True,
            force_polling=False,
            recursive=False,
            ignore_permission_denied=False,  # which would also hide that the watches have run out
        )
        self._receive(batches)  # the watches are set only now
        earlier, self._batches, self.folders = self._batches, batches, folders
        if earlier:
            with closing(earlier):
                self._receive(earlier)

    def _receive(self, batches: _Batches) -> None:
        try:
            batch = next(batches)
        except FileNotFoundError:
            raise
        except (OSError, RuntimeError, UnicodeError) as error:  # no watches left, or a name that is not UTF-8
            cause = str(error).partition(". about ")[0][:200]  # the rest is for watchfiles' developers
            raise CannotWatch(make_reason("arrival.no_watches", error=cause)) from None
        for kind, path in batch:
            relative = within(self._files.real, path)
            if kind.name != "modified" or relative not in self.folders:
                self._unread.add(relative)
