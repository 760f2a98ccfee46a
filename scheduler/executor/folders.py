"""Output and staging folders."""

import errno
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from scheduler.executor.fingerprint import stamp_of
from scheduler.executor.mounts import open_target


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
QUICK_OPERATIONS: dict[str, Callable[..., Any]] = {"stat": stamp_of, "open output": open_output, "sync": sync}
