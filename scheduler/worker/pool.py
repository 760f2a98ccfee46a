"""A worker's supervisor processes: gives them attempts, and collects their reports."""

import math
import os
import select
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

from scheduler.executor.protocol import EndReport, InterruptedReport, PreviousReport, Report, StagedReport
from scheduler.executor.service.handle import SupervisorHandle
from scheduler.executor.spec import ExecutionSpec
from scheduler.lifecycle.stage_context import StageContext
from scheduler.log import log_bug
from scheduler.worker import listing, publishing
from scheduler.worker.attempt import Publication, RunningAttempt
from scheduler.worker.background import BackgroundWork, failure, report_if_hung
from storage.db import database
from storage.db.errors import Unavailable
from storage.states import Stage

_IDLE_LIFE = 60  # seconds without work, after which the supervisors are closed
_LINGER = 0.002  # seconds after the last start, for which a commit may wait for more reports
_QUICK = 0.01  # an attempt that has run for longer than this is not waited for
# A slower item gains little if the next one's supervisor renames its files. A thread stores its `done`
# sooner after the renames, and a crash in between repeats an item whose files have been taken away.
_QUICK_FILES = 0.025


class SupervisorPool:
    """Every method but `wake` belongs to the worker's thread."""

    def __init__(
        self, worker: str, lease: float, spools: Path, load_spec: Callable[[StageContext], ExecutionSpec]
    ) -> None:
        self._worker, self._lease, self._spools, self._load_spec = worker, lease, spools, load_spec
        self._specs: WeakKeyDictionary[StageContext, ExecutionSpec] = WeakKeyDictionary()
        self._pipes = select.poll()
        self._by_pipe: dict[int, SupervisorHandle] = {}
        self._wakeup_read, self._wakeup_write = os.pipe()
        os.set_blocking(self._wakeup_write, False)
        self._pipes.register(self._wakeup_read, select.POLLIN)
        self._busy: dict[SupervisorHandle, RunningAttempt] = {}
        self._idle: list[SupervisorHandle] = []
        self._background = BackgroundWork(self.wake)
        self._never_started: list[tuple[RunningAttempt, Report]] = []
        self._last_start = 0.0
        self._closed = False
        self.claims_end = math.inf  # from then on, by the monotonic clock, others may take the worker's items

    def wake(self) -> None:
        """End a wait in `collect`. Any thread may call this."""
        if not self._closed:
            with suppress(OSError):
                os.write(self._wakeup_write, b".")

    def start(self, attempt: RunningAttempt) -> None:
        """Start an attempt. It never raises: whatever happens, `collect` will return its last report."""
        if attempt.claim.publish:  # its steps have run already
            self._publish_previous(attempt)
            self.publish(Publication(attempt, stored=attempt.claim.publish))
            return
        try:
            self._give_to_supervisor(attempt)
        except OSError as error:  # out of processes, files or memory
            self._end_unstarted(attempt, failure("reason.no_host", error=str(error)))
        except Unavailable:
            self._end_unstarted(attempt, InterruptedReport(kind="end", outcome="stopped"))
        except Exception as error:
            log_bug("an attempt could not start")
            self._end_unstarted(attempt, failure("reason.internal", error=type(error).__name__))

    def publish(self, publication: Publication) -> None:
        """Have a thread publish an attempt's files. Its last report follows."""
        self._background.submit(publication.attempt, partial(publishing.publish, publication))

    def proceed(self, attempt: RunningAttempt) -> None:
        """Let an attempt that has reported its fingerprint go on to its steps."""
        attempt.active_at = time.monotonic()
        if supervisor := self._supervisor_of(attempt):
            supervisor.proceed()

    def stop(self, attempt: RunningAttempt) -> None:
        if attempt.stopping:
            return
        attempt.stopping, attempt.active_at = True, time.monotonic()
        if supervisor := self._supervisor_of(attempt):
            supervisor.stop()

    def renew_leases(self) -> None:
        for supervisor in self._busy:
            supervisor.renew(self._lease, self.claims_end)

    def kill_frozen(self, silent_since: float) -> None:
        """Kill each supervisor that has said nothing since then. Its attempt will end as lost.

        One that is at work is syncing files to a slow disk, and gets as long as a thread would.
        """
        for supervisor, attempt in self._busy.items():
            if attempt.active_at < silent_since and (report_if_hung(attempt) or not supervisor.is_at_work()):
                supervisor.kill()

    def forget_specs(self) -> None:
        """Build the spec of each later attempt anew, since what specs are made from has changed."""
        self._specs.clear()

    def close_idle(self) -> None:
        """Close the supervisors if none has had work for a while."""
        if not self._busy and time.monotonic() - self._last_start > _IDLE_LIFE:
            while self._idle:
                self._close_supervisor(self._idle.pop())

    def collect(self, timeout: float) -> list[tuple[RunningAttempt, Report]]:
        """Wait for reports, and a moment more for attempts that have just started, to share one commit.

        With SQLite it waits for half of them, and the others work while those are committed. A commit to
        a server takes longer than quick items do, so there it waits for all.
        """
        reports = self._poll(timeout)
        while reports and (left := self._last_start + _LINGER - time.monotonic()) > 0:
            just_started = sum(each.active_at > self._last_start - _QUICK for each in self._busy.values())
            if just_started <= (0 if database.dialect().is_server else len(reports)):
                break
            reports += self._poll(left)
        return reports

    def close(self) -> None:
        self._closed = True
        for supervisor in self._busy:
            supervisor.kill()
        for supervisor in [*self._busy, *self._idle]:
            self._close_supervisor(supervisor)
        self._background.close()
        os.close(self._wakeup_read)
        os.close(self._wakeup_write)

    def _give_to_supervisor(self, attempt: RunningAttempt) -> None:
        context = attempt.context
        spec = self._specs.get(context)
        if spec is None:
            spec = self._specs[context] = self._load_spec(context)
        if context.stage is Stage.SOURCE:
            self._spools.mkdir(mode=0o700, exist_ok=True)
            attempt.request["spool"] = str(self._spools / f"{self._worker}-{attempt.claim.token}")
        if attempt.previous and (stored := attempt.previous.stored):
            attempt.request["previous"] = {"staging": stored["from"], "moves": stored["moves"]}
        supervisor = self._idle.pop() if self._idle else self._spawn_supervisor()
        self._busy[supervisor] = attempt
        self._last_start = attempt.active_at = time.monotonic()
        supervisor.start(spec, attempt.request, self.claims_end)

    def _end_unstarted(self, attempt: RunningAttempt, report: EndReport) -> None:
        self._publish_previous(attempt)
        self._never_started.append((attempt, report))
        self.wake()

    def _poll(self, timeout: float) -> list[tuple[RunningAttempt, Report]]:
        reports, self._never_started = self._never_started, []
        for pipe, _ in self._pipes.poll(1000 * timeout):
            supervisor = self._by_pipe.get(pipe)
            if supervisor is None:
                os.read(self._wakeup_read, 4096)
                continue
            for report in supervisor.read():
                attempt = self._busy[supervisor]
                attempt.active_at = time.monotonic()
                if report["kind"] == "end":
                    del self._busy[supervisor]
                    self._idle.append(supervisor)
                    self._publish_previous(attempt)
                    reports += [(attempt, each) for each in self._after_supervisor(attempt, report)]
                elif report["kind"] == "previous":
                    reports += self._after_previous(attempt, report)
                else:
                    reports.append((attempt, report))
            if not supervisor.alive:
                self._idle.remove(supervisor)
                self._close_supervisor(supervisor)
        reports += self._background.collect()
        return reports

    def _publish_previous(self, attempt: RunningAttempt) -> None:
        """Have a thread publish the files of the slot's last item, if no supervisor has or will."""
        if attempt.previous:
            self.publish(attempt.previous)
            attempt.previous = None

    def _after_previous(
        self, attempt: RunningAttempt, report: PreviousReport
    ) -> list[tuple[RunningAttempt, Report]]:
        """Return the last report of the slot's previous attempt, or else leave the rest to a thread."""
        if not report["renamed"]:
            self._publish_previous(attempt)
            return []
        assert attempt.previous and attempt.previous.stored
        previous, stored = attempt.previous.attempt, attempt.previous.stored
        attempt.previous = None
        if report["synced"]:
            return [(previous, stored["report"])]
        self._background.submit(previous, partial(publishing.sync_renamed, stored))
        return []

    def _after_supervisor(self, attempt: RunningAttempt, report: EndReport) -> list[Report]:
        """Return what to commit for a supervisor's last report: nothing, if a thread goes on from there."""
        if report["outcome"] == "done" and time.time() - attempt.claim.started_at > _QUICK_FILES:
            report.pop("inspected", None)
        if "spool" in attempt.request:
            spec = self._specs[attempt.context]
            self._background.submit(attempt, partial(listing.store, attempt, spec, report))
        elif report["outcome"] == "done" and "inspected" in report:
            return [StagedReport(kind="staged", inspected=report.pop("inspected"), result=report)]
        elif report["outcome"] == "done" and ("files" in report or attempt.context.archives):
            self.publish(Publication(attempt, report))
        else:
            return [report]
        return []

    def _supervisor_of(self, attempt: RunningAttempt) -> SupervisorHandle | None:
        return next((supervisor for supervisor, its in self._busy.items() if its is attempt), None)

    def _spawn_supervisor(self) -> SupervisorHandle:
        supervisor = SupervisorHandle(self._worker, self._lease)
        self._by_pipe[supervisor.fileno()] = supervisor
        self._pipes.register(supervisor, select.POLLIN)
        return supervisor

    def _close_supervisor(self, supervisor: SupervisorHandle) -> None:
        self._pipes.unregister(supervisor)
        del self._by_pipe[supervisor.fileno()]
        supervisor.close()
