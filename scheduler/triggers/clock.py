"""APScheduler says when a schedule is due; the jobs' cursors in the database say what that means."""

import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from scheduler.config import Catalog
from scheduler.definitions import options_of, schedule_of
from scheduler.log import log, log_bug
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.triggers import firings
from scheduler.triggers.firings import Entry, Member
from storage import jobs, key_values, outbox
from storage.db import database, signals
from storage.db.errors import Unavailable
from storage.models import Job

_EXACT_LEAD = 2.0
_CORRECTION = 3 * 3600  # as in Debian's cron, a clock set back by more than this was wrong before
_CALENDAR_NOTICE = 30 * 86400


class Trigger(BaseTrigger):  # type: ignore[misc]
    def __init__(self, entry: Entry) -> None:
        self.entry = entry

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime | None:
        """Skips what is past, which the cursors account for. Never raises: that would end APScheduler."""
        schedule, lead = self.entry
        try:
            due = schedule.next(max(previous or now, now).timestamp() + lead + 1e-5)
            return None if due is None else datetime.fromtimestamp(due - lead, UTC)
        except Exception:
            log_bug("a schedule failed")
            return None


class Clock:
    def __init__(self, catalog: Callable[[], Catalog]) -> None:
        self._catalog = catalog
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": DebugExecutor()},  # a firing only joins our queue, which needs no thread
            job_defaults={"misfire_grace_time": None, "coalesce": True},
        )
        self._thread = threading.Thread(target=self._run, name="clock", daemon=True)
        self._inbox: queue.SimpleQueue[Entry | None] = queue.SimpleQueue()
        self._members: dict[Entry, dict[int, Member]] = {}
        self._timers: dict[Entry, str] = {}
        self._due: set[Entry] = set()
        self._loaded: object = None
        self._changed = True
        self._day = 0
        self._stopping = False
        self._up_since = time.time()
        self._ticked_at = time.monotonic()
        self._skew = self._up_since - self._ticked_at

    def start(self) -> None:
        """Returns once what was missed has been accounted for."""
        self._scheduler.start()
        self._tick()
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._inbox.put(None)
        self._thread.join()
        if self._scheduler.running:
            self._scheduler.shutdown()

    def is_alive(self) -> bool:
        threads = (self._thread, self._scheduler._thread)
        return all(each.is_alive() for each in threads) and time.monotonic() - self._ticked_at < 30

    def _hear_change(self) -> None:
        self._changed = True
        self._inbox.put(None)

    def _run(self) -> None:
        with signals.listening("jobs", self._hear_change):
            self._hear_change()
            while not self._stopping:
                try:
                    heard = [self._inbox.get(timeout=1)]
                    heard += [self._inbox.get() for _ in range(self._inbox.qsize())]
                except queue.Empty:
                    heard = []
                self._due.update(filter(None, heard))
                try:
                    self._tick()
                except Unavailable:
                    self._changed = True  # and what is due stays due; the worker tells people
                except Exception:
                    log_bug("the clock failed")
        database.disconnect()

    def _tick(self) -> None:
        skew, self._skew = self._skew, time.time() - time.monotonic()
        if abs(self._skew - skew) > 1:  # the machine slept or its clock was set, and the timers are off
            log("the clock jumped", "warning", seconds=round(self._skew - skew))
            self._up_since = min(self._up_since, time.time())
            self._set_timers(())
            self._loaded, self._changed = None, True
        day = int(time.time() // 86400)
        if self._changed or day != self._day:
            self._changed, self._day = False, day
            version = (database.read(signals.counts)["jobs"], id(self._catalog()), day)
            if version != self._loaded:
                self._load()
                self._loaded = version
        if self._due:
            self._fire()
        self._ticked_at = time.monotonic()

    def _load(self) -> None:
        catalog, now = self._catalog(), time.time()
        members: dict[Entry, dict[int, Member]] = defaultdict(dict)
        warnings: dict[str, tuple[str, int | None, Reason]] = {}
        on_workdays: dict[tuple[str, ...], list[Job]] = defaultdict(list)
        live = database.read(jobs.live)
        for job in live:
            try:
                schedule, options = schedule_of(job, catalog), options_of(job, catalog)
                lead = min(_EXACT_LEAD, (schedule.shortest_gap(now) or 60) / 4) if options.exact else 0
            except Exception as error:
                cause = error.reason if isinstance(error, Refusal) else repr(error)
                why = make_reason("reason.broken_schedule", job=job.name, why=cause)
                warnings[f"schedule.{job.id}.{job.anchor}"] = ("service", None, why)
                continue
            members[Entry(schedule, lead)][job.id] = Member(job.name, options)
            if schedule.uses_workdays:
                on_workdays[tuple(job.chats) or options.chat].append(job)
        year = datetime.fromtimestamp(now + _CALENDAR_NOTICE, UTC).year
        for chats, theirs in on_workdays.items() if on_workdays and not catalog.calendar.knows(year) else ():
            why = make_reason("reason.calendar", year=year, jobs=[job.name for job in theirs[:10]])
            warnings[f"calendar.{year}.{','.join(chats)}"] = ("notice", theirs[0].id, why)

        if warnings or any(job.cursor > now + _CORRECTION for job in live):
            with database.transaction():
                _warn_once(warnings, now)
                if count := jobs.pull_back_cursors(now + _CORRECTION, now):
                    outbox.post("service", now, reason=make_reason("reason.clock_set_back", count=count))
        # Entries that are new to us may have due times behind them.
        known = self._members
        self._due |= {
            entry for entry in members if entry not in self._timers or members[entry] != known[entry]
        }
        self._members = dict(members)
        self._set_timers(members)

    def _set_timers(self, entries: Iterable[Entry]) -> None:
        wanted = set(entries)
        for entry in self._timers.keys() - wanted:
            if self._scheduler.get_job(timer := self._timers.pop(entry)):
                self._scheduler.remove_job(timer)
        for entry in wanted - self._timers.keys():
            self._timers[entry] = self._scheduler.add_job(self._inbox.put, Trigger(entry), (entry,)).id

    def _fire(self) -> None:
        """All that is due shares one commit. A schedule that fails undoes only its own part."""
        due = {entry: self._members[entry] for entry in self._due & self._members.keys()}
        with database.transaction():
            if not self._try(due):
                for entry, members in due.items():
                    self._try({entry: members})
        self._due.clear()

    def _try(self, due: dict[Entry, dict[int, Member]]) -> bool:
        try:
            with database.transaction():
                firings.fire(due, self._catalog(), time.time(), up_since=self._up_since)
        except Unavailable:
            raise
        except Exception:
            log_bug("jobs could not fire")
            return False
        return True


def _warn_once(warnings: dict[str, tuple[str, int | None, Reason]], now: float) -> None:
    for key, (kind, job_id, why) in warnings.items():
        if not key_values.recall(f"warned.{key}"):
            key_values.remember(f"warned.{key}", True)
            outbox.post(kind, now, job_id, reason=why)
