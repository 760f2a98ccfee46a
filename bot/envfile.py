"""Reads `.env`, and adds to it. `${KEY}` in a value is never expanded: secrets are full of `$`."""

import codecs
import fcntl
import io
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from scheduler.config.files import decode_file, read_bytes, read_text
from scheduler.reasons import Refusal

_LONG_GAP = re.compile(r"(?<!\s)\s{200}")
_PASTED = str.maketrans("\xa0", " ", "\u200b\ufeff")  # what comes along from a web page
_ASSIGNMENT = re.compile(r"^[^\S\n]*((?:export[^\S\n]+)?\w+)[^\S\n]*[=＝]([^\S\n]*)(.*)", re.MULTILINE)
_UNQUOTED = re.compile(r"""(?m)^([^\S\n]*(?:export[^\S\n]+)?[^=#\s]+[^\S\n]*=)(?![^\S\n]*['"])(.*)""")
_CURLY = re.compile(r"""(?:[“”＂](.*?)[“”＂"]|"([^"]*?)[“”]|[‘’＇](.*?)[‘’＇'])\s*(?:[#＃].*)?""")


class Assignment(NamedTuple):
    """A key's value, and the line that sets it."""

    value: str
    line: int


def quoted(value: str) -> str:
    """Return a value as it must be written to read back unchanged."""
    if re.fullmatch(r"[\w@%+=:,./-]*", value):
        return value
    return "'" + re.sub(r"([\\'])", r"\\\1", value) + "'"


def _normalize(line: re.Match[str]) -> str:
    """Return an assignment with the plain signs that an input method or a word processor replaced."""
    value = line[3]
    if curly := _CURLY.fullmatch(value):
        value = quoted("".join(filter(None, curly.groups())))
    elif not value.startswith(("'", '"')):
        value = re.sub(r"(^|\s)＃", r"\1#", value)
    return f"{unicodedata.normalize('NFKC', line[1])}={line[2]}{value}"


def _quote_long_gaps(line: re.Match[str]) -> str:
    """Return an assignment with its value in quotes, if that holds a very long run of blanks.

    Outside quotes, `dotenv` needs time in the square of such a run's length.
    """
    if not _LONG_GAP.search(line[2]):
        return line[0]
    without_comment = re.split(r"\s#", line[2], maxsplit=1)[0]
    return line[1] + quoted(without_comment.strip())


def read(path: Path) -> dict[str, Assignment]:
    """Return the file's assignments by key. A key's last line wins, as in a shell."""
    if not (text := read_text(path)):
        return {}
    from dotenv.parser import parse_stream

    text = re.sub(r"(?m)^[^\S\n]*(＃|```)", "#", text.translate(_PASTED))
    text = _UNQUOTED.sub(_quote_long_gaps, _ASSIGNMENT.sub(_normalize, text))
    entries = {}
    for binding in parse_stream(io.StringIO(text)):
        written, line = binding.original
        line += written[: len(written) - len(written.lstrip())].count("\n")  # it counts from the blank lines
        well_formed = binding.value is not None and re.fullmatch(r"[\w.-]+", binding.key or "")
        if binding.error or (binding.key and not well_formed):
            raise Refusal("setting.syntax", file=str(path), line=line)  # never its text: it may be a secret
        if binding.key:
            entries[binding.key] = Assignment(binding.value or "", line)
    return entries


def append(path: Path, values: Mapping[str, str]) -> None:
    """Add assignments to the end of the file, which only its owner may then read."""
    with _locked(path) as file:
        _append(file, path, values)


def set_default(path: Path, key: str, value: str) -> str:
    """Return the key's value in the file, writing `value` first if it has none.

    The file is locked, so two processes at once agree on the result.
    """
    with _locked(path) as file:
        if (entry := read(path).get(key)) and entry.value:
            return entry.value
        _append(file, path, {key: value})
    return value


@contextmanager
def _locked(path: Path) -> Iterator[BinaryIO]:
    """Open the file for appending, made private and locked against other processes."""
    try:
        with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            with suppress(PermissionError):  # another user's file, shared with us on purpose
                os.fchmod(file.fileno(), 0o600)
            yield file
    except OSError as error:
        raise Refusal("setting.unwritable", file=str(path), why=error.strerror) from None


def _append(file: BinaryIO, path: Path, values: Mapping[str, str]) -> None:
    """Write assignments to the open file, in its own encoding and line ends."""
    raw = read_bytes(path)
    codec = decode_file(raw, str(path)).codec
    if codec == "utf_16":  # which would write a second byte-order mark
        codec = "utf_16_be" if raw.startswith(codecs.BOM_UTF16_BE) else "utf_16_le"
    text = raw.decode(codec)
    end = "\r\n" if "\r\n" in text else "\n"
    lines = "".join(f"{key}={quoted(value)}{end}" for key, value in values.items())
    if text and not text.endswith("\n"):
        lines = end + lines
    file.write(lines.encode(codec))
    file.flush()
    os.fsync(file.fileno())
