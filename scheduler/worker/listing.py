"""Turns a source's listing into items. It stores a chunk in each commit, so memory stays flat."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from scheduler.executor.fingerprint import fingerprint
from scheduler.executor.item_secrets import reveal
from scheduler.executor.protocol import EndReport, InterruptedReport
from scheduler.executor.spec import ExecutionSpec
from scheduler.worker.attempt import ListingCounts, RunningAttempt
from scheduler.worker.background import ThreadDatabase, failure
from storage import fingerprints, item_claims, items
from storage.items import NewItem
from storage.states import ContentState

_CHUNK = 2000
_SMALL_FILE = 64 * 1024  # bytes, which take less time to hash than to report from an attempt
_SLOW_READ = 0.001  # seconds for a small file, on average. Above it, attempts do better side by side
_SLACK = 0.1  # seconds by which the reads may fall behind that average


class _Stopped(Exception):
    """The attempt was stopped, or lost its claim."""


def store(attempt: RunningAttempt, spec: ExecutionSpec, report: EndReport, db: ThreadDatabase) -> EndReport:
    """Store the items that a source has written to its spool file, and return the attempt's last report."""
    try:
        if report["outcome"] == "done":
            attempt.listing = _Listing(attempt, spec, db).store_all()
    except _Stopped:
        return InterruptedReport(kind="end", outcome="stopped")
    except (OSError, ValueError) as error:
        return failure("reason.intake", error=str(error))
    finally:
        Path(attempt.request["spool"]).unlink(missing_ok=True)
    return report


class _Listing:
    def __init__(self, attempt: RunningAttempt, spec: ExecutionSpec, db: ThreadDatabase) -> None:
        self._item_secrets = spec["item_secrets"]
        self._attempt, self._db = attempt, db
        self._context, self._options = attempt.context, attempt.context.snapshot.options
        self._stored = self._processed = self._set_aside = 0
        self._time_to_hash = _SLACK
        self._seen: set[str] = set()  # these two only under `limit`
        self._failed_before: list[NewItem] = []

    def store_all(self) -> ListingCounts:
        limit, count = self._options.limit, 0
        for listed in _chunks(self._attempt.request["spool"]):
            count += len(listed)
            new = self._with_known_fingerprints(listed)
            if not limit and not self._options.nice:
                new = self._with_small_files_hashed(new)
            if self._options.dedupe:
                new = self._without_finished(new)
            if limit and self._options.dedupe:
                new = self._first_with_new_content(new, limit - self._stored)
            elif limit:
                new = new[: limit - self._stored]
            self._store(new)
        if limit:
            self._store(self._failed_before[: limit - self._stored])
        counts = (self._stored, self._processed, self._set_aside)
        return ListingCounts(*counts, left_out=count - sum(counts) if limit else 0)

    def _with_known_fingerprints(self, listed: list[list[str]]) -> list[NewItem]:
        """Give each file that is unchanged the fingerprint that it had last time. No content is read.

        The others keep their stamp, which tells the forecast their size.
        """
        last = self._db.read(partial(fingerprints.of_files, [value for value, stamp in listed if stamp]))
        return [
            NewItem(value, *last[value])
            if value in last and last[value][0] == stamp
            else NewItem(value, stamp or None)
            for value, stamp in listed
        ]

    def _with_small_files_hashed(self, new: list[NewItem]) -> list[NewItem]:
        """Hash the small files that have no fingerprint, for as long as the disk proves quick."""
        hashed: dict[str, NewItem] = {}
        for item in new:
            size = items.size_in(item.stamp)
            if not item.fingerprint and size is not None and size <= _SMALL_FILE and self._time_to_hash > 0:
                began = time.monotonic()
                hashed[item.value] = self._hashed(item)
                self._time_to_hash += _SLOW_READ - (time.monotonic() - began)
        self._remember(hashed.values())
        # Later copies are left for their attempts to hash, so that the first one is the one that runs.
        first_by_content = {item.fingerprint: item for item in reversed(hashed.values())}
        firsts = {item.value: item for item in first_by_content.values()}
        return [firsts.get(item.value, item) for item in new]

    def _without_finished(self, new: list[NewItem]) -> list[NewItem]:
        """Leave out, and count, the items whose content is known to be processed or set aside."""
        wanted = [item.fingerprint for item in new if item.fingerprint]
        job_id, digest = self._context.job.id, self._context.skill_digest
        known = self._db.read(partial(fingerprints.needing_no_work, wanted, job_id, digest))
        states = [known.get(item.fingerprint or "") for item in new]
        self._processed += states.count(ContentState.DONE) + states.count(ContentState.REJECTED)
        self._set_aside += states.count(ContentState.SET_ASIDE)
        return [item for item in new if item.fingerprint not in known]

    def _first_with_new_content(self, new: list[NewItem], room: int) -> list[NewItem]:
        """Return the first `room` items that need work. Files of any size are hashed to find them.

        Files that have failed before are kept for the room that is left at the end. Otherwise a few broken
        ones could use up the `limit` every night.
        """
        taken: list[NewItem] = []
        for listed in new:
            if len(taken) >= room:
                break
            item = listed
            if not item.fingerprint:
                item = self._hashed(listed)
                self._remember([item])
            if not item.fingerprint:
                taken.append(item)
            elif item.fingerprint in self._seen:
                self._processed += 1
            elif self._without_finished([item]):
                self._seen.add(item.fingerprint)
                if self._db.read(partial(fingerprints.get, item.fingerprint, self._context.job.id)):
                    self._failed_before.append(item)
                else:
                    taken.append(item)
        return taken

    def _hashed(self, item: NewItem) -> NewItem:
        with suppress(OSError):  # its attempt will say what is wrong
            value = reveal(item.value, self._item_secrets)  # what its attempt will hash
            stamp, sha = fingerprint(value, self._context.snapshot.skill.cwd, self._note_progress)
            return NewItem(item.value, stamp or None, sha)
        return item

    def _remember(self, hashed: Iterable[NewItem]) -> None:
        files = [
            (item.value, item.stamp, item.fingerprint) for item in hashed if item.stamp and item.fingerprint
        ]

        def change() -> None:
            for path, stamp, sha in files:
                fingerprints.remember_file(path, stamp, sha)

        if files:
            self._db.write(change)

    def _note_progress(self) -> None:
        if self._attempt.stopping:
            raise _Stopped
        self._attempt.active_at = time.monotonic()

    def _store(self, new: list[NewItem]) -> None:
        task_id, first = self._context.task.id, self._stored + 1

        def change() -> None:
            if not item_claims.claimed(self._attempt.claim):
                raise _Stopped
            items.discard_listed(task_id, first)  # a commit can go through although it reported failure
            items.add(task_id, first, self._options.batch_size, new)

        self._note_progress()
        if new:
            self._db.write(change)
        self._stored += len(new)


def _chunks(spool: str) -> Iterator[list[list[str]]]:
    with open(spool, "rb") as lines:
        while chunk := list(islice(lines, _CHUNK)):
            yield json.loads(b"[%b]" % b",".join(chunk))
