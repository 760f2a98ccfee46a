"""Reads people's files as their editors and input methods saved them."""

import codecs
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from scheduler.reasons import Refusal

MAX_BYTES = 4 << 20
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_TOKEN = re.compile(
    r"""(?P<kept>\"\"\"(?:\\[\s\S]|[^\\])*?"{3,5}|'''[\s\S]*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|\#.*)
    |(?P<comment>＃.*|```\w*)
    |[“”＂](?P<double>[^“”＂\n]*)[“”＂]|[‘’＇](?P<single>[^‘’＇\n]*)[‘’＇]
    |["“”](?P<mixed>[^"“”\n]*)["“”]
    |(?P<word>[\w-]+)|[^\x00-\x7f]""",
    re.VERBOSE,
)
_SIGNS = {"【": "[", "】": "]", "、": ",", "。": ".", "\u200b": "", "\ufeff": ""}


def encoding_of(raw: bytes) -> str:
    """A codec that also suits text appended to these bytes."""
    for mark, encoding in _MARKS.items():
        if raw.startswith(mark):
            return encoding
    if b"\0" in raw:  # UTF-16 without its mark: the zeros are the high bytes of ASCII
        return "utf-16-le" if raw[1::2].count(0) > raw[::2].count(0) else "utf-16-be"
    try:
        raw.decode()
    except UnicodeDecodeError:
        return "gb18030"  # includes GBK
    return "utf-8"


def decode(raw: bytes, file: str) -> str:
    if len(raw) > MAX_BYTES:
        raise Refusal("skill.too_big", file=file, limit=MAX_BYTES >> 20)
    try:
        text = raw.decode(encoding_of(raw))
    except UnicodeDecodeError as error:
        raise Refusal("skill.not_text", file=file, line=raw.count(b"\n", 0, error.start) + 1) from None
    if "\0" in text:
        raise Refusal("skill.not_text", file=file, line=text.count("\n", 0, text.index("\0")) + 1)
    return re.sub(r"\r+\n?", "\n", text.lstrip("\ufeff"))


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise Refusal("skill.unreadable", file=str(path), why=error.strerror) from None


def read_text(path: Path) -> str:
    """The file's text with plain newlines. A missing file is empty."""
    return decode(read_bytes(path), str(path))


def read_toml(text: str, file: str) -> dict[str, Any]:
    """Valid TOML is taken as it is. Only text that does not parse is mended, outside its strings."""
    try:
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError:
            return tomllib.loads(_TOKEN.sub(_mend, text))
    except (ValueError, RecursionError) as error:
        raise _syntax_refusal(str(error), text, file) from None


def _mend(token: re.Match[str]) -> str:
    match token.lastgroup:
        case "kept":
            return token[0]
        case "comment":
            return ""
        case "single":
            return f"'{token['single']}'"
        case "double" | "mixed" as kind:
            return '"' + re.sub(r'(\\.)|"', lambda m: m[1] or '\\"', token[kind]) + '"'
    plain = _SIGNS.get(token[0], unicodedata.normalize("NFKC", token[0]))
    return f'"{plain}"' if token["word"] and not plain.isascii() else plain  # as in [jobs.备份]


def _syntax_refusal(message: str, text: str, file: str) -> Refusal:
    """The line itself is not repeated: it may hold a secret."""
    found = re.search(r" \(at line (\d+), column \d+\)", message)
    line = int(found[1]) if found else text.rstrip().count("\n") + 1
    if re.search("Unescaped|hex value|Unicode scalar", message):
        return Refusal("skill.backslash", file=file, line=line)
    if re.search("twice|overwrite|Duplicate|redefine", message):
        return Refusal("skill.written_twice", file=file, line=line)
    return Refusal("skill.syntax", file=file, line=line, why=message.partition(" (at ")[0])
