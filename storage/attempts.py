"""What attempts leave to read: their output, and the reasons of anomalies."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from storage.db import database
from storage.db.table import encode
from storage.item_claims import Claim
from storage.models import Attempt, Item

_AT_ONCE = 200  # attempts whose output is in memory together


class Printed(NamedTuple):
    claim: Claim
    output: str  # both streams
    stdout: str | None  # kept apart only where `notify` posts it


def record_successes(printed: Sequence[Printed], now: float) -> None:
    """Keep the output of attempts that succeeded. A hot path."""
    rows = [
        (
            claim.task_id,
            claim.id,
            claim.attempt,
            claim.started_at,
            now,
            encode(output),
            encode(stdout) if stdout else None,
        )
        for claim, output, stdout in printed
    ]
    columns = "task_id, item_id, number, started_at, finished_at, output, stdout"
    database.dialect().insert("attempt", columns, rows)


def record(
    item: Item, now: float, reason: dict[str, Any] | None, output: str | None, *, stopped: bool = False
) -> None:
    """Keep the output of the item's current attempt, and the reason if it was an anomaly."""
    Attempt.insert(
        task_id=item.task_id,
        item_id=item.id,
        number=item.attempt,
        started_at=item.started_at or now,
        finished_at=now,
        reason=reason,
        output=output,
        stopped=stopped,
    ).execute()


def record_ping(task_id: int, now: float, reason: dict[str, Any] | None, body: str) -> None:
    Attempt.insert(
        task_id=task_id, number=1, started_at=now, finished_at=now, reason=reason, output=body
    ).execute()


def standard_output(task_id: int, most: int) -> str:
    """Return what the task's successful attempts printed, cut to `most` characters."""
    kept = (Attempt.task_id == task_id) & Attempt.stdout.is_null(False)
    query = Attempt.select(Attempt.id, Attempt.stdout).where(kept).order_by(Attempt.id).limit(_AT_ONCE)
    text, last_id = "", 0
    while len(text) <= most:
        page = list(query.where(Attempt.id > last_id))
        text += "".join(part.stdout.strip("\n") + "\n" for part in page)
        if len(page) < _AT_ONCE:
            break
        last_id = page[-1].id
    return text.strip()[:most]


def digest_of_output(task_id: int) -> str | None:
    """Return a digest of all that the task's successful attempts printed, or None if that is nothing.

    The order in which they ended makes no difference, since items run side by side.
    """
    kept = (Attempt.task_id == task_id) & Attempt.stdout.is_null(False)
    texts = (part.stdout.strip() for part in Attempt.select(Attempt.stdout).where(kept).iterator())
    digests = sorted(hashlib.sha256(text.encode(errors="replace")).digest() for text in texts if text)
    return hashlib.sha256(b"".join(digests)).hexdigest() if digests else None
