"""Who holds the slots of resources, and who waits for one."""

from typing import NamedTuple

from peewee import fn

from storage.db.database import execute
from storage.models import Item, Task


class ResourceWait(NamedTuple):
    resource: str
    task_id: int
    items: int


def holders() -> list[Item]:
    """Return the running items that hold a slot. `Item.slot_pool` says of which resource, and where."""
    return list(Item.select().where(Item.worker.is_null(False) & Item.slot.is_null(False)))


def awaited_by(task_id: int) -> list[str]:
    """Return the resources that the task's items wait for. A hot path: one index look-up for each."""
    query = "SELECT needs FROM item WHERE task_id = ? AND needs > ? ORDER BY needs LIMIT 1"
    found = [""]
    while row := execute(query, (task_id, found[-1])).fetchone():
        found.append(row[0])
    return found[1:]


def waiting() -> list[ResourceWait]:
    """Return how many items of each task wait for each resource."""
    query = Item.select(Item.needs, Item.task_id, fn.COUNT(Item.id)).where(Item.needs.is_null(False))
    return list(map(ResourceWait._make, query.group_by(Item.task_id, Item.needs).tuples().execute()))


def tasks_that_use_any() -> list[Task]:
    """Return the ready tasks whose skill uses a resource. It is raw SQL, as an idle service keeps asking."""
    return list(Task.raw("SELECT * FROM task WHERE ready_at IS NOT NULL AND uses_resources"))
