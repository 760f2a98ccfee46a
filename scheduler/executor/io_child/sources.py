"""Which files a `dir` source lists, and how an item's content is recognised."""

from __future__ import annotations

import fnmatch
import hashlib
import math
import os
import re
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from scheduler.executor.failure import Failed
from scheduler.executor.io_child.folders import open_source
from scheduler.executor.output import encode
from scheduler.executor.spool import Spool

if TYPE_CHECKING:
    from scheduler.config.model import Source

HASH_CHUNK = 1 << 18
LONGEST_SETTLING = 30  # seconds that one scan waits, in all, for files that are still changing


class Glob:
    """`*`, `?`, `[a-z]`, `{mp4,mov}` and `**`, in any letter case, matched one folder at a time."""

    def __init__(self, pattern: str) -> None:
        self.patterns = [
            tuple(None if part == "**" else _matcher(part) for part in _parts(each))
            for each in _choices(pattern)
        ]

    def start(self) -> set[Rest]:
        return _past_stars(set(self.patterns))

    @staticmethod
    def enter(rests: set[Rest], name: str) -> set[Rest]:
        """What is left to match inside a subfolder. If nothing is, it need not be read."""
        stars = {rest for rest in rests if rest[0] is None}
        return _past_stars(stars | {rest[1:] for rest in rests if rest[1:] and rest[0] and rest[0](name)})

    @staticmethod
    def for_files(rests: set[Rest]) -> list[Matcher]:
        return [rest[0] for rest in rests if len(rest) == 1 and rest[0]]


Matcher = Callable[[str], object]
Rest = tuple[Matcher | None, ...]  # of a pattern's parts. None is `**`


def _choices(pattern: str) -> list[str]:
    if not (braces := re.search(r"\{([^{}]*,[^{}]*)\}", pattern)):
        return [pattern]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    return [each for choice in braces[1].split(",") for each in _choices(before + choice.strip() + after)]


def _parts(pattern: str) -> list[str]:
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    return [*parts, "*"] if parts[-1:] in ([], ["**"]) else parts


def _matcher(part: str) -> Matcher:
    return re.compile(fnmatch.translate(part), re.IGNORECASE).match


def _past_stars(rests: set[Rest]) -> set[Rest]:
    skipped = {rest[1:] for rest in rests if rest[0] is None}
    return rests | _past_stars(skipped) if skipped else rests


def matches(source: Source, output: str | None, path: str) -> str | None:
    """The path as a scan would list it, if the source matches that file once symlinks are resolved."""
    if not source.dir:
        return None
    try:
        real = os.path.realpath(os.path.join(source.dir, path))
    except ValueError:
        return None
    relative = _within(os.path.realpath(source.dir), real)
    if not relative or not os.path.isfile(real):
        return None
    if (left_out := _output_within(source.dir, output)) and _within(left_out, real):
        return None
    *folders, name = relative.split("/")
    rests = Glob(source.glob).start()
    for folder in folders:
        rests = Glob.enter(rests, folder)
    if "/." in f"/{relative}" or not any(match(name) for match in Glob.for_files(rests)):
        return None
    return os.path.join(source.dir, relative)


def scan(spool_path: str, folder: str, glob: str, settle: float, output: str | None) -> None:
    """Memory grows only with the names in one folder, which are sorted."""
    patient_until, unsettled = math.inf, 0
    with Spool(spool_path) as spool:
        for path, found in _walk(folder, Glob(glob), _output_within(folder, output)):
            now = time.time()
            if found.st_mtime + settle > now and settle:
                # A camera with a wrong clock dates its files in the future.
                changed = found.st_mtime if found.st_mtime <= now else min(found.st_ctime, now)
                patient_until = min(patient_until, now + min(settle, LONGEST_SETTLING))
                if changed + settle > patient_until or not _holds_still(path, found, changed + settle):
                    unsettled += 1
                    continue
            spool.add(path, _stamp(found))
    if unsettled:
        print(f"[cronbeat: left {unsettled} still changing for the next task]", file=sys.stderr)


def _walk(top: str, glob: Glob, output: str | None) -> Iterator[tuple[str, os.stat_result]]:
    """A folder's files, then its subfolders. Links to folders are not followed, so there are no loops."""
    unvisited = [(top, os.path.realpath(top), glob.start())]
    while unvisited:
        folder, real, rests = unvisited.pop()
        wanted, prefix = glob.for_files(rests), os.path.join(folder, "")
        names, inside = [], []
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if (name := entry.name)[0] == ".":
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        inside.append(name)
                    elif not (output and entry.is_symlink() and _within(output, os.path.realpath(entry))):
                        names.append(name)
        except OSError as error:
            if folder == top:
                raise
            print(f"[cronbeat: left out {folder}: {error.strerror}]", file=sys.stderr)
        for name in sorted({name for match in wanted for name in filter(match, names)}):
            try:
                found = os.stat(prefix + name)
            except OSError:
                continue  # it vanished, or is a link to nowhere
            if stat.S_ISREG(found.st_mode):
                yield prefix + name, found
        for name in sorted(inside, reverse=True):
            if (deeper := glob.enter(rests, name)) and os.path.join(real, name) != output:
                unvisited.append((prefix + name, os.path.join(real, name), deeper))


def _holds_still(path: str, found: os.stat_result, until: float) -> bool:
    while (left := until - time.time()) > 0:
        time.sleep(min(left, 0.05))
        with suppress(OSError, KeyError):
            os.utime(os.environ["CRONBEAT_HEARTBEAT"])  # waiting is not hanging
        if _stamp_of(path) != _stamp(found):
            return False
    return True


def list_given(spool_path: str, items: list[str], are_files: bool) -> None:
    with Spool(spool_path) as spool:
        for item in items:
            spool.add(item, _stamp_of(item) if are_files else "")


def fingerprint(item: str, cwd: str = "", on_progress: Callable[[], object] | None = None) -> tuple[str, str]:
    """Return the stamp and SHA-256 of a file. Any other item has no stamp, and its text is hashed.

    `on_progress` is called after each chunk, so that a caller can tell a large file from a hung share.
    """
    path = os.path.join(cwd, item)
    if not (stamp := _stamp_of(path)):
        return "", hashlib.sha256(encode(item)).hexdigest()
    buffer = memoryview(bytearray(HASH_CHUNK))
    for _ in range(3):
        with open(path, "rb", buffering=0) as file:
            stamp, digest = _stamp(os.fstat(file.fileno())), hashlib.sha256()
            while size := file.readinto(buffer):
                digest.update(buffer[:size])
                if on_progress:
                    on_progress()
        if _stamp_of(path) == stamp:
            break
    # If the file never held still, this stamp is stale, and the next look hashes it again.
    return stamp, digest.hexdigest()


def read_item(
    item: str, known: list[str] | None, cwd: str, folder: str | None, mounts: dict[str, str]
) -> tuple[str, str] | None:
    """The fingerprint, where one is asked for. None if the file of a `dir` source has vanished."""
    try:
        if folder:
            os.stat(item)
        if known is None:
            return "", ""
        if known and known[0] and known[0] == _stamp_of(os.path.join(cwd, item)) and known[1]:
            return known[0], known[1]
        return fingerprint(item, cwd)
    except (FileNotFoundError, NotADirectoryError):
        if folder:
            open_source(folder, mounts)  # it has not vanished if its whole share has
        return None
    except OSError as error:
        raise Failed("step.unreadable", path=item, error=error.strerror) from None


def _stamp(found: os.stat_result) -> str:
    """The change time gives away a rewrite that kept the size and put the old date back."""
    return f"{found.st_size:x}-{found.st_mtime_ns:x}-{found.st_ctime_ns:x}-{found.st_ino:x}"


def _stamp_of(path: str) -> str:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return ""
    return _stamp(found) if stat.S_ISREG(found.st_mode) else ""


def _within(folder: str, path: str) -> str:
    """The path from the folder on, or nothing if it is not inside."""
    prefix = os.path.join(folder, "")
    return path[len(prefix) :] if path.startswith(prefix) else ""


def _output_within(folder: str, output: str | None) -> str | None:
    real = os.path.realpath(output) if output else ""
    return real if _within(os.path.realpath(folder), real) else None
