"""The clock trigger. `wakeups.py` says when a schedule is due, and `firings.py` makes the tasks."""

import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from scheduler.config import Catalog
from scheduler.definitions import options_of, schedule_of
from scheduler.log import log, log_bug
from scheduler.reasons import Refusal, make_reason
from scheduler.schedules import Schedule, fingerprint, reading_changed
from scheduler.schedules.warnings import CALENDAR_NOTICE
from scheduler.triggers import firings
from scheduler.triggers.firings import TimedJob, Timer
from scheduler.triggers.wakeups import Wakeups
from storage import jobs, key_values, outbox
from storage.db import database, signals
from storage.db.errors import Unavailable
from storage.messages import MessageBody, Notice, ServiceAlert
from storage.models import Job

_EXACT_LEAD = 2.0
_CORRECTION = 3 * 3600  # as in Debian's cron, a clock set back by more than this was wrong before


class _Warning(NamedTuple):
    key: str  # each key is posted once
    body: MessageBody
    job_id: int | None = None


class Clock:
    """Keeps one timer for each distinct schedule, and commits firings in a thread of its own."""

    def __init__(self, catalog: Callable[[], Catalog]) -> None:
        self._catalog = catalog
        self._thread = threading.Thread(target=self._run, name="clock", daemon=True)
        self._inbox: queue.SimpleQueue[float | None] = queue.SimpleQueue()  # None only wakes the thread
        self._wakeups = Wakeups(self._inbox.put)
        self._jobs: dict[Timer, dict[int, TimedJob]] = {}
        self._due: set[Timer] = set()
        self._loaded_version: object = None
        self._jobs_changed = True
        self._day = 0
        self._stopping = False
        self._up_since = time.time()
        self._ticked_at = time.monotonic()
        self._wall_offset = self._up_since - self._ticked_at

    def start(self) -> None:
        """Account for what was missed, and then go on in the background."""
        self._wakeups.start()
        self._tick()
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._inbox.put(None)
        if self._thread.is_alive():
            self._thread.join()
        self._wakeups.stop()

    def has_ended(self) -> bool:
        """Tell whether our thread or APScheduler's is gone, so that nothing would fire any more."""
        return not (self._thread.is_alive() and self._wakeups.is_alive())

    def is_alive(self) -> bool:
        return not self.has_ended() and time.monotonic() - self._ticked_at < 30

    def _on_jobs_changed(self) -> None:
        self._jobs_changed = True
        self._inbox.put(None)

    def _run(self) -> None:
        with signals.listening("jobs", self._on_jobs_changed):
            self._on_jobs_changed()
            while not self._stopping:
                try:
                    received = [self._inbox.get(timeout=1)]
                    received += [self._inbox.get() for _ in range(self._inbox.qsize())]
                except queue.Empty:
                    received = []
                for instant in filter(None, received):
                    self._due |= self._wakeups.take(instant)
                try:
                    self._tick()
                except Unavailable:
                    self._jobs_changed = True  # and what is due stays due; the worker tells people
                except Exception:
                    log_bug("the clock failed")
        database.disconnect()

    def _tick(self) -> None:
        """Reload the jobs if anything has changed, and fire what is due."""
        self._notice_clock_jump()
        day = int(time.time() // 86400)  # the calendar's warning is looked at daily
        if self._jobs_changed or day != self._day:
            self._jobs_changed, self._day = False, day
            version = (database.read(signals.counts)["jobs"], id(self._catalog()), day)
            if version != self._loaded_version:
                self._load_jobs()
                self._loaded_version = version
        if self._due:
            self._fire_due()
        self._ticked_at = time.monotonic()

    def _notice_clock_jump(self) -> None:
        """Set all timers anew if the machine slept or its clock was set, since they are then off."""
        offset_before, self._wall_offset = self._wall_offset, time.time() - time.monotonic()
        if abs(self._wall_offset - offset_before) > 1:
            log("the clock jumped", "warning", seconds=round(self._wall_offset - offset_before))
            self._up_since = min(self._up_since, time.time())
            self._wakeups.keep_only(set())
            self._jobs = {}
            self._loaded_version, self._jobs_changed = None, True

    def _load_jobs(self) -> None:
        """Group the live jobs by their timers, and tell people of those that cannot fire as written."""
        catalog, now = self._catalog(), time.time()
        by_schedule: dict[tuple[Schedule, float], dict[int, TimedJob]] = defaultdict(dict)
        warnings: list[_Warning] = []
        on_workdays: list[Job] = []
        read_anew: list[tuple[Job, Schedule]] = []
        live = database.read(jobs.live)
        for job in live:
            try:
                schedule, options = schedule_of(job, catalog), options_of(job, catalog)
                lead = min(_EXACT_LEAD, (schedule.shortest_gap(now) or 60) / 4) if options.exact else 0
            except Exception as error:
                cause = error.reason if isinstance(error, Refusal) else repr(error)
                why = make_reason("reason.broken_schedule", job=job.name, why=cause)
                warnings.append(_Warning(f"schedule.{job.id}.{job.anchor}", ServiceAlert(why)))
                continue
            by_schedule[schedule, lead][job.id] = TimedJob(job.name, options)
            if schedule.uses_workdays:
                on_workdays.append(job)
            if job.reading != fingerprint(schedule):
                read_anew.append((job, schedule))
        warnings += _calendar_warnings(on_workdays, catalog, now)

        if warnings or read_anew or any(job.cursor > now + _CORRECTION for job in live):
            with database.transaction():
                _post_once(warnings, now)
                for job, schedule in read_anew:
                    _record_reading(job, schedule, now)
                if count := jobs.pull_back_cursors(now + _CORRECTION, now):
                    outbox.post(ServiceAlert(make_reason("reason.clock_set_back", count=count)), now)
        self._set_timers(by_schedule)

    def _set_timers(self, by_schedule: dict[tuple[Schedule, float], dict[int, TimedJob]]) -> None:
        """Keep a timer for each schedule and lead. One that we had goes on as it was."""
        timers = {(timer.schedule, timer.lead): timer for timer in self._jobs}
        before, self._jobs = self._jobs, {}
        for key, timed in by_schedule.items():
            timer = timers.get(key) or Timer(*key)
            self._jobs[timer] = timed
            if timed != before.get(timer):
                self._due.add(timer)  # a job that is new to us may have due times behind it
        self._wakeups.keep_only(set(self._jobs))

    def _fire_due(self) -> None:
        """Fire all that is due in one commit. If a bug stops that, only the faulty timer is left out."""
        due = {timer: self._jobs[timer] for timer in self._due & self._jobs.keys()}
        with database.transaction():
            now = time.time()
            if not self._try_to_fire(due, now):
                for timer, timed in due.items():
                    self._try_to_fire({timer: timed}, now)
        self._due.clear()
        for timer in due:
            self._wakeups.add(timer, now)

    def _try_to_fire(self, due: dict[Timer, dict[int, TimedJob]], now: float) -> bool:
        try:
            with database.transaction():
                firings.fire(due, self._catalog(), now, up_since=self._up_since)
        except Unavailable:
            raise
        except Exception:
            log_bug("jobs could not fire")
            return False
        return True


def _calendar_warnings(on_workdays: list[Job], catalog: Catalog, now: float) -> list[_Warning]:
    """Return a notice for each set of chats whose jobs will soon need holidays that we do not know."""
    year = datetime.fromtimestamp(now + CALENDAR_NOTICE, UTC).year
    if not on_workdays or catalog.calendar.knows(year):
        return []
    by_chats: dict[tuple[str, ...], list[Job]] = defaultdict(list)
    for job in on_workdays:
        by_chats[tuple(job.chats) or options_of(job, catalog).chat].append(job)
    warnings = []
    for chats, theirs in by_chats.items():
        why = make_reason("reason.calendar", year=year, jobs=[job.name for job in theirs[:10]])
        warnings.append(_Warning(f"calendar.{year}.{','.join(chats)}", Notice(why), theirs[0].id))
    return warnings


def _record_reading(job: Job, schedule: Schedule, now: float) -> None:
    """Store how a job's schedule is read now, and tell its chat if an upgrade has changed that."""
    reading = fingerprint(schedule)
    if reading_changed(job.schedule, schedule, job.reading):
        why = make_reason("schedule.read_anew", job=job.name, schedule=job.schedule)
        _post_once([_Warning(f"reading.{job.id}.{job.anchor}.{reading}", Notice(why), job.id)], now)
    jobs.set_reading(job, reading)


def _post_once(warnings: list[_Warning], now: float) -> None:
    for key, body, job_id in warnings:
        if not key_values.get(f"warned.{key}"):
            key_values.put(f"warned.{key}", True)
            outbox.post(body, now, job_id)
