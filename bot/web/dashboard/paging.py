"""Splits a long list into pages, and makes the addresses that lead between them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar
from urllib.parse import urlencode

from bot.web.base import parse_number
from storage.queries.task_pages import Window

T = TypeVar("T")
# The arguments that choose what a page lists, and the key of a task's link.
_KEPT = ("key", "show", "q", "page", "results")


def address(path: str, arguments: Mapping[str, str], **changes: object) -> str:
    """Return a page's address with its present arguments, some of them changed. None leaves one out."""
    query = {name: arguments.get(name) for name in _KEPT} | changes
    text = urlencode({name: value for name, value in query.items() if value}, errors="replace")
    return f"{path}?{text}" if text else path


@dataclass(frozen=True)
class Paging:
    """One page of a list of `total` rows. The query argument `name` chooses it."""

    path: str
    arguments: Mapping[str, str]
    total: int
    size: int
    name: str = "page"

    @property
    def last(self) -> int:
        return max(math.ceil(self.total / self.size), 1)

    @property
    def number(self) -> int:
        """The page that was asked for, or the nearest that exists, since a list may shrink."""
        return min(max(parse_number(self.arguments.get(self.name, "")), 1), self.last)

    @property
    def window(self) -> Window:
        return Window((self.number - 1) * self.size, self.size)

    def page_of(self, rows: list[T]) -> list[T]:
        """Return this page's rows, out of the whole list."""
        return rows[self.window.skip : self.window.skip + self.size]

    def address_of(self, number: int) -> str:
        return address(self.path, self.arguments, **{self.name: number})


def read_page(
    empty: Paging, read: Callable[[Window], list[T]], count: Callable[[], int]
) -> tuple[list[T], Paging]:
    """Return one page of a list that is slow to search, and its paging, which is `empty` with the total.

    A list that fits on one page is searched once, and not counted as well.
    """
    rows = read(Window(0, empty.size + 1))
    paging = replace(empty, total=count() if len(rows) > empty.size else len(rows))
    return (rows[: empty.size] if paging.number == 1 else read(paging.window)), paging
