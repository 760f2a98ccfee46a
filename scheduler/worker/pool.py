"""Executes attempts: gives them to hosts, hears their reports, and runs the chores that follow."""

import os
import selectors
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from scheduler.executor.protocol import Report
from scheduler.executor.service.handle import SupervisorHandle
from scheduler.log import log_bug
from scheduler.reasons import make_reason
from scheduler.worker import listing, publishing
from scheduler.worker.attempt import Running
from storage.db import database
from storage.db.errors import Unavailable

T = TypeVar("T")
_IDLE_HOSTS_LIVE = 60
_LINGER = 0.001


class Crew:
    """All methods but `wake` belong to the worker's thread."""

    def __init__(self, worker: str, host_lease: float, spools: Path, size: int) -> None:
        self._worker, self._host_lease, self._spools = worker, host_lease, spools
        self._selector = selectors.DefaultSelector()
        self._bell, self._bell_pull = os.pipe()
        os.set_blocking(self._bell_pull, False)
        self._selector.register(self._bell, selectors.EVENT_READ)
        self._busy: dict[SupervisorHandle, Running] = {}
        self._idle: list[SupervisorHandle] = []
        self._last_start = self._linger_until = 0.0
        self._chores = ThreadPoolExecutor(size, "chore")
        self._chores_done: deque[tuple[Running, Report]] = deque()
        self._closed = False

    def wake(self) -> None:
        if not self._closed:
            with suppress(OSError):
                os.write(self._bell_pull, b".")

    def start(self, running: Running) -> None:
        if running.claim.publish:  # its steps have run already
            self._chore(running, Report(kind="end", outcome="done"))
            return
        try:
            if running.work.stage == "source":
                self._spools.mkdir(mode=0o700, exist_ok=True)
                running.order["spool"] = str(self._spools / f"{self._worker}-{running.claim.token}")
            host = self._idle.pop() if self._idle else self._hire()
        except OSError as error:  # out of processes, files or memory
            self._chores_done.append((running, _failed("reason.no_host", error=str(error))))
            self.wake()
            return
        self._busy[host], self._last_start = running, running.heard_at
        self._linger_until = running.heard_at + 2 * _LINGER if running.work.is_warm else 0
        host.start(running.work.spec, running.order)

    def proceed(self, running: Running) -> None:
        running.heard_at = time.monotonic()
        for host in self._hosts_of(running):
            host.proceed()

    def stop(self, running: Running) -> None:
        if not running.stopping:
            running.stopping, running.heard_at = True, time.monotonic()
            for host in self._hosts_of(running):
                host.stop()

    def renew(self) -> None:
        for host in self._busy:
            host.renew(self._host_lease)

    def kill_silent(self, since: float) -> None:
        """A host that has said nothing since then is frozen. Its attempt will end as lost."""
        for host, running in self._busy.items():
            if running.heard_at < since:
                host.kill()

    def dismiss_idle(self) -> None:
        if not self._busy and time.monotonic() - self._last_start > _IDLE_HOSTS_LIVE:
            while self._idle:
                self._dismiss(self._idle.pop())

    def listen(self, timeout: float) -> list[tuple[Running, Report]]:
        """Wait for reports. Where items may take no time, wait a moment more, so that they share a commit."""
        reports = self._hear(timeout)
        while reports and self._busy and (left := self._linger_until - time.monotonic()) > 0:
            reports += self._hear(min(left, _LINGER))
        return reports

    def close(self) -> None:
        self._closed = True
        for host in self._busy:
            host.kill()
        for host in [*self._busy, *self._idle]:
            self._dismiss(host)
        self._chores.shutdown(wait=False, cancel_futures=True)
        self._selector.close()
        os.close(self._bell)
        os.close(self._bell_pull)

    def _hear(self, timeout: float) -> list[tuple[Running, Report]]:
        reports = []
        for key, _ in self._selector.select(timeout):
            host: SupervisorHandle | None = key.data
            if host is None:
                os.read(self._bell, 4096)
                continue
            for report in host.read():
                running = self._busy[host]
                running.heard_at = time.monotonic()
                if report["kind"] == "end":
                    del self._busy[host]
                    self._idle.append(host)
                    if "spool" in running.order or "files" in report:
                        self._chore(running, report)
                        continue
                reports.append((running, report))
            if not host.alive:
                self._idle.remove(host)
                self._dismiss(host)
        while self._chores_done:
            reports.append(self._chores_done.popleft())
        return reports

    def _hosts_of(self, running: Running) -> list[SupervisorHandle]:
        return [host for host, its in self._busy.items() if its is running]

    def _hire(self) -> SupervisorHandle:
        host = SupervisorHandle(self._worker, self._host_lease)
        self._selector.register(host.fileno(), selectors.EVENT_READ, host)
        return host

    def _dismiss(self, host: SupervisorHandle) -> None:
        self._selector.unregister(host.fileno())
        host.close()

    def _chore(self, running: Running, report: Report) -> None:
        """Storing a listing and renaming files take time and may hang, so threads do them."""

        def chore() -> None:
            try:
                result = (
                    self._take_in(running, report)
                    if "spool" in running.order
                    else self._publish(running, report)
                )
            except Exception as error:
                log_bug("a chore failed")
                result = _failed("reason.internal", error=type(error).__name__)
            self._chores_done.append((running, result))
            self.wake()

        self._chores.submit(chore)

    def _take_in(self, running: Running, report: Report) -> Report:
        try:
            if report["outcome"] == "done" and not listing.take_in(running, self._write):
                return Report(kind="end", outcome="stopped")
        except (OSError, ValueError) as error:
            return _failed("reason.intake", error=str(error))
        finally:
            Path(running.order["spool"]).unlink(missing_ok=True)
        return report

    def _publish(self, running: Running, report: Report) -> Report:
        try:
            if running.claim.publish or publishing.reserve(running, report, self._write):
                return publishing.rename(running.claim.publish or {})
        except OSError as error:
            return _failed("reason.publish", folder=running.work.snapshot.skill.output, error=error.strerror)
        return Report(kind="end", outcome="stopped")

    def _write(self, change: Callable[[], T]) -> T:
        """Outlasts a database outage, since a result must not be lost to one."""
        while True:
            try:
                with database.transaction():
                    return change()
            except Unavailable:
                if self._closed:
                    raise
                time.sleep(0.2)


def _failed(code: str, **data: object) -> Report:
    return Report(kind="end", outcome="failed", reason=make_reason(code, **data))
