"""Tells a folder from the bare mount point that is left when its share is unmounted.

`mounts` is what a job remembers: for each of its folders, the mount point that it was on last time.
"""

import os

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
    os.makedirs(folder, exist_ok=True)
    return {folder: mount_point(folder)}


def mount_point(folder: str) -> str:
    path = os.path.realpath(folder)
    while not os.path.ismount(path):
        path = os.path.dirname(path)
    return path


def check_mount(folder: str, mounts: dict[str, str]) -> None:
    """Fail if the mount that the folder was on last time is no longer mounted."""
    if (point := mounts.get(folder)) and not os.path.ismount(point):
        raise Failed("step.unmounted", folder=folder, mount=point)
