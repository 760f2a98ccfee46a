"""The worker's handle on a host process. No method blocks on a frozen host, or raises on a dead one."""

import glob
import hashlib
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from scheduler.executor.boot import command
from scheduler.executor.protocol import AttemptRequest, Report
from scheduler.executor.spec import ExecutionSpec
from scheduler.executor.supervisor.tree import MARKER
from scheduler.executor.wire import Wire

MOST_PLANS = 64  # that a host remembers
_HOST_NEEDS = ("HOME", "LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


class SupervisorHandle:
    """Runs one attempt at a time. `close` it in the end, also once it is dead."""

    def __init__(self, worker: str, lease: float, *, portable: bool = False) -> None:
        """`portable` watches processes as on macOS."""
        self.alive = True
        self._lease = lease
        self._id = _prefix(worker) + os.urandom(8).hex()
        self._order: AttemptRequest | None = None
        self._plans: dict[int, None] = {}
        self._killed = False
        env = {key: os.environ[key] for key in _HOST_NEEDS if key in os.environ} | {MARKER: self._id}
        orders, reports = os.pipe(), os.pipe()
        self._wire = Wire(reports[0], orders[1])
        try:
            self._process = subprocess.Popen(
                command("supervisor.main", _temp(self._id), "portable" if portable else "best"),
                stdin=orders[0],
                stdout=reports[1],
                cwd="/",
                env=env,
                start_new_session=True,  # out of reach of Ctrl-C
            )
        except OSError:
            self._wire.close()
            raise
        finally:
            os.close(orders[0])
            os.close(reports[1])
        self.pid = self._process.pid

    def fileno(self) -> int:
        """Readable when `read` has something to do."""
        return self._wire.reads

    def start(self, spec: ExecutionSpec, order: AttemptRequest) -> None:
        self._order, number = order, spec["id"]
        if number not in self._plans:
            if len(self._plans) >= MOST_PLANS:
                oldest = next(iter(self._plans))
                del self._plans[oldest]
                self._wire.send(("forget", oldest))
            self._plans[number] = None
            self._wire.send(("plan", spec))
        self._wire.send(("start", number, order, _terms(self._lease)))

    def read(self) -> list[Report]:
        reports: list[Report] = []
        if self.alive:
            reports = [report for report in self._wire.receive() if report]
            if self._wire.unsent:  # after receiving, or the host's call for more could go unanswered
                self._wire.flush()
            if reports and reports[-1]["kind"] == "end":
                self._order = None
            if self._wire.ended or self._killed:
                self.kill()
                self.alive = False
        if not self.alive and self._order is not None:
            if out := self._order.get("out"):
                _aside(lambda: shutil.rmtree(out, ignore_errors=True), daemon=True)  # its mount may be dead
            self._order = None
            reports.append({"kind": "end", "outcome": "lost"})
        return reports

    def proceed(self) -> None:
        self._wire.send(("proceed",))

    def stop(self) -> None:
        self._wire.send(("stop",))

    def renew(self, seconds: float) -> None:
        """Unless renewed again, all of the attempt is dead within this time."""
        self._wire.send(("renew", _terms(seconds)))

    def kill(self) -> None:
        """Kills the host and everything under it, now. The next `read` reports the loss."""
        if not self._killed:
            self._killed = True
            _kill_marked(self._id, self.pid)
            self._process.kill()

    def close(self) -> None:
        """The host kills its tree and exits. The interpreter waits for that before it exits itself."""
        if self._wire.reads >= 0:
            self.alive = False
            self._wire.close()
            _aside(self._reap, daemon=False)

    def _reap(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            if self._process.wait(5) == 0:
                return
        self.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)


def kill_leftovers(worker: str) -> int:
    """Kills what this worker's hosts left, and removes their files. Gives the number of processes."""
    return _kill_marked(_prefix(worker))


def _kill_marked(prefix: str, session: int | None = None) -> int:
    """Also whatever is under a marked process or in a marked host's session, which `env -i` cannot hide."""
    import psutil

    seen: set[psutil.Process] = set()
    sessions = {session} if session else set()
    for _ in range(20):
        found, children = [], dict[int, list[psutil.Process]]()
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if pid not in (0, 1, os.getpid()) and process.status() != psutil.STATUS_ZOMBIE:
                    children.setdefault(process.ppid(), []).append(process)
                    its_session = os.getsid(pid)
                    if its_session in sessions or process.environ().get(MARKER, "").startswith(prefix):
                        found.append(process)
                        if its_session == pid or not psutil.pid_exists(its_session):
                            sessions |= {its_session} - {0, 1, os.getsid(0)}  # never init's, or ours
        for process in found:  # which grows
            found += children.pop(process.pid, [])
        if seen.issuperset(found):
            break
        seen.update(found)
        for process in found:
            with suppress(psutil.Error):
                process.suspend()  # so that it starts nothing, and keeps its children, while we look again
    for process in seen:
        with suppress(psutil.Error):
            process.kill()
    for folder in glob.glob(glob.escape(_temp(prefix)) + "*"):
        shutil.rmtree(folder, ignore_errors=True)
    return len(seen)


def _terms(lease: float) -> tuple[float, float]:
    """When the host must start to kill, and the grace that it may give. A late read extends neither."""
    margin = min(1, lease / 5)
    return time.monotonic() + lease - margin, margin / 2


def _prefix(worker: str) -> str:
    return hashlib.sha256(os.fsencode(worker)).hexdigest()[:16] + "-"


def _temp(host_id: str) -> str:
    try:
        base = tempfile.gettempdir()
    except OSError:  # the disk is full, which must not keep a clean-up job from running
        base = "/tmp"
    return os.path.join(base, f"cronbeat-{host_id}")


def _aside(work: Callable[[], None], *, daemon: bool) -> None:
    try:
        threading.Thread(target=work, daemon=daemon, name="host-cleanup").start()
    except RuntimeError:  # the interpreter is exiting
        work()
