"""Finds the processes under a supervisor, sees whether they are working, and signals them."""

import os
import signal
import sys
from contextlib import suppress
from typing import NamedTuple

from scheduler.executor.boot import MARKER

_PR_SET_CHILD_SUBREAPER = 36


class ProcessState(NamedTuple):
    """What one check saw of a process."""

    group: int
    running: bool  # on a core or waiting for one, so a starved process is not taken for a silent one
    work: object  # differs whenever the process has done something


class ProcessTree:
    """Finds an attempt's processes with `ps`, on any system.

    They are the supervisor's descendants, the step's process group, and whatever carries the marker.
    """

    def __init__(self, warning: str = "") -> None:
        self.warning = warning  # why this system's better method is not in use
        self.excluded: set[int] = set()  # warm children, and what even SIGKILL did not end
        self._known: set[int] = set()

    def processes(self, group: int | None) -> dict[int, ProcessState]:
        """Return the attempt's processes by ID. `group` is the running step's process group."""
        import subprocess

        with_environment = "-E" if sys.platform == "darwin" else "e"
        argv = ["ps", "-A", "-ww", "-o", "pid=,ppid=,pgid=,state=,time=,rss=,command=", with_environment]
        with subprocess.Popen(argv, stdout=subprocess.PIPE, env={"PATH": os.defpath}) as ps:
            rows = [line.split(None, 6) for line in ps.communicate()[0].split(b"\n")]
        me, marker = os.getpid(), os.fsencode(f"{MARKER}={os.environ[MARKER]}")
        table = {int(row[0]): row for row in rows if len(row) == 7 and row[0].isdigit()}
        for pid in (me, ps.pid, *self.excluded):
            table.pop(pid, None)
        found = {
            pid
            for pid, row in table.items()
            if int(row[1]) == me or int(row[2]) == group or pid in self._known or marker in row[6]
        }
        while more := {pid for pid, row in table.items() if int(row[1]) in found} - found:
            found |= more
        self._known = found  # so that a child is not lost when its parent dies
        return {
            pid: ProcessState(int(row[2]), row[3].startswith(b"R"), row[4:6])
            for pid, row in table.items()
            if pid in found and (int(row[1]) == me or not row[3].startswith(b"Z"))
        }

    def has_leftovers(self, group: int | None) -> bool:
        """Tell, cheaply, whether a step that just ended may have left a process running."""
        if group and group not in self.excluded:
            with suppress(OSError):
                os.killpg(group, 0)
                return True
        return bool(self._known - self.excluded)

    def signal(self, processes: dict[int, ProcessState], group: int | None, number: int) -> None:
        """Send a signal once to each process.

        The group is signalled as a whole, which also reaches a child that is just being forked.
        """
        targets = set()
        for pid, process in processes.items():
            in_group = group and process.group == group
            targets.add(-process.group if in_group else pid)
        for target in targets:
            with suppress(OSError):
                os.kill(target, number)
                os.kill(target, signal.SIGCONT)  # a suspended process must get to act on it


class LinuxProcessTree(ProcessTree):
    """Finds an attempt's processes in /proc.

    The supervisor becomes a subreaper, so it inherits every orphan and nothing can leave its tree.
    """

    def __init__(self) -> None:
        import ctypes

        super().__init__()
        self._children = os.open(f"/proc/self/task/{os.getpid()}/children", os.O_RDONLY)
        if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))):
            raise OSError("prctl is not allowed")

    def processes(self, group: int | None) -> dict[int, ProcessState]:
        found, unvisited = {}, [pid for pid in _children(os.getpid()) if pid not in self.excluded]
        while unvisited:
            pid = unvisited.pop()
            stat = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
            if stat:
                work = (stat[11:15], _read(f"/proc/{pid}/io"))  # CPU time, its own and its dead children's
                found[pid] = ProcessState(int(stat[2]), stat[0] == b"R", work)
                unvisited += _children(pid)
        return found

    def has_leftovers(self, group: int | None) -> bool:
        return not self.excluded.issuperset(map(int, os.pread(self._children, 4096, 0).split()))


def native_tree() -> ProcessTree:
    """Return the best process tree that this system allows.

    Where Linux refuses its own, the tree from `ps` carries a warning for the log of every attempt.
    """
    if sys.platform != "linux":
        return ProcessTree()
    try:
        return LinuxProcessTree()
    except (OSError, ImportError) as error:
        return ProcessTree(f"watching processes with ps, so a detached one may be missed: {error}")


def _children(pid: int) -> list[int]:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    return [int(child) for each in threads for child in _read(f"/proc/{pid}/task/{each}/children").split()]


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""
