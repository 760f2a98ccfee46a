"""Matches the regular expressions that an owner writes in `cronbeat.toml`, within a time limit.

A match can be slow, so it must not run under the database's write lock. Results are remembered: check a
value before the transaction, and the same check inside it costs a look-up.
"""

import hashlib
import re
from enum import Enum, auto

from scheduler.reasons import Refusal

TIMEOUT = 0.5  # seconds for one match
_MAX_REMEMBERED = 20_000
# An escape, or a brace that `re` takes as text but `regex` could take for fuzzy matching, as in `a{e}`.
_LITERAL_BRACE = re.compile(r"(\\N\{[^{}]*\}|\\.)|\{(?!\d+\}|\d*,\d*\})", re.DOTALL)


class _Result(Enum):
    MATCH = auto()
    MISMATCH = auto()
    TOO_SLOW = auto()


_results: dict[tuple[str, bytes], _Result] = {}


def matches(pattern: str, text: str) -> bool:
    """Tell whether the whole text matches the pattern. Refuses if finding out takes too long."""
    key = _key(pattern, text)
    result = _results.get(key)
    if result is None:
        result = _run(pattern, text)
        if len(_results) >= _MAX_REMEMBERED:
            _results.clear()
        _results[key] = result
    if result is _Result.TOO_SLOW:
        raise Refusal("skill.pattern_too_slow", pattern=pattern, seconds=TIMEOUT)
    return result is _Result.MATCH


def remembered(pattern: str, text: str) -> bool | None:
    """Tell whether the text is known to match, or return None if `matches` would have to run the pattern."""
    result = _results.get(_key(pattern, text))
    return None if result is None else result is _Result.MATCH


def _key(pattern: str, text: str) -> tuple[str, bytes]:
    """Return the key of a result. It holds a hash, so that long values do not stay in memory."""
    return pattern, hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()


def _run(pattern: str, text: str) -> _Result:
    """Match with `regex`, which unlike `re` has a timeout and lets other threads run meanwhile."""
    import regex  # only skills with patterns pay for this import

    escaped = _LITERAL_BRACE.sub(lambda found: found[1] or r"\{", pattern)
    try:
        found = regex.fullmatch(escaped, text, timeout=TIMEOUT, concurrent=True)
    except TimeoutError:
        return _Result.TOO_SLOW
    except (regex.error, RecursionError) as error:
        raise Refusal("field.pattern", value=pattern, why=str(error)) from None
    return _Result.MATCH if found else _Result.MISMATCH
