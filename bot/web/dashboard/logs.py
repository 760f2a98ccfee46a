"""What an attempt printed, as a page shows it."""

from typing import NamedTuple

from bot.locales import printable
from storage.models import Attempt, Item

_LONGEST_EXCERPT = 8000  # characters


class Log(NamedTuple):
    text: str
    is_cut: bool = False  # it is only the end


class ShownAttempt(NamedTuple):
    attempt: Attempt
    item: Item | None  # None for a monitor's ping
    log: Log


def log_of(output: str | None, last_lines: int | None = None) -> Log:
    """Return the whole output, or only its last lines.

    A progress bar redraws its line after a carriage return. As on a terminal, only its last state is shown.
    """
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in (output or "").rstrip().split("\n")]
    whole = "\n".join(lines)
    end = "\n".join(lines[-last_lines:])[-_LONGEST_EXCERPT:] if last_lines else whole
    return Log(printable(end), is_cut=len(end) < len(whole))


def with_logs(found: list[tuple[Attempt, Item | None]], last_lines: int | None = None) -> list[ShownAttempt]:
    return [ShownAttempt(attempt, item, log_of(attempt.output, last_lines)) for attempt, item in found]
