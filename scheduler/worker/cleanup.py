"""Removes the files that crashes leave behind: staging folders and sources' listings."""

import os
import re
import shutil
from contextlib import suppress

from scheduler.config import Catalog
from scheduler.worker.attempt import STAGING
from storage import items, tasks, workers
from storage.db import database


def sweep(catalog: Catalog, before: float) -> None:
    """What belongs to no attempt goes. What this database knows nothing of goes once older than `before`."""
    for output in {skill.output for skill in catalog.skills.values() if skill.output}:
        with suppress(OSError):
            for entry in [each for each in os.scandir(output) if each.name.startswith(STAGING)]:
                needed = database.read(lambda: _is_needed(entry.name))  # noqa: B023
                if needed is False or (needed is None and entry.stat().st_mtime < before):
                    shutil.rmtree(entry.path, ignore_errors=True)
    with suppress(OSError):
        spools = list(os.scandir(catalog.home / "tmp"))
        present = {worker.id for worker in database.read(workers.known)}
        for entry in spools:
            if re.fullmatch(r"[0-9a-f]{12}-\d+", entry.name) and entry.name[:12] not in present:
                os.unlink(entry.path)


def _is_needed(name: str) -> bool | None:
    parts = re.fullmatch(r"([0-9a-f]+)-(\d{1,18})-(\d+)", name.removeprefix(STAGING))
    found = items.by_ids([int(parts[2])]) if parts else []
    if not parts or not found or tasks.get(found[0].task_id).dispatch != parts[1]:
        return None
    item = found[0]
    if item.publish:
        return bool(os.path.basename(item.publish["from"]) == name)
    return item.status == "running" and item.attempt == int(parts[3])
