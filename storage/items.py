"""Items and their claims. Whatever ends a claim is conditional on its token."""

import json
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from storage.db import database
from storage.db.database import execute, marks
from storage.db.signals import announce
from storage.db.table import NEVER, decode, encode
from storage.models import Attempt, Item, Task

_CLAIMABLE = "task_id = ? AND status = 'pending' AND not_before = 0"
# Not `min`: PostgreSQL would read every pending item while its statistics say that there are few.
_EARLIEST = "SELECT not_before FROM item WHERE task_id = ? AND status = 'pending' {} ORDER BY 1 LIMIT 1"
_RELEASED = {"worker": None, "token": None, "progress": None, "output": None}


@dataclass(slots=True)
class Claim:
    task_id: int
    token: int
    started_at: float
    id: int
    number: int
    batch: int | None
    value: str
    attempt: int
    stamp: str | None
    fingerprint: str | None
    publish: dict[str, Any] | None


class Held(NamedTuple):
    """A running item, as the database has it."""

    id: int
    token: int
    worker: str
    task_id: int
    job_id: int
    skill: str
    cancelled: bool


def add_stage(task_id: int, stage: str) -> int:
    """The one item of `before`, the source or `after`."""
    return int(Item.insert(task_id=task_id, stage=stage, number=0, value="", status="pending").execute())


def add(
    task_id: int, first: int, batch_size: int, found: Iterable[tuple[str, str | None, str | None]]
) -> None:
    """Items to work on, numbered from `first`: each a value, and its stamp and fingerprint if known."""
    rows = [
        (
            task_id,
            "steps",
            "pending",
            number,
            (number - 1) // batch_size + 1,
            encode(value),
            stamp,
            fingerprint,
        )
        for number, (value, stamp, fingerprint) in enumerate(found, first)
    ]
    columns = "task_id, stage, status, number, batch, value, stamp, fingerprint"
    database.dialect().insert("item", columns, rows)


def discard(task_id: int, *stages: str) -> None:
    Item.delete().where((Item.task_id == task_id) & Item.stage.in_(stages)).execute()


def discard_from(task_id: int, number: int) -> None:
    execute(f"DELETE FROM item WHERE {_CLAIMABLE} AND number >= ?", (task_id, number))


def claim(task_id: int, count: int, worker: str, now: float, *, least_tried: bool = False) -> list[Claim]:
    """Take the task's next items, if it is ready: not cancelled, held or past its deadline. A hot path."""
    token = random.getrandbits(62)
    pick = f"SELECT id FROM item WHERE {_CLAIMABLE} ORDER BY number LIMIT ?"
    if least_tried:
        first = pick.replace("LIMIT ?", "LIMIT 1000")
        pick = f"SELECT id FROM item WHERE id IN ({first}) ORDER BY attempt, id LIMIT ?"
    rows = execute(
        "UPDATE item SET status = 'running', attempt = attempt + 1, worker = ?, token = ?, started_at = ?,"
        f" heartbeat = ? WHERE id {database.dialect().one_of.format(pick)}"
        " AND (SELECT ready_at FROM task WHERE id = ?) IS NOT NULL"
        " RETURNING number, id, batch, value, attempt, stamp, fingerprint, publish",
        (worker, token, now, now, task_id, count, task_id),
    ).fetchall()
    return [
        Claim(
            task_id,
            token,
            now,
            row,
            number,
            batch,
            decode(value),
            attempt,
            stamp,
            sha,
            kept and json.loads(kept),
        )
        for number, row, batch, value, attempt, stamp, sha, kept in sorted(rows)
    ]


def confirm(claims: Sequence[Claim], now: float) -> list[Claim]:
    """Mark items done. Returns the claims that still held; the others changed nothing. A hot path."""
    rows = execute(
        "UPDATE item SET status = 'done', finished_at = ?, heartbeat = ?, worker = NULL, token = NULL,"
        " progress = NULL, output = NULL, publish = NULL, reason = NULL"
        f" WHERE id IN ({marks(claims)}) AND token IN ({marks(claims)}) RETURNING id",
        (now, now, *[claim.id for claim in claims], *[claim.token for claim in claims]),
    ).fetchall()
    return [claim for claim in claims if (claim.id,) in rows]


def held(claim: Claim) -> Item | None:
    """The item, if the claim still holds."""
    item = Item.fetch(claim.id)
    return item if item and item.token == claim.token else None


def update(claim: Claim, **values: Any) -> bool:
    """False if the claim no longer holds."""
    if item := held(claim):
        item.change(**values)
    return item is not None


def release(item: Item, status: str, **values: Any) -> None:
    """End the claim on an item that was read in this transaction."""
    item.change(status=status, **_RELEASED, **values)
    if item.fingerprint and item.not_before != NEVER:
        free_copies(item.fingerprint)


def mark_degraded(claim: Claim) -> None:
    Item.update(degraded=True).where(Item.id == claim.id).execute()


def has_twin(claim: Claim, fingerprint: str) -> bool:
    query = "SELECT 1 FROM item WHERE fingerprint = ? AND status = 'running' AND id != ?"
    return execute(query, (fingerprint, claim.id)).fetchone() is not None


def free_copies(fingerprint: str) -> None:
    """Items that waited for this content may go on."""
    query = (
        "UPDATE item SET not_before = 0 WHERE fingerprint = ? AND status = 'pending' AND not_before = ?"
        " RETURNING task_id"
    )
    if waiting := {row[0] for row in execute(query, (fingerprint, NEVER)).fetchall()}:
        Task.update(wake_at=0).where(Task.id.in_(list(waiting)) & Task.finished_at.is_null()).execute()
        announce("work")


def end_waits(task_id: int, now: float) -> None:
    """Make claimable the items whose backoff is over, or whose twin is not running."""
    pending = "UPDATE item SET not_before = 0 WHERE task_id = ? AND status = 'pending'"
    execute(f"{pending} AND not_before > 0 AND not_before <= ?", (task_id, now))
    twin = "SELECT 1 FROM item AS twin WHERE twin.fingerprint = item.fingerprint AND twin.status = 'running'"
    execute(f"{pending} AND not_before = ? AND NOT EXISTS ({twin})", (task_id, NEVER))


def outlook(task_id: int) -> tuple[int, float | None]:
    """How many items run, and the earliest time at which a pending one may."""
    running, earliest = execute(
        "SELECT (SELECT count(*) FROM item WHERE task_id = ? AND status = 'running'),"
        f" ({_EARLIEST.format('')})",
        (task_id, task_id),
    ).fetchone()
    return running, earliest


def next_retry(task_id: int) -> float | None:
    at = execute(f"SELECT ({_EARLIEST.format('AND not_before > 0')})", (task_id,)).fetchone()[0]
    return None if at in (None, NEVER) else float(at)


def count_claimable(task_id: int, most: int) -> int:
    pick = f"SELECT 1 FROM item WHERE {_CLAIMABLE} LIMIT ?"
    return int(execute(f"SELECT count(*) FROM ({pick}) AS some_items", (task_id, most)).fetchone()[0])


def get(item_id: int) -> Item:
    return Item.load(item_id)


def running() -> list[Held]:
    query = (  # in two parts, or PostgreSQL may merge the two tables whole
        "WITH held AS MATERIALIZED (SELECT id, token, worker, task_id FROM item WHERE worker IS NOT NULL)"
        " SELECT held.id, token, worker, task_id, job_id, skill, stop IS NOT NULL"
        " FROM held JOIN task ON task.id = task_id"
    )
    return [Held(*row) for row in execute(query)]


def by_ids(ids: Sequence[int]) -> list[Item]:
    return list(Item.select().where(Item.id.in_(ids)).order_by(Item.id))


def with_status(task_id: int, status: str, limit: int | None = None) -> list[Item]:
    query = Item.select().where((Item.task_id == task_id) & (Item.status == status))
    return list(query.order_by(Item.not_before, Item.number).limit(limit))


def troubled(task_id: int, most: int | None = None) -> list[Item]:
    """What `task` numbers, and `retry` and `ignore` pick from: given up, or waiting for another attempt."""
    mine = Item.select().where(Item.task_id == task_id).order_by(Item.place).limit(most)
    waiting = (Item.status == "pending") & (Item.not_before > 0) & Item.reason.is_null(False)
    found = [*mine.where(Item.status == "failed"), *mine.where(waiting)]
    return sorted(found, key=lambda item: item.place or 0)[:most]


def degraded(task_id: int, most: int | None = None) -> list[Item]:
    done = (Item.task_id == task_id) & (Item.status == "done")
    return list(Item.select().where(done & Item.degraded).limit(most))


def log_attempts(attempts: Sequence[tuple[Claim, str, str | None]], now: float) -> None:
    """Keep the output, and the standard output, of attempts that succeeded."""
    rows = [
        (
            claim.task_id,
            claim.id,
            claim.attempt,
            claim.started_at,
            now,
            encode(output),
            stdout and encode(stdout),
        )
        for claim, output, stdout in attempts
    ]
    columns = "task_id, item_id, number, started_at, finished_at, output, stdout"
    database.dialect().insert("attempt", columns, rows)


def log_attempt(task_id: int, item: Item | None, now: float, reason: Any, output: str | None) -> None:
    Attempt.insert(
        task_id=task_id,
        item_id=item and item.id,
        number=item.attempt if item else 1,
        started_at=(item and item.started_at) or now,
        finished_at=now,
        reason=reason,
        output=output,
    ).execute()


def standard_output(task_id: int, most: int) -> str:
    kept = (Attempt.task_id == task_id) & Attempt.stdout.is_null(False)
    parts = Attempt.select(Attempt.stdout).where(kept).order_by(Attempt.id).limit(200)
    return "\n".join(part.stdout.strip("\n") for part in parts).strip()[:most]
