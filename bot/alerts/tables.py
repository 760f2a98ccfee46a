"""Reads the start of a CSV file as a table that fits in a chat message."""

import csv
import io
import json
from dataclasses import dataclass

from bot.locales import printable
from scheduler.config.files import MAX_BYTES, decode_file
from scheduler.reasons import Refusal

ENDINGS = (".csv", ".tsv")
MOST_TABLES = 5  # in one message, which is Feishu's limit
ROOM = 10_000  # bytes of JSON for all of a message's tables; a card has 18,000
MOST_ROWS = 50
MOST_COLUMNS = 20
LONGEST_CELL = 100  # characters
_CELL_OVERHEAD = 16


@dataclass(frozen=True)
class TablePreview:
    rows: list[list[str]]  # equally long, with the heading first
    total: int  # rows in the file, without the heading
    is_whole: bool  # no row, column or part of a cell is left out

    @property
    def text(self) -> str:
        return "\n".join(" | ".join(row) for row in self.rows)


def read_table(path: str, room: int) -> TablePreview | None:
    """Return as much of the file as fits in `room` bytes, or None if it is no table that we can show.

    The separator is the comma, tab or semicolon, whichever gives the first line the most columns.
    """
    with open(path, "rb") as file:
        raw = file.read(MAX_BYTES + 1)
    try:
        text = decode_file(raw, path).text.lstrip("\n")
        separator = max(",\t;", key=lambda each: len(next(csv.reader(io.StringIO(text), delimiter=each), ())))
        kept: list[list[str]] = []
        count = 0
        for row in csv.reader(io.StringIO(text), delimiter=separator, strict=True):
            if any(cell.strip() for cell in row):
                count += 1
                if len(kept) <= MOST_ROWS:
                    kept.append(row[: MOST_COLUMNS + 1])
    except (Refusal, csv.Error):
        return None
    return _fit(kept, count - 1, room) if kept else None


def _fit(rows: list[list[str]], total: int, room: int) -> TablePreview | None:
    width = min(max(map(len, rows)), MOST_COLUMNS)
    shown: list[list[str]] = []
    is_whole = True
    for row in rows:
        cells = [" ".join(printable(cell).split()) for cell in row]
        if len(cells) > width or any(len(cell) > LONGEST_CELL for cell in cells):
            is_whole = False
        cells = [
            cell if len(cell) <= LONGEST_CELL else cell[: LONGEST_CELL - 1] + "…" for cell in cells[:width]
        ]
        cells += [""] * (width - len(cells))
        room -= sum(len(json.dumps(cell)) + _CELL_OVERHEAD for cell in cells)
        if room < 0:
            break
        shown.append(cells)
    return TablePreview(shown, total, is_whole and len(shown) == total + 1) if shown else None
