"""Makes, syncs and empties staging folders, for a supervisor, its I/O child or the worker."""

import errno
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from scheduler.executor.fingerprint import stamp_of
from scheduler.executor.mounts import open_target
from scheduler.executor.protocol import Inspection, PreviousFiles

SIZE = 1  # its place in a file's identity


def open_output(folder: str | None, staging: str | None, mounts: dict[str, str]) -> dict[str, str]:
    """Make the output folder and an empty staging folder, and return the output's mount point."""
    mount = open_target(folder, mounts) if folder else {}
    if staging:
        try:
            os.mkdir(staging)
        except (FileExistsError, FileNotFoundError):
            discard(staging)
            os.makedirs(staging)
    return mount


def files_in(staging: str) -> list[str]:
    """List the files under a staging folder, as sorted relative paths."""
    return _names_of_files(staging, _entries(staging))


def sync(staging: str) -> list[str]:
    """Flush staged files to disk, as is needed before their item is confirmed, and list them.

    The folders are flushed too, or a power cut could leave some files published and the others gone. A single
    file needs none of that: if its name is lost, nothing was published, and the steps run again.
    """
    try:
        entries = list(_entries(staging))
    except (FileNotFoundError, NotADirectoryError):
        return []
    for entry in entries:
        if not entry.is_symlink():
            _sync(entry.path)
    if len(entries) > 1:
        _sync(staging)
        _sync(os.path.dirname(staging))
    return _names_of_files(staging, entries)


def inspect(staging: str, names: list[str], target: str) -> Inspection:
    """Look at the staged files, and for their names in the folder that they are to be published in."""
    return Inspection(
        identities={name: identity_of(os.path.join(staging, name)) for name in names},
        existing=[name for name in names if os.path.lexists(os.path.join(target, name))],
    )


def identity_of(path: str) -> list[int]:
    """Return a file's inode, size and time, which tell it from any other and survive a rename."""
    found = os.lstat(path)
    return [found.st_ino, found.st_size, found.st_mtime_ns]


def rename_previous(previous: PreviousFiles) -> bool:
    """Rename files to their reserved names, and tell whether that has worked."""
    try:
        return all(
            move(os.path.join(previous["staging"], name), path) for name, path in previous["moves"].items()
        )
    except OSError:
        return False


def move(staged: str, path: str) -> bool:
    """Rename a staged file, making its new folder if need be. Returns False if it is not in staging."""
    with suppress(OSError):  # the usual case. Whatever else is the matter shows below
        os.replace(staged, path)
        return True
    if not os.path.lexists(staged):
        return False
    os.makedirs(os.path.dirname(path), exist_ok=True)
    os.replace(staged, path)
    return True


def sync_names(paths: Iterable[str]) -> None:
    """Flush the folders of these files to disk."""
    for folder in {os.path.dirname(path) for path in paths}:
        sync_folder(folder)


def sync_folder(folder: str) -> None:
    with suppress(OSError):  # some shares cannot sync a folder
        _sync(folder)


def reuse(emptied: str, staging: str) -> bool:
    """Make an emptied staging folder the next one, or else delete it. Tells whether it was reused.

    One rename costs far less than removing a folder and making another.
    """
    with suppress(OSError):
        if not os.listdir(emptied):
            os.rename(emptied, staging)
            return True
    discard(emptied)
    return False


def prune(staging: str, keep: list[str]) -> None:
    """Delete the staged files that are not in `keep`."""
    for name in set(files_in(staging)).difference(keep):
        os.unlink(os.path.join(staging, name))


def discard(staging: str) -> None:
    """Delete a staging folder, as far as that is possible."""
    import shutil  # slow to import, and most supervisors never need it

    shutil.rmtree(staging, ignore_errors=True)


def _names_of_files(folder: str, entries: Iterable[os.DirEntry[str]]) -> list[str]:
    prefix = os.path.join(folder, "")
    return sorted(
        each.path.removeprefix(prefix) for each in entries if not each.is_dir(follow_symlinks=False)
    )


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    """Yield the folders, files and links under a folder, without following links."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield entry
                yield from _entries(entry.path)
            elif entry.is_symlink() or entry.is_file():
                yield entry


def _sync(path: str) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some shares cannot sync a folder
            raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(fd)


# What every item of a batch of files needs. On a local disk, a supervisor does these without its I/O child.
QUICK_OPERATIONS: dict[str, Callable[..., Any]] = {
    "stat": stamp_of,
    "open output": open_output,
    "sync": sync,
    "inspect": inspect,
}
