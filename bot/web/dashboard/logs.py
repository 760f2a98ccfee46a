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
    is_continued: bool  # an earlier segment of the same attempt is listed below it


def log_of(output: str | None, last_lines: int | None = None) -> Log:
    """Return the whole output, or only its last lines.

    A progress bar redraws its line after a carriage return. As on a terminal, only its last state is shown.
    """
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in (output or "").rstrip().split("\n")]
    whole = "\n".join(lines)
    end = "\n".join(lines[-last_lines:])[-_LONGEST_EXCERPT:] if last_lines else whole
    return Log(printable(end), is_cut=len(end) < len(whole))


def with_logs(found: list[tuple[Attempt, Item | None]], last_lines: int | None = None) -> list[ShownAttempt]:
    """Add its log to each of these stored attempts, which come newest first."""
    shown = []
    for index, (attempt, item) in enumerate(found):
        is_continued = item is not None and continues(item, attempt.number, found[index + 1 :])
        shown.append(ShownAttempt(attempt, item, log_of(attempt.output, last_lines), is_continued))
    return shown


def continues(item: Item, number: int, earlier: list[tuple[Attempt, Item | None]]) -> bool:
    """Tell whether a segment of the item's attempt with this number has succeeded earlier.

    Each segment is stored by itself, and the number goes up only after a failure.
    """
    return any(
        each.item_id == item.id and each.number == number and not (each.reason or each.stopped)
        for each, _ in earlier
    )
