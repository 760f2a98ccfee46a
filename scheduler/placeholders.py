"""`{name}` in a step's text. `{{` and `}}` are plain braces, and `${NAME}` is never a placeholder."""

import re
from collections.abc import Callable, Mapping

EVERYWHERE = frozenset(
    {"item", "name", "stem", "out", "work", "job", "task", "batch", "date", "stdout", "payload"}
)
IN_AFTER = frozenset({"total", "done", "skipped", "failed"})
PREVIOUS_OUTPUT = "{stdout}"  # as the whole of a step's `stdin`, this is filled too
VARIABLE = re.compile(r"\$\{(\w+)\}")
_TOKEN = re.compile(r"\$\{\w+\}|\{\{|\}\}|\{([^\W\d][\w-]*)\}")


def names(text: str) -> set[str]:
    """Return the names of the placeholders in a text."""
    return set(_TOKEN.findall(text)) - {""}


def fill(text: str, values: Mapping[str, str], encode: Callable[[str], str] = str) -> str:
    """Replace placeholders by their values, each passed through `encode`. An unknown name is left as it is.

    There is one pass, so a value that looks like a placeholder stays text.
    """

    def replace(match: re.Match[str]) -> str:
        if match[1] in values:
            return encode(values[match[1]])
        return match[0][0] if match[0] in ("{{", "}}") else match[0]

    return _TOKEN.sub(replace, text)
