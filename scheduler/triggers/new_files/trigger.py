"""Keeps a watcher for each job with the schedule `on new files`, and tells people of folders that fail."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from scheduler.config import Catalog
from scheduler.definitions import options_of, schedule_of
from scheduler.lifecycle import successes
from scheduler.log import log
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.triggers.new_files.watcher import FolderWatcher, WatchedFolder
from storage import arrivals, jobs, outbox, task_queue
from storage.arrivals import WatchStatus
from storage.db import database, signals
from storage.db.errors import Unavailable
from storage.messages import Notice, ServiceAlert

HUNG_AFTER = 60.0  # seconds without progress
ALERT_AFTER = 60.0  # seconds for which a problem must last. A folder that is being replaced is back sooner
SILENCE_CHECK_EVERY = 600.0  # seconds. The first check waits too, so that files from a downtime come first


class NewFiles:
    """Starts and stops the watchers. Its own thread touches no source's disk, so no share can hang it."""

    def __init__(self, catalog: Callable[[], Catalog]) -> None:
        self._catalog = catalog
        self._thread = threading.Thread(target=self._run, name="new files", daemon=True)
        self._woken = threading.Event()
        self._stopping = False
        self._loaded_catalog: Catalog | None = None
        self._jobs_changed = True
        self._watchers: dict[int, FolderWatcher] = {}
        self._unwatchable: dict[int, Reason] = {}  # jobs whose skill has lost its folder, by ID
        self._problem_since: dict[int, float] = {}
        self._silence_checked_at = time.monotonic()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._woken.set()
        self._thread.join()

    def has_ended(self) -> bool:
        return not self._thread.is_alive()

    def _on_jobs_changed(self) -> None:
        self._jobs_changed = True
        self._woken.set()

    def _run(self) -> None:
        try:
            with signals.listening("jobs", self._on_jobs_changed):
                while not self._stopping:
                    with suppress(Unavailable), database.guarded():
                        self._tick()
                    self._woken.wait(1)
                    self._woken.clear()
        finally:
            self._stop_watchers()
            database.disconnect()

    def _stop_watchers(self) -> None:
        for watcher in self._watchers.values():
            watcher.stop()
        end = time.monotonic() + 2  # no longer, since a share may hang
        for watcher in self._watchers.values():
            watcher.join(max(end - time.monotonic(), 0))

    def _tick(self) -> None:
        catalog = self._catalog()
        if self._jobs_changed or catalog is not self._loaded_catalog:
            self._jobs_changed, self._loaded_catalog = False, None
            self._load_jobs(catalog)
            self._loaded_catalog = catalog
        for job_id, problem in self._unwatchable.items():
            self._store_status(job_id, None, problem)
        for job_id, watcher in self._watchers.items():
            if time.monotonic() - watcher.active_at > HUNG_AFTER:
                hangs = make_reason("arrival.hangs", folder=watcher.watched.source.dir)
                self._store_status(job_id, watcher.polling, hangs)
            elif watcher.problem or watcher.has_looked:
                self._store_status(job_id, watcher.polling, watcher.problem)
        if time.monotonic() - self._silence_checked_at >= SILENCE_CHECK_EVERY:
            self._silence_checked_at = time.monotonic()
            for job_id, watcher in self._watchers.items():
                if watcher.has_looked and not watcher.problem:
                    check_silence(job_id, catalog, time.time())

    def _load_jobs(self, catalog: Catalog) -> None:
        wanted: dict[int, WatchedFolder] = {}
        self._unwatchable = {}
        for job in jobs.live():
            with suppress(Refusal):  # the clock alerts of a schedule that cannot be read
                if schedule_of(job, catalog).on_new_files:
                    try:
                        skill = catalog.skill(job.skill)
                        wanted[job.id] = WatchedFolder(job.id, skill.folder_source(), skill.output)
                    except Refusal as refusal:
                        self._unwatchable[job.id] = refusal.reason
        for job_id, watcher in list(self._watchers.items()):
            if wanted.get(job_id) != watcher.watched:
                self._watchers.pop(job_id).stop()
        for job_id in wanted.keys() - self._watchers.keys():
            self._watchers[job_id] = FolderWatcher(wanted[job_id], self._catalog)
            self._watchers[job_id].start()

    def _store_status(self, job_id: int, polling: Reason | None, problem: Reason | None) -> None:
        """Store how a job's folder is watched. Alert once when a problem lasts, and say when it is over."""
        stored, now = arrivals.status_of(job_id), time.time()
        if problem:
            since = self._problem_since.setdefault(job_id, time.monotonic())
            is_due = time.monotonic() - since >= ALERT_AFTER and not jobs.by_id(job_id).pause_ends(now)
            status = WatchStatus(polling, problem, alerted=stored.alerted or is_due)
        else:
            self._problem_since.pop(job_id, None)
            status = WatchStatus(polling)
        if status == stored:
            return
        with database.transaction():
            job, was_alerted = jobs.by_id(job_id), arrivals.status_of(job_id).alerted
            arrivals.set_status(job_id, status)
            if status.alerted and not was_alerted:
                why = make_reason("arrival.not_watching", job=job.name, why=problem)
                outbox.post(ServiceAlert(why), now, job_id)
            elif was_alerted and not status.alerted:
                outbox.post(Notice(make_reason("arrival.watching_again", job=job.name)), now, job_id)
        if problem and problem != stored.problem:
            log("a folder cannot be watched", "warning", job=job.name, why=problem)


def check_silence(job_id: int, catalog: Catalog, now: float) -> None:
    """Alert if a job's new files have stopped coming. One that is busy or paused may have some waiting."""
    with database.transaction():
        job = jobs.by_id(job_id)
        options, is_paused = options_of(job, catalog), job.pause_ends(now - SILENCE_CHECK_EVERY)
        if options.unusual != "off" and not is_paused and not task_queue.open_of(job_id, 1):
            successes.report_silence(job, options, catalog, now)
