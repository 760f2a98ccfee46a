"""Parses TOML as people type it, with the punctuation of a Chinese input method."""

import re
import tomllib
import unicodedata
from typing import Any

from scheduler.reasons import Refusal

MAX_KEY_PARTS = 100  # `tomllib` needs time and memory in the square of their number

# An escape outside a string is kept whole, so that after an unclosed quote no `\"` starts another search.
_KEPT = r"""\"\"\"(?:\\[\s\S]|[^\\])*?"{3,5}|'''[\s\S]*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|\#.*|\\["\\]"""
_TOKEN = re.compile(
    f"(?P<kept>{_KEPT})"
    r"""|(?P<comment>＃.*|```\w*)
    |[“”＂](?P<double>[^“”＂\n]*)[“”＂]|[‘’＇](?P<single>[^‘’＇\n]*)[‘’＇]
    |["“”](?P<mixed>[^"“”\n]*)["“”]
    |(?P<word>[\w-]+)|[^\x00-\x7f]""",
    re.VERBOSE,
)
_SIGNS = {"【": "[", "】": "]", "、": ",", "。": ".", "\u200b": "", "\ufeff": ""}


def read_toml(text: str, file: str) -> dict[str, Any]:
    """Parse a TOML file. If it is not valid, read its full-width signs as plain ones and try again.

    Valid TOML is taken as it is, and text inside a string is never changed.
    """
    try:
        try:
            return _parse(text)
        except tomllib.TOMLDecodeError:
            return _parse(_TOKEN.sub(_normalize, text))
    except (ValueError, RecursionError) as error:
        raise _syntax_refusal(str(error), text, file) from None


def _parse(text: str) -> dict[str, Any]:
    """Parse strict TOML, unless a key has so many parts that it would take too long."""
    if any(line.count(".") >= MAX_KEY_PARTS for line in text.split("\n")):
        without_strings = re.sub(_KEPT, lambda found: "\n" * found[0].count("\n"), text)
        for number, line in enumerate(without_strings.split("\n"), 1):
            if any(key.count(".") >= MAX_KEY_PARTS for key in re.split("[=,]", line)):
                raise ValueError(f"a key has more than {MAX_KEY_PARTS} parts (at line {number}, column 1)")
    return tomllib.loads(text)


def _normalize(token: re.Match[str]) -> str:
    """Return a token with plain quotes and signs."""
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
    """Turn the parser's message into a refusal. It does not repeat the line, which may hold a secret."""
    found = re.search(r" \(at line (\d+), column \d+\)", message)
    line = int(found[1]) if found else text.rstrip().count("\n") + 1
    if re.search("Unescaped|hex value|Unicode scalar", message):
        return Refusal("skill.backslash", file=file, line=line)
    if re.search("twice|overwrite|Duplicate|redefine", message):
        return Refusal("skill.written_twice", file=file, line=line)
    return Refusal("skill.syntax", file=file, line=line, why=message.partition(" (at ")[0])
