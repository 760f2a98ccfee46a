"""Who is alive. A lease tells it for any machine; on this one, the process table tells it sooner."""

import math
import os
import socket
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from storage import workers
from storage.db import database
from storage.db.locks import LockName
from storage.models import Worker


class Renewals:
    """A worker's own renewals, which tell whether it may take an expired lease for a dead worker.

    An outage or a sleep that kept it from renewing may have kept the others from it too. They get half a
    lease to come back, from when its first renewal after the gap is committed.
    """

    def __init__(self, lease: float) -> None:
        self._half_lease = lease / 2
        self._last = self._steady_since = -math.inf  # by the monotonic clock

    def note_renewal(self) -> None:
        tick = time.monotonic()
        if tick - self._last > self._half_lease:
            self._steady_since = tick
        self._last = tick

    def note_gap(self) -> None:
        """Count a gap that the monotonic clock does not show, such as the machine's sleep."""
        self._last = -math.inf

    def are_steady(self) -> bool:
        """Tell whether they have had no gap for half a lease, up to now."""
        return self._steady_since + self._half_lease <= time.monotonic() <= self._last + self._half_lease


@cache
def machine() -> str:
    """Names the space in which process IDs mean something: containers may share a host name."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
        return f"{socket.gethostname()} {boot}-{os.stat('/proc/self/ns/pid').st_ino}"
    return socket.gethostname()


def has_died(worker: Worker) -> bool:
    """Tell whether a worker's process is known to be gone. One on another machine is never known to be."""
    if worker.machine != machine():
        return False
    import psutil

    try:
        return bool(psutil.Process(worker.pid).status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True


def alive() -> list[Worker]:
    return [worker for worker in workers.live() if not has_died(worker)]


def service_is_up() -> bool:
    """Tell whether a `serve` process exists. Its lock says so even while it cannot renew its lease."""
    return database.is_locked(LockName.SERVICE)
