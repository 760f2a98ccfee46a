"""Moves an item's original into its source's `archive`. It is the last part of publishing.

The file is first linked or copied under a free name, and only then removed from the source. So at every
moment it is whole in at least one place, and the move can be repeated after a crash.
"""

import errno
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import TypedDict

from scheduler.executor.fingerprint import fingerprint, stamp_from
from scheduler.executor.folders import sync_folder
from scheduler.executor.mounts import open_source, open_target
from scheduler.executor.protocol import DoneReport
from scheduler.executor.source_files import within
from scheduler.lifecycle.stage_context import STAGING_PREFIX, StageContext, staging_folder
from scheduler.log import log
from scheduler.worker.naming import numbered
from storage.item_claims import Claim
from storage.models import Item

_CHUNK = 1 << 20


class Original(TypedDict):
    """What is stored with an item's result, so that anyone can finish the move."""

    source: str  # these two are folders
    archive: str
    relative: str  # its path in either
    stamp: str  # these two from when it was hashed
    sha256: str


def plan(context: StageContext, item: Item, report: DoneReport) -> Original | None:
    """Return the move for an item that has succeeded, or None if its original is to stay.

    It stays if optional steps were dropped, because `retry` makes up for those from it.
    """
    source = context.snapshot.skill.source
    if not (context.archives and source and source.dir and source.archive):
        return None
    relative = within(source.dir, item.value)
    is_inside = relative and not relative.startswith("/") and ".." not in relative.split("/")
    if not is_inside or not item.stamp or not item.fingerprint or item.degraded or "degraded" in report:
        return None
    return Original(
        source=source.dir,
        archive=source.archive,
        relative=relative,
        stamp=item.stamp,
        sha256=item.fingerprint,
    )


def archive(
    original: Original, context: StageContext, claim: Claim, on_progress: Callable[[], None]
) -> dict[str, str]:
    """Move the original unless it has changed, and return the archive's mount point for the job to remember.

    Raises `Failed` if either folder is not mounted, and `OSError` if the move fails.
    """
    mounts = {} if context.snapshot.options.forget_mounts else context.job.mounts
    open_source(original["source"], mounts)
    mount = open_target(original["archive"], mounts)
    for attempt in range(1, claim.attempt + 1):  # what a crash left of a copy
        shutil.rmtree(
            staging_folder(original["archive"], context.task, claim.id, attempt), ignore_errors=True
        )
    staging = staging_folder(original["archive"], context.task, claim.id, claim.attempt)
    try:
        _Move(original, f"{context.task.dispatch_id}-{claim.id}", staging, on_progress).finish()
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return mount


class _Move:
    def __init__(self, original: Original, key: str, staging: str, on_progress: Callable[[], None]) -> None:
        self._original, self._staging, self._on_progress = original, staging, on_progress
        self._path = os.path.join(original["source"], original["relative"])
        self._wanted = os.path.join(original["archive"], original["relative"])
        self._aside = os.path.join(os.path.dirname(self._path), f"{STAGING_PREFIX}archived-{key}")
        self._was_copied = False

    def finish(self) -> None:
        if os.path.lexists(self._aside):  # a crash came in the middle of `_remove`
            self._drop_or_restore(self._has_content(self._aside))
            return
        try:
            found = os.stat(self._path)
        except (FileNotFoundError, NotADirectoryError):
            return  # an earlier try has moved it, or a step has
        if stamp_from(found) != self._original["stamp"] and not self._has_content(self._path):
            log("a changed original was not archived", item=self._path)
            return
        folder = os.path.dirname(self._wanted)
        os.makedirs(folder, exist_ok=True)
        if os.path.samefile(folder, os.path.dirname(self._path)):
            raise OSError(errno.EINVAL, "the archive is the source folder")
        target = self._place(found)
        if not target:
            return
        self._sync(target)
        if self._was_copied or _is_same(os.stat(target), found) or self._has_content(target):
            self._remove(found, target)
        elif os.path.lexists(self._path) and os.path.samefile(self._path, target):
            os.unlink(target)  # it changed just before it was linked
        else:
            self._restore(target)  # or renamed

    def _place(self, found: os.stat_result) -> str | None:
        """Give the file a name in the archive, and return that. None if it changed while it was copied."""
        file = os.path.realpath(self._path)  # of a link, the content is kept
        may_rename = not os.path.islink(self._path)
        for number in count(1):
            target = numbered(self._wanted, number)
            if not os.path.lexists(target):
                try:
                    if _add_name(file, target, may_rename=may_rename):
                        return target
                except OSError as error:
                    if error.errno != errno.EXDEV:
                        raise
                    file, may_rename, self._was_copied = self._copy(), True, True
                    if not _is_same(os.stat(self._path), found):
                        return None
                    if _add_name(file, target, may_rename=True):
                        return target
            if self._is_placed(target, found):
                return target
        raise AssertionError

    def _is_placed(self, target: str, found: os.stat_result) -> bool:
        """Tell whether a name in the archive is that of an earlier try's link or copy."""
        self._on_progress()
        there = os.lstat(target)
        if os.path.samestat(there, found):
            return True
        is_alike = there.st_size == found.st_size and abs(there.st_mtime - found.st_mtime) <= 2  # as on FAT
        return is_alike and not os.path.islink(target) and self._has_content(target)

    def _copy(self) -> str:
        """Copy the original into a hidden folder on the archive's file system, and return the copy's path."""
        os.makedirs(self._staging, exist_ok=True)
        path = os.path.join(self._staging, os.urandom(6).hex())
        with open(self._path, "rb") as original, open(path, "xb") as copy:
            while chunk := original.read(_CHUNK):
                copy.write(chunk)
                self._on_progress()
            copy.flush()
            with suppress(OSError):  # some shares take no modes or dates
                shutil.copystat(self._path, path)
            os.fsync(copy.fileno())
        return path

    def _sync(self, target: str) -> None:
        """Flush the new name to disk, and the names of the subfolders that lead to it."""
        folder = target
        for _ in self._original["relative"].split("/"):
            folder = os.path.dirname(folder)
            sync_folder(folder)

    def _remove(self, found: os.stat_result, target: str) -> None:
        """Remove the original, unless it is no longer the file that was archived.

        It is renamed before it is compared, so that a new file which takes its name cannot be deleted.
        """
        try:
            os.rename(self._path, self._aside)
            aside = os.stat(self._aside)
        except FileNotFoundError:
            return
        is_archived = _is_same(aside, found)
        self._drop_or_restore(is_archived)
        if not is_archived and os.path.samestat(aside, os.stat(target)):
            os.unlink(target)  # it is the same file, which now has content that nobody has processed

    def _drop_or_restore(self, is_archived: bool) -> None:
        if not is_archived:
            self._restore(self._aside)
            return
        with suppress(FileNotFoundError):
            os.unlink(self._aside)

    def _restore(self, changed: str) -> None:
        """Put a file back into the source, which was moved although it is not what was processed."""
        log("a changed original was not archived", item=self._path)
        names = (numbered(self._path, number) for number in count(1))
        os.rename(changed, next(name for name in names if not os.path.lexists(name)))

    def _has_content(self, path: str) -> bool:
        """Tell whether a file holds what was processed."""
        stamp, sha256 = fingerprint(path, on_progress=self._on_progress)
        return bool(stamp) and sha256 == self._original["sha256"]


def _add_name(file: str, target: str, *, may_rename: bool) -> bool:
    """Give a file a second name, and tell whether that was free. Raises EXDEV if it must be copied."""
    try:
        os.link(file, target)
    except FileExistsError:
        return False
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EMLINK):
            raise
        # The file system has no hard links, or allows none to another user's file.
        if not may_rename:
            raise OSError(errno.EXDEV, error.strerror) from None
        if os.path.lexists(target):
            return False
        os.rename(file, target)
    return True


def _is_same(one: os.stat_result, other: os.stat_result) -> bool:
    """Tell whether it is one file, unchanged. The change time is no guide, since a new name moves it."""
    is_unchanged = one.st_size == other.st_size and one.st_mtime_ns == other.st_mtime_ns
    return is_unchanged and os.path.samestat(one, other)
