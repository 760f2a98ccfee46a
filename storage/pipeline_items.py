"""How an item changes that runs in segments: its saved progress, and its waits for people and resources."""

from typing import Any

from peewee import SQL, fn

from storage import discarded_folders, items
from storage.db.database import execute
from storage.db.signals import announce
from storage.db.table import update_row
from storage.item_claims import Claim
from storage.items import CLAIMABLE, NO_CLAIM, NO_WAIT
from storage.models import KEEPS_CHECKPOINT, Item, Task
from storage.states import NEVER, ItemStatus, Stage, WaitReason

_WAIT_AT_ONCE = 5000


# Progress


def hand_over(item: Item, folder: str, state: dict[str, Any], *, is_checkpoint: bool) -> None:
    """End the claim on an item whose segment has succeeded, and make it claimable for the next one."""
    checkpoint = state if is_checkpoint else item.checkpoint
    saved = {"folder": folder, "handover": state, "checkpoint": checkpoint}
    update_row(item, "status = 'running'", status=ItemStatus.PENDING, reason=None, **saved, **NO_CLAIM)


def clear_after_success(item_id: int, folder: str) -> None:
    """Free the slot of an item that is done, and discard its folder."""
    discarded_folders.add(folder)
    Item.update(folder=None, checkpoint=None, handover=None, **NO_CLAIM).where(Item.id == item_id).execute()
    announce("work")  # another machine may wait for the slot


def with_progress(task_id: int, limit: int | None = None) -> list[Item]:
    return list(Item.select().where((Item.task_id == task_id) & Item.folder.is_null(False)).limit(limit))


def failed_with_progress(job_id: int) -> list[Item]:
    """Return the items of the job's ended tasks whose checkpoints are kept for `retry`."""
    ended = (Task.id == Item.task_id) & (Task.job_id == job_id) & Task.finished_at.is_null(False)
    return list(Item.select().where(SQL(KEEPS_CHECKPOINT) & fn.EXISTS(Task.select(Task.id).where(ended))))


def duplicates_with_progress(item: Item, job_id: int) -> list[Item]:
    """Return the job's other items with the same content that have got through some of their segments."""
    same = (Item.fingerprint == item.fingerprint) & (Item.id != item.id) & Item.folder.is_null(False)
    query = Item.select().join(Task, on=Task.id == Item.task_id)
    return list(query.where(same & (Task.job_id == job_id)))


def count_step_failure(item: Item, step: int) -> int:
    """Count a failure of a step that has retries of its own, and return how many that step has had."""
    failures = dict(item.step_failures or {})
    count: int = failures.get(str(step), 0) + 1
    update_row(item, "status = 'running'", step_failures=failures | {str(step): count})
    return count


def note_segment_time(item: Item, first_step: int, resource: str | None, seconds: float) -> None:
    """Store how long a segment took, in place of any earlier run of it and of those after it."""
    earlier = [each for each in item.segment_times or () if each[0] < first_step]
    update_row(item, "status = 'running'", segment_times=[*earlier, [first_step, resource, seconds]])


# Waiting for people


def await_approval(item: Item, now: float, until: float) -> None:
    waiting = {"waiting_why": WaitReason.APPROVAL, "waiting_since": now, "not_before": until}
    update_row(item, "status = 'pending'", **waiting)


def hold_result(
    task: Task, item: Item, folder: str, result: dict[str, Any], now: float, until: float
) -> None:
    """Have a running item wait for approval, with its result stored and its staged files in `folder`."""
    update_row(task, is_pipeline=True)
    update_row(item, "status = 'running'", publish=result, folder=folder, reason=None)
    if item.slot is not None:
        announce("work")  # another machine may wait for the slot
    items.undo_claim(item, WaitReason.APPROVAL, now)  # publishing it later is no further attempt
    await_approval(item, now, until)


def mark_approved(item: Item) -> None:
    update_row(item, "waiting_why = 'approval'", **NO_WAIT)


def skip_unapproved(task: Task, item: Item, now: float) -> None:
    """Count an item that waits for approval as skipped, and discard its files."""
    update_row(item, "waiting_why = 'approval'", status=ItemStatus.SKIPPED, finished_at=now, **NO_WAIT)
    items.forget_progress(item)
    if item.is_counted:
        update_row(task, skipped=task.skipped + 1)


def leave_for_next_task(item: Item) -> None:
    """Keep a pending item from running any further in this task."""
    update_row(item, "status = 'pending'", waiting_why=WaitReason.NEXT_TASK, not_before=NEVER, handover=None)
    items.forget_progress(item)


def leave_unstarted_for_next_task(task_id: int) -> None:
    """Do the same for all pending items that have no progress to lose."""
    unstarted = (Item.task_id == task_id) & (Item.status == ItemStatus.PENDING) & Item.folder.is_null()
    update = Item.update(waiting_why=WaitReason.NEXT_TASK, not_before=NEVER, needs=None)
    update.where(unstarted & (Item.not_before < NEVER)).execute()
    update.where(unstarted & Item.needs.is_null(False)).execute()


def end_open_ended_waits(task_id: int) -> None:
    """Make claimable the task's items that wait for a resource, a duplicate or the next task."""
    waiting = (Item.task_id == task_id) & (Item.status == ItemStatus.PENDING) & (Item.not_before == NEVER)
    Item.update(**NO_WAIT).where(waiting).execute()


# Waiting for a resource


def take_slot(claim: Claim, pool: str, slot: int) -> None:
    """Give a claimed item a slot. It holds it for as long as the claim, so a slot cannot leak."""
    execute("UPDATE item SET slot_pool = ?, slot = ? WHERE id = ?", (pool, slot, claim.id))
    claim.slot = slot


def await_resource(item: Item, resource: str, now: float) -> None:
    """Take back the claim on an item, which then waits for a slot.

    If it has not begun, so do the task's next items that have not, since they need the same.
    """
    items.undo_claim(item, WaitReason.RESOURCE, now)
    update_row(item, needs=resource)
    if item.stage is Stage.STEPS and not item.folder:
        unstarted = f"SELECT id FROM item WHERE {CLAIMABLE} AND folder IS NULL AND publish IS NULL"
        execute(
            "UPDATE item SET waiting_why = 'resource', waiting_since = ?, not_before = ?, needs = ?"
            f" WHERE id IN ({unstarted} ORDER BY number LIMIT ?)",
            (now, NEVER, resource, item.task_id, _WAIT_AT_ONCE),
        )
    announce("work")  # another machine may have it


def end_first_wait_for(task_id: int, resource: str) -> None:
    """Make claimable the first of the task's items that wait for this resource."""
    first = "SELECT id FROM item WHERE task_id = ? AND needs = ? ORDER BY number LIMIT 1"
    execute(f"{items.END_WAIT} AND id = ({first})", (task_id, resource))
