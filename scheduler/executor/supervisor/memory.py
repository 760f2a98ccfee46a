"""Measures the memory of an attempt's processes, and notices when the kernel kills for lack of memory."""

import math
import os
import re
import sys
from collections.abc import Collection
from time import monotonic

SUSTAINED = 3  # seconds over the limit. Anything shorter is a peak
_FRESH = 1  # seconds for which a reading of the kernel's counter serves the next attempts too
_JUST_BEFORE = 5  # seconds between a kill by the kernel and the end of the step that it explains


def used_over(pids: Collection[int], limit: int) -> int | None:
    """Return the bytes that these processes use together if that is over the limit, else None.

    On Linux a page that several of them share counts once, swapped pages count, and mapped files do not,
    since the kernel can drop those. That figure is slow to get, so a quick upper bound is tried first.
    """
    if sys.platform == "linux":
        if sum(_sum_of(f"/proc/{pid}/status", "VmRSS|VmSwap") or 0 for pid in pids) <= limit:
            return None
        used = sum(map(_proportional_size, pids))
    else:
        used = _resident_size(pids)
    return used if used > limit else None


def _proportional_size(pid: int) -> int:
    """Return a process's share of the memory that it uses.

    Old kernels, and processes of another user, give only a figure that counts shared pages in full.
    """
    size = _sum_of(f"/proc/{pid}/smaps_rollup", "Pss_Anon|Pss_Shmem|SwapPss", needs="Pss_Anon")
    if size is None:
        size = _sum_of(f"/proc/{pid}/status", "RssAnon|RssShmem|VmSwap")
    return size or 0


def _sum_of(path: str, fields: str, needs: str = "") -> int | None:
    """Add up some `Name: N kB` lines of a file in /proc. None if it is unreadable, or lacks `needs`."""
    text = _read(path)
    if not text or needs not in text:
        return None
    return 1024 * sum(map(int, re.findall(rf"(?m)^(?:{fields}):\s*(\d+) kB", text)))


def _resident_size(pids: Collection[int]) -> int:
    import subprocess

    argv = ["ps", "-o", "rss=", "-p", ",".join(map(str, pids))]
    listed = subprocess.run(argv, capture_output=True, env={"PATH": os.defpath}, check=False)
    return 1024 * sum(map(int, listed.stdout.split()))


class MemoryLimit:
    """Applies the option `memory` to one attempt."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._over_since = math.inf

    def sustained_excess(self, pids: Collection[int], now: float) -> int | None:
        """Measure the processes, and return their bytes if they have stayed over the limit for a while."""
        used = used_over(pids, self.limit)
        self._over_since = min(self._over_since, now) if used else math.inf
        if now - self._over_since < SUSTAINED:
            return None
        self._over_since = math.inf  # the step may be optional, and the next one starts afresh
        return used


class OomKills:
    """Follows the kernel's count of the processes that it has killed for lack of memory.

    A killed process shows only SIGKILL, which anyone can send. A count that rose at that moment is the
    evidence. It is that of our own cgroup where there is one, else that of the whole machine.
    """

    def __init__(self, root: str = "/") -> None:
        self._path = next((path for path in _counter_files(root) if _count_in(path) is not None), None)
        self._count: int | None = None
        self._read_at = self._rose_at = -math.inf

    def begin_attempt(self) -> None:
        """Forget the kills so far, which cannot be of this attempt's processes."""
        if monotonic() - self._read_at > _FRESH:
            self.look()
        self._rose_at = -math.inf

    def look(self) -> None:
        """Read the count, and note the time if it has risen."""
        count = _count_in(self._path) if self._path else None
        self._read_at = monotonic()
        if count is not None and self._count is not None and count > self._count:
            self._rose_at = self._read_at
        self._count = count

    def just_happened(self) -> bool:
        """Tell whether the kernel has killed a process in the last few seconds of this attempt."""
        self.look()
        return self._read_at - self._rose_at <= _JUST_BEFORE


def _counter_files(root: str) -> list[str]:
    """Return the files that may hold the count, the narrowest first."""
    cgroups = _read(os.path.join(root, "proc/self/cgroup"))
    paths = [f"sys/fs/cgroup{group}/memory.events" for group in re.findall(r"(?m)^0::(.*)$", cgroups)]
    for group in re.findall(r"(?m)^\d+:memory:(.*)$", cgroups):  # version 1
        paths.append(f"sys/fs/cgroup/memory{group}/memory.oom_control")
    return [os.path.join(root, path) for path in (*paths, "proc/vmstat")]


def _count_in(path: str) -> int | None:
    found = re.search(r"(?m)^oom_kill (\d+)$", _read(path))
    return int(found[1]) if found else None


def _read(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.readall())
    except OSError:
        return ""
