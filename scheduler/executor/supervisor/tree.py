"""The processes under a host: what they do, and how to signal them."""

import os
import signal
import sys
from contextlib import suppress
from typing import NamedTuple

MARKER = "CRONBEAT_HOST_ID"  # in the environment of a host and of all that it starts
_PR_SET_CHILD_SUBREAPER = 36


class Member(NamedTuple):
    group: int
    running: bool  # on a core or waiting for one, so a starved process is not taken for a silent one
    work: object  # differs whenever the process has done something


class Tree:
    """The portable form, from `ps`: descendants, the step's process group, and carriers of the marker."""

    def __init__(self) -> None:
        self.spared: set[int] = set()  # idle runners, and what even SIGKILL did not end
        self._known: set[int] = set()

    def members(self, group: int | None) -> dict[int, Member]:
        import subprocess

        with_environment = "-E" if sys.platform == "darwin" else "e"
        argv = ["ps", "-A", "-ww", "-o", "pid=,ppid=,pgid=,state=,time=,rss=,command=", with_environment]
        with subprocess.Popen(argv, stdout=subprocess.PIPE, env={"PATH": os.defpath}) as ps:
            rows = [line.split(None, 6) for line in ps.communicate()[0].split(b"\n")]
        me, marker = os.getpid(), os.fsencode(f"{MARKER}={os.environ[MARKER]}")
        table = {int(row[0]): row for row in rows if len(row) == 7 and row[0].isdigit()}
        for pid in (me, ps.pid, *self.spared):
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
            pid: Member(int(row[2]), row[3].startswith(b"R"), row[4:6])
            for pid, row in table.items()
            if pid in found and (int(row[1]) == me or not row[3].startswith(b"Z"))
        }

    def has_strays(self, group: int | None) -> bool:
        """Whether a step that just ended may have left something. Asked after every step, so it is cheap."""
        if group and group not in self.spared:
            with suppress(OSError):
                os.killpg(group, 0)
                return True
        return bool(self._known - self.spared)

    def signal(self, members: dict[int, Member], group: int | None, number: int) -> None:
        """Once to each. The group is signalled as one, which also reaches a child that is just being born."""
        for target in {-group if group and each.group == group else pid for pid, each in members.items()}:
            with suppress(OSError):
                os.kill(target, number)
                os.kill(target, signal.SIGCONT)  # a suspended process must get to act on it


class LinuxTree(Tree):
    """As a subreaper the host inherits every orphan, so nothing can leave its tree."""

    def __init__(self) -> None:
        import ctypes

        super().__init__()
        self._children = os.open(f"/proc/self/task/{os.getpid()}/children", os.O_RDONLY)
        if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))):
            raise OSError("prctl is not allowed")

    def members(self, group: int | None) -> dict[int, Member]:
        found, unvisited = {}, [pid for pid in _children(os.getpid()) if pid not in self.spared]
        while unvisited:
            pid = unvisited.pop()
            stat = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
            if stat:
                work = (stat[11:15], _read(f"/proc/{pid}/io"))  # CPU time, its own and its dead children's
                found[pid] = Member(int(stat[2]), stat[0] == b"R", work)
                unvisited += _children(pid)
        return found

    def has_strays(self, group: int | None) -> bool:
        return not self.spared.issuperset(map(int, os.pread(self._children, 4096, 0).split()))


def best_tree() -> Tree:
    try:
        return LinuxTree()
    except (OSError, ImportError):
        return Tree()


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
