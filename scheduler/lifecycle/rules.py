"""The rules for retries, outages, alerts and windows, as pure functions."""

import math
from collections.abc import Sequence

from scheduler.config import Options, TaskSnapshot
from storage.states import TaskStatus

FREE_LOSSES = 3  # lost attempts of one item that spend no retry. Past these, the item may be the cause
OUTAGE_FAILURES = 5  # different items that fail in a row before we suspect something that they all need
STRIKES = 2  # tasks in which a file fails beside others that succeed, before it is set aside
MARGIN = 1.4  # on the time to allow, for retries and slow items
_LACK_OF_MEMORY = ("guard.over_memory", "guard.out_of_memory")


def retry_delay(options: Options, failures: int) -> float | None:
    """Return how long an item waits after failing this many times, or None if it is given up."""
    if failures > options.retries:
        return None
    if not options.backoff:
        return 0
    return options.backoff[min(failures, len(options.backoff)) - 1]


def probe_delay(outage_seconds: float) -> float:
    """Return how long to wait before trying one more item during an outage.

    It is short at first, since five bad files in a row look like an outage too.
    """
    return min(max(outage_seconds / 4, 0.5), 60)


def should_alert(options: Options, anomalies: int, cause: str, alerted: Sequence[str]) -> bool:
    """Tell whether an anomaly alerts: past `alert_after`, each kind of cause does so once in a task.

    Lack of memory alerts at once, since each retry strains the machine again, unless `alert_after` is raised.
    """
    if cause in alerted:
        return False
    if cause in _LACK_OF_MEMORY and options.alert_after <= Options.alert_after:
        return True
    return anomalies > options.alert_after


def final_status(options: Options, failed: int, left: int) -> TaskStatus:
    """Return the status of a task that has gone through all its stages."""
    if failed and options.policy == "must_succeed":
        return TaskStatus.FAILED
    return TaskStatus.PARTIAL if failed or left else TaskStatus.SUCCEEDED


def at_once(snapshot: TaskSnapshot, slots: int) -> int:
    """Return how many of a task's items can run at the same time."""
    return min(snapshot.options.concurrency or slots, snapshot.skill.concurrency or slots, slots)


def time_to_allow(average: float, count: int, concurrency: int) -> float:
    """Return the seconds to set aside for `count` items: their work spread evenly, with the margin."""
    return average * count * MARGIN / max(min(concurrency, count), 1)


def suggested_window(allowed: float) -> float:
    return 3 * allowed


def items_that_fit(window: float, average: float, concurrency: int) -> int:
    """Return how many items can be done within a window, with the margin."""
    if average > window:
        return 0
    return math.floor(window * concurrency / (average * MARGIN) + 1e-9)
