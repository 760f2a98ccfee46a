"""Fingerprints: which content was processed, and which item owns a published file."""

from collections.abc import Sequence

from storage.db.database import execute, marks
from storage.db.table import decode, encode
from storage.models import Content


def fingerprints(paths: Sequence[str]) -> dict[str, tuple[str, str]]:
    """The stamp and fingerprint that each of these files last had."""
    query = f"SELECT path, stamp, fingerprint FROM file WHERE path IN ({marks(paths)})"
    rows = execute(query, [encode(path) for path in paths]) if paths else ()
    return {decode(path): (stamp, fingerprint) for path, stamp, fingerprint in rows}


def remember_file(path: str, stamp: str, fingerprint: str) -> None:
    execute(
        "INSERT INTO file (path, stamp, fingerprint) VALUES (?, ?, ?)"
        " ON CONFLICT (path) DO UPDATE SET stamp = excluded.stamp, fingerprint = excluded.fingerprint",
        (encode(path), stamp, fingerprint),
    )


def settled(wanted: Sequence[str], job_id: int, recipe: str) -> set[str]:
    """Those that this job need not process: done by it or by the same recipe, or set aside."""
    query = (
        f"SELECT fingerprint FROM content WHERE fingerprint IN ({marks(wanted)})"
        " AND (job_id = ? AND state != 'failed' OR recipe = ? AND state = 'done')"
    )
    return {row[0] for row in execute(query, (*wanted, job_id, recipe))} if wanted else set()


def get(fingerprint: str, job_id: int) -> Content | None:
    return Content.get_or_none((Content.fingerprint == fingerprint) & (Content.job_id == job_id))


def record(fingerprint: str, job_id: int, recipe: str, task_id: int, state: str, strikes: int = 0) -> None:
    execute(
        "INSERT INTO content (fingerprint, job_id, recipe, task_id, state, strikes) VALUES (?, ?, ?, ?, ?, ?)"
        " ON CONFLICT (fingerprint, job_id) DO UPDATE SET recipe = excluded.recipe,"
        " task_id = excluded.task_id, state = excluded.state, strikes = excluded.strikes",
        (fingerprint, job_id, recipe, task_id, state, strikes),
    )


def forget(fingerprint: str, job_id: int) -> None:
    Content.delete().where((Content.fingerprint == fingerprint) & (Content.job_id == job_id)).execute()


def owner_of(path: str) -> str | None:
    found = execute("SELECT owner FROM output WHERE path = ?", (encode(path),)).fetchone()
    return found[0] if found else None


def reserve(path: str, owner: str) -> None:
    execute("INSERT INTO output (path, owner) VALUES (?, ?) ON CONFLICT DO NOTHING", (encode(path), owner))
