"""The file that a source lists its items in: one JSON `[item, stamp]` a line."""

import codecs
import os
from collections.abc import Callable
from json.encoder import encode_basestring_ascii
from typing import Self

from scheduler.executor.failure import Failed

MAX_ITEMS = 2_000_000
MAX_ITEM_BYTES = 8192


class Spool:
    """Writes items to a spool file in chunks, and enforces the limits on their number and length."""

    def __init__(self, path: str, hide_secrets: Callable[[str], str] = str) -> None:
        self._hide_secrets = hide_secrets
        self._path = path
        self._count = 0
        self._lines: list[str] = []
        self._unfinished = b""
        self._write("w")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self.add_lines(b"\n")
            self._write("a")

    def add(self, item: str, stamp: str = "") -> None:
        """Add one item, with its stamp if it is a file."""
        self._count += 1
        if self._count > MAX_ITEMS:
            raise Failed("step.too_many_items", final=True, most=MAX_ITEMS)
        if len(item) > MAX_ITEM_BYTES // 4 and len(item.encode("utf-8", "replace")) > MAX_ITEM_BYTES:
            raise Failed("step.item_too_long", final=True, number=self._count, most=MAX_ITEM_BYTES)
        self._lines.append(f'[{encode_basestring_ascii(item)},"{stamp}"]\n')
        if len(self._lines) >= 1000:
            self._write("a")

    def add_lines(self, chunk: bytes) -> None:
        """Add each complete, non-blank line in the next chunk of a command's output as an item."""
        *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
        for line in lines:
            line = line.removeprefix(codecs.BOM_UTF8).rstrip(b"\r")
            if line.strip():
                self.add(self._hide_secrets(os.fsdecode(line)))
        if len(self._unfinished) > 2 * MAX_ITEM_BYTES:
            raise Failed("step.item_too_long", final=True, number=self._count + 1, most=MAX_ITEM_BYTES)

    def _write(self, mode: str) -> None:
        try:
            with open(self._path, mode, encoding="ascii") as file:
                file.write("".join(self._lines))
        except OSError as error:
            raise Failed("step.file_error", path=self._path, error=error.strerror) from None
        self._lines.clear()
