"""The worker's handle on a supervisor process. No method blocks on a frozen one, or raises on a dead one."""

import glob
import hashlib
import math
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from scheduler.executor.boot import MARKER, command
from scheduler.executor.protocol import AttemptRequest, Report
from scheduler.executor.spec import MAX_CACHED_SPECS, ExecutionSpec
from scheduler.executor.wire import RESEND_SPEC, Wire

_INHERITED = ("HOME", "LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
# Left alone, glibc raises this threshold once a large payload is freed, and then keeps the next one's memory.
_RETURN_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 20), "MALLOC_TRIM_THRESHOLD_": str(2 << 20)}


class SupervisorHandle:
    """Starts a supervisor, and has it run one attempt at a time. Always `close` it, even once it is dead."""

    def __init__(self, worker: str, lease: float, *, portable: bool = False) -> None:
        """Start the process. `portable` makes it find processes with `ps`, as on macOS."""
        self.alive = True
        self._lease = lease
        self._id = _prefix(worker) + os.urandom(8).hex()
        self._request: AttemptRequest | None = None
        self._spec: ExecutionSpec | None = None  # only while its attempt runs: it may hold a large payload
        self._sent_specs: dict[int, None] = {}  # their IDs, the oldest first
        self._killed = False
        self._awaits_proceed = False  # so its attempt has no staging folder yet
        env = {key: os.environ[key] for key in _INHERITED if key in os.environ} | {MARKER: self._id}
        env |= _RETURN_FREED_MEMORY
        requests, reports = os.pipe(), os.pipe()
        self._wire = Wire(reports[0], requests[1])
        try:
            self._process = subprocess.Popen(
                command("supervisor.main", _scratch_folder(self._id), "portable" if portable else "best"),
                stdin=requests[0],
                stdout=reports[1],
                cwd="/",
                env=env,
                start_new_session=True,  # out of reach of Ctrl-C
            )
        except OSError:
            self._wire.close()
            raise
        finally:
            os.close(requests[0])
            os.close(reports[1])
        self.pid = self._process.pid

    def fileno(self) -> int:
        """Return a file descriptor that is readable when `read` has something to do."""
        return self._wire.reads

    def start(self, spec: ExecutionSpec, request: AttemptRequest, not_after: float = math.inf) -> None:
        """Ask for an attempt. The spec is sent only if the supervisor has not had it lately."""
        self._spec, self._request, self._awaits_proceed = spec, request, False
        if spec["id"] not in self._sent_specs:
            if len(self._sent_specs) >= MAX_CACHED_SPECS:
                del self._sent_specs[next(iter(self._sent_specs))]
            self._sent_specs[spec["id"]] = None
            self._wire.send(("spec", spec))
        self._wire.send(("start", spec["id"], request, _lease_deadline(self._lease, not_after)))

    def read(self) -> list[Report]:
        """Return the reports that have arrived. If the supervisor died, its attempt ends as lost."""
        reports: list[Report] = []
        if self.alive:
            for message in self._wire.receive():
                if message == RESEND_SPEC:
                    self._wire.send(("spec", self._spec))
                elif message:
                    self._awaits_proceed |= message["kind"] == "fingerprint"
                    reports.append(message)
            if self._wire.unsent:  # after receiving, or the supervisor's call for more could go unanswered
                self._wire.flush()
            if reports and reports[-1]["kind"] == "end":
                self._spec = self._request = None
            if self._wire.ended or self._killed:
                self.kill()
                self.alive = False
        if not self.alive and self._request is not None:
            if "out" in self._request:
                remove = partial(_remove_lost_staging, self._request, has_own=not self._awaits_proceed)
                _in_background(remove, daemon=True)  # its mount may be dead
            self._spec = self._request = None
            reports.append({"kind": "end", "outcome": "lost"})
        return reports

    def proceed(self) -> None:
        """Let an attempt that has reported its fingerprint go on to its steps."""
        self._awaits_proceed = False
        self._wire.send(("proceed",))

    def stop(self) -> None:
        """Ask for the running attempt to be stopped. Its last report follows."""
        self._wire.send(("stop",))

    def renew(self, seconds: float, not_after: float = math.inf) -> None:
        """Extend the lease. Unless it is renewed again, the attempt is dead within this time."""
        self._wire.send(("renew", _lease_deadline(seconds, not_after)))

    def is_at_work(self) -> bool:
        """Tell whether the process runs or waits for a disk, unlike one that is stopped or asleep."""
        import psutil

        with suppress(psutil.Error):
            return psutil.Process(self.pid).status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        return False

    def kill(self) -> None:
        """Kill the supervisor and everything under it, now. The next `read` reports the loss."""
        if not self._killed:
            self._killed = True
            _kill_marked(self._id, self.pid)
            self._process.kill()

    def close(self) -> None:
        """Tell the supervisor to kill its tree and exit. Our interpreter waits for that before it exits."""
        if self._wire.reads >= 0:
            self.alive, self._spec = False, None
            self._wire.close()
            _in_background(self._reap, daemon=False)

    def _reap(self) -> None:
        """Wait for the supervisor to exit, and kill its tree unless it exits cleanly."""
        with suppress(subprocess.TimeoutExpired):
            if self._process.wait(5) == 0:
                return
        self.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)


def kill_leftovers(worker: str) -> int:
    """Kill what this worker's supervisors left, remove their files, and return the number of processes."""
    return _kill_marked(_prefix(worker))


def _kill_marked(prefix: str, session: int | None = None) -> int:
    """Kill the processes whose marker starts with `prefix`, and return their number.

    Their descendants and sessions are included, which `env -i` cannot hide. All are suspended first, until a
    search finds no new one, so that none can fork or orphan a child in between.
    """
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
    for folder in glob.glob(glob.escape(_scratch_folder(prefix)) + "*"):
        shutil.rmtree(folder, ignore_errors=True)
    return len(seen)


def _remove_lost_staging(request: AttemptRequest, *, has_own: bool) -> None:
    """Remove a lost attempt's staging folder, and the previous item's if its files have been renamed.

    One that was never told to proceed has none. Its claim may have been undone, and then a folder of that
    name belongs to the item's next attempt.
    """
    if "previous" in request:
        with suppress(OSError):
            os.rmdir(request["previous"]["staging"])
    if has_own:
        shutil.rmtree(request["out"], ignore_errors=True)


def _lease_deadline(lease: float, not_after: float) -> tuple[float, float]:
    """Return when the supervisor must start to kill, and the grace that it may then give.

    The first is a point in time, so a message that is read late extends nothing. The attempt is dead by
    `not_after`, on the monotonic clock, even if the lease would last longer.
    """
    margin = min(1, lease / 5)
    return min(time.monotonic() + lease, not_after) - margin, margin / 2


def _prefix(worker: str) -> str:
    """Return how the IDs of this worker's supervisors begin."""
    return hashlib.sha256(os.fsencode(worker)).hexdigest()[:16] + "-"


def _scratch_folder(supervisor_id: str) -> str:
    try:
        base = tempfile.gettempdir()
    except OSError:  # the disk is full, which must not keep a clean-up job from running
        base = "/tmp"
    return os.path.join(base, f"cronbeat-{supervisor_id}")


def _in_background(work: Callable[[], None], *, daemon: bool) -> None:
    """Run a clean-up that may block in a thread of its own."""
    try:
        threading.Thread(target=work, daemon=daemon, name="supervisor-cleanup").start()
    except RuntimeError:  # the interpreter is exiting
        work()
