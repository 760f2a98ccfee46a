"""Threads for the worker's own file work, which takes time and can hang on a dead share."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from scheduler.executor.protocol import EndReport, FailedReport, InterruptedReport
from scheduler.log import log_bug
from scheduler.reasons import make_reason
from scheduler.worker.attempt import RunningAttempt
from storage.db import database
from storage.db.errors import Unavailable

T = TypeVar("T")
SHORTEST_TIMEOUT = 60  # a sync on a slow disk shows no life for longer than a small `heartbeat_timeout`
_STOP_TIMEOUT = 3  # after `cancel`, or at the end of a drain


class Abandoned(Exception):
    """The worker no longer waits for this thread."""


class ThreadDatabase:
    """The database as one attempt's thread uses it: a call outlasts an outage, so that no result is lost."""

    def __init__(self, attempt: RunningAttempt, is_wanted: Callable[[], bool]) -> None:
        self._attempt, self._is_wanted = attempt, is_wanted

    def read(self, query: Callable[[], T]) -> T:
        while self._is_wanted():
            self._attempt.active_at = time.monotonic()
            try:
                with database.guarded():
                    return query()
            except Unavailable:
                time.sleep(0.2)
        raise Abandoned

    def write(self, change: Callable[[], T]) -> T:
        def in_transaction() -> T:
            with database.transaction():
                return change()

        return self.read(in_transaction)


Work = Callable[[ThreadDatabase], EndReport]


class BackgroundWork:
    """Runs the end of an attempt in a thread. Its methods belong to the worker's thread.

    A thread that hangs cannot be killed. Its attempt is ended without it, and other work gets a new thread.
    """

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._waiting: queue.SimpleQueue[tuple[RunningAttempt, Work] | None] = queue.SimpleQueue()
        self._idle_threads = threading.Semaphore(0)
        self._threads = 0
        self._active: set[RunningAttempt] = set()
        self._finished: deque[tuple[RunningAttempt, EndReport]] = deque()

    def submit(self, attempt: RunningAttempt, work: Work) -> None:
        attempt.active_at = time.monotonic()
        self._active.add(attempt)
        self._waiting.put((attempt, work))
        if not self._idle_threads.acquire(blocking=False):
            self._threads += 1
            threading.Thread(target=self._serve, name="background", daemon=True).start()

    def collect(self) -> list[tuple[RunningAttempt, EndReport]]:
        """Return the reports of the work that has finished or timed out since the last call."""
        if not self._active:
            self._finished.clear()
            return []
        finished = dict(self._finished.popleft() for _ in range(len(self._finished)))
        reports = []
        for attempt in list(self._active):
            if report := finished.get(attempt) or report_if_hung(attempt):
                self._active.remove(attempt)
                reports.append((attempt, report))
        return reports

    def close(self) -> None:
        self._active.clear()
        for _ in range(self._threads):
            self._waiting.put(None)

    def _serve(self) -> None:
        while submitted := self._waiting.get():
            self._run(*submitted)
            del submitted  # which may hold a large snapshot
            self._idle_threads.release()
            self._wake()
        database.disconnect()

    def _run(self, attempt: RunningAttempt, work: Work) -> None:
        try:
            report = work(ThreadDatabase(attempt, lambda: attempt in self._active))
        except Abandoned:
            return
        except Exception as error:
            log_bug("background work failed")
            report = failure("reason.internal", error=type(error).__name__)
        self._finished.append((attempt, report))


def failure(code: str, **data: object) -> FailedReport:
    return FailedReport(kind="end", outcome="failed", reason=make_reason(code, **data))


def report_if_hung(attempt: RunningAttempt) -> EndReport | None:
    """Return the attempt's last report if its file work has shown no progress for too long."""
    silence = time.monotonic() - attempt.active_at
    if attempt.stopping and silence > _STOP_TIMEOUT:
        return InterruptedReport(kind="end", outcome="stopped")
    timeout = max(attempt.context.snapshot.options.heartbeat_timeout, SHORTEST_TIMEOUT)
    if silence > timeout:
        return failure("reason.files_hang", timeout=timeout)
    return None
