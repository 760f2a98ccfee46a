"""A process's workers, driven by one thread: hear the hosts, commit one turn, start what it claimed."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from scheduler.config import Catalog
from scheduler.executor.protocol import Report
from scheduler.lifecycle import failures, results
from scheduler.log import log, log_bug
from scheduler.reasons import Reason, make_reason
from scheduler.worker import leases, rescue
from scheduler.worker.attempt import Running, Work
from scheduler.worker.commit_batch import Turn
from scheduler.worker.fair_choice import Puller
from scheduler.worker.pool import Crew
from storage import items, jobs, tasks, workers
from storage.db import database, signals
from storage.db.errors import Unavailable
from storage.db.table import NEVER

_SLICE = 0.1  # how long quick items may follow one another before the jobs take turns again
_STORE_BEATS = 2  # or sooner, if `heartbeat_interval` says so
_OUTAGE = 3  # a database that fails for this long is worth an alert
_TASKS_A_TURN = 50
_DEFINES_WORK = ("stage", "opened_at")
_LAST_KILL = 5  # after the drain, for steps to die in


@dataclass(frozen=True)
class Setup:
    role: str = "serve"  # or worker, or run
    slots: int = 4
    spare_slots: int = 2
    lease: float = 15
    job_id: int | None = None  # only this job's tasks
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)
    step_environ: Mapping[str, str] = field(default_factory=dict, repr=False)


class Worker:
    def __init__(
        self,
        setup: Setup,
        catalog: Callable[[], Catalog],
        on_outage: Callable[[Reason], None] = lambda _: None,
    ) -> None:
        self.id = os.urandom(6).hex()
        self._setup, self._catalog, self._on_outage = setup, catalog, on_outage
        self._puller = Puller(self.id, setup.slots, setup.spare_slots, setup.job_id)
        # A host's lease is renewed with ours, every quarter, and so runs out before ours can be given away.
        self._crew = Crew(self.id, 0.6 * setup.lease, catalog().home / "tmp", setup.slots + setup.spare_slots)
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)
        self._running: set[Running] = set()
        self._reports: list[tuple[Running, Report]] = []  # heard, and not yet committed
        self._touched: set[int] = set()
        self._news = True
        self._next_wake = NEVER
        # The rest are times by the monotonic clock.
        self._looped_at = self._steady_since = time.monotonic()
        self._next_patrol = self._next_renewal = self._slice_ends = 0.0
        self._share_until = self._drain_ends = self._failing_since = NEVER
        self._alerted = False

    def start(self) -> None:
        with database.transaction():
            self._renew_lease()
        self._thread.start()

    def stop(self, drain: float) -> None:
        """Let running attempts finish for `drain` seconds, then stop them and hand their items back."""
        self._drain_ends = min(self._drain_ends, time.monotonic() + drain)
        self._wake()
        self._thread.join()

    def is_alive(self) -> bool:
        return self._thread.is_alive() and time.monotonic() - self._looped_at < max(self._setup.lease, 5)

    def database_works(self) -> bool:
        return time.monotonic() - self._failing_since < _OUTAGE

    def _wake(self) -> None:
        self._news = True
        self._crew.wake()

    def _run(self) -> None:
        with signals.listening("work", self._wake):
            while self._drain_ends == NEVER or (
                self._running and time.monotonic() < self._drain_ends + _LAST_KILL
            ):
                try:
                    self._loop_once()
                except Exception:
                    log_bug("the worker's turn failed")
                    self._news = True
                    time.sleep(1)
        self._crew.close()
        with suppress(Unavailable), database.transaction(lock_timeout=2):
            mine = [held for held in items.running() if held.worker == self.id]
            failures.hand_back(items.by_ids([held.id for held in mine]))
            for task_id in {held.task_id for held in mine} | self._touched:
                tasks.wake(tasks.get(task_id))
            workers.drop(self.id)
        database.disconnect()

    def _loop_once(self) -> None:
        skew = time.time() - time.monotonic()
        for running, report in self._crew.listen(self._patience()):
            if report["kind"] == "beat":
                self._hear_beat(running, report)
            else:
                self._reports.append((running, report))
        tick, now = time.monotonic(), time.time()
        if tick - self._looped_at > self._setup.lease / 2 or abs(now - tick - skew) > 1:
            self._steady_since, self._next_patrol = tick, 0  # we were frozen, or the machine slept
        self._looped_at = tick
        if tick >= self._drain_ends:
            for running in self._running:
                self._crew.stop(running)
        if tick >= self._next_renewal and not database.dialect().shared:
            self._renew_hosts(tick)  # while SQLite is locked or full, nobody can take our items either

        urgent = self._news or self._touched or now >= self._next_wake
        urgent = urgent or tick >= min(self._next_patrol, self._share_until)
        if urgent or self._reports:
            try:
                self._commit(tick, now, swap=not urgent and self._can_swap(tick))
            except Unavailable as error:
                self._sit_out(error, tick)

    def _patience(self) -> float:
        if self._failing_since != NEVER:
            return 0.2
        if self._news or self._touched:
            return 0
        tick = time.monotonic()
        soonest = min(self._next_patrol, self._share_until, tick + self._next_wake - time.time())
        return min(max(soonest - tick, 0), 0.1 if self._drain_ends != NEVER else 1)

    def _hear_beat(self, running: Running, report: Report) -> None:
        running.unstored |= {key: value for key, value in report.items() if key != "kind"}
        options = running.work.snapshot.options
        interval = min(_STORE_BEATS, options.heartbeat_interval / 2, options.heartbeat_timeout / 6)
        self._news |= time.monotonic() - running.stored_at >= interval

    def _can_swap(self, tick: float) -> bool:
        if tick >= self._slice_ends or self._drain_ends != NEVER:
            return False
        return all(
            report.get("outcome") == "done" and running.work.stage == "steps" and not running.spare
            for running, report in self._reports
        )

    def _commit(self, tick: float, now: float, *, swap: bool) -> None:
        turn = Turn(now, touched=set(self._touched))
        with database.transaction(lock_timeout=min(0.5, self._setup.lease / 10), shared=swap):
            if swap:
                turn.swap(self.id, self._reports)
            else:
                self._full_turn(turn, tick)
        self._running -= {running for running, report in self._reports if report["kind"] == "end"}
        self._reports, self._touched = [], turn.touched
        for work, claim, spare in turn.claims:
            running = Running(work, claim, work.order(claim), spare, time.monotonic())
            self._running.add(running)
            self._crew.start(running)
        for running in turn.stop:
            self._crew.stop(running)
        for running in turn.proceed:
            if not running.stopping:
                self._crew.proceed(running)
        if self._alerted:
            log("the database works again")
        self._failing_since, self._alerted = NEVER, False

    def _full_turn(self, turn: Turn, tick: float) -> None:
        self._news = False
        setup, catalog, now = self._setup, self._catalog(), turn.now
        for running in self._running:
            if running.unstored:
                results.beat(running, now)
                running.stored_at = tick
                database.on_commit(running.unstored.clear)
        turn.store(self._reports, catalog)
        if tick >= self._next_patrol:
            self._patrol(tick, now)
        turn.touched.update(tasks.due(now, _TASKS_A_TURN, setup.job_id))
        turn.advance(catalog, setup.slots)

        held = items.running()
        wanted = {(each.id, each.token) for each in held if not each.cancelled}
        turn.stop += [each for each in self._running if (each.claim.id, each.claim.token) not in wanted]
        share = tick < self._share_until
        left_for_others = False
        if self._drain_ends == NEVER:
            spares = {each.claim.id for each in self._running if each.spare}
            pulled = self._puller.pull(held, spares, now, share=share and setup.job_id is None)
            self._prepare(turn, pulled.claims)
            turn.touched.update(pulled.exhausted)
            turn.advance(catalog, setup.slots)
            left_for_others = pulled.left_for_others
        # What the other machines have not taken in a moment, we take after all.
        self._share_until = min(self._share_until, tick + 0.5) if left_for_others else NEVER
        wake_at = tasks.next_wake(setup.job_id)
        self._next_wake = NEVER if wake_at is None else wake_at
        self._slice_ends = time.monotonic() + _SLICE

    def _prepare(self, turn: Turn, claims: list[tuple[items.Claim, bool]]) -> None:
        # A stage's plan is shared while any of its attempts runs, so that hosts need not be sent it again.
        known = {each.claim.task_id: each.work for each in self._running}
        for claim, spare in claims:
            task, work = tasks.get(claim.task_id), known.get(claim.task_id)
            same = work and all(getattr(work.task, key) == getattr(task, key) for key in _DEFINES_WORK)
            if not work or not same:
                job = jobs.by_id(task.job_id)
                work = known[task.id] = Work.of(task, job, self._setup.environ, self._setup.step_environ)
            turn.claims.append((work, claim, spare))

    def _patrol(self, tick: float, now: float) -> None:
        lease = self._setup.lease
        self._renew_lease()
        steady = tick - self._steady_since >= lease / 2
        tokens = {(each.claim.id, each.claim.token) for each in self._running}
        rescue.patrol(self.id, self._setup.role, tokens, now, trust_leases=steady)

        def afterwards() -> None:
            self._next_patrol = tick + min(lease / 4, 5)
            self._renew_hosts(tick)
            self._crew.dismiss_idle()
            if steady:
                self._crew.kill_silent(since=max(tick - max(lease, 3), 0))

        database.on_commit(afterwards)

    def _renew_lease(self) -> None:
        setup = self._setup
        about = {"machine": leases.machine(), "pid": os.getpid(), "started_at": time.time()}
        workers.renew(self.id, setup.lease, role=setup.role, slots=setup.slots, **about)

    def _renew_hosts(self, tick: float) -> None:
        self._next_renewal = tick + self._setup.lease / 4
        self._crew.renew()

    def _sit_out(self, error: Unavailable, tick: float) -> None:
        """Keep what was heard, start nothing, and try again."""
        self._news, self._failing_since = True, min(self._failing_since, tick)
        if tick - self._failing_since >= self._setup.lease / 4:
            self._steady_since = tick
        if not self._alerted and not self.database_works():
            self._alerted = True
            log("the database cannot be written", "error", cause=str(error))
            self._on_outage(make_reason("reason.database", cause=str(error), at=time.time()))
