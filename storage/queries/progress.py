"""Where a task's items stand. Those in raw SQL run each time that a task advances."""

from collections.abc import Sequence

from peewee import Expression

from storage.db.database import execute
from storage.item_claims import Claim
from storage.items import CLAIMABLE
from storage.models import Item
from storage.states import NEVER, ItemStatus, Stage, Wait, WaitReason

# An item that has failed, and waits for another attempt.
RETRYING = (
    (Item.status == ItemStatus.PENDING) & (Item.not_before > 0) & (Item.waiting_why == WaitReason.BACKOFF)
)


def count_running(task_id: int) -> int:
    query = "SELECT count(*) FROM item WHERE task_id = ? AND status = 'running'"
    return int(execute(query, (task_id,)).fetchone()[0])


def count_claimable(task_id: int, most: int) -> int:
    """Count the task's items that a worker may claim now, up to `most`."""
    query = f"SELECT count(*) FROM (SELECT 1 FROM item WHERE {CLAIMABLE} LIMIT ?) AS some_items"
    return int(execute(query, (task_id, most)).fetchone()[0])


def of_steps(task_id: int) -> tuple[bool, bool, Wait | None]:
    """Tell whether any of the task's items runs, whether any is claimable, and which wait ends first."""
    query = (
        "SELECT (SELECT 1 FROM item WHERE task_id = ? AND status = 'running' LIMIT 1),"
        f" (SELECT number FROM item WHERE {CLAIMABLE} ORDER BY number LIMIT 1)"
    )
    running, claimable = execute(query, (task_id, task_id)).fetchone()
    return running is not None, claimable is not None, _shortest_wait(task_id)


def _shortest_wait(task_id: int) -> Wait | None:
    """Return the wait that ends first among the task's pending items, or None if none of them waits."""
    # Not `min`: PostgreSQL would read every pending item while its statistics say that there are few.
    query = (
        "SELECT waiting_why, not_before FROM item WHERE task_id = ? AND status = 'pending' AND not_before > 0"
        f" AND waiting_why <> '{WaitReason.NEXT_TASK}' ORDER BY not_before LIMIT 1"
    )
    found = execute(query, (task_id,)).fetchone()
    return _wait(*found) if found else None


def wait_of(item: Item) -> Wait | None:
    return _wait(item.waiting_why, item.not_before) if item.waiting_why else None


def is_duplicate_running(claim: Claim, fingerprint: str) -> bool:
    """Tell whether another item with this content is running, in any task."""
    query = "SELECT 1 FROM item WHERE fingerprint = ? AND status = 'running' AND id != ?"
    return execute(query, (fingerprint, claim.id)).fetchone() is not None


def by_ids(ids: Sequence[int]) -> list[Item]:
    return list(Item.select().where(Item.id.in_(ids)).order_by(Item.id))


def with_status(task_id: int, status: ItemStatus, limit: int | None = None) -> list[Item]:
    query = Item.select().where((Item.task_id == task_id) & (Item.status == status))
    return list(query.order_by(Item.not_before, Item.number).limit(limit))


def first_unignored_failure(task_id: int) -> Item | None:
    """Return the task's first item that was given up, leaving out those that someone has ignored."""
    failed = (Item.task_id == task_id) & (Item.status == ItemStatus.FAILED) & ~Item.ignored
    return Item.select().where(failed).order_by(Item.not_before, Item.number).get_or_none()


def has_only_ignored_failures(task_id: int) -> bool:
    """Tell whether the task has items that were given up, and someone has ignored them all."""
    return bool(with_status(task_id, ItemStatus.FAILED, 1)) and not first_unignored_failure(task_id)


def failed_or_retrying(task_id: int, most: int | None = None) -> list[Item]:
    """Return the items that are given up or wait for another attempt, by their failure numbers."""
    found = [*first_failed(task_id, most), *_by_failure_number(task_id, RETRYING, most)]
    return sorted(found, key=lambda item: item.failure_number or 0)[:most]


def first_failed(task_id: int, most: int | None) -> list[Item]:
    """Return the first items that are given up, by their failure numbers."""
    return _by_failure_number(task_id, Item.status == ItemStatus.FAILED, most)


def _by_failure_number(task_id: int, wanted: Expression, most: int | None) -> list[Item]:
    return list(
        Item.select().where((Item.task_id == task_id) & wanted).order_by(Item.failure_number).limit(most)
    )


def has_unignored_failures(task_id: int, *, only_counted: bool = False) -> bool:
    """Tell whether any of the items that `failed_or_retrying` gives has not been ignored."""
    mine = Item.select().where((Item.task_id == task_id) & ~Item.ignored)
    if only_counted:
        mine = mine.where(Item.stage == Stage.STEPS)
    return bool(mine.where(Item.status == ItemStatus.FAILED).exists() or mine.where(RETRYING).exists())


def degraded(task_id: int, most: int | None = None) -> list[Item]:
    """Return the items that are done, but without some of their optional steps."""
    done = (Item.task_id == task_id) & (Item.status == ItemStatus.DONE)
    return list(Item.select().where(done & Item.degraded).limit(most))


def _wait(reason: str, not_before: float) -> Wait:
    return Wait(WaitReason(reason), None if not_before == NEVER else not_before)
