"""Warns before a task is due, if the files that already wait for it cannot be done by `finish_by`.

It reads folders, so it has a thread of its own, and takes the write lock only to post a warning.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from scheduler.config import Catalog, TaskSnapshot
from scheduler.definitions import options_of, schedule_of
from scheduler.executor.fingerprint import stamp_from
from scheduler.executor.source_files import SourceFiles
from scheduler.lifecycle import finish_by, snapshots, workload
from scheduler.lifecycle.forecast import OpenItem, Work
from scheduler.lifecycle.workload import Workload
from scheduler.reasons import Refusal
from storage import fingerprints, finish_times, jobs, outbox, task_queue
from storage.db import database
from storage.messages import Notice
from storage.models import Job

_HORIZON = 86400
_LONGEST_GAP = 600  # between two scans of a folder. It is shorter close to the due time
_CHUNK = 2000


class Lookahead:
    """Looks at the jobs' folders ahead of their due times, and remembers when it last did."""

    INTERVAL = 20  # seconds between calls of `look`

    def __init__(self, catalog: Callable[[], Catalog], slots: int) -> None:
        self._catalog, self._slots = catalog, slots
        self._scanned: dict[int, tuple[float, float]] = {}  # by job: for which target, and when

    def look(self, now: float | None = None) -> None:
        """Forecast the next task of each job that has `finish_by`, a schedule and a folder."""
        catalog = self._catalog()
        for job in jobs.live():
            # The task itself reports a job that no longer fits its skill, or a folder that cannot be read.
            with suppress(Refusal, OSError):
                if options_of(job, catalog).finish_by:
                    self._look_at(job, catalog, now or time.time())

    def _look_at(self, job: Job, catalog: Catalog, now: float) -> None:
        snapshot = catalog.snapshot(job.skill, job.params, job.options)
        source, due = snapshot.skill.source, schedule_of(job, catalog).next(now)
        if not (source and source.dir) or not due or due > now + _HORIZON:
            return
        # An open task has not yet marked its files as processed, so they would count twice.
        if job.pause_ends(due) or job.skips_left or task_queue.open_of(job.id, 1):
            return
        target = finish_by.time_after(due, snapshot.options)
        if (
            not target
            or finish_times.early_warning(job.id, target)
            or not self._may_scan(job, target, due, now)
        ):
            return
        load = self._next_workload(job, snapshot, catalog, due)
        if not load or load.finish().at <= target:
            return
        may_drop = any(step.optional for step in snapshot.skill.steps)
        warning = finish_by.warning(load, target, may_drop=may_drop)
        with database.transaction():
            if not task_queue.open_of(job.id, 1) and not finish_times.early_warning(job.id, target):
                finish_times.note_early_warning(job.id, warning)
                if snapshot.options.notify != "never":
                    outbox.post(Notice(warning), now, job.id)

    def _may_scan(self, job: Job, target: float, due: float, now: float) -> bool:
        """Tell whether it is time to read the job's folder again, and if so count it as read."""
        last_target, last_at = self._scanned.get(job.id, (0, 0))
        if target == last_target and abs(now - last_at) < min((due - now) / 10, _LONGEST_GAP):
            return False
        self._scanned[job.id] = (target, now)
        return True

    def _next_workload(
        self, job: Job, snapshot: TaskSnapshot, catalog: Catalog, due: float
    ) -> Workload | None:
        speed = workload.speed_of(job.id, snapshot)
        room = workload.room_for(snapshot, catalog, self._slots)
        if not speed or not all(room.resources.values()):
            return None
        sizes = islice(_sizes_of_new_files(job, snapshot), snapshot.options.limit)
        listed = [OpenItem(number, size) for number, size in enumerate(islice(sizes, workload.LISTED), 1)]
        if not listed:
            return None
        work = Work(listed, sum(1 for _ in sizes), sum(workload.stage_seconds(job.id).values()))
        return Workload(speed, work, room, snapshot, catalog, start=due, opened_at=due)


def _sizes_of_new_files(job: Job, snapshot: TaskSnapshot) -> Iterator[int]:
    """Yield the sizes of the source's files, less those known to need no work. No content is read."""
    assert snapshot.skill.source
    files = SourceFiles.of(snapshot.skill.source, snapshot.skill.output).walk()
    digest = snapshots.skill_digest(snapshot)
    while chunk := dict(islice(files, _CHUNK)):
        last = fingerprints.of_files(list(chunk)) if snapshot.options.dedupe else {}
        unchanged = {path: sha for path, (stamp, sha) in last.items() if stamp == stamp_from(chunk[path])}
        done = fingerprints.needing_no_work(list(unchanged.values()), job.id, digest)
        yield from (found.st_size for path, found in chunk.items() if unchanged.get(path) not in done)
