"""Recognises an item's content: by a stamp, which costs one `stat`, and by its SHA-256."""

import os
import stat
from collections.abc import Callable

from scheduler.executor.output import encode

HASH_CHUNK = 1 << 18


def fingerprint(item: str, cwd: str = "", on_progress: Callable[[], object] | None = None) -> tuple[str, str]:
    """Return the stamp and SHA-256 of a file. Any other item has no stamp, and its text is hashed.

    `on_progress` is called after each chunk, so that a caller can tell a large file from a hung share.
    """
    import hashlib  # which loads OpenSSL, and a supervisor needs only the stamps

    path = os.path.join(cwd, item)
    if not stamp_of(path):
        return "", hashlib.sha256(encode(item)).hexdigest()
    for _ in range(3):
        with open(path, "rb", buffering=0) as file:
            stamp, digest = stamp_from(os.fstat(file.fileno())), hashlib.sha256()
            while chunk := file.read(HASH_CHUNK):
                digest.update(chunk)
                if on_progress:
                    on_progress()
        if stamp_of(path) == stamp:
            break
    # If the file never held still, this stamp is stale, and the next look hashes it again.
    return stamp, digest.hexdigest()


def stamp_from(found: os.stat_result) -> str:
    """Return a text that differs whenever the file may have changed.

    The change time gives away a rewrite that kept the size and put the old date back.
    """
    return f"{found.st_size:x}-{found.st_mtime_ns:x}-{found.st_ctime_ns:x}-{found.st_ino:x}"


def stamp_of(path: str) -> str:
    """Return a text made of a regular file's size, times and inode, or "" for anything else."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return ""
    return stamp_from(found) if stat.S_ISREG(found.st_mode) else ""
