"""Publishes an attempt's files exactly once: one fenced commit reserves their names, then they are renamed.

The commit stores the result with the item, so whoever claims it after a crash only finishes the renames.
"""

import hashlib
import os
import shutil
from contextlib import suppress
from itertools import count
from typing import Any

from scheduler.executor.protocol import Report
from scheduler.worker.attempt import Running
from scheduler.worker.listing import Write
from storage import fingerprints, items
from storage.db.table import encode


def reserve(running: Running, report: Report, write: Write) -> bool:
    """Fills `running.claim.publish`. False if the claim was lost: then nothing is published."""
    skill, claim, stage = running.work.snapshot.skill, running.claim, running.order["out"]
    folder = skill.output or ""
    if skill.source and skill.source.dir and claim.value.startswith(skill.source.dir.rstrip("/") + "/"):
        folder = os.path.join(folder, os.path.relpath(os.path.dirname(claim.value), skill.source.dir))
    owner = hashlib.sha256(encode(f"{running.work.job.name.casefold()}\0{claim.value}")).hexdigest()[:32]
    wanted = {name: os.path.normpath(os.path.join(folder, name)) for name in report["files"]}
    on_disk: dict[str, bool] = {}

    def commit() -> dict[str, Any] | None:
        if not items.held(claim):
            return None
        taken: set[str] = set()
        moves = {name: _free_name(path, owner, on_disk, taken) for name, path in wanted.items()}
        if unseen := [path for path in moves.values() if path not in on_disk]:
            raise _Unseen(*unseen)
        kept = {"from": stage, "moves": moves, "report": report}
        items.update(claim, publish=kept)
        return kept

    # The disk is looked at between transactions, never in one: a share that hangs must not hold the lock.
    unseen = list(wanted.values())
    while True:
        on_disk |= {path: os.path.lexists(path) for path in unseen}
        try:
            claim.publish = write(commit)
            break
        except _Unseen as more:
            unseen = list(more.args)
    if not claim.publish:
        shutil.rmtree(stage, ignore_errors=True)
    return bool(claim.publish)


def rename(kept: dict[str, Any]) -> Report:
    """Safe to repeat: a file that is no longer staged has been moved. Returns the stored result."""
    for mount in kept["report"].get("mounts", {}).values():
        if not os.path.ismount(mount):
            raise OSError(0, f"{mount} is not mounted")
    for name, path in kept["moves"].items():
        if os.path.lexists(staged := os.path.join(kept["from"], name)):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.replace(staged, path)
    for folder in {os.path.dirname(path) for path in kept["moves"].values()}:
        with suppress(OSError):  # some shares cannot sync a folder
            handle = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)
    shutil.rmtree(kept["from"], ignore_errors=True)
    report: Report = kept["report"]
    return report


class _Unseen(Exception):
    """Names that must be looked for on the disk before one can be chosen."""


def _free_name(path: str, owner: str, on_disk: dict[str, bool], taken: set[str]) -> str:
    """The item's own name from last time, or one that is nobody's: `a.mp4`, `a-2.mp4`, and so on."""
    stem, extension = os.path.splitext(path)
    for number in count(1):
        name = f"{stem}-{number}{extension}" if number > 1 else path
        holder = fingerprints.owner_of(name)
        if name not in taken and (holder == owner if holder else not on_disk.get(name)):
            break
    taken.add(name)
    fingerprints.reserve(name, owner)
    return name
