"""The large parts of a task: its snapshot, and its trigger's items and payload. Every task uses these."""

from collections.abc import Sequence

from storage.db import database
from storage.db.database import execute
from storage.models import TaskInput


def attach(inputs: Sequence[tuple[int, str | None, bytes | None]]) -> None:
    """Store, for each task's ID, its trigger's items as a JSON array, and its payload."""
    rows = [(task_id, items, payload) for task_id, items, payload in inputs if items is not None or payload]
    database.dialect().insert("input", "task_id, items, payload", rows)


def load(task_id: int) -> TaskInput:
    """Return all of a task's input. It can be megabytes, so do not call this under the write lock."""
    return TaskInput.fetch(task_id) or TaskInput(task_id=task_id)


def has_items(task_id: int) -> bool:
    """Tell whether the trigger gave items, which then replace the skill's source."""
    return bool(execute("SELECT 1 FROM input WHERE task_id = ? AND items IS NOT NULL", (task_id,)).fetchall())


def has_payload(task_id: int) -> bool:
    return bool(
        execute("SELECT 1 FROM input WHERE task_id = ? AND length(payload) > 0", (task_id,)).fetchall()
    )


def snapshot_of(task_id: int) -> str | None:
    found = execute("SELECT snapshot FROM input WHERE task_id = ?", (task_id,)).fetchone()
    return found[0] if found else None


def keep_snapshot(task_id: int, snapshot: str) -> None:
    execute(
        "INSERT INTO input (task_id, snapshot) VALUES (?, ?)"
        " ON CONFLICT (task_id) DO UPDATE SET snapshot = excluded.snapshot",
        (task_id, snapshot),
    )


def drop_snapshot(task_id: int) -> None:
    execute("DELETE FROM input WHERE task_id = ? AND items IS NULL AND payload IS NULL", (task_id,))
    execute("UPDATE input SET snapshot = NULL WHERE task_id = ?", (task_id,))
