"""`{name}` in a step's text. `{{` and `}}` are plain braces, and `${NAME}` is never a placeholder."""

import re
from collections.abc import Callable, Mapping

EVERYWHERE = frozenset(
    {"item", "name", "stem", "out", "work", "job", "task", "batch", "date", "stdout", "payload"}
)
_ALONE = {f"{{{name}}}": name for name in EVERYWHERE}
IN_AFTER = frozenset({"total", "done", "skipped", "failed"})
PREVIOUS_OUTPUT = "{stdout}"  # as the whole of a step's `stdin`, this is filled too
VARIABLE = re.compile(r"\$\{(\w+)\}")
_TOKEN = re.compile(r"\$\{\w+\}|\{\{|\}\}|\{([^\W\d][\w-]*)\}")

DUE_TIME = ":due"  # the key of the value, in ISO 8601, from which other days and forms of `{date}` are made
# The offset's number and unit, and a format of up to 64 parts, of which one at least is a directive.
_DIRECTIVE = "%-?[aAbBcCdDeFgGhHIjklmMpRsSTuUVwWxXyYzZ]"
_DATE_FORM = (
    rf"date(?:([-+][0-9]{{1,4}})([dw]))?(?::((?=[^{{}}]{{0,64}}%)(?:{_DIRECTIVE}|%%|[^{{}}%\0]){{1,64}}))?"
)
_DATE = re.compile(_DATE_FORM)
_TOKEN_OR_DATE = re.compile(rf"{_TOKEN.pattern}|\{{({_DATE_FORM})\}}")


def names(text: str) -> set[str]:
    """Return the names of the placeholders in a text."""
    return set(_TOKEN.findall(text)) - {""}


def fill(text: str, values: Mapping[str, str], encode: Callable[[str], str] = str) -> str:
    """Replace placeholders by their values, each passed through `encode`. An unknown name is left as it is.

    There is one pass, so a value that looks like a placeholder stays text.
    """
    if "{" not in text and "}" not in text:
        return text
    if (name := _ALONE.get(text)) and name in values:  # as most arguments are, which spares the search
        return encode(values[name])

    def replace(match: re.Match[str]) -> str:
        if match[1] in values:
            return encode(values[match[1]])
        if DUE_TIME in values and (form := _DATE.fullmatch(match[1] or match[2] or "")):
            return encode(_other_date(values[DUE_TIME], *form.groups()))
        return match[0][0] if match[0] in ("{{", "}}") else match[0]

    return (_TOKEN_OR_DATE if DUE_TIME in values else _TOKEN).sub(replace, text)


def is_date(name: str) -> bool:
    """Tell whether this is a form of `date`, such as `date-1d` or `date:%Y%m%d`."""
    return _DATE.fullmatch(name) is not None


def escape_date_formats(text: str) -> str:
    """Return a text in which `fill` leaves `{date:%Y}` and `{date+1d}` as they are."""
    return _TOKEN_OR_DATE.sub(lambda match: f"{{{match[0]}}}" if match[2] else match[0], text)


def _other_date(due_time: str, offset: str | None, unit: str | None, form: str | None) -> str:
    from datetime import datetime, timedelta  # a supervisor starts sooner without it

    days = int(offset or 0) * (7 if unit == "w" else 1)
    return (datetime.fromisoformat(due_time) + timedelta(days)).strftime(form or "%Y-%m-%d")
