"""Runs a call that may hang in a thread that nothing waits for, and cancels asyncio tasks."""

import asyncio
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


def start_daemon_thread(name: str, work: Callable[[], T]) -> Future[T]:
    """Start a call in a thread that the process does not wait for, and return its future result."""
    done: Future[T] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(work())
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return done


def in_daemon_thread(name: str, work: Callable[[], T]) -> asyncio.Future[T]:
    """Run a call in a thread of its own, and return a future to await.

    Unlike with `asyncio.to_thread`, a call that hangs delays no other call, and not the process's exit.
    """
    return asyncio.wrap_future(start_daemon_thread(name, work))


async def cancel_all(tasks: Iterable[asyncio.Future[Any]]) -> None:
    """Cancel the tasks, and wait until they have ended. What they raise is dropped."""
    running = list(tasks)
    for task in running:
        task.cancel()
    await asyncio.gather(*running, return_exceptions=True)
