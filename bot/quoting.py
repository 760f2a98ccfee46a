"""Writes the value of a `key=value` pair so that the parser of commands reads it back unchanged."""

import re

QUOTES = "\"'`“”‘’「」『』＂＇"
# Each opening quote, with the signs that close it. We write the first of those, and prefer the first quotes.
CLOSERS = {'"': '"”', "「": "」", "'": "'’", "＂": "＂", "“": '”"“', "”": "”", "‘": "’'", "`": "`"}
CODE_FENCE = "```"  # the parser drops it, even inside quotes
# A comma or a semicolon at the end would be taken to part this pair from the next.
_NEEDS_QUOTES = re.compile(rf"[=＝\n{QUOTES}]|[,;，；]$")


def in_quotes(value: str) -> str | None:
    """Return a value in quotes that it does not hold, or None if no quotes can keep it whole."""
    if CODE_FENCE in value:
        return None
    for opening, closers in CLOSERS.items():
        if not any(closer in value for closer in closers):
            return f"{opening}{value}{closers[0]}"
    return None


def quoted_if_needed(value: str) -> str | None:
    """Return a value as it is, or as `in_quotes` gives it if it would be misread without quotes."""
    if value == value.strip() and not _NEEDS_QUOTES.search(value):
        return value
    return in_quotes(value)
