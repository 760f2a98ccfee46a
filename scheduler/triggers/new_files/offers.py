"""Records a job's settled files, and gives those that need work to a task.

A file starts one task for each version of it: the transaction that admits the task marks the file as
offered. So no failure, restart or second service makes it start another.
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from scheduler.config import Catalog
from scheduler.definitions import options_of
from scheduler.executor.fingerprint import fingerprint, stamp_from
from scheduler.executor.source_files import SourceFiles
from scheduler.lifecycle import snapshots
from scheduler.lifecycle.admit import Rejection, admit
from scheduler.reasons import Refusal
from storage import arrivals, fingerprints, jobs, task_queue, tasks
from storage.arrivals import ArrivedFile
from storage.db import database
from storage.models import Job
from storage.states import ArrivalState, Trigger
from storage.task_queue import NewTask

MOST_FILES = 10_000  # in one task; the rest make the next
MOST_REWRITES = 3
_QUICK_TO_HASH = 64 << 20  # bytes


def record(job_id: int, settled: Mapping[str, os.stat_result]) -> None:
    """Store as new those of these files that are not stored as they are now.

    A step that rewrites its item would start tasks without end. So a file that has changed during several
    tasks in a row starts no more, until it changes between two.
    """
    with database.transaction():
        stored, changed = arrivals.of_paths(job_id, settled), []
        for path, found in settled.items():
            earlier, stamp = stored.get(path), stamp_from(found)
            if earlier is None:
                changed.append(ArrivedFile(path, stamp))
            elif earlier.stamp != stamp:
                rewrites = _rewrites(earlier, found.st_ctime)
                state = ArrivalState.NEW if rewrites < MOST_REWRITES else ArrivalState.OFFERED
                changed.append(ArrivedFile(path, stamp, state, earlier.task_id, rewrites))
        arrivals.put(job_id, changed)


def _rewrites(earlier: ArrivedFile, changed_at: float) -> int:
    task = tasks.by_id(earlier.task_id) if earlier.task_id else None
    if not task or (task.finished_at and changed_at > task.finished_at):
        return 0
    return earlier.rewrites if earlier.state is ArrivalState.NEW else earlier.rewrites + 1


def may_start(job: Job, catalog: Catalog, now: float) -> bool:
    """Tell whether the job can begin a task now. Until then its new files collect, and so share one."""
    if job.is_removed or job.pause_ends(now):
        return False
    options = options_of(job, catalog)
    if options.overlap == "allow":
        return task_queue.count_open(job.id, only_queued=True) < options.backlog
    return not task_queue.with_turn(job.id)


class Offer:
    """Chooses the files of a job's next task, and admits it. `on_progress` is called while files are read."""

    def __init__(
        self, job: Job, catalog: Catalog, files: SourceFiles, on_progress: Callable[[], None]
    ) -> None:
        self._job, self._files, self._on_progress = job, files, on_progress
        self._options, self._skill_digest = options_of(job, catalog), ""
        with suppress(Refusal):  # the job no longer fits its skill, which the task will report
            self._skill_digest = snapshots.skill_digest(catalog.snapshot(job.skill, job.params))
        self._chosen: list[ArrivedFile] = []
        self._room = min(self._options.limit or MOST_FILES, MOST_FILES)

    def choose(self) -> bool:
        """Choose new files that need work, and tell whether there are any.

        If there are, the files that earlier tasks left unfinished take the room that remains.
        """
        for page in self._pages(ArrivalState.NEW):
            self._choose_among(page, self._state_of_new)
        if self._chosen:
            for page in self._pages(ArrivalState.OFFERED):
                busy = {task.id for task in task_queue.open_of(self._job.id)}
                self._choose_among(
                    [seen for seen in page if seen.task_id not in busy], self._state_of_offered
                )
        return bool(self._chosen)

    def admit(self, catalog: Catalog, now: float) -> int | None:
        """Make the task and return its ID, unless the job or the files have changed since `choose`."""
        paths = [seen.path for seen in self._chosen]
        new = NewTask(self._job.id, Trigger.NEW_FILES, now, items_json=json.dumps(paths))
        with database.transaction():
            job = jobs.by_id(self._job.id)
            is_edited = (job.schedule, job.skill) != (self._job.schedule, self._job.skill)
            if is_edited or not may_start(job, catalog, now) or self._unchanged(self._chosen) != self._chosen:
                return None
            [task_id] = admit(job, options_of(job, catalog), [new], catalog, now)
            if isinstance(task_id, Rejection):
                return None
            offered = [seen._replace(state=ArrivalState.OFFERED, task_id=task_id) for seen in self._chosen]
            arrivals.put(job.id, offered)
        return task_id

    def _pages(self, state: ArrivalState) -> Iterator[list[ArrivedFile]]:
        after = ""
        while len(self._chosen) < self._room and (page := arrivals.page(self._job.id, after, state)):
            after = page[-1].path
            yield page

    def _choose_among(
        self, page: list[ArrivedFile], judge: Callable[[ArrivedFile, "_History"], ArrivalState | None]
    ) -> None:
        """Take each file for which `judge` gives None, and store the state that it gives for any other."""
        history, stale, judged = self._history(page), [], {}
        for seen in page:
            if len(self._chosen) >= self._room:
                break
            self._on_progress()
            state = judge(seen, history)
            if state is None:
                found = self._files.stat(seen.path)
                if not found or stamp_from(found) != seen.stamp:
                    stale.append(seen)  # if it is still there, the watcher will see it settle again
                    continue
                if not self._chosen and seen.path not in history.content and self._hash(seen, found.st_size):
                    state = judge(seen, self._history([seen]))
            if state is None:
                self._chosen.append(seen)
            elif state is not seen.state:
                judged[seen] = seen._replace(state=state)
        if stale or judged:
            with database.transaction():
                arrivals.forget(self._job.id, [seen.path for seen in self._unchanged(stale)])
                arrivals.put(self._job.id, [judged[seen] for seen in self._unchanged(list(judged))])

    def _state_of_new(self, seen: ArrivedFile, history: "_History") -> ArrivalState | None:
        if history.is_finished(seen) and self._options.dedupe:
            return ArrivalState.FINISHED
        if history.is_under_way(seen) or history.was_tried(seen):  # as by `run` or a webhook
            return ArrivalState.OFFERED
        return None

    @staticmethod
    def _state_of_offered(seen: ArrivedFile, history: "_History") -> ArrivalState | None:
        if history.is_finished(seen):
            return ArrivalState.FINISHED
        return ArrivalState.OFFERED if history.is_under_way(seen) else None

    def _hash(self, seen: ArrivedFile, size: int) -> bool:
        """Fingerprint a file that could be a copy, so that a copy makes no task. Tells whether it did.

        A large file of a size that is new is left to its attempt, so that the task starts at once.
        """
        if size > _QUICK_TO_HASH and not fingerprints.any_file_of_size(size):
            return False
        with suppress(OSError):  # its attempt will say what is wrong
            stamp, sha256 = fingerprint(seen.path, on_progress=self._on_progress)
            if stamp:
                with database.transaction():
                    fingerprints.remember_file(seen.path, stamp, sha256)
                return True
        return False

    def _history(self, files: Sequence[ArrivedFile]) -> "_History":
        return _History(self._job.id, self._skill_digest, files)

    def _unchanged(self, files: Sequence[ArrivedFile]) -> list[ArrivedFile]:
        """Return those whose rows are still as they were read, since another service may write them too."""
        stored = arrivals.of_paths(self._job.id, [seen.path for seen in files])
        return [seen for seen in files if stored.get(seen.path) == seen]


class _History:
    """What the database knows of the content of some files."""

    def __init__(self, job_id: int, skill_digest: str, files: Sequence[ArrivedFile]) -> None:
        last = fingerprints.of_files([seen.path for seen in files])
        self.content = {
            seen.path: last[seen.path][1] for seen in files if last.get(seen.path, ("",))[0] == seen.stamp
        }
        wanted = list(self.content.values())
        self._finished = fingerprints.needing_no_work(wanted, job_id, skill_digest)
        self._under_way = arrivals.content_in_open_tasks(job_id, wanted)
        self._tried = arrivals.tried(job_id, wanted)

    def is_finished(self, seen: ArrivedFile) -> bool:
        """Tell whether its content was processed, rejected or set aside."""
        return self.content.get(seen.path) in self._finished

    def is_under_way(self, seen: ArrivedFile) -> bool:
        return self.content.get(seen.path) in self._under_way

    def was_tried(self, seen: ArrivedFile) -> bool:
        return (seen.path, seen.stamp) in self._tried
