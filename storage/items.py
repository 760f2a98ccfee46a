"""Each way in which an item changes, together with its task's counts. Claims are in `item_claims.py`."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from storage import discarded_folders
from storage.db import database
from storage.db.database import execute
from storage.db.signals import announce
from storage.db.table import encode, update_row
from storage.models import IS_DUPLICATE, Item, Task
from storage.states import NEVER, ItemStatus, Stage, WaitReason

CLAIMABLE = "task_id = ? AND status = 'pending' AND not_before = 0"
NO_CLAIM = dict.fromkeys(("worker", "token", "progress", "output", "step", "slot_pool", "slot"))
NO_WAIT = {"waiting_why": None, "waiting_since": None, "not_before": 0, "needs": None}
END_WAIT = (
    "UPDATE item SET waiting_why = NULL, waiting_since = NULL, not_before = 0, needs = NULL"
    " WHERE status = 'pending'"
)
_WAKE_DUPLICATES = f"{END_WAIT} AND fingerprint = ? AND {IS_DUPLICATE} RETURNING task_id"


class NewItem(NamedTuple):
    value: str
    stamp: str | None = None
    fingerprint: str | None = None


def size_in(stamp: str | None) -> int | None:
    """Return the size of a file, with which its stamp begins."""
    return int(stamp.partition("-")[0], 16) if stamp else None


def get(item_id: int) -> Item:
    return Item.load(item_id)


# Adding and dropping


def add(task_id: int, first: int, batch_size: int, new: Iterable[NewItem]) -> None:
    """Store pending items for the stage `steps`, numbered from `first`. A hot path."""
    rows = [
        (task_id, "steps", "pending", number, (number - 1) // batch_size + 1, encode(value), stamp, sha)
        for number, (value, stamp, sha) in enumerate(new, first)
    ]
    columns = "task_id, stage, status, number, batch, value, stamp, fingerprint"
    database.dialect().insert("item", columns, rows)


def add_for_stage(task: Task, stage: Stage) -> int:
    """Make the one item of `before`, the source or `after` pending, and return its ID.

    After `retry` it is the same row as before, so that its attempts stay together.
    """
    earlier = _stage_items(task) if task.times_retried else []
    for item in earlier:
        if item.stage is stage:
            _reset(item)
            return int(item.id)
    insert = Item.insert(task_id=task.id, stage=stage, number=0, value="", status=ItemStatus.PENDING)
    return int(insert.execute())


def withdraw_stage_items(task: Task) -> None:
    """Keep the unfinished items of `before`, the source and `after` from running until their stage comes."""
    for item in _stage_items(task):
        if item.status is not ItemStatus.DONE:
            update_row(item, status=ItemStatus.SKIPPED, **NO_CLAIM, **NO_WAIT)


def discard_listed(task_id: int, first: int = 1) -> None:
    """Delete the items of an unfinished listing, from this number on."""
    execute(f"DELETE FROM item WHERE {CLAIMABLE} AND number >= ?", (task_id, first))


def mark_degraded(item_id: int) -> None:
    Item.update(degraded=True).where(Item.id == item_id).execute()


# While an item runs. These take a row that was read in the same transaction, as by `item_claims.claimed`.


def note_activity(item: Item, **latest: Any) -> None:
    """Store the attempt's latest `heartbeat`, `step`, `progress` or `output`."""
    update_row(item, "status = 'running'", **latest)


def set_fingerprint(item: Item, stamp: str | None, fingerprint: str) -> None:
    update_row(item, "status = 'running'", stamp=stamp, fingerprint=fingerprint)


def drop_result(item: Item) -> None:
    """Forget a result whose files were never renamed, so that the steps run again."""
    update_row(item, "status = 'running'", publish=None)


def count_loss(item: Item) -> None:
    update_row(item, "status = 'running'", losses=item.losses + 1)


def note_failure(task: Task, item: Item, reason: dict[str, Any], *, spends_retry: bool) -> None:
    """Store why an attempt failed. At its first failure an item gets the number by which people name it."""
    if not item.failure_number:
        update_row(task, last_failure_number=task.last_failure_number + 1)
    update_row(
        item,
        "status = 'running'",
        reason=reason,
        failures=item.failures + 1 if spends_retry else item.failures,
        failure_number=item.failure_number or task.last_failure_number,
    )


# Ending a claim in any other way than with success


def release(item: Item) -> None:
    """Make a running item claimable again."""
    _end_claim(item, ItemStatus.PENDING)


def release_unstarted(item: Item) -> None:
    """Make claimable again an item whose first step never began. Its claim does not count as an attempt."""
    _end_claim(item, ItemStatus.PENDING, attempt=item.attempt - 1)


def back_off(item: Item, now: float, until: float) -> None:
    """Make a running item pending, and claimable only from a later time."""
    _end_claim(item, ItemStatus.PENDING, waiting_why=WaitReason.BACKOFF, waiting_since=now, not_before=until)


def undo_claim(item: Item, why: WaitReason, now: float) -> None:
    """Make an item wait for an event before any step has run. Its claim then does not count as an attempt."""
    attempt = item.attempt if item.handover else item.attempt - 1
    waiting = {"waiting_why": why, "waiting_since": now, "not_before": NEVER}
    update_row(item, "status = 'running'", status=ItemStatus.PENDING, attempt=attempt, **waiting, **NO_CLAIM)


def skip(task: Task, item: Item, now: float, *, set_aside: bool = False) -> None:
    """End a running item that needs no work."""
    _end_claim(item, ItemStatus.SKIPPED, finished_at=now, reason=None)
    update_row(task, skipped=task.skipped + 1, set_aside=task.set_aside + int(set_aside))


def give_up(task: Task, item: Item, now: float) -> None:
    """Mark a running or pending item failed."""
    if item.status is ItemStatus.RUNNING:
        _end_claim(item, ItemStatus.FAILED, finished_at=now)
    else:
        update_row(item, "status = 'pending'", status=ItemStatus.FAILED, finished_at=now, **NO_WAIT)
    if item.is_counted:
        update_row(task, failed=task.failed + 1)


# What people decide


def mark_ignored(item: Item) -> None:
    update_row(item, "status = 'failed'", ignored=True)


def reset(task: Task, item: Item) -> None:
    """Make an item that is not running claimable, with all its retries."""
    if item.is_counted and item.status is ItemStatus.FAILED:
        update_row(task, failed=task.failed - 1)
    if item.is_counted and item.status is ItemStatus.DONE:
        update_row(task, done=task.done - 1)
    _reset(item)


def forget_progress(item: Item) -> None:
    """Discard the item's folder. If the item runs again, it starts from its first step."""
    if item.folder:
        discarded_folders.add(item.folder)
        update_row(item, folder=None, checkpoint=None, handover=None, publish=None, segment_times=None)


# Ending waits


def wake_duplicates(fingerprint: str) -> None:
    """Make claimable the items that waited while this content was running. A hot path."""
    if task_ids := {row[0] for row in execute(_WAKE_DUPLICATES, (fingerprint,)).fetchall()}:
        Task.update(wake_at=0).where(Task.id.in_(list(task_ids)) & Task.finished_at.is_null()).execute()
        announce("work")


def end_waits(task_id: int, now: float) -> None:
    """Make claimable the task's items whose time has come, or whose duplicate is over. A hot path."""
    execute(f"{END_WAIT} AND task_id = ? AND not_before > 0 AND not_before <= ?", (task_id, now))
    running = (
        "SELECT 1 FROM item AS other WHERE other.fingerprint = item.fingerprint AND (other.status = 'running'"
        " OR other.status = 'pending' AND other.task_id = item.task_id AND other.folder IS NOT NULL"
        " AND item.folder IS NULL)"
    )
    execute(
        f"{END_WAIT} AND task_id = ? AND not_before = ? AND {IS_DUPLICATE} AND NOT EXISTS ({running})",
        (task_id, NEVER),
    )


def restart_future_waits(task_id: int, now: float) -> None:
    """Count from now each backoff that a wrong clock made begin in the future."""
    timed = (Item.status == ItemStatus.PENDING) & (Item.not_before > 0) & (Item.not_before < NEVER)
    timed &= Item.waiting_why == WaitReason.BACKOFF
    update = Item.update(not_before=Item.not_before - Item.waiting_since + now, waiting_since=now)
    update.where((Item.task_id == task_id) & timed & (Item.waiting_since > now)).execute()


def _stage_items(task: Task) -> list[Item]:
    """Return a task's items for `before`, the source and `after`, which all have the number 0.

    Each status is named, and waits are asked for apart, so that the index leads to the number.
    """
    mine = Item.select().where((Item.task_id == task.id) & (Item.number == 0))
    waiting = mine.where((Item.status == ItemStatus.PENDING) & (Item.not_before > 0))
    return [*mine.where(Item.status.in_(list(ItemStatus)) & (Item.not_before == 0)), *waiting]


def _reset(item: Item) -> None:
    fresh = {
        "failures": 0,
        "step_failures": None,
        "losses": 0,
        "degraded": False,
        "ignored": False,
        "finished_at": None,
        "segment_times": item.segment_times if item.checkpoint else None,
    }
    update_row(item, "status <> 'running'", status=ItemStatus.PENDING, **fresh, **NO_WAIT)


def _end_claim(item: Item, status: ItemStatus, **values: Any) -> None:
    """End an attempt that did not succeed. The item keeps only the progress up to its last checkpoint."""
    if item.slot is not None:
        announce("work")  # another machine may wait for it
    update_row(item, "status = 'running'", status=status, handover=None, **NO_CLAIM, **values)
    if item.folder and (status is ItemStatus.SKIPPED or not (item.checkpoint or item.publish)):
        forget_progress(item)
    if item.stage is Stage.SOURCE:  # the next attempt lists everything again
        discard_listed(item.task_id)
    if item.fingerprint:
        wake_duplicates(item.fingerprint)
