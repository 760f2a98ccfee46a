"""Publishes an attempt's files exactly once: one commit reserves their names, and then they are renamed.

That commit also stores the result with the item, so whoever claims it after a crash only finishes the
renames. The item is done only when every file has reached its name. If one has vanished, its steps run again.
Last of all, its original is archived, if the source asks for that.
"""

import errno
import hashlib
import os
import shutil
import time
from contextlib import suppress
from functools import partial
from typing import Any

from scheduler.executor.failure import Failed
from scheduler.executor.protocol import DoneReport, EndReport, FailedReport, InterruptedReport
from scheduler.worker import archiving
from scheduler.worker.attempt import RunningAttempt
from scheduler.worker.background import ThreadDatabase, failure
from scheduler.worker.naming import ChosenName, choose_name
from storage import items, output_names, tasks

_SIZE = 1  # its place in what `_identity` returns


class _FilesLost(Exception):
    """A staged file is neither in staging nor under its name."""


class _NameTaken(Exception):
    """Another item reserved a name between our look at it and our commit."""


def publish(attempt: RunningAttempt, report: DoneReport | None, db: ThreadDatabase) -> EndReport:
    """Publish the files of a successful attempt, and return its last report.

    Without a report, it finishes what an earlier attempt has stored in `claim.publish`.
    """
    try:
        stored = _reserve_names(attempt, report, db) if report else attempt.claim.publish
        if stored:
            return _archive(attempt, rename(stored), stored.get("original"))
    except _FilesLost:
        return InterruptedReport(kind="end", outcome="unpublished")
    except OSError as error:
        return failure("reason.publish", folder=attempt.context.snapshot.skill.output, error=error.strerror)
    if "out" in attempt.request:  # else the folder is older than this attempt, and the next one needs it
        shutil.rmtree(attempt.request["out"], ignore_errors=True)
    return InterruptedReport(kind="end", outcome="stopped")


def rename(stored: dict[str, Any]) -> DoneReport:
    """Move the staged files to their reserved names, and return the stored result. It is safe to repeat."""
    report: DoneReport = stored["report"]
    for mount in report.get("mounts", {}).values():
        if not os.path.ismount(mount):
            raise OSError(0, f"{mount} is not mounted")
    try:
        for name, path in stored["moves"].items():
            _move(os.path.join(stored["from"], name), path, stored.get("identities", {}).get(name))
    except _FilesLost:
        shutil.rmtree(stored["from"], ignore_errors=True)
        raise
    for folder in {os.path.dirname(path) for path in stored["moves"].values()}:
        archiving.sync_folder(folder)
    shutil.rmtree(stored["from"], ignore_errors=True)
    return report


def _archive(attempt: RunningAttempt, report: DoneReport, original: archiving.Original | None) -> EndReport:
    """Archive the original of an item whose files are published, and return the attempt's last report."""

    def note_progress() -> None:
        attempt.active_at = time.monotonic()

    if not original:
        return report
    try:
        mount = archiving.archive(original, attempt.context, attempt.claim, note_progress)
    except Failed as error:
        return FailedReport(
            kind="end", outcome="failed", reason=error.reason | {"job": attempt.context.job.name}
        )
    except OSError as error:
        return failure("arrival.not_archived", folder=original["archive"], error=error.strerror)
    report["mounts"] = report.get("mounts", {}) | mount
    return report


def _reserve_names(attempt: RunningAttempt, report: DoneReport, db: ThreadDatabase) -> dict[str, Any] | None:
    """Choose the files' names, and store them with the result. Returns None if the claim was lost.

    The disk is looked at before the transaction, never in it: a share that hangs must not hold the lock.
    """
    claim, staging, folder = (
        attempt.claim,
        _staging_of(attempt),
        attempt.context.target_folder(attempt.claim.value),
    )
    owner_text = f"{attempt.context.job.output_key}\0{claim.value}"
    owner = hashlib.sha256(owner_text.encode(errors="surrogateescape")).hexdigest()[:32]
    files = report.get("files", [])  # there are none if only the original is to be moved
    identities = {name: _identity(os.path.join(staging, name)) for name in files}
    while True:
        chosen: dict[str, ChosenName] = {}
        taken: set[str] = set()
        for name in files:
            chosen[name] = choose_name(os.path.normpath(os.path.join(folder, name)), owner, taken, db)
            taken.add(chosen[name].path)
        moves = {name: each.path for name, each in chosen.items()}
        stored = {"from": staging, "moves": moves, "identities": identities, "report": report}
        with suppress(_NameTaken):
            return (
                stored if db.write(partial(_store, attempt, owner, list(chosen.values()), stored)) else None
            )


def _store(attempt: RunningAttempt, owner: str, names: list[ChosenName], stored: dict[str, Any]) -> bool:
    claim = attempt.claim
    item = items.claimed(claim)
    if not item:
        return False
    if any(output_names.holder_of(path) != holder for path, holder in names):
        raise _NameTaken
    for path, _ in names:
        output_names.reserve(path, owner, claim)
    if original := archiving.plan(attempt.context, item, stored["report"]):
        stored["original"] = original
    items.set_publish(item, stored)
    if attempt.context.task.is_trial:
        sizes = {path: stored["identities"][name][_SIZE] for name, path in stored["moves"].items()}
        tasks.add_results(tasks.get(claim.task_id), sizes)
    return True


def _staging_of(attempt: RunningAttempt) -> str:
    request = attempt.request
    return (
        os.path.join(request["segment"]["folder"], "out") if "segment" in request else request.get("out", "")
    )


def _move(staged: str, path: str, identity: list[int] | None) -> None:
    """Rename a staged file, or make sure that an earlier try did. Format 1 stored no `identity`."""
    try:
        if os.path.lexists(staged):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.replace(staged, path)
            return
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENAMETOOLONG):  # with these, no later try can work
            raise
    found = _identity(path)
    if identity and found != identity:  # the item's file from an earlier task, or somebody else's
        raise _FilesLost


def _identity(path: str) -> list[int]:
    """Return what tells a file from any other, and stays the same when it is renamed."""
    try:
        found = os.lstat(path)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
            raise _FilesLost from None
        raise
    return [found.st_ino, found.st_size, found.st_mtime_ns]
