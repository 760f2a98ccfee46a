"""Fingerprints: which content each file had, and what became of that content. Most are hot paths."""

from collections.abc import Sequence

from storage.db.database import execute, marks
from storage.db.table import decode, encode
from storage.models import Content
from storage.states import ContentState


def of_files(paths: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Return the stamp and the fingerprint that each of these files last had."""
    if not paths:
        return {}
    query = f"SELECT path, stamp, fingerprint FROM file WHERE path IN ({marks(paths)})"
    rows = execute(query, [encode(path) for path in paths])
    return {decode(path): (stamp, fingerprint) for path, stamp, fingerprint in rows}


def remember_file(path: str, stamp: str, fingerprint: str) -> None:
    execute(
        "INSERT INTO file (path, stamp, fingerprint) VALUES (?, ?, ?)"
        " ON CONFLICT (path) DO UPDATE SET stamp = excluded.stamp, fingerprint = excluded.fingerprint",
        (encode(path), stamp, fingerprint),
    )


def any_file_of_size(size: int) -> bool:
    """Tell whether a file of this size has been hashed. It reads the whole table, so ask it seldom."""
    return execute("SELECT 1 FROM file WHERE stamp LIKE ? LIMIT 1", (f"{size:x}-%",)).fetchone() is not None


def needing_no_work(wanted: Sequence[str], job_id: int, skill_digest: str) -> dict[str, ContentState]:
    """Return those fingerprints that the job has set aside or done, or that a job like it has done."""
    if not wanted:
        return {}
    query = (
        f"SELECT fingerprint, state FROM content WHERE fingerprint IN ({marks(wanted)})"
        " AND (job_id = ? AND state != 'failed' OR skill_digest = ? AND state = 'done')"
    )
    found: dict[str, ContentState] = {}
    for fingerprint, state in execute(query, (*wanted, job_id, skill_digest)):
        if found.get(fingerprint) is not ContentState.DONE:
            found[fingerprint] = ContentState(state)
    return found


def get(fingerprint: str, job_id: int) -> Content | None:
    return Content.get_or_none((Content.fingerprint == fingerprint) & (Content.job_id == job_id))


def record(
    fingerprint: str, job_id: int, task_id: int, state: ContentState, skill_digest: str = "", strikes: int = 0
) -> None:
    """Store what became of some content in a job. Jobs with the same `skill_digest` share what is done."""
    execute(
        "INSERT INTO content (fingerprint, job_id, skill_digest, task_id, state, strikes)"
        " VALUES (?, ?, ?, ?, ?, ?)"
        " ON CONFLICT (fingerprint, job_id) DO UPDATE SET skill_digest = excluded.skill_digest,"
        " task_id = excluded.task_id, state = excluded.state, strikes = excluded.strikes",
        (fingerprint, job_id, skill_digest, task_id, state.value, strikes),
    )


def forget(fingerprint: str, job_id: int) -> None:
    execute("DELETE FROM content WHERE fingerprint = ? AND job_id = ?", (fingerprint, job_id))
