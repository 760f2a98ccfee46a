"""Worker processes and their leases, which run by the database's clock."""

from typing import Any

from storage.database import dialect, execute
from storage.models import Worker


def renew(worker: str, lease: float, **about: Any) -> None:
    now = dialect().lease_clock()
    row = Worker.insert(id=worker, renewed_at=now, expires_at=now + lease, **about)
    row.on_conflict(conflict_target=[Worker.id], preserve=[Worker.renewed_at, Worker.expires_at]).execute()


def known() -> list[Worker]:
    return list(Worker.select().order_by(Worker.started_at))


def live() -> list[Worker]:
    now = dialect().lease_clock()
    return [worker for worker in known() if worker.expires_at > now]


def capacity() -> int:
    """The slots of all processes that take any job's work."""
    return int(execute("SELECT coalesce(sum(slots), 0) FROM worker WHERE role != 'run'").fetchone()[0])


def drop(worker: str) -> None:
    Worker.delete().where(Worker.id == worker).execute()
