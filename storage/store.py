"""The database, as an event loop uses it: reads and writes run in threads, and writes share commits."""

import asyncio
import queue
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from storage import database
from storage.errors import Unavailable

T = TypeVar("T")
_Write = tuple[Callable[[], Any], "asyncio.Future[Any]"]
_GROUP = 200  # the most writes in one commit, so that the pipeline gets its turn


class Store:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._writes: queue.SimpleQueue[_Write | None] = queue.SimpleQueue()
        self._readers = ThreadPoolExecutor(3, "reader")
        self._writer = threading.Thread(target=self._write_groups, name="writer", daemon=True)
        self._writer.start()

    def read(self, query: Callable[[], T]) -> "asyncio.Future[T]":
        return self._loop.run_in_executor(self._readers, database.read, query)

    def write(self, change: Callable[[], T]) -> "asyncio.Future[T]":
        """Resolves once the change is committed. If it raises, only its own writes are undone."""
        future: asyncio.Future[T] = self._loop.create_future()
        self._writes.put((change, future))
        return future

    async def close(self) -> None:
        self._writes.put(None)
        await asyncio.to_thread(self._writer.join)
        await asyncio.to_thread(self._readers.shutdown)

    def _write_groups(self) -> None:
        closing = False
        while not closing:
            waiting = [self._writes.get()]
            while len(waiting) < _GROUP and not self._writes.empty():
                waiting.append(self._writes.get())
            closing = None in waiting
            if group := [write for write in waiting if write]:
                self._loop.call_soon_threadsafe(_resolve, group, _commit(group))
        database.disconnect()


def _commit(group: list[_Write]) -> list[tuple[Any, Exception | None]]:
    results: list[tuple[Any, Exception | None]] = []
    try:
        with database.transaction(patience=2):
            for change, _ in group:
                try:
                    with database.transaction():
                        results.append((change(), None))
                except Unavailable:
                    raise
                except Exception as error:
                    results.append((None, error))
    except Exception as error:
        return [(None, error)] * len(group)
    return results


def _resolve(group: list[_Write], results: list[tuple[Any, Exception | None]]) -> None:
    for (_, future), (result, error) in zip(group, results, strict=True):
        if future.cancelled():
            continue
        if error:
            future.set_exception(error)
        else:
            future.set_result(result)
