"""Lists the files of a `dir` source, and reads an item ahead of its steps."""

import math
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from scheduler.executor.failure import Failed
from scheduler.executor.fingerprint import fingerprint, stamp_from, stamp_of
from scheduler.executor.mounts import open_source
from scheduler.executor.source_files import SourceFiles
from scheduler.executor.spool import Spool

MAX_SETTLE_WAIT = 30  # seconds that one scan waits, in all, for files that are still changing


def scan(
    spool_path: str,
    folder: str,
    glob: str,
    settle: float,
    output: str | None,
    exclude: Sequence[str] = (),
    archive: str | None = None,
) -> None:
    """List the folder's files in the spool, leaving out those that changed within `settle` seconds.

    It waits briefly for such a file to stop changing. Memory grows only with the names in one folder.
    """
    wait_until, unsettled = math.inf, 0
    files = SourceFiles(folder, glob, exclude, (output, archive))
    with Spool(spool_path) as spool:
        for path, found in files.walk(on_error=_note_unreadable):
            now = time.time()
            if found.st_mtime + settle > now and settle:
                # A camera with a wrong clock dates its files in the future.
                changed = found.st_mtime if found.st_mtime <= now else min(found.st_ctime, now)
                wait_until = min(wait_until, now + min(settle, MAX_SETTLE_WAIT))
                if changed + settle > wait_until or not _stays_unchanged(path, found, changed + settle):
                    unsettled += 1
                    continue
            spool.add(path, stamp_from(found))
    if unsettled:
        print(f"[cronbeat: left {unsettled} still changing for the next task]", file=sys.stderr)


def _note_unreadable(folder: str, error: OSError) -> None:
    print(f"[cronbeat: left out {folder}: {error.strerror}]", file=sys.stderr)


def _stays_unchanged(path: str, found: os.stat_result, until: float) -> bool:
    """Wait until the given time, and tell whether the file stayed as it was found."""
    while (left := until - time.time()) > 0:
        time.sleep(min(left, 0.05))
        with suppress(OSError, KeyError):
            os.utime(os.environ["CRONBEAT_HEARTBEAT"])  # waiting is not hanging
        if stamp_of(path) != stamp_from(found):
            return False
    return True


def list_given(spool_path: str, items: list[str], are_files: bool) -> None:
    """Write a trigger's items to the spool."""
    with Spool(spool_path) as spool:
        for item in items:
            spool.add(item, stamp_of(item) if are_files else "")


def read_item(
    item: str, known: list[str] | None, cwd: str, folder: str | None, mounts: dict[str, str]
) -> tuple[str, str] | None:
    """Return the item's (stamp, SHA-256), or None if the file of a `dir` source has vanished.

    `known` is its last fingerprint, which is reused while the stamp is the same. If that is None, no
    fingerprint is wanted, and both values are empty.
    """
    try:
        if folder:
            os.stat(item)
        if known is None:
            return "", ""
        if known and all(known) and known[0] == stamp_of(os.path.join(cwd, item)):
            return known[0], known[1]
        return fingerprint(item, cwd)
    except (FileNotFoundError, NotADirectoryError):
        if folder:
            open_source(folder, mounts)  # it has not vanished if its whole share has
        return None
    except OSError as error:
        raise Failed("step.unreadable", path=item, error=error.strerror) from None


def was_rewritten(path: str, sha256: str) -> bool:
    """Tell whether an item's file is still there, with other content than it had."""
    try:
        stamp, found = fingerprint(path)
    except OSError:
        return False
    return bool(stamp) and found != sha256
