"""The patterns of a `dir` source: its `glob` and its `exclude`. Pure."""

import fnmatch
import re
from collections.abc import Callable, Sequence

from scheduler.reasons import Refusal

MAX_ALTERNATIVES = 10_000  # that the braces of one glob may expand to

# What a NAS, a file manager, an office program or an unfinished download leaves among people's files.
JUNK_NAMES = frozenset(
    {"@eadir", "@tmp", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "$recycle.bin"}
    | {"system volume information", "lost+found", "thumbs.db", "desktop.ini"}
)
JUNK_PREFIXES = ("~$",)
JUNK_SUFFIXES = (
    *(".part", ".partial", ".filepart", ".crdownload", ".opdownload", ".download", ".downloading"),
    *(".aria2", ".!qb", ".!ut", ".xltd"),
)

Matcher = Callable[[str], object]
Remainder = tuple[Matcher | None, ...]  # the parts of a pattern that are still to match. None is `**`


class Glob:
    """Matches `*`, `?`, `[a-z]`, `{mp4,mov}` and `**` in any letter case, one folder at a time."""

    def __init__(self, pattern: str) -> None:
        alternatives = _expand_braces(pattern)
        self._patterns = {_compile(each) for each in alternatives}
        # A glob that spells out a kind of junk, such as `*.part` in a clean-up job, is asking for it.
        written = "/".join(alternatives).lower()
        self._junk_names = {name for name in JUNK_NAMES if name not in written}
        self._junk_prefixes = tuple(prefix for prefix in JUNK_PREFIXES if prefix not in written)
        self._junk_suffixes = tuple(suffix for suffix in JUNK_SUFFIXES if suffix not in written)

    def is_junk(self, name: str) -> bool:
        """Tell whether a file or folder is left out by its name, although a wildcard matches it."""
        name = name.lower()
        return (
            name in self._junk_names
            or name.endswith(self._junk_suffixes)
            or name.startswith(self._junk_prefixes)
        )

    def start(self) -> set[Remainder]:
        """Return what is to match in the top folder."""
        return _with_stars_skipped(self._patterns)

    @staticmethod
    def enter(remainders: set[Remainder], name: str) -> set[Remainder]:
        """Return what is left to match inside a subfolder. If nothing is, it need not be read."""
        inside = set()
        for remainder in remainders:
            match = remainder[0]
            if match is None:
                inside.add(remainder)
            elif len(remainder) > 1 and match(name):
                inside.add(remainder[1:])
        return _with_stars_skipped(inside)

    @staticmethod
    def for_files(remainders: set[Remainder]) -> list[Matcher]:
        """Return the tests for a file's name in the current folder. It must pass one of them."""
        return [remainder[0] for remainder in remainders if len(remainder) == 1 and remainder[0]]


class Exclusions:
    """The patterns of `exclude`. A folder that one of them matches is left out with all that it holds.

    As in `.gitignore`, a pattern with no `/` before its end matches at any depth.
    """

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = set()
        for pattern in (each for written in patterns for each in _expand_braces(written)):
            anywhere = "" if "/" in pattern.rstrip("/") else "**/"
            self._patterns.add(_compile(anywhere + re.sub(r"/\*\*(/\*)?/?\Z", "", pattern)))

    def start(self) -> set[Remainder]:
        """Return what is to match in the top folder. `Glob.enter` and `Glob.for_files` go on from there."""
        return _with_stars_skipped(self._patterns)


def _expand_braces(pattern: str) -> list[str]:
    """Return the patterns without braces that this one stands for: `*.{a,b}` gives `*.a` and `*.b`."""
    expanded: list[str] = []
    pending = [pattern]
    while pending:
        text = pending.pop()
        braces = re.search(r"\{([^{},]*,[^{}]*)\}", text)
        if not braces:
            expanded.append(text)
            continue
        choices = braces[1].split(",")
        if len(expanded) + len(pending) + len(choices) > MAX_ALTERNATIVES:
            raise Refusal("step.glob_too_wide", most=MAX_ALTERNATIVES)
        pending += [text[: braces.start()] + choice.strip() + text[braces.end() :] for choice in choices]
    return expanded


def _compile(pattern: str) -> Remainder:
    """Return one matcher for each part of a pattern without braces."""
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    if not parts or parts[-1] == "**":
        parts.append("*")
    matchers: list[Matcher | None] = []
    for part in parts:
        if part != "**":
            matchers.append(re.compile(fnmatch.translate(part), re.IGNORECASE).match)
        elif not matchers or matchers[-1] is not None:  # `**/**` is `**`
            matchers.append(None)
    return tuple(matchers)


def _with_stars_skipped(remainders: set[Remainder]) -> set[Remainder]:
    """Add the readings in which a leading `**` matches no folder at all."""
    return remainders | {remainder[1:] for remainder in remainders if remainder[0] is None}
