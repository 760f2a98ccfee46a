"""Reads the numbers by which a command picks some of a task's items."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from bot.commands.parser import bare
from scheduler.reasons import Refusal
from storage.models import Task

T = TypeVar("T")
_NUMBERS = re.compile(r"#?([0-9]{1,9})(?:[-~]([0-9]{1,9}))?")


class Range(NamedTuple):
    first: int
    last: int
    typed: str


def read_ranges(task: Task, words: Sequence[str], refusal: str = "task.not_a_number") -> list[Range]:
    """Read `1 3`, `1,3` or `1-3`, sorted. `refusal` is the code for a word that is no number."""
    ranges = []
    for word in re.findall(r"[^\s,、]+", " ".join(words)):
        numbers = _NUMBERS.fullmatch(bare(word))
        if not numbers:
            raise Refusal(refusal, task=task.label, n=word[:30])
        ranges.append(Range(int(numbers[1]), int(numbers[2] or numbers[1]), word))
    return sorted(ranges)


def pick(
    task: Task,
    rows: Sequence[T],
    numbers: Sequence[int],
    ranges: Sequence[Range],
    refusal: str = "task.no_such_item",
) -> list[T]:
    """Return the rows whose sorted numbers lie in the ranges. Refuses a range that holds none."""
    picked: list[T] = []
    taken_up_to = 0  # so that ranges which overlap give each row once
    for first, last, typed in ranges:
        start, end = bisect_left(numbers, first), bisect_right(numbers, last)
        if start >= end:
            raise Refusal(refusal, task=task.label, n=typed)
        picked += rows[max(start, taken_up_to) : end]
        taken_up_to = max(taken_up_to, end)
    return picked
