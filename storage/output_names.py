"""The names of published files, and who holds each. All are hot paths: every published file asks."""

from collections.abc import Sequence
from typing import NamedTuple

from storage.db.database import execute
from storage.db.table import decode, encode
from storage.item_claims import Claim
from storage.models import Task


class NameHolder(NamedTuple):
    owner: str
    token: int | None  # differs after each reservation
    is_publishing: bool  # its file may still be in staging
    task_id: int | None


def holder_of(path: str) -> NameHolder | None:
    query = (
        "SELECT owner, token, (SELECT publish IS NOT NULL FROM item WHERE item.id = item_id), task_id"
        " FROM output WHERE path = ?"
    )
    found = execute(query, (encode(path),)).fetchone()
    return NameHolder(found[0], found[1], bool(found[2]), found[3]) if found else None


def are_both_new(path: str, owner: str) -> bool:
    """Tell whether nobody holds this name and this owner holds none, as with most of a batch's files."""
    query = "SELECT 1 FROM output WHERE path = ? UNION ALL SELECT 1 FROM output WHERE owner = ? LIMIT 1"
    return execute(query, (encode(path), owner)).fetchone() is None


def held_by(owner: str, prefix: str) -> list[str]:
    """Return the owner's names that start with the prefix."""
    query = "SELECT path FROM output WHERE owner = ? AND path >= ? AND path < ?"
    return [decode(row[0]) for row in execute(query, (owner, encode(prefix), encode(prefix) + b"\xff"))]


def identity_text(identity: Sequence[int]) -> str:
    """Return a file's inode, size and time as they are stored."""
    return "-".join(map(str, identity))


def reserve(path: str, owner: str, claim: Claim, task: Task, identity: Sequence[int]) -> None:
    execute(
        "INSERT INTO output (path, owner, item_id, token, job_id, task_id, due_at, identity)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (path)"
        " DO UPDATE SET owner = excluded.owner, item_id = excluded.item_id, token = excluded.token,"
        " job_id = excluded.job_id, task_id = excluded.task_id, due_at = excluded.due_at,"
        " identity = excluded.identity",
        (
            encode(path),
            owner,
            claim.id,
            claim.token,
            task.job_id,
            task.id,
            task.scheduled_at,
            identity_text(identity),
        ),
    )
