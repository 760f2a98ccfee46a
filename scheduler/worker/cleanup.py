"""Removes the files that crashes leave behind: staging folders, unreported copies, and sources' listings."""

import os
import re
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from scheduler.config import Catalog
from scheduler.lifecycle.stage_context import SENT_INFIX, STAGING_PREFIX, WORK_FOLDER
from scheduler.log import log_bug
from scheduler.worker import retention
from storage import discarded_folders, tasks, workers
from storage.db import database, signals
from storage.db.errors import Unavailable
from storage.outbox import attachments
from storage.queries import progress
from storage.states import ItemStatus


def remove_after_commit(folders: Sequence[str]) -> None:
    """Remove folders once the open transaction is stored. A thread does it, since a share may hang."""

    def remove() -> None:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)

    if folders:
        database.on_commit(threading.Thread(target=remove, name="cleanup", daemon=True).start)


@contextmanager
def removing_discarded_folders() -> Iterator[None]:
    """While the block lasts, have a thread remove the folders and old results that any process discards."""
    wanted, stopping = threading.Event(), threading.Event()

    def run() -> None:
        is_last_round = False
        while not is_last_round:  # `run --wait` stops as soon as its task ends, and has its removals to do
            wanted.wait()
            wanted.clear()
            is_last_round = stopping.is_set()
            try:
                remove_discarded_folders()
                retention.remove_old_results()
            except Exception as error:
                if not isinstance(error, Unavailable):
                    log_bug("discarded files could not be removed")
                stopping.wait(5)
                wanted.set()
        database.disconnect()

    wanted.set()
    thread = threading.Thread(target=run, name="cleanup", daemon=True)
    thread.start()
    try:
        with signals.listening("folders", wanted.set):
            yield
    finally:
        stopping.set()
        wanted.set()
        thread.join(1)  # no longer, since a share may hang


def remove_discarded_folders() -> None:
    while discarded := database.read(partial(discarded_folders.oldest, 100)):
        for folder in discarded:
            shutil.rmtree(folder.path, ignore_errors=True)
        with database.transaction():
            discarded_folders.forget(discarded)


def sweep(catalog: Catalog, before: float) -> None:
    """Remove what belongs to no attempt. What this database does not know goes once older than `before`."""
    outputs = {skill.output for skill in catalog.skills.values() if skill.output}
    archives = {
        each.source.archive for each in catalog.skills.values() if each.source and each.source.archive
    }
    for output in (*outputs, *archives, str(catalog.home / WORK_FOLDER)):
        with suppress(OSError):
            for entry in [each for each in os.scandir(output) if each.name.startswith(STAGING_PREFIX)]:
                needed = database.read(partial(_is_needed, entry.name))
                if needed is False or (needed is None and entry.stat().st_mtime < before):
                    _remove_staging(entry.path)
    with suppress(OSError):
        spools = list(os.scandir(catalog.home / "tmp"))
        present = {worker.id for worker in database.read(workers.known)}
        for entry in spools:
            if re.fullmatch(r"[0-9a-f]{12}-\d+", entry.name) and entry.name[:12] not in present:
                os.unlink(entry.path)


def _remove_staging(folder: str) -> None:
    """Remove a staging folder. An empty one goes in one step, since a supervisor may be about to reuse it."""
    try:
        os.rmdir(folder)
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)


def _is_needed(name: str) -> bool | None:
    """Tell whether an attempt or a message still needs this folder. None if it is not from this database."""
    staging, is_copy, _ = name.partition(SENT_INFIX)
    parts = re.fullmatch(r"([0-9a-f]+)-(\d{1,18})-(\d+)", staging.removeprefix(STAGING_PREFIX))
    found = progress.by_ids([int(parts[2])]) if parts else []
    if is_copy and attachments.is_kept(name):  # after the item: its copies are stored before its attempt ends
        return True
    if not parts or not found or tasks.get(found[0].task_id).dispatch_id != parts[1]:
        return None
    item = found[0]
    if is_copy:
        return item.status is ItemStatus.RUNNING
    if item.status is ItemStatus.RUNNING and item.attempt == int(parts[3]):
        return True
    if item.folder:
        return bool(os.path.basename(item.folder) == name)
    if item.publish:
        return name in item.publish["from"].split(os.sep)[-2:]  # a pipeline publishes from a subfolder
    return False
