"""Tells whether a folder's disk is local, and measures its free space for `min_free` and `check_disk`."""

import os
import shutil
import sys
from collections.abc import Sequence
from typing import Any

from scheduler.executor.failure import Failed
from scheduler.executor.mounts import check_mount
from scheduler.executor.protocol import DiskSpace


def is_local(folder: str) -> bool:
    """Tell whether a folder is or will be on a block device. No share is, and nor are btrfs and ZFS."""
    return sys.platform == "linux" and os.major(os.stat(_nearest_existing(folder)).st_dev) != 0


def shortage(folder: str, min_free: Sequence[Any], mounts: dict[str, str]) -> DiskSpace | None:
    """Return the figures of the disk that a folder is or will be on, if it has too little free."""
    check_mount(folder, mounts)  # or the disk under a bare mount point would be measured
    space = _measure(_nearest_existing(folder), min_free)
    space["path"] = folder
    return space if space["free"] < space["wanted"] else None


def check(path: str, min_free: Sequence[Any]) -> str:
    """Fail if the disk of this path has too little free. Else return a line for the log."""
    space = _measure(path, min_free)
    if space["free"] < space["wanted"]:
        raise Failed("guard.disk_low", final=True, **space)
    return f"{path}: {space['percent']}% free"


def _nearest_existing(folder: str) -> str:
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    return folder


def _measure(path: str, min_free: Sequence[Any]) -> DiskSpace:
    """Measure a disk as `df` does: what is reserved for root counts neither as free nor as part of it."""
    _, used, free = shutil.disk_usage(path)
    amount, unit = min_free
    wanted = (used + free) * amount / 100 if unit == "%" else amount
    return DiskSpace(path=path, free=free, wanted=round(wanted), percent=100 * free // max(used + free, 1))
