"""Publishes an attempt's files exactly once: one commit reserves their names, and then they are renamed.

That commit also stores the result with the item, so whoever claims it after a crash only finishes the
renames. The item is done only when every file has reached its name. If one has vanished, its steps run again.
Last of all, its original is archived, if the source asks for that.

A thread can do all of it, with `publish`. For quick items on a local disk, the worker reserves the names in
the commit that claims the next item, and that item's supervisor renames the files before its steps.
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
from scheduler.executor.folders import SIZE, identity_of, move, sync_names
from scheduler.executor.mounts import is_mounted
from scheduler.executor.protocol import (
    DoneReport,
    EndReport,
    FailedReport,
    HeldReport,
    InterruptedReport,
    StagedReport,
)
from scheduler.worker import archiving, holding
from scheduler.worker.attempt import Publication, RunningAttempt
from scheduler.worker.background import ThreadDatabase, failure
from scheduler.worker.naming import ChosenName, choose_name, is_plainly_free
from storage import approvals, item_claims, output_names, tasks


class _FilesLost(Exception):
    """A staged file is neither in staging nor under its name."""


class _NameTaken(Exception):
    """Another item reserved a name between our look at it and our commit."""


def reserve_plain_names(attempt: RunningAttempt, staged: StagedReport) -> dict[str, Any] | None:
    """Reserve the files' own names in the open transaction, and return the stored result. A hot path.

    Returns None if choosing a name takes a look at the disk, or the claim was lost. `publish` sees to both.
    """
    report, inspected, owner = staged["result"], staged["inspected"], _owner(attempt)
    wanted = _wanted(attempt, report)
    if not all(
        is_plainly_free(path, owner, existed=name in inspected["existing"]) for name, path in wanted.items()
    ):
        return None
    stored = _result_to_store(report, _staging_of(attempt), wanted, inspected["identities"])
    return stored if _store(attempt, owner, [], stored) else None


def publish(publication: Publication, db: ThreadDatabase) -> EndReport:
    """Do all that is left to publish an attempt's files, and return its last report."""
    attempt, report, stored = publication
    try:
        if report and (held := _held_report(attempt, report, db)):
            return held
        if report:
            stored = _reserve_names(attempt, report, _staging_of(attempt), _owner(attempt), db)
        elif stored and "held" in stored:
            if not db.read(partial(approvals.is_approved, attempt.claim.task_id, attempt.claim.id)):
                return HeldReport(kind="end", outcome="held", reason=stored["held"], result=stored)
            stored = _reserve_for_approved(attempt, stored, db)
        if stored:
            return _archive(attempt, rename(stored), stored.get("original"))
    except _FilesLost:
        return InterruptedReport(kind="end", outcome="unpublished")
    except OSError as error:
        return failure("reason.publish", folder=attempt.context.snapshot.skill.output, error=error.strerror)
    if "out" in attempt.request:  # else the folder is older than this attempt, and the next one needs it
        shutil.rmtree(attempt.request["out"], ignore_errors=True)
    return InterruptedReport(kind="end", outcome="stopped")


def sync_renamed(stored: dict[str, Any], _db: ThreadDatabase) -> DoneReport:
    """Finish publishing files that a supervisor has renamed, and return the stored result."""
    sync_names(stored["moves"].values())
    report: DoneReport = stored["report"]
    return report


def rename(stored: dict[str, Any]) -> DoneReport:
    """Move the staged files to their reserved names, and return the stored result. It is safe to repeat."""
    report: DoneReport = stored["report"]
    for mount in report.get("mounts", {}).values():
        if not is_mounted(mount):
            raise OSError(0, f"{mount} is not mounted")
    try:
        for name, path in stored["moves"].items():
            _move(os.path.join(stored["from"], name), path, stored.get("identities", {}).get(name))
    except _FilesLost:
        shutil.rmtree(stored["from"], ignore_errors=True)
        raise
    sync_names(stored["moves"].values())
    try:
        os.rmdir(stored["from"])
    except OSError:  # it has subfolders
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


def _held_report(attempt: RunningAttempt, report: DoneReport, db: ThreadDatabase) -> HeldReport | None:
    """Return the report that holds the staged files, if the job asks for that and they look wrong.

    No name is reserved for them, so the files that they would replace stay the job's result.
    """
    if attempt.context.snapshot.options.unusual != "hold" or "files" not in report:
        return None
    staging = _staging_of(attempt)
    size = sum(_identity(os.path.join(staging, name))[SIZE] for name in report["files"])
    reason = holding.reason_to_hold(attempt, _wanted(attempt, report).values(), _owner(attempt), size, db)
    if not reason:
        return None
    result = {"from": staging, "moves": {}, "report": report, "held": reason}
    return HeldReport(kind="end", outcome="held", reason=reason, result=result)


def _reserve_for_approved(
    attempt: RunningAttempt, held: dict[str, Any], db: ThreadDatabase
) -> dict[str, Any] | None:
    """Reserve names for held files. If a later task has published under one since, they get numbered ones."""
    is_overtaken = holding.would_replace_newer(attempt, _wanted(attempt, held["report"]).values(), db)
    owner = _owner(attempt, f"\0{attempt.claim.task_id}" if is_overtaken else "")
    return _reserve_names(attempt, held["report"], held["from"], owner, db)


def _owner(attempt: RunningAttempt, suffix: str = "") -> str:
    """Return who publishes. An owner's new files replace its earlier ones."""
    text = f"{attempt.context.job.output_key}\0{attempt.claim.value}{suffix}"
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:32]


def _wanted(attempt: RunningAttempt, report: DoneReport) -> dict[str, str]:
    """Return the path that each staged file would get. There is none if only the original is to be moved."""
    folder = attempt.request.get("target") or attempt.context.target_folder(attempt.claim.value)
    return {name: os.path.normpath(os.path.join(folder, name)) for name in report.get("files", [])}


def _reserve_names(
    attempt: RunningAttempt, report: DoneReport, staging: str, owner: str, db: ThreadDatabase
) -> dict[str, Any] | None:
    """Choose the files' names, and store them with the result. Returns None if the claim was lost.

    The disk is looked at before the transaction, never in it: a share that hangs must not hold the lock.
    """
    wanted = _wanted(attempt, report)
    identities = {name: _identity(os.path.join(staging, name)) for name in wanted}
    while True:
        chosen: dict[str, ChosenName] = {}
        taken: set[str] = set()
        for name, path in wanted.items():
            chosen[name] = choose_name(path, owner, taken, db)
            taken.add(chosen[name].path)
        moves = {name: each.path for name, each in chosen.items()}
        stored = _result_to_store(report, staging, moves, identities)
        with suppress(_NameTaken):
            return (
                stored if db.write(partial(_store, attempt, owner, list(chosen.values()), stored)) else None
            )


def _result_to_store(
    report: DoneReport, staging: str, moves: dict[str, str], identities: dict[str, list[int]]
) -> dict[str, Any]:
    """Return all that anyone needs to finish publishing."""
    if identities:
        report["size"] = sum(identity[SIZE] for identity in identities.values())
    return {"from": staging, "moves": moves, "identities": identities, "report": report}


def _store(attempt: RunningAttempt, owner: str, names: list[ChosenName], stored: dict[str, Any]) -> bool:
    claim = attempt.claim
    if attempt.context.archives and (item := item_claims.claimed(claim)):
        stored["original"] = archiving.plan(attempt.context, item, stored["report"])
    if any(output_names.holder_of(path) != holder for path, holder in names):
        raise _NameTaken
    if not item_claims.store_result(claim, stored):
        return False
    for name, path in stored["moves"].items():
        output_names.reserve(path, owner, claim, attempt.context.task, stored["identities"][name])
    if attempt.context.task.is_trial:
        sizes = {path: stored["identities"][name][SIZE] for name, path in stored["moves"].items()}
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
        if move(staged, path):
            return
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENAMETOOLONG):  # with these, no later try can work
            raise
    found = _identity(path)
    if identity and found != identity:  # the item's file from an earlier task, or somebody else's
        raise _FilesLost


def _identity(path: str) -> list[int]:
    try:
        return identity_of(path)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
            raise _FilesLost from None
        raise
