"""Chooses the name under which a file is published: `a.mp4`, or `a-2.mp4` if that one is somebody else's."""

import os
import re
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from scheduler.worker.background import ThreadDatabase
from storage import output_names
from storage.output_names import NameHolder

_LONGEST_NAME = 255  # bytes, on the usual file systems
_LONGEST_EXTENSION = 32


class ChosenName(NamedTuple):
    """A free name. The choice stands only while its holder is the one that was read before the disk."""

    path: str
    holder: NameHolder | None


def choose_name(wanted: str, owner: str, taken: Collection[str], db: ThreadDatabase) -> ChosenName:
    """Return a name for one of an owner's files, other than those in `taken`.

    A file that the owner published earlier is replaced. Otherwise a name is free if no file has it and no
    other item is about to publish under it, so a name comes free when its file is deleted.
    """

    def if_free(path: str) -> ChosenName | None:
        if path in taken:
            return None
        holder = db.read(partial(output_names.holder_of, path))
        if holder and holder.owner == owner:
            return ChosenName(path, holder)
        if (holder and holder.is_publishing) or os.path.lexists(path):
            return None
        return ChosenName(path, holder)

    for path in db.read(partial(_numbered_names_of, owner, wanted)):
        if os.path.lexists(path) and (chosen := if_free(path)):
            return chosen

    # Doubling and then halving finds a free number in a few looks, even among thousands that are taken.
    used, free = 0, 1
    while not (chosen := if_free(numbered(wanted, free))):
        used, free = free, free * 2
    while free - used > 1:
        middle = (used + free) // 2
        if lower := if_free(numbered(wanted, middle)):
            free, chosen = middle, lower
        else:
            used = middle
    return chosen


def is_plainly_free(wanted: str, owner: str, *, existed: bool) -> bool:
    """Tell whether `choose_name` would return this very name, without a look at the disk.

    `existed` is what an earlier look found. A name that anyone else has held may have got its file since.
    """
    if output_names.are_both_new(wanted, owner):
        return not existed
    holder = output_names.holder_of(wanted)
    is_free = holder.owner == owner if holder else not existed
    return is_free and not _numbered_names_of(owner, wanted)


def _numbered_names_of(owner: str, wanted: str) -> list[str]:
    """Return the numbered forms of a name that the owner holds."""
    _, extension = _split(wanted)
    prefix = numbered(wanted, 10**9).removesuffix(f"-{10**9}{extension}")  # shared by all of them
    found = []
    for path in output_names.held_by(owner, prefix):
        number = re.search(r"-([0-9]{1,9})\Z", path.removesuffix(extension))
        if number and path != wanted and path == numbered(wanted, int(number[1])):
            found.append(path)
    return found


def numbered(path: str, number: int) -> str:
    """Return the path with a number before its extension. The name is shortened if it would get too long."""
    if number == 1:
        return path
    stem, extension = _split(path)
    folder, name = os.path.split(stem)
    ending = f"-{number}{extension}"
    while len(os.fsencode(name + ending)) > _LONGEST_NAME:
        name = name[:-1]
    return os.path.join(folder, name + ending)


def _split(path: str) -> tuple[str, str]:
    stem, extension = os.path.splitext(path)
    return (stem, extension) if len(extension) <= _LONGEST_EXTENSION else (path, "")
