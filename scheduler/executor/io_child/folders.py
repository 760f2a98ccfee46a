"""Output and staging folders."""

import errno
import os
import shutil
from collections.abc import Iterator

from scheduler.executor.mounts import open_target


def open_output(folder: str | None, staging: str | None, mounts: dict[str, str]) -> dict[str, str]:
    """Make the output folder and an empty staging folder, and return the output's mount point."""
    mount = open_target(folder, mounts) if folder else {}
    if staging:
        discard(staging)
        os.makedirs(staging)
    return mount


def files_in(staging: str) -> list[str]:
    """List the files under a staging folder, as sorted relative paths."""
    return sorted(os.path.relpath(path, staging) for path, is_folder in _entries(staging) if not is_folder)


def sync(staging: str) -> list[str]:
    """Flush staged files to disk, as is needed before their item is confirmed, and list them."""
    if not os.path.isdir(staging):
        return []
    for path in (*(path for path, _ in _entries(staging)), staging, os.path.dirname(staging)):
        if not os.path.islink(path):
            _sync(path)
    return files_in(staging)


def prune(staging: str, keep: list[str]) -> None:
    """Delete the staged files that are not in `keep`."""
    for name in set(files_in(staging)).difference(keep):
        os.unlink(os.path.join(staging, name))


def discard(staging: str) -> None:
    """Delete a staging folder, as far as that is possible."""
    shutil.rmtree(staging, ignore_errors=True)


def _entries(folder: str) -> Iterator[tuple[str, bool]]:
    """Yield (path, is a folder) for everything under a folder, without following links."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield entry.path, True
                yield from _entries(entry.path)
            elif entry.is_symlink() or entry.is_file():
                yield entry.path, False


def _sync(path: str) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some shares cannot sync a folder
            raise OSError(error.errno, error.strerror, path) from None
    finally:
        os.close(fd)
