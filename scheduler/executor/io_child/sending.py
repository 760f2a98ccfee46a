"""Finds the files that a step wants to send, and keeps a copy of each until it has been delivered.

A message may leave hours later, from another machine. By then the staging folder has been renamed, `{work}`
removed and the item archived, so the sender reads only the copies. Each is in a hidden folder of its own.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from typing import TypedDict

from scheduler.executor import folders
from scheduler.executor.failure import Failed
from scheduler.executor.output import mask
from scheduler.executor.protocol import KeptFile, KeptFiles
from scheduler.executor.source_files import SourceFiles, within

MOST_KEPT = 25  # of one step's files. The rest are only counted, since no message would name them
# No chat takes a larger file, so it is hard-linked, which needs no time and no space. A smaller one is
# copied, so that a later step cannot change what is sent.
LARGEST_COPY = 32 << 20


class Allowed(TypedDict):
    """What a step may send."""

    folders: list[str]  # all that is in these, but for hidden files
    item: str  # this one file, or "" for none
    source: str | None  # a `dir` source, out of which the item must not lead


def keep(
    path: str, glob: tuple[str, str] | None, allowed: Allowed, prefix: str, secrets: list[bytes]
) -> KeptFiles:
    """Keep the file at `path` or, if there is none, those that `glob` (a folder and a pattern) matches.

    The copies' folders begin with `prefix`. Nothing is kept unless every file is allowed.
    """
    found: list[tuple[str, str]] = []
    count = 0
    for each in _matches(path, glob, allowed):
        real = _resolve(each, allowed)
        if not os.path.isfile(real):
            raise Failed("step.send_nothing", path=path)
        count += 1
        if len(found) < MOST_KEPT:
            found.append((each, real))
    if not found:
        raise Failed("step.send_nothing", path=path)
    copies = [f"{prefix}{os.urandom(4).hex()}" for _ in found]
    try:
        kept = [_keep_one(*file, folder, secrets) for file, folder in zip(found, copies, strict=True)]
    except OSError:
        for folder in copies:
            folders.discard(folder)
        raise
    return KeptFiles(files=kept, more=count - len(kept))


def _matches(path: str, glob: tuple[str, str] | None, allowed: Allowed) -> Iterator[str]:
    if not glob or os.path.isfile(path):  # a name such as `chart[1].png` is taken as it is
        yield path
        return
    folder, pattern = glob
    if not _is_in_folders(os.path.join(os.path.realpath(folder), "file"), allowed):
        raise Failed("step.send_outside", final=True, path=path)
    if os.path.isdir(folder):
        yield from (each for each, _ in SourceFiles(folder, pattern, (), ()).walk())


def _resolve(path: str, allowed: Allowed) -> str:
    """Return the path without links and `..`, and fail if it then lies outside what may be sent."""
    try:
        real = os.path.realpath(path)
    except ValueError:  # a NUL, from a step's output
        raise Failed("step.send_nothing", path=path) from None
    if _is_in_folders(real, allowed):
        return real
    if allowed["item"] and os.path.normpath(path) == os.path.normpath(allowed["item"]):
        home = allowed["source"] or os.path.dirname(allowed["item"])
        if within(os.path.realpath(home), real) and real == os.path.realpath(allowed["item"]):
            return real
    raise Failed("step.send_outside", final=True, path=path)


def _is_in_folders(real: str, allowed: Allowed) -> bool:
    """Hidden files do not count: in `output` they are other items' unfinished work."""
    inside = (within(os.path.realpath(folder), real) for folder in allowed["folders"])
    return any(name and not any(part.startswith(".") for part in name.split("/")) for name in inside)


def _keep_one(path: str, real: str, folder: str, secrets: list[bytes]) -> KeptFile:
    name = mask(os.path.basename(path), secrets)
    copy = os.path.join(folder, name)
    os.makedirs(folder)
    if os.path.getsize(real) > LARGEST_COPY:
        with suppress(OSError):  # another disk, or a share without hard links
            os.link(real, copy, follow_symlinks=False)
    if not os.path.lexists(copy):
        shutil.copy2(real, copy, follow_symlinks=False)
    folders.sync(folder)
    found = os.lstat(copy)
    origin = path if mask(path, secrets) == path else ""
    return KeptFile(path=copy, origin=origin, size=found.st_size, modified=found.st_mtime_ns)
