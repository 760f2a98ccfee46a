"""A queue that never makes its producer wait."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from scheduler.log import log, log_bug

T = TypeVar("T")


class BatchQueue(Generic[T]):
    """Hands what is put in to a consumer, in batches, from a thread of its own.

    If the consumer blocks, the newest `limit` entries are kept, and the loss is logged once it goes on.
    The standard library's `QueueListener` takes one record at a time, and waits for ever at the end.
    """

    def __init__(self, name: str, consume: Callable[[list[T]], None], limit: int, gather: float = 0) -> None:
        self._name, self._consume, self._limit, self._gather = name, consume, limit, gather
        self._entries: deque[T] = deque(maxlen=limit)
        self._dropped = 0
        self._has_entries = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def put(self, entries: Sequence[T]) -> None:
        self._dropped += max(len(self._entries) + len(entries) - self._limit, 0)
        self._entries.extend(entries)
        if entries and not self._has_entries.is_set():
            self._has_entries.set()

    def close(self, timeout: float) -> None:
        """Give the consumer this long to take the rest."""
        self._closing = True
        self._has_entries.set()
        self._thread.join(timeout)

    def _run(self) -> None:
        failed_before = False
        while self._entries or not self._closing:
            if not self._closing:
                self._has_entries.wait()
                time.sleep(self._gather)
            self._has_entries.clear()
            batch = [self._entries.popleft() for _ in range(len(self._entries))]
            dropped, self._dropped = self._dropped, 0
            if dropped:
                log("log lines were dropped", "warning", queue=self._name, count=dropped)
            try:
                if batch:
                    self._consume(batch)
                failed_before = False
            except Exception:
                if not failed_before:  # this line comes through here too, and may fail in turn
                    log_bug("log lines could not be written", queue=self._name)
                failed_before = True
