"""Removes a job's older results, for the option `keep`. It is safe to repeat, and on any machine."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from scheduler.executor.folders import SIZE, identity_of
from scheduler.log import log
from scheduler.reasons import make_reason
from scheduler.unusual.rule import has_shrunk
from storage import measurements, outbox, retention
from storage.db import database
from storage.messages import Notice
from storage.output_names import identity_text
from storage.retention import PublishedFile, Result, ResultRemoval

_AT_ONCE = 500


def remove_old_results() -> None:
    """Carry out the removals that successful tasks have asked for."""
    while removal := database.read(retention.next_request):
        spared, error = _carry_out(removal)
        with database.transaction():
            retention.finish(removal, time.time(), spared)
            if error:  # the next success tries again
                why = make_reason("unusual.not_removed", path=error.filename, error=error.strerror)
                outbox.post(Notice(why), time.time(), removal.job_id, removal.task_id)


def _carry_out(removal: ResultRemoval) -> tuple[Result | None, OSError | None]:
    """Count back `keep` results that are still on the disk, and remove those before.

    Nothing goes unless the result that asked is there. It may have been deleted, or its share unmounted.
    Returns the older result that stays as the last good one, if any does, and any error.
    """
    result = Result(removal.due_at, removal.task_id)
    if not _is_on_disk(removal, result):
        return None, None
    kept, spared, error = 1, None, None
    largest = _size_of(removal, result)
    while older := database.read(partial(retention.result_before, removal.job_id, result)):
        result = older
        size = _size_of(removal, result)
        if kept < removal.keep and _is_on_disk(removal, result):
            kept += 1
            largest = max(largest, size)
        elif _is_last_good(removal, result, size, largest):
            spared, largest = result, size
        else:
            for files in _files_of(removal, result):
                error = _remove(removal, files) or error
    return spared, error


def _is_last_good(removal: ResultRemoval, result: Result, size: int, largest_newer: int) -> bool:
    """Tell whether all newer results look emptied beside this one, and nobody has called that normal.

    This does not rest on `unusual`, which may be off, may have too little history, and gets used to a change.
    """

    def looks_emptied(newer: int) -> bool:
        if size and not newer:
            return True
        return not removal.is_batch and has_shrunk(newer, size)

    if not looks_emptied(largest_newer):
        return False
    taught = database.read(partial(measurements.taught_sizes, removal.job_id, result.task_id))
    return not any(looks_emptied(each) for each in taught)


def _size_of(removal: ResultRemoval, result: Result) -> int:
    """Return the size of a result's unchanged files. For a batch, it stops at the first that is not empty."""
    size = 0
    for files in _files_of(removal, result):
        for file in files:
            with suppress(OSError):
                size += _size_if_unchanged(file) or 0
            if size and removal.is_batch:
                return size
    return size


def _files_of(removal: ResultRemoval, result: Result) -> Iterator[list[PublishedFile]]:
    after = ""
    while files := database.read(partial(retention.files_of, removal.job_id, result, after, _AT_ONCE)):
        yield files
        after = files[-1].path


def _is_on_disk(removal: ResultRemoval, result: Result) -> bool:
    """Tell whether any of a result's files is there. One that cannot be looked at counts as there."""
    for files in _files_of(removal, result):
        for file in files:
            try:
                if _size_if_unchanged(file) is not None:
                    return True
            except OSError:
                return result.task_id != removal.task_id
    return False


def _remove(removal: ResultRemoval, files: list[PublishedFile]) -> OSError | None:
    """Remove those files that are still the ones that were published, and leave the others for good."""
    removed, others, freed, failure = [], [], 0, None
    for file in files:
        try:
            is_ours = database.read(partial(retention.still_names, file))
            size = _size_if_unchanged(file) if is_ours else None
            if size is None:
                others.append(file)
                continue
            os.unlink(file.path)
        except OSError as error:
            failure = error
            continue
        removed.append(file)
        freed += size
        log("old result removed", task=f"T{removal.task_id}", path=file.path, size=size)
        _remove_empty_folders(Path(file.path), Path(removal.folder))
    with database.transaction():
        retention.note_removed(removal, removed, freed)
        retention.disown(others)
    return failure


def _size_if_unchanged(file: PublishedFile) -> int | None:
    try:
        identity = identity_of(file.path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return identity[SIZE] if identity_text(identity) == file.identity else None


def _remove_empty_folders(file: Path, output: Path) -> None:
    with suppress(OSError):  # it stops at the first that is not empty
        for folder in file.parents:
            if output not in folder.parents:
                break
            folder.rmdir()
