"""One job's watcher: finds the files in its source, waits for them to settle, and offers them to a task."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from scheduler.config import Catalog, Source
from scheduler.executor.failure import Failed
from scheduler.executor.fingerprint import stamp_from
from scheduler.executor.mounts import open_source
from scheduler.executor.source_files import DOWNLOAD_MARKERS, SourceFiles
from scheduler.log import log, log_bug
from scheduler.reasons import Reason, make_reason
from scheduler.triggers.new_files import offers
from scheduler.triggers.new_files.changes import TICK, CannotWatch, Changes, check_is_local
from storage import arrivals, jobs
from storage.db import database
from storage.db.errors import Unavailable

POLL_INTERVAL = 5.0  # the least seconds between two looks at a folder that is not watched
_SAFETY_INTERVAL = 60  # and at one that is, in case the kernel has dropped a change
# A large folder is looked at less often: the next look waits this many times the last one's CPU time.
_POLL_FACTOR, _SAFETY_FACTOR = 100, 1000
_GATHER = 0.3  # seconds for which a settled file waits for others that were dropped with it
_CHECK_INTERVAL = 1
_CHUNK = 2000
_MANY_CHANGES = 5000  # in one batch. Then the kernel's queue may have overflowed


class WatchedFolder(NamedTuple):
    """What a watcher watches. If any of it changes, the job gets a new watcher."""

    job_id: int
    source: Source
    output: str | None


class _Unsettled(NamedTuple):
    stamp: str
    settles_at: float  # by the monotonic clock


class _Stopped(Exception):
    """The watcher is no longer wanted."""


class FolderWatcher:
    """A thread for one job, so that a share which hangs holds up no other. Anyone may read its attributes."""

    def __init__(self, watched: WatchedFolder, catalog: Callable[[], Catalog]) -> None:
        self.watched, self._catalog = watched, catalog
        self.polling: Reason | None = None  # why the folder is not watched
        self.problem: Reason | None = None  # why it cannot be read
        self.has_looked = False
        self.active_at = time.monotonic()
        self._job_id, self._folder = watched.job_id, watched.source.dir or ""
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="new files", daemon=True)
        self._files: SourceFiles
        self._changes: Changes | None = None
        self._unsettled: dict[str, _Unsettled] = {}
        self._identity: tuple[str, int, int] | None = None
        self._has_new = False
        self._next_look = self._next_check = 0.0

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def join(self, timeout: float) -> None:
        self._thread.join(timeout)

    def _run(self) -> None:
        with suppress(_Stopped):
            while True:
                self._note_progress()
                if pause := self._try_step():
                    self._start_afresh()
                    self._stop.wait(pause)
        self._close_watches()
        database.disconnect()

    def _try_step(self) -> float:
        """Take one step. If that fails, return the seconds to wait before starting afresh."""
        try:
            with database.guarded():
                self._step()
        except Unavailable:
            return 1  # the worker alerts on an outage
        except Failed as error:
            self.problem = error.reason
            return 1
        except OSError as error:
            self.problem = make_reason("step.file_error", path=self._folder, error=error.strerror)
            return 1
        except _Stopped:
            raise
        except Exception as error:
            log_bug("watching for new files failed", folder=self._folder)
            self.problem = make_reason("reason.internal", error=type(error).__name__)
            return 10
        self.problem, self.has_looked = None, True
        return 0

    def _step(self) -> None:
        if time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + _CHECK_INTERVAL
            self._has_new = arrivals.has_new(self._job_id)  # a task's deadline can leave some
            if self._changes and self._identify_folder() != self._identity:
                self._start_afresh()
        if time.monotonic() >= self._next_look:
            self._look_at_everything()
        elif self._changes:
            self._follow_changes(self._changes)
        else:
            self._stop.wait(TICK)
        self._record_settled()
        if self._has_new:
            self._offer()

    def _note_progress(self) -> None:
        if self._stop.is_set():
            raise _Stopped
        self.active_at = time.monotonic()

    # Looking

    def _look_at_everything(self) -> None:
        """Watch every folder where that is possible, and compare the whole folder with what is stored."""
        began = time.thread_time()
        self._check_is_mounted()
        self._files = SourceFiles.of(self.watched.source, self.watched.output)
        if not self._changes:
            self._identity, self._changes = self._identify_folder(), Changes(self._files)
        was_polling = self.polling
        try:
            check_is_local(self._files)
            self._changes.watch_under("")
            self.polling = None
        except CannotWatch as error:
            self._close_watches()
            self.polling = error.reason
            if not was_polling:
                log("polling for new files", folder=self._folder, why=error.reason)
        stored_before = arrivals.count(self._job_id)
        if self._look_under("") < stored_before:
            self._forget_vanished()
        least, factor = (POLL_INTERVAL, _POLL_FACTOR) if self.polling else (_SAFETY_INTERVAL, _SAFETY_FACTOR)
        if self.polling and self.polling["code"] == "arrival.folders_change":
            factor = 1  # it ends with the copy that makes them, and the watches should be back soon after
        self._next_look = time.monotonic() + max(least, factor * (time.thread_time() - began))

    def _check_is_mounted(self) -> None:
        job = jobs.by_id(self._job_id)
        try:
            open_source(self._folder, job.mounts)
        except Failed as failure:
            failure.reason["job"] = job.name
            raise

    def _identify_folder(self) -> tuple[str, int, int] | None:
        """Return what changes when the folder is replaced, mounted over or unmounted."""
        with suppress(OSError):
            found = os.stat(self._folder)
            return os.path.realpath(self._folder), found.st_dev, found.st_ino
        return None

    def _look_under(self, subfolder: str) -> int:
        """Note the files under a subfolder, and return how many of them were stored already."""
        known, chunk = 0, {}
        for path, found in self._files.walk(subfolder):
            self._note_progress()
            chunk[path] = found
            if len(chunk) == _CHUNK:
                known, chunk = known + self._note_files(chunk), {}
        return known + self._note_files(chunk)

    def _note_files(self, files: Mapping[str, os.stat_result]) -> int:
        """Let the new and changed ones among these files settle, and return how many were stored already."""
        self._note_progress()
        stored, settled = arrivals.of_paths(self._job_id, files), {}
        for path, found in files.items():
            stamp, waiting = stamp_from(found), self._unsettled.get(path)
            if (path in stored and stored[path].stamp == stamp) or (waiting and waiting.stamp == stamp):
                continue
            left = self._seconds_to_settle(found)
            if left < -_GATHER:
                settled[path] = found
            else:
                self._unsettled[path] = _Unsettled(stamp, time.monotonic() + left)
        self._record(settled)
        return len(stored)

    def _seconds_to_settle(self, found: os.stat_result) -> float:
        """Return how much longer a file must stay unchanged before it counts as complete.

        A date from a share's clock, or one in the future, proves nothing. Such a file settles from now.
        """
        age = 0 if self.polling else max(time.time() - found.st_mtime, 0)
        return self.watched.source.settle - age

    def _forget_vanished(self) -> None:
        after = ""
        while page := arrivals.page(self._job_id, after):
            self._note_progress()
            after = page[-1].path
            self._forget([seen.path for seen in page if not self._files.stat(seen.path)])

    def _forget(self, paths: list[str]) -> None:
        if stored := arrivals.of_paths(self._job_id, paths):
            self._check_is_mounted()  # they have not vanished if their whole share has
            with database.transaction():
                arrivals.forget(self._job_id, stored)

    # Watching

    def _start_afresh(self) -> None:
        """Drop the watches, and have the next step look at everything."""
        self._close_watches()
        self._next_look = 0

    def _close_watches(self) -> None:
        if self._changes:
            self._changes.close()
            self._changes = None

    def _follow_changes(self, changes: Changes) -> None:
        """Look only at the paths that the kernel names, unless a watched folder itself has changed."""
        try:
            changed = changes.read()
            if len(changed) > _MANY_CHANGES or not changed.isdisjoint(changes.folders):
                self._start_afresh()
            elif changed:
                self._look_at(os.path.join(self._folder, path) for path in _with_downloaded_files(changed))
                new_folders = list(filter(changes.is_unwatched_folder, changed))
                changes.watch_under(*new_folders)
                for folder in new_folders:
                    self._look_under(folder)
        except CannotWatch:
            self._start_afresh()

    def _look_at(self, paths: Iterable[str]) -> None:
        found = {path: self._files.stat(path) for path in paths}
        self._note_files({path: each for path, each in found.items() if each})
        self._forget([path for path, each in found.items() if not each])

    # Settled files

    def _record_settled(self) -> None:
        """Record the files that have stayed as they were for long enough. The others settle anew."""
        now = time.monotonic()
        if not any(waiting.settles_at + _GATHER <= now for waiting in self._unsettled.values()):
            return
        due = (path for path, waiting in list(self._unsettled.items()) if waiting.settles_at <= now)
        while chunk := list(islice(due, _CHUNK)):
            settled, changed = {}, {}
            for path in chunk:
                waiting, found = self._unsettled.pop(path), self._files.stat(path)
                if found and stamp_from(found) == waiting.stamp:
                    settled[path] = found
                elif found:
                    changed[path] = found
            self._record(settled)
            self._note_files(changed)

    def _record(self, settled: Mapping[str, os.stat_result]) -> None:
        if settled:
            offers.record(self._job_id, settled)
            self._has_new = True

    def _offer(self) -> None:
        job, catalog = jobs.by_id(self._job_id), self._catalog()
        if not offers.may_start(job, catalog, time.time()):
            return
        skill = catalog.find(job.skill)
        if not skill or skill.source != self.watched.source:
            return  # it has been edited, and another watcher is about to take over
        self._check_is_mounted()
        offer = offers.Offer(job, catalog, self._files, self._note_progress)
        if offer.choose():
            offer.admit(self._catalog(), time.time())
        self._has_new = False


def _with_downloaded_files(changed: set[str]) -> set[str]:
    """Add the file that each download's marker stands for, which is complete once the marker has gone."""
    return changed | {os.path.splitext(path)[0] for path in changed if path.endswith(DOWNLOAD_MARKERS)}
