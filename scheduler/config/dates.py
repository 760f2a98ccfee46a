"""Checks the date placeholders, such as `{date-1d:%Y%m%d}`.

Release 0.1.0 passed braces with a colon or a plus sign on as text. So a file that has such a text must go
on loading, and a mistake in one is a warning. Only a form that 0.1.0 refused is refused.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from scheduler import placeholders

_LOOKS_LIKE_A_DATE = re.compile(
    r"\{\{|\$\{|\{(date ?(?:[-+] ?[0-9][^{}]*|: ?(?:[^{}]*%|[yYmMdDhH]{2})[^{}]*))\}"
)
_F_STRING = re.compile(r"""(?<![\w%'"-])(?:[fF][rR]?|[rR][fF])["']|\.format\(""")


def seeming_dates(text: str) -> list[str]:
    """Return what stands between the braces of each text that seems meant as another day or form."""
    return [form for form in _LOOKS_LIKE_A_DATE.findall(text) if form]


def texts_in(value: Any) -> Iterator[str]:
    """Yield every string in a value of lists and tables."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts_in(each)


def is_meant_as_date(name: str) -> bool:
    """Tell whether an unknown placeholder is an attempt at another day."""
    return bool(re.fullmatch(r"(?i)date-[0-9]\w*|yesterday|today|tomorrow|昨天|今天|日期", name))


def kept_in_code(argv: Sequence[str], scripts: Sequence[str]) -> list[str]:
    """Return a command in which date formats that are a program's own stay text.

    Those are the ones in `scripts`, which a shell reads, and in Python code such as `f"{date:%Y}"`.
    """
    return [
        placeholders.escape_date_formats(each) if each in scripts or _F_STRING.search(each) else each
        for each in argv
    ]
