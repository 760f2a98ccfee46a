"""The folder of an item that runs in segments. Its paths stay the same from the first segment to the last.

    out/  work/         what `{out}` and `{work}` name
    checkpoint-N/       a copy of both, as they were at a checkpoint

A digest of the files' names, sizes and times is stored with the item, to show that they are unchanged.
"""

import hashlib
import os
import shutil
from contextlib import suppress

from scheduler.executor import folders

_PARTS = ("out", "work")
# A larger file is hard-linked into a checkpoint, which takes no time and no space. If a later step then
# rewrites it in place, the checkpoint is spoilt, and the item starts over.
_LARGEST_COPY = 16 << 20


def create(folder: str) -> None:
    for part in _PARTS:
        os.makedirs(os.path.join(folder, part), exist_ok=True)


def save(folder: str, copy: str | None) -> str:
    """Return the digest of the item's files. With a name for a `copy`, also keep them safely under that."""
    if copy:
        _copy_parts(folder, os.path.join(folder, copy))
        folders.sync(folder)
    return _digest(folder)


def restore(folder: str, digest: str, copy: str | None) -> bool:
    """Put `out` and `work` back as they were when they had this digest. Tells whether that was possible."""
    if _digest(folder) != digest:
        if not copy or _digest(os.path.join(folder, copy)) != digest:
            return False
        _copy_parts(os.path.join(folder, copy), folder)
    create(folder)
    for name in os.listdir(folder):
        if copy and name.startswith("checkpoint-") and name != copy:
            folders.discard(os.path.join(folder, name))
    return True


def _copy_parts(source: str, target: str) -> None:
    for part in _PARTS:
        folders.discard(os.path.join(target, part))
        if os.path.isdir(os.path.join(source, part)):
            shutil.copytree(
                os.path.join(source, part), os.path.join(target, part), symlinks=True, copy_function=_copy
            )


def _copy(source: str, target: str) -> None:
    if not os.path.isfile(source):  # such as a socket
        return
    if os.path.getsize(source) > _LARGEST_COPY:
        with suppress(OSError):  # some shares have no hard links
            os.link(source, target)
            return
    shutil.copy2(source, target)


def _digest(folder: str) -> str:
    """Return a digest of the names, sizes and dates of the files in an item's folder.

    A folder that is missing counts as empty, so an item with no files can move to any machine.
    """
    digest = hashlib.sha256()
    for part in _PARTS:
        top = os.path.join(folder, part)
        for name in folders.files_in(top) if os.path.isdir(top) else ():
            path = os.path.join(top, name)
            found = os.lstat(path)
            state = os.readlink(path) if os.path.islink(path) else (found.st_size, found.st_mtime_ns)
            digest.update(ascii((part, name, state)).encode())
    return digest.hexdigest()
