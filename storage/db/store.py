"""The database, as an event loop uses it: reads and writes run in threads, and writes share commits."""

import asyncio
import queue
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from storage.db import database
from storage.db.errors import Unavailable

T = TypeVar("T")
A = TypeVar("A")
_Change = Callable[[list[Any]], Sequence[Any]]
_Write = tuple[_Change, Any, "asyncio.Future[Any]"]
_GROUP = 200  # the most writes in one commit, so that the worker gets its turn


class Store:
    """Three threads that read, and one that writes."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._writes: queue.SimpleQueue[_Write | None] = queue.SimpleQueue()
        self._gathered: list[_Write] = []
        self._readers = ThreadPoolExecutor(3, "reader")
        self._writer: threading.Thread | None = None
        self.start_writer()

    def start_writer(self) -> None:
        """Start the thread that writes, unless it runs. It takes up the writes that are waiting."""
        if self.writer_has_ended():
            self._writer = threading.Thread(target=self._write_groups, name="writer", daemon=True)
            self._writer.start()

    def writer_has_ended(self) -> bool:
        return self._writer is None or not self._writer.is_alive()

    def read(self, query: Callable[[], T]) -> "asyncio.Future[T]":
        """Run a query in a thread, outside any transaction."""
        return self._loop.run_in_executor(self._readers, database.read, query)

    def write(self, change: Callable[[], T]) -> "asyncio.Future[T]":
        """Commit a change, together with others. If it raises, only its own writes are undone."""
        return self.write_together(lambda _: [change()], None)

    def write_together(
        self, change: Callable[[list[A]], Sequence[T | Exception]], argument: A
    ) -> "asyncio.Future[T]":
        """Like `write`, but all the arguments that wait with the same `change` go to it in one call.

        It returns a result or an exception for each, so a burst of webhooks costs a few statements.
        """
        future: asyncio.Future[T] = self._loop.create_future()
        if not self._gathered:
            self._loop.call_soon(self._hand_over)
        self._gathered.append((change, argument, future))
        return future

    def _hand_over(self) -> None:
        """Give the writer all writes of one turn of the loop.

        Woken for the first, it would commit that one alone, and fight the loop for the GIL meanwhile.
        """
        gathered, self._gathered = self._gathered, []
        for write in gathered:
            self._writes.put(write)

    async def close(self) -> None:
        self._hand_over()
        self._writes.put(None)
        if self._writer:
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
                try:
                    self._loop.call_soon_threadsafe(_resolve, _commit(group))
                except BaseException as error:  # the thread ends, and nobody may be left waiting for it
                    failed = {future: Unavailable(repr(error)) for *_, future in group}
                    self._loop.call_soon_threadsafe(_resolve, failed)
                    raise
        database.disconnect()


def _commit(group: list[_Write]) -> dict["asyncio.Future[Any]", Any]:
    """Run the writes in one transaction, and return each one's result or exception."""
    calls: dict[_Change, dict[asyncio.Future[Any], Any]] = defaultdict(dict)
    for change, argument, future in group:
        calls[change][future] = argument
    # A savepoint copies every page that it changes, and a call that is alone has no others to spare.
    is_alone = len(calls) == 1
    results: dict[asyncio.Future[Any], Any] = {}
    try:
        with database.transaction(lock_timeout=2):
            for change, waiting in calls.items():
                arguments = list(waiting.values())
                answers = change(arguments) if is_alone else _call_in_savepoint(change, arguments)
                results.update(zip(waiting, answers, strict=True))
    except Exception as error:
        return {future: error for *_, future in group}
    return results


def _call_in_savepoint(change: _Change, arguments: list[Any]) -> Sequence[Any]:
    """Make a change. If it raises, undo it, and return the exception as the result of each argument."""
    try:
        with database.transaction():
            return change(arguments)
    except Unavailable:
        raise
    except Exception as error:
        return [error] * len(arguments)


def _resolve(results: dict["asyncio.Future[Any]", Any]) -> None:
    for future, result in results.items():
        if future.cancelled():
            continue
        if isinstance(result, Exception):
            future.set_exception(result)
        else:
            future.set_result(result)
