"""Matches the regular expressions that an owner writes in `cronbeat.toml`.

A match can be slow, so it must not run under the database's write lock. Results are remembered: check a
value before the transaction, and the same check inside it costs a look-up.
"""

import re

_REMEMBERED = 20_000
_results: dict[tuple[str, str], bool] = {}


def matches(pattern: str, text: str) -> bool:
    """Tell whether the whole text matches the pattern."""
    result = _results.get((pattern, text))
    if result is None:
        if len(_results) >= _REMEMBERED:
            _results.clear()
        result = _results[pattern, text] = re.fullmatch(pattern, text) is not None
    return result


def remembered(pattern: str, text: str) -> bool | None:
    """Return what `matches` gave for these arguments, or None if it would have to run the pattern."""
    return _results.get((pattern, text))
