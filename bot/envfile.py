"""Reads `.env`, and adds to it. `${KEY}` in a value is never expanded: secrets are full of `$`."""

import fcntl
import io
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from scheduler.config.files import encoding_of, read_bytes, read_text
from scheduler.reasons import Refusal

_PASTED = str.maketrans("\xa0", " ", "\u200b\ufeff")  # what comes along from a web page
_ASSIGNMENT = re.compile(r"^[^\S\n]*((?:export[^\S\n]+)?\w+)[^\S\n]*[=＝]([^\S\n]*)(.*)", re.MULTILINE)
_CURLY = re.compile(r"""(?:[“”＂](.*?)[“”＂"]|"([^"]*?)[“”]|[‘’＇](.*?)[‘’＇'])\s*(?:[#＃].*)?""")


class Entry(NamedTuple):
    value: str
    line: int


def quoted(value: str) -> str:
    if re.fullmatch(r"[\w@%+=:,./-]*", value):
        return value
    return "'" + re.sub(r"([\\'])", r"\\\1", value) + "'"


def _mend(line: re.Match[str]) -> str:
    """What a Chinese input method or a word processor does to an assignment, undone."""
    value = line[3]
    if curly := _CURLY.fullmatch(value):
        value = quoted("".join(filter(None, curly.groups())))
    elif not value.startswith(("'", '"')):
        value = re.sub(r"(^|\s)＃", r"\1#", value)
    return f"{unicodedata.normalize('NFKC', line[1])}={line[2]}{value}"


def read(path: Path) -> dict[str, Entry]:
    """A key's last line wins, as in a shell."""
    if not (text := read_text(path)):
        return {}
    from dotenv.parser import parse_stream

    text = re.sub(r"(?m)^[^\S\n]*(＃|```)", "#", text.translate(_PASTED))
    entries = {}
    for binding in parse_stream(io.StringIO(_ASSIGNMENT.sub(_mend, text))):
        written, line = binding.original
        line += written[: len(written) - len(written.lstrip())].count("\n")  # it counts from the blank lines
        if binding.error or (
            binding.key and (binding.value is None or not re.fullmatch(r"[\w.-]+", binding.key))
        ):
            raise Refusal("setting.syntax", file=str(path), line=line)  # never its text: it may be a secret
        if binding.key:
            entries[binding.key] = Entry(binding.value or "", line)
    return entries


def append(path: Path, values: Mapping[str, str]) -> None:
    with _locked(path) as file:
        _append(file, path, values)


def set_default(path: Path, key: str, value: str) -> str:
    """The key's value in the file, which is `value` if it had none. Two processes at once agree on it."""
    with _locked(path) as file:
        if (entry := read(path).get(key)) and entry.value:
            return entry.value
        _append(file, path, {key: value})
    return value


@contextmanager
def _locked(path: Path) -> Iterator[BinaryIO]:
    try:
        with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            with suppress(PermissionError):  # another user's file, shared with us on purpose
                os.fchmod(file.fileno(), 0o600)
            yield file
    except OSError as error:
        raise Refusal("setting.unwritable", file=str(path), why=error.strerror) from None


def _append(file: BinaryIO, path: Path, values: Mapping[str, str]) -> None:
    """In the file's own encoding and line ends."""
    raw = read_bytes(path)
    text = raw.decode(encoding := encoding_of(raw), errors="replace")
    end = "\r\n" if "\r\n" in text else "\n"
    lines = "".join(f"{key}={quoted(value)}{end}" for key, value in values.items())
    file.write(((end if text and not text.endswith("\n") else "") + lines).encode(encoding))
    file.flush()
    os.fsync(file.fileno())
