"""Removes the files that crashes leave behind: staging folders and sources' listings."""

import os
import re
import shutil
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from scheduler.config import Catalog
from scheduler.lifecycle.stage_context import STAGING_PREFIX
from storage import tasks, workers
from storage.db import database
from storage.queries import progress
from storage.states import ItemStatus


def remove_after_commit(folders: Sequence[str]) -> None:
    """Remove folders once the open transaction is stored. A thread does it, since a share may hang."""

    def remove() -> None:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)

    if folders:
        database.on_commit(threading.Thread(target=remove, name="cleanup", daemon=True).start)


def sweep(catalog: Catalog, before: float) -> None:
    """Remove what belongs to no attempt. What this database does not know goes once older than `before`."""
    for output in {skill.output for skill in catalog.skills.values() if skill.output}:
        with suppress(OSError):
            for entry in [each for each in os.scandir(output) if each.name.startswith(STAGING_PREFIX)]:
                needed = database.read(partial(_is_needed, entry.name))
                if needed is False or (needed is None and entry.stat().st_mtime < before):
                    shutil.rmtree(entry.path, ignore_errors=True)
    with suppress(OSError):
        spools = list(os.scandir(catalog.home / "tmp"))
        present = {worker.id for worker in database.read(workers.known)}
        for entry in spools:
            if re.fullmatch(r"[0-9a-f]{12}-\d+", entry.name) and entry.name[:12] not in present:
                os.unlink(entry.path)


def _is_needed(name: str) -> bool | None:
    """Tell whether an attempt still needs this staging folder. None if it is not from this database."""
    parts = re.fullmatch(r"([0-9a-f]+)-(\d{1,18})-(\d+)", name.removeprefix(STAGING_PREFIX))
    found = progress.by_ids([int(parts[2])]) if parts else []
    if not parts or not found or tasks.get(found[0].task_id).dispatch_id != parts[1]:
        return None
    item = found[0]
    if item.publish:
        return bool(os.path.basename(item.publish["from"]) == name)
    return item.status is ItemStatus.RUNNING and item.attempt == int(parts[3])
