"""Worker processes and their leases, which run by the database's clock."""

from typing import Any

from storage.db.database import dialect, execute
from storage.db.table import update_row
from storage.models import Worker


def lease_clock() -> float:
    """Return the database's time, which all machines agree on."""
    return dialect().lease_clock()


def renew(worker: str, lease: float, **about: Any) -> None:
    """Extend a worker's lease, or store the worker with `about` if it has none."""
    now = lease_clock()
    if row := Worker.fetch(worker):
        update_row(row, renewed_at=now, expires_at=now + lease)
    else:
        Worker.insert(id=worker, renewed_at=now, expires_at=now + lease, **about).execute()


def known() -> list[Worker]:
    """Return all workers that have a row, oldest first. It is raw SQL, as an idle service keeps asking."""
    return list(Worker.raw("SELECT * FROM worker ORDER BY started_at"))


def live() -> list[Worker]:
    """Return the workers whose lease has not run out."""
    now = lease_clock()
    return [worker for worker in known() if worker.expires_at > now]


def capacity() -> int:
    """Return the slots of all workers that take any job's tasks. A hot path."""
    return int(execute("SELECT coalesce(sum(slots), 0) FROM worker WHERE role != 'run'").fetchone()[0])


def drop(worker: str) -> None:
    Worker.delete().where(Worker.id == worker).execute()
