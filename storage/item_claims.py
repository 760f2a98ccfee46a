"""Claiming items, and storing their success.

A worker holds a running item by a claim, whose token is fresh for each attempt. Whatever a worker writes is
conditional on that token, so a result that comes after the item was taken back changes nothing.
"""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from storage.db import database
from storage.db.database import execute, execute_hot, marks
from storage.db.table import decode
from storage.items import CLAIMABLE, size_in
from storage.models import Item, Task

Update = tuple[str, Sequence[Any]]  # an UPDATE that ends in its WHERE clause, and its parameters

_IN_ORDER = f"SELECT id FROM item WHERE {CLAIMABLE} ORDER BY number"
_MARK_DONE = (
    "UPDATE item SET status = 'done', finished_at = {}, heartbeat = ?, worker = NULL, token = NULL,"
    " progress = NULL, output = NULL, step = NULL, publish = NULL, reason = NULL WHERE"
)
_MARK_ONE_DONE = f"{_MARK_DONE.format('?')} id = ? AND token = ?"


@dataclass(slots=True)
class Claim:
    """A worker's hold on one item, for one attempt."""

    task_id: int
    token: int
    started_at: float
    id: int  # the item's, as are the fields below
    number: int
    batch: int | None
    value: str
    attempt: int
    stamp: str | None
    fingerprint: str | None
    publish: dict[str, Any] | None = None
    resume: dict[str, Any] | None = None  # what its last segment or checkpoint left
    slot: int | None = None  # of a resource
    replaced_at: float | None = None  # when the next item took its place, while its files were renamed

    @property
    def size(self) -> int:
        """The size of the item's file, or 0 if it is no file."""
        return size_in(self.stamp) or 0


def claim(task_id: int, count: int, worker: str, now: float, *, least_tried: bool = False) -> list[Claim]:
    """Claim up to `count` of the task's next items, unless the task is not ready."""
    pick = f"{_IN_ORDER} LIMIT ?"
    if least_tried:
        pick = f"SELECT id FROM item WHERE id IN ({_IN_ORDER} LIMIT 1000) ORDER BY attempt, id LIMIT ?"
    return _claim(pick, task_id, count, worker, now, "TRUE", ())


def claim_more(task: Task, count: int, worker: str, now: float) -> list[Claim]:
    """Claim up to `count` items, unless `retry` has changed the task since its row was read. A hot path."""
    unchanged = "stage = 'steps' AND times_retried = ?"
    return _claim(f"{_IN_ORDER} LIMIT ?", task.id, count, worker, now, unchanged, (task.times_retried,))


def _claim(
    pick: str, task_id: int, count: int, worker: str, now: float, guard: str, guard_values: tuple[int, ...]
) -> list[Claim]:
    token = random.getrandbits(62)
    rows = execute_hot(
        "UPDATE item SET attempt = attempt + CASE WHEN handover IS NULL THEN 1 ELSE 0 END,"  # else it goes on
        " status = 'running', worker = ?, token = ?, started_at = ?,"
        f" heartbeat = ? WHERE id {database.dialect().one_of.format(pick)}"
        f" AND (SELECT ready_at FROM task WHERE id = ? AND {guard}) IS NOT NULL"
        " RETURNING number, id, batch, value, attempt, stamp, fingerprint, publish,"
        " coalesce(handover, checkpoint)",
        (worker, token, now, now, task_id, count, task_id, *guard_values),
    ).fetchall()
    claims = []
    for number, item_id, batch, value, attempt, stamp, sha, publish, resume in sorted(rows):
        claim = Claim(task_id, token, now, item_id, number, batch, decode(value), attempt, stamp, sha)
        if publish:
            claim.publish = json.loads(publish)
        if resume:
            claim.resume = json.loads(resume)
        claims.append(claim)
    return claims


def claimed(claim: Claim) -> Item | None:
    """Return the item if the claim still holds, else None."""
    item = Item.fetch(claim.id)
    return item if item and item.token == claim.token else None


def store_result(claim: Claim, result: dict[str, Any]) -> bool:
    """Store a result whose files are still to be renamed, and tell whether the claim held. A hot path."""
    query = "UPDATE item SET publish = ? WHERE id = ? AND token = ?"
    return bool(execute(query, (json.dumps(result), claim.id, claim.token)).rowcount)


def mark_done(claims: Sequence[Claim], now: float, if_all_hold: Update | None = None) -> list[bool]:
    """Mark items done, and tell for each claim whether it still held. A hot path.

    An item that was replaced has finished at that time. The wait for its renames is the next item's time.
    """
    # One statement for all saves trips to a server, but its IDs cannot tell two claims on one item apart.
    if database.dialect().is_server and len({claim.id for claim in claims}) == len(claims):
        return _mark_done_together(claims, now, if_all_hold)
    held = [
        execute(_MARK_ONE_DONE, (claim.replaced_at or now, now, claim.id, claim.token)).rowcount == 1
        for claim in claims
    ]
    if if_all_hold and all(held):
        execute(*if_all_hold)
    return held


def _mark_done_together(claims: Sequence[Claim], now: float, if_all_hold: Update | None) -> list[bool]:
    ids = [claim.id for claim in claims]
    finished_at, times = "?", [now]
    if any(claim.replaced_at for claim in claims):
        finished_at = f"CASE id {'WHEN ? THEN ? ' * len(claims)}END"
        times = [value for claim in claims for value in (claim.id, claim.replaced_at or now)]
    holds = " OR ".join(["id = ? AND token = ?"] * len(claims))
    sql = f"{_MARK_DONE.format(finished_at)} id IN ({marks(ids)}) AND ({holds}) RETURNING id"
    params = [*times, now, *ids, *chain.from_iterable((claim.id, claim.token) for claim in claims)]
    if if_all_hold:
        update = f"{if_all_hold[0]} AND (SELECT count(*) FROM held) = {len(claims)}"
        sql = f"WITH held AS ({sql}), also AS ({update}) SELECT id FROM held"
        params += if_all_hold[1]
    rows = execute_hot(sql, params).fetchall()
    return [(item_id,) in rows for item_id in ids]
