"""Looks at an item's staged files before they are published, for `unusual = "hold"`."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from scheduler.lifecycle import held_output
from scheduler.reasons import Reason
from scheduler.worker.attempt import RunningAttempt
from scheduler.worker.background import ThreadDatabase
from storage import output_names


def reason_to_hold(
    attempt: RunningAttempt, wanted: Iterable[str], owner: str, size: int, db: ThreadDatabase
) -> Reason | None:
    """Return why files of this total size must not be published under the `wanted` paths, if so."""
    replaced = 0
    for path in wanted:
        holder = db.read(partial(output_names.holder_of, path))
        if holder and holder.owner == owner:
            with suppress(FileNotFoundError):
                replaced += os.lstat(path).st_size
    return db.read(
        partial(held_output.reason_to_hold, attempt.context, attempt.claim, size, replaced, time.time())
    )


def would_replace_newer(attempt: RunningAttempt, wanted: Iterable[str], db: ThreadDatabase) -> bool:
    """Tell whether a later task has published under one of these paths, while this one was held."""
    holders = (db.read(partial(output_names.holder_of, path)) for path in wanted)
    return any(holder and (holder.task_id or 0) > attempt.claim.task_id for holder in holders)
