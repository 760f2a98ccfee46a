"""Reads people's text files, in the encodings that their editors save."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from scheduler.reasons import Reason, Refusal, make_reason

FILE = "cronbeat.toml"
MAX_BYTES = 4 << 20
UTF8 = "UTF-8"
_ENCODINGS = {  # a codec, to its name for people. Of equally good readings, the first is taken
    "utf_8": UTF8,
    "utf_16": "UTF-16",
    "gb18030": "GBK",  # which it includes
    "utf_16_le": "UTF-16",
    "utf_16_be": "UTF-16",
}


class TextFile(NamedTuple):
    """A file's text, with plain line ends, and how it was read."""

    text: str
    codec: str = "utf_8"

    @property
    def encoding(self) -> str:
        """The encoding as people call it: UTF-8, UTF-16 or GBK."""
        return _ENCODINGS[self.codec]


def decode_file(raw: bytes, file: str) -> TextFile:
    """Return the text of a file's bytes, or refuse them. `file` names it in a refusal."""
    if len(raw) > MAX_BYTES:
        raise Refusal("skill.too_big", file=file, limit=MAX_BYTES >> 20)
    if not raw:
        return TextFile("")
    from charset_normalizer import from_bytes

    # The library's scores are made for prose: on a short file, `.best()` takes even UTF-8 for UTF-16.
    # Our formats are spelled in ASCII, so of its readings we want the one that has the most of that.
    found = from_bytes(raw, cp_isolation=list(_ENCODINGS), threshold=math.inf, preemptive_behaviour=False)
    readings = [TextFile(str(match), match.encoding) for match in found if "\0" not in str(match)]
    best = max(readings, key=_rank, default=None)
    if best is None or (best.codec in ("utf_16_le", "utf_16_be") and not _ascii_count(best.text)):
        good_start = re.split("[\0\ufffd]", raw.decode(errors="replace"), maxsplit=1)[0]
        raise Refusal("skill.not_text", file=file, line=good_start.count("\n") + 1)
    return TextFile(re.sub(r"\r+\n?", "\n", best.text.lstrip("\ufeff")), best.codec)


def _ascii_count(text: str) -> int:
    return len(text.encode("ascii", "ignore"))


def _rank(reading: TextFile) -> tuple[int, int]:
    return _ascii_count(reading.text), -list(_ENCODINGS).index(reading.codec)


def read_bytes(path: Path) -> bytes:
    """Return a file's bytes, up to one more than `MAX_BYTES`. A missing file is empty."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise Refusal("skill.unreadable", file=str(path), why=error.strerror) from None


def read_file(path: Path) -> TextFile:
    """Return a file's text and encoding. A missing file is empty."""
    return decode_file(read_bytes(path), str(path))


def read_text(path: Path) -> str:
    """Return a file's text. A missing file is empty."""
    return read_file(path).text


def encoding_warning(file: str, content: TextFile) -> Reason | None:
    """Return what to tell the owner of a file that was not read as UTF-8, since that reading may be wrong."""
    if content.encoding == UTF8:
        return None
    return make_reason("skill.not_utf8", file=file, encoding=content.encoding)


def encoding_warnings(home: Path) -> list[Reason]:
    """Return a warning for each of the home's `cronbeat.toml` and `.env` that is not UTF-8."""
    warnings = []
    for path in (home / FILE, home / ".env"):
        with suppress(Refusal):  # whoever loads the file reports that
            warnings.append(encoding_warning(str(path), read_file(path)))
    return [warning for warning in warnings if warning]
