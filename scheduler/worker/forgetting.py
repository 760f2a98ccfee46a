"""Forgets the files that were deleted, and what removed jobs have processed, a part in each hour."""

import os
from contextlib import suppress
from functools import partial

from scheduler.config import Catalog
from scheduler.lifecycle.snapshots import skill_digest
from scheduler.reasons import Refusal
from storage import forgetting, jobs
from storage.db import database
from storage.forgetting import KnownPath, PathTable
from storage.models import Job

GRACE = 7 * 86400  # seconds for which a file may be away, as in a folder that was renamed by mistake
MOST_ROWS = 50_000  # of each table in one call, so that a large share is not searched whole every hour
_PAGE = 500


def forget_what_is_gone(catalog: Catalog, now: float) -> None:
    """Drop the rows of files that have been missing for `GRACE`, and what only pruned jobs needed."""
    live = database.read(jobs.live)
    unreachable = _unreachable_folders(live)
    for table in forgetting.PATH_TABLES:
        for _ in range(MOST_ROWS // _PAGE):
            page = database.read(partial(forgetting.next_paths, table, _PAGE))
            _look_for(table, page, unreachable, now)
            if len(page) < _PAGE:
                break
    digests = set()
    for job in live:
        with suppress(Refusal):
            digests.add(skill_digest(catalog.snapshot(job.skill, job.params)))
    forgetting.drop_content_of_pruned_jobs(digests, MOST_ROWS)


def _unreachable_folders(live: list[Job]) -> tuple[str, ...]:
    """Return the jobs' folders whose files may only seem gone: unmounted, or on another machine."""
    mounts = {pair for job in live for pair in job.mounts.items()}
    may_be_elsewhere = database.dialect().is_server
    return tuple(
        os.path.join(folder, "")
        for folder, point in mounts
        if not os.path.ismount(point) or (may_be_elsewhere and not os.path.isdir(folder))
    )


def _look_for(table: PathTable, page: list[KnownPath], unreachable: tuple[str, ...], now: float) -> None:
    """Look for these files outside any transaction, since a share may hang, and store what was found."""
    missing, back, gone = [], [], []
    for path, missing_since in page:
        # A relative path is read in its skill's folder, which the row does not tell.
        if not os.path.isabs(path) or path.startswith(unreachable) or not _is_missing(path):
            if missing_since:
                back.append(path)
        elif not missing_since:
            missing.append(path)
        elif now - missing_since >= GRACE:
            gone.append(path)
    with database.transaction():
        forgetting.note_missing(table, missing, now)
        forgetting.note_missing(table, back, None)
        forgetting.drop_paths(table, gone)
        forgetting.move_bookmark(table, page[-1].path if len(page) == _PAGE else "")


def _is_missing(path: str) -> bool:
    """Tell whether the file is surely not there. One that cannot be looked at may be."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
