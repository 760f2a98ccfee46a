"""The locks by which other processes know that this one is running."""

from pathlib import Path

from scheduler.reasons import Refusal
from storage.db import database
from storage.db.errors import Gone, Unavailable
from storage.db.locks import Lock, LockName


class Presence:
    """Holds the lock that keeps `db restore` and `db copy` out, and for `serve` the service's lock too."""

    def __init__(self, home: Path, *, serving: bool) -> None:
        self._home = home
        self._shared = {LockName.IN_USE: True}  # the locks to hold, and whether others may hold each too
        if serving:
            self._shared[LockName.SERVICE] = database.dialect().is_server
        self._locks: dict[LockName, Lock] = {}
        self._database_is_gone = False

    def __enter__(self) -> "Presence":
        """Acquire the locks, or refuse to start."""
        with database.guarded():
            database.dialect().check_own_session()
        for name in self._shared:
            try:
                acquired = self._acquire(name)
            except OSError as error:
                self.__exit__()
                raise Refusal("database.file", file=error.filename, why=error.strerror) from None
            if not acquired:
                self.__exit__()
                code = "service.running" if name is LockName.SERVICE else "database.being_replaced"
                raise Refusal(code, home=str(self._home))
        return self

    def __exit__(self, *_: object) -> None:
        while self._locks:
            self._locks.popitem()[1].release()

    def database_is_in_place(self) -> bool:
        """Tell whether the database was still ours at the last `renew`."""
        return not self._database_is_gone

    def renew(self) -> None:
        """Acquire again any lock that was lost, as when PostgreSQL restarts. Call it every second."""
        try:
            database.dialect().check_in_place()
        except Gone:
            self._database_is_gone = True
            raise
        self._database_is_gone = False
        for name in self._shared:
            try:
                if name in self._locks:
                    self._locks[name].check()
            except Unavailable:
                self._locks.pop(name).release()
            if name not in self._locks:
                self._acquire(name)

    def _acquire(self, name: LockName) -> bool:
        lock = database.try_lock(name, shared=self._shared[name])
        if lock:
            self._locks[name] = lock
        return lock is not None
