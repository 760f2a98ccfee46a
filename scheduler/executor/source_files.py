"""The files that a `dir` source holds. A scan, a watcher and a trigger's item all go by these rules."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from scheduler.executor.globs import Exclusions, Glob, Remainder

if TYPE_CHECKING:
    from scheduler.config.model import Source

DOWNLOAD_MARKERS = (".aria2", ".part")  # a file with such an ending says that its namesake is incomplete

_Place = tuple[set[Remainder], set[Remainder]]  # what is left of the glob and of `exclude` in one folder


class SourceFiles:
    """Lists a source's files, and tells whether a path is one of them. It reads the disk when it is made."""

    def __init__(
        self, folder: str, glob: str, exclude: Sequence[str], left_out: Sequence[str | None]
    ) -> None:
        """`left_out` are the output and the archive, which matter only if they lie inside the folder."""
        self.folder, self.real = folder, os.path.realpath(folder)
        self._glob, self._exclusions = Glob(glob), Exclusions(exclude)
        real_paths = [os.path.realpath(each) for each in left_out if each]
        self._left_out = [path for path in real_paths if within(self.real, path)]

    @classmethod
    def of(cls, source: Source, output: str | None) -> SourceFiles:
        assert source.dir
        return cls(source.dir, source.glob, source.exclude, (output, source.archive))

    def walk(
        self, start: str = "", on_error: Callable[[str, OSError], object] | None = None
    ) -> Iterator[tuple[str, os.stat_result]]:
        """Yield the files with their `stat`: a folder's own in order, and then its subfolders'.

        `start` is a subfolder's relative path. `on_error` is called for one that cannot be read.
        """
        for relative, names, place in self._visit(start, on_error):
            yield from self._files_among(names, os.path.join(self.folder, relative), place)

    def folders(self, start: str = "") -> Iterator[str]:
        """Yield the relative paths of the folders that `walk` reads."""
        return (relative for relative, _, _ in self._visit(start, None))

    def _visit(
        self, start: str, on_error: Callable[[str, OSError], object] | None
    ) -> Iterator[tuple[str, list[str], _Place]]:
        """Yield each folder with its files' names. Links to folders are not followed, so nothing loops."""
        first = self._place_of(start)
        unvisited = [(start, first)] if first else []
        while unvisited:
            relative, place = unvisited.pop()
            folder = os.path.join(self.folder, relative) if relative else self.folder
            try:
                names, subfolders = self._read(folder)
            except OSError as error:
                if not relative:
                    raise
                if on_error:
                    on_error(folder, error)
                continue
            yield relative, names, place
            for name in sorted(subfolders, reverse=True):
                inside = os.path.join(relative, name)
                if deeper := self._enter(place, inside):
                    unvisited.append((inside, deeper))

    def enters(self, relative: str) -> bool:
        """Tell whether a subfolder of this name could hold any of the source's files."""
        return self._place_of(relative) is not None

    def holds(self, relative: str) -> bool:
        """Tell whether a file of this name would be one of the source's."""
        folder, name = os.path.split(relative)
        place = self._place_of(folder)
        if not place or name.startswith(".") or self._glob.is_junk(name):
            return False
        is_wanted = any(match(name) for match in Glob.for_files(place[0]))
        return is_wanted and not any(match(name) for match in Glob.for_files(place[1]))

    def stat(self, path: str) -> os.stat_result | None:
        """Return what `walk` would yield for this path now, or None if it would not yield the path."""
        relative = within(self.folder, path)
        if not relative or not self.holds(relative):
            return None
        try:
            found = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            os.stat(self.folder)  # which raises if the whole share is out of reach
            return None
        if not stat.S_ISREG(found.st_mode) or _is_downloading(path, found, os.path.lexists):
            return None
        return None if os.path.islink(path) and self._is_left_out(path) else found

    def _read(self, folder: str) -> tuple[list[str], list[str]]:
        """Return the names of a folder's files and of its subfolders, less the hidden ones."""
        names, subfolders = [], []
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name
                if name[0] == ".":
                    continue
                if entry.is_dir(follow_symlinks=False):
                    subfolders.append(name)
                elif not (entry.is_symlink() and self._is_left_out(entry.path)):
                    names.append(name)
        return names, subfolders

    def _files_among(
        self, names: list[str], folder: str, place: _Place
    ) -> Iterator[tuple[str, os.stat_result]]:
        wanted, unwanted = (
            {name for match in Glob.for_files(remainders) for name in filter(match, names)}
            for remainders in place
        )
        markers = {name for name in names if name.endswith(DOWNLOAD_MARKERS)}
        prefix = os.path.join(folder, "")
        for name in sorted(wanted - unwanted):
            if self._glob.is_junk(name):
                continue
            try:
                found = os.stat(prefix + name)
            except OSError:
                continue  # it vanished, or is a link to nowhere
            if markers and _is_downloading(name, found, markers.__contains__):
                continue
            if stat.S_ISREG(found.st_mode):
                yield prefix + name, found

    def _place_of(self, relative: str) -> _Place | None:
        place: _Place | None = (self._glob.start(), self._exclusions.start())
        reached = ""
        for name in relative.split("/") if relative else ():
            reached = os.path.join(reached, name)
            place = self._enter(place, reached) if place else None
        return place

    def _enter(self, parent: _Place, relative: str) -> _Place | None:
        """Return what is left to match in a subfolder, or None if the subfolder need not be read."""
        (wanted, unwanted), name = parent, os.path.basename(relative)
        if name.startswith(".") or self._glob.is_junk(name):
            return None
        if os.path.join(self.real, relative) in self._left_out:
            return None
        if any(match(name) for match in Glob.for_files(unwanted)):
            return None
        deeper = Glob.enter(wanted, name)
        return (deeper, Glob.enter(unwanted, name)) if deeper else None

    def _is_left_out(self, link: str) -> bool:
        return any(within(folder, os.path.realpath(link)) for folder in self._left_out)


def _is_downloading(name: str, found: os.stat_result, exists: Callable[[str], bool]) -> bool:
    """Tell whether a file beside this one shows that it is incomplete.

    aria2 writes under the final name, beside a control file. Firefox holds the name with an empty file.
    """
    return exists(f"{name}.aria2") or (found.st_size == 0 and exists(f"{name}.part"))


def matches(source: Source, output: str | None, path: str) -> str | None:
    """Return the path as a scan would list it, or None if the source does not hold that file.

    Symbolic links are resolved first, so that a trigger cannot name a file outside the folder.
    """
    if not source.dir:
        return None
    try:
        real = os.path.realpath(os.path.join(source.dir, path))
    except ValueError:
        return None
    files = SourceFiles.of(source, output)
    relative = within(files.real, real)
    if not relative or not os.path.isfile(real) or not files.holds(relative):
        return None
    return os.path.join(source.dir, relative)


def within(folder: str, path: str) -> str:
    """Return the path relative to the folder, or "" if it is not inside it."""
    prefix = os.path.join(folder, "")
    return path[len(prefix) :] if path.startswith(prefix) else ""
