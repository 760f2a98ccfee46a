"""Who is alive. A lease tells it for any machine; on this one, the process table tells it sooner."""

import os
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path

from storage import workers
from storage.db import database
from storage.db.locks import LockName
from storage.models import Worker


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
