"""Worker processes and their leases, which run by the database's clock."""

from typing import Any

from storage.db.database import dialect, execute
from storage.models import Worker


def renew(worker: str, lease: float, **about: Any) -> None:
    now = dialect().lease_clock()
    if row := Worker.fetch(worker):
        row.change(renewed_at=now, expires_at=now + lease)
    else:
        Worker.insert(id=worker, renewed_at=now, expires_at=now + lease, **about).execute()


def known() -> list[Worker]:
    return list(Worker.raw("SELECT * FROM worker ORDER BY started_at"))


def live() -> list[Worker]:
    now = dialect().lease_clock()
    return [worker for worker in known() if worker.expires_at > now]


def capacity() -> int:
    """The slots of all processes that take any job's work."""
    return int(execute("SELECT coalesce(sum(slots), 0) FROM worker WHERE role != 'run'").fetchone()[0])


def drop(worker: str) -> None:
    Worker.delete().where(Worker.id == worker).execute()
