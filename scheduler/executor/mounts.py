"""Tells a folder from the bare mount point that is left when its share is unmounted.

`mounts` is what a job remembers: for each of its folders, the mount point that it was on last time.
"""

import os
from functools import lru_cache

from scheduler.executor.failure import Failed


def open_source(folder: str, mounts: dict[str, str]) -> dict[str, str]:
    """Check that a source folder is there, and return its mount point for the job to remember."""
    check_mount(folder, mounts)
    if not os.path.isdir(folder):
        raise Failed("step.no_source", folder=folder)
    return {folder: mount_point(folder)}


def open_target(folder: str, mounts: dict[str, str]) -> dict[str, str]:
    """Make a folder to write to, and return its mount point for the job to remember.

    The mount is checked first, or the files would fill the disk under a bare mount point.
    """
    check_mount(folder, mounts)
    if not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    return {folder: mount_point(folder)}


def is_mounted(point: str) -> bool:
    return point == "/" or os.path.ismount(point)


def mount_point(folder: str) -> str:
    """Return the mount point that a folder is on. It is looked for once for each folder on each device."""
    try:
        found = os.stat(folder)
    except OSError:
        return _find_mount_point(folder)
    point = _known_mount_point(folder, found.st_dev, found.st_ino)
    return point if is_mounted(point) else _find_mount_point(folder)


@lru_cache(64)
def _known_mount_point(folder: str, _device: int, _inode: int) -> str:
    return _find_mount_point(folder)


def _find_mount_point(folder: str) -> str:
    path = os.path.realpath(folder)
    while not os.path.ismount(path):
        path = os.path.dirname(path)
    return path


def check_mount(folder: str, mounts: dict[str, str]) -> None:
    """Fail if the mount that the folder was on last time is no longer mounted."""
    if (point := mounts.get(folder)) and not is_mounted(point):
        raise Failed("step.unmounted", folder=folder, mount=point)
