"""The worker's thread. It waits for reports, commits them with the next claims, and starts those."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from scheduler.config import Catalog
from scheduler.executor.protocol import HeartbeatReport, Report
from scheduler.executor.spec import ExecutionSpec
from scheduler.lifecycle import failures, waits
from scheduler.lifecycle.resources import MissingResources
from scheduler.lifecycle.stage_context import StageContext
from scheduler.log import log, log_bug
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.worker import cleanup, leases, rescue
from scheduler.worker.attempt import RunningAttempt
from scheduler.worker.commit_batch import CommitBatch
from scheduler.worker.fair_choice import Capacity
from scheduler.worker.pool import SupervisorPool
from storage import task_inputs, tasks, workers
from storage.db import database, signals
from storage.db.errors import Gone, Unavailable
from storage.queries import progress, work
from storage.states import NEVER, Stage

_TIME_SLICE = 0.1  # how long quick items may follow one another before the jobs take turns again
_TIME_ALONE = 0.5  # the same, while no other task is ready
_STORE_HEARTBEATS = 2  # seconds between storing them, or fewer if `heartbeat_interval` says so
_SHARE_FOR = 0.5  # what the other machines have not taken in this time, we take after all
_OUTAGE = 3  # a database that fails for this long is worth an alert
_LAST_KILL = 5  # after the drain, for steps to die in


@dataclass(frozen=True)
class WorkerSettings:
    role: str = "serve"  # or worker, or run
    slots: int = 4
    spare_slots: int = 2
    lease: float = 15
    job_id: int | None = None  # only this job's tasks
    resources: Mapping[str, int] = field(default_factory=dict, kw_only=True)  # this machine's own
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)
    step_environ: Mapping[str, str] = field(default_factory=dict, repr=False)


class WorkerLoop:
    """Runs all of a process's attempts from one thread. In it, `tick` is a time by the monotonic clock."""

    def __init__(
        self,
        settings: WorkerSettings,
        catalog: Callable[[], Catalog],
        on_outage: Callable[[Reason, float], None] | None = None,
    ) -> None:
        """`on_outage` is called for each commit that fails in an outage, with the tick at which it began."""
        self.id = os.urandom(6).hex()
        self._settings, self._catalog, self._on_outage = settings, catalog, on_outage
        self._capacity = Capacity(
            self.id,
            settings.slots,
            settings.spare_slots,
            settings.job_id,
            leases.machine(),
            settings.resources,
        )
        # With SQLite the wait is short, so that supervisors' leases are renewed while the file is locked. On
        # PostgreSQL another of our threads may be waiting for another machine's commit, which is no outage.
        self._lock_timeout = settings.lease if database.dialect().is_server else min(0.5, settings.lease / 10)
        self._renewals = leases.Renewals(settings.lease)
        self._missing_resources = MissingResources(grace=settings.lease)
        # A supervisor's lease is renewed with ours, every quarter, and runs out before ours does.
        self._pool = SupervisorPool(self.id, 0.6 * settings.lease, catalog().home / "tmp", self._load_spec)
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)
        self._running: set[RunningAttempt] = set()
        self._reports: list[tuple[RunningAttempt, Report]] = []  # received, and not yet committed
        self._to_advance: set[int] = set()
        self._has_news = True
        self._next_wake = NEVER
        self._clock_went_back = True  # as far as we know at the start
        self._outage_logged = False
        self._commit_failed = False  # by a bug, and none has succeeded since
        self._environ = self._newest_environ = settings.environ
        self._wall_offset = time.time() - time.monotonic()
        # The rest are ticks.
        self._looped_at = time.monotonic()
        self._next_rescue = self._next_renewal = self._slice_ends = 0.0
        self._share_until = self._drain_ends = self._failing_since = NEVER

    def start(self) -> None:
        with database.transaction():
            self._pool.claims_end = self._renew_lease()
        self._thread.start()

    def stop(self, drain: float) -> None:
        """Let running attempts finish for `drain` seconds, then stop them and hand their items back."""
        self._drain_ends = min(self._drain_ends, time.monotonic() + drain)
        self._wake()
        if self._thread.is_alive():
            self._thread.join()

    def use_environ(self, environ: Mapping[str, str]) -> None:
        """Give these values for `${KEY}` to every attempt from now on. Any thread may call this."""
        self._newest_environ = environ

    def has_ended(self) -> bool:
        return not self._thread.is_alive()

    def is_alive(self) -> bool:
        is_looping = time.monotonic() - self._looped_at < max(self._settings.lease, 5)
        return is_looping and not self._commit_failed and not self.has_ended()

    def database_works(self) -> bool:
        return time.monotonic() - self._failing_since < _OUTAGE

    @property
    def _is_draining(self) -> bool:
        return self._drain_ends != NEVER

    def _wake(self) -> None:
        self._has_news = True
        self._pool.wake()

    def _run(self) -> None:
        try:
            self._loop_until_drained()
        finally:
            self._pool.close()
            with suppress(Unavailable), database.transaction(lock_timeout=2):
                self._hand_everything_back()
            database.disconnect()

    def _loop_until_drained(self) -> None:
        with signals.listening("work", self._wake), cleanup.removing_discarded_folders():
            while not self._is_draining or (
                self._running and time.monotonic() < self._drain_ends + _LAST_KILL
            ):
                try:
                    self._loop_once()
                except Exception:
                    log_bug("the worker's commit failed")
                    self._has_news = self._commit_failed = True
                    time.sleep(1)

    def _loop_once(self) -> None:
        """Wait for the supervisors' reports or a timer, commit what is due, and start what was claimed.

        If fingerprints and finished items are the only news, a short commit stores them and claims the
        items' successors. All else takes the full commit.
        """
        for attempt, report in self._pool.collect(self._poll_timeout()):
            if report["kind"] == "beat":
                self._note_heartbeat(attempt, report)
            else:
                self._reports.append((attempt, report))
        tick, now = time.monotonic(), time.time()
        self._looped_at = tick
        self._notice_clock_jump(tick, now)
        if tick >= self._drain_ends:
            for attempt in self._running:
                self._pool.stop(attempt)
        if tick >= self._next_renewal and not database.dialect().is_server:
            self._renew_supervisors(tick)  # while SQLite is locked or full, nobody can take our items either

        is_due = now >= self._next_wake or tick >= min(self._next_rescue, self._share_until)
        needs_full_commit = self._has_news or self._to_advance or is_due
        if not (needs_full_commit or self._reports):
            return
        try:
            batch = None if needs_full_commit else self._commit_if_routine(tick, now)
            batch = batch or self._commit_in_full(tick, now)
        except Unavailable as error:
            self._note_outage(error, tick)
        else:
            self._act_on(batch)

    def _poll_timeout(self) -> float:
        if self._failing_since != NEVER:
            return 0.2
        if self._has_news or self._to_advance:
            return 0
        tick = time.monotonic()
        soonest = min(self._next_rescue, self._share_until, tick + self._next_wake - time.time())
        return min(max(soonest - tick, 0), 0.1 if self._is_draining else 1)

    def _notice_clock_jump(self, tick: float, now: float) -> None:
        """Detect that the machine has slept or that its clock was changed, and then run a rescue at once."""
        jump, self._wall_offset = now - tick - self._wall_offset, now - tick
        if abs(jump) > 1:
            self._renewals.note_gap()
            self._next_rescue = 0
        self._clock_went_back |= jump < -1

    def _note_heartbeat(self, attempt: RunningAttempt, report: HeartbeatReport) -> None:
        attempt.unstored |= {key: value for key, value in report.items() if key != "kind"}
        if "step" in report:
            attempt.step, self._has_news = report["step"], True
        options = attempt.context.snapshot.options
        interval = min(_STORE_HEARTBEATS, options.heartbeat_interval / 2, options.heartbeat_timeout / 6)
        if time.monotonic() - attempt.stored_at >= interval:
            self._has_news = True

    def _commit_if_routine(self, tick: float, now: float) -> CommitBatch | None:
        """Make the short commit, if every report is a fingerprint or a success whose slot its task keeps."""
        if tick >= self._slice_ends or self._is_draining:
            return None
        done, staged, fingerprinted = [], [], []
        for attempt, report in self._reports:
            context = attempt.context
            if context.stage is not Stage.STEPS or context.is_pipeline or attempt.on_spare_slot:
                return None
            if report["kind"] == "fingerprint":
                fingerprinted.append((attempt, report))
            elif report["kind"] == "staged":
                staged.append((attempt, report))
            elif report["kind"] == "end" and report["outcome"] == "done":
                done.append((attempt, report))
            else:
                return None
        batch = CommitBatch(self._capacity, self._catalog(), now)
        # Fingerprints need the lock to themselves, or two machines could each miss the other's duplicate.
        shared = not any(attempt.context.takes_fingerprints for attempt, _ in self._reports)
        # The result of an item with files is on disk already, in the commit that reserved their names.
        durable = bool(staged) or any("files" not in report for _, report in done)
        with database.transaction(self._lock_timeout, shared=shared, durable=durable):
            batch.complete_and_claim_next(done, staged)
            batch.check_contents(fingerprinted)
        return batch

    def _commit_in_full(self, tick: float, now: float) -> CommitBatch:
        """Store all reports, rescue and advance what is due, and let the jobs take turns at the slots."""
        self._has_news = False
        rescuing = tick >= self._next_rescue
        dead = database.read(partial(rescue.stop_dead_workers, self.id, self._renewals)) if rescuing else []
        with_activity = [attempt for attempt in self._running if attempt.unstored]
        with database.transaction(self._lock_timeout):
            # The catalog is taken under the lock, so that it is no older than any task that we may open.
            batch = CommitBatch(self._capacity, self._catalog(), now, set(self._to_advance))
            for attempt in with_activity:
                batch.store_activity(attempt)
            batch.store_reports(self._reports)
            if rescuing:
                rescue.tell_of_return(self.id, self._settings.role, now)
                claims_end = self._renew_lease()
                my_claims = {(attempt.claim.id, attempt.claim.token) for attempt in self._running}
                rescue.rescue_orphans(self.id, self._settings.role, dead, my_claims, now)
                self._missing_resources.check(batch.catalog, now)
            if self._clock_went_back:
                waits.correct_after_clock_set_back(now)
            batch.advance_tasks()
            share = tick < self._share_until and self._settings.job_id is None
            batch.fill_slots(self._running, claim=not self._is_draining, share=share)
            next_wake = work.next_wake(self._settings.job_id)
            is_alone = bool(self._running) and len(work.ready_tasks(now, self._settings.job_id, 2)) < 2

        for attempt in with_activity:
            attempt.unstored, attempt.stored_at = {}, tick
        self._clock_went_back = False
        self._next_wake = NEVER if next_wake is None else next_wake
        self._share_until = min(self._share_until, tick + _SHARE_FOR) if batch.left_for_others else NEVER
        slice_ends = time.monotonic() + (_TIME_ALONE if is_alone else _TIME_SLICE)
        # A commit that had no slot to give was nobody's turn, and must not keep the others waiting longer.
        self._slice_ends = slice_ends if is_alone or batch.to_start else min(slice_ends, self._slice_ends)
        if rescuing:
            self._next_rescue = tick + min(self._settings.lease / 4, 5)
            self._pool.claims_end = claims_end
            self._renew_supervisors(tick)
            self._pool.close_idle()
            if self._renewals.are_steady():  # else they may only have been frozen along with us
                self._pool.kill_frozen(silent_since=tick - max(self._settings.lease, 3))
        return batch

    def _act_on(self, batch: CommitBatch) -> None:
        """Do what a batch asks for, now that it is committed."""
        for attempt, report in self._reports:
            if report["kind"] == "end":
                self._running.discard(attempt)
        self._reports, self._to_advance = [], batch.to_advance
        self._commit_failed = False
        if self._environ is not self._newest_environ:
            self._environ = self._newest_environ
            self._pool.forget_specs()
        for attempt in batch.to_start:
            self._running.add(attempt)
            if attempt.previous:
                attempt.previous.attempt.claim.replaced_at = batch.now
            self._pool.start(attempt)
        for publication in batch.to_publish:
            self._pool.publish(publication)
        for attempt in batch.to_stop:
            self._pool.stop(attempt)
        for attempt in batch.to_proceed:
            if not attempt.stopping:
                self._pool.proceed(attempt)
        for unchecked in batch.to_check[:1]:  # one at a time, since each may take long
            with suppress(Refusal):  # opening the task reports it
                batch.catalog.snapshot(unchecked.skill, unchecked.params)
        if self._outage_logged:
            log("the database works again")
        self._failing_since, self._outage_logged = NEVER, False

    def _load_spec(self, context: StageContext) -> ExecutionSpec:
        given = database.read(partial(task_inputs.load, context.task.id))
        return context.build_spec(given, self._environ, self._settings.step_environ)

    def _renew_lease(self) -> float:
        """Extend the stored lease, and return the tick until which no other machine can take our items.

        It counts from before the write: over a bad link, word of the commit may come when the lease is over.
        """
        settings, tick = self._settings, time.monotonic()
        about = {"machine": leases.machine(), "pid": os.getpid(), "started_at": time.time()}
        workers.renew(
            self.id,
            settings.lease,
            role=settings.role,
            slots=settings.slots,
            resources=dict(settings.resources),
            **about,
        )
        database.on_commit(self._renewals.note_renewal)
        return tick + settings.lease if database.dialect().is_server else NEVER

    def _renew_supervisors(self, tick: float) -> None:
        self._next_renewal = tick + self._settings.lease / 4
        self._pool.renew_leases()

    def _hand_everything_back(self) -> None:
        mine = [item for item in work.claimed_items() if item.worker == self.id]
        failures.hand_back(progress.by_ids([item.id for item in mine]))
        for task_id in {item.task_id for item in mine} | self._to_advance:
            tasks.wake(tasks.get(task_id))
        workers.drop(self.id)

    def _note_outage(self, error: Unavailable, tick: float) -> None:
        """Keep the reports for the next try, and tell people once the database has failed for a while."""
        self._has_news, self._failing_since = True, min(self._failing_since, tick)
        if self.database_works():
            return
        if not self._outage_logged:
            self._outage_logged = True
            log("the database cannot be written", "error", cause=str(error))
        if self._on_outage:
            outage = make_reason("reason.database", cause=str(error), at=time.time())
            self._on_outage(error.reason if isinstance(error, Gone) else outage, tick)
