"""The rules for retries, outages, alerts and estimates, as pure functions."""

import math
from collections.abc import Sequence

from scheduler.config import Options, TaskSnapshot

FREE_LOSSES = 3  # of one item. Past these it may be the item that kills its workers
OUTAGE_STREAK = 5
STRIKES = 2
REDUNDANCY = 1.4


def retry_delay(options: Options, failures: int) -> float | None:
    """How long an item waits after failing this many times, or None if it is given up."""
    if failures > options.retries:
        return None
    return options.backoff[min(failures, len(options.backoff)) - 1] if options.backoff else 0


def probe_delay(held_for: float) -> float:
    """Soon at first, since five bad files in a row look like an outage too."""
    return min(max(held_for / 4, 0.5), 60)


def should_alert(options: Options, anomalies: int, cause: str, alerted: Sequence[str]) -> bool:
    return anomalies > options.alert_after and cause not in alerted


def final_status(options: Options, failed: int, left: int) -> str:
    if failed and options.policy == "must_succeed":
        return "failed"
    return "partial" if failed or left else "succeeded"


def at_once(snapshot: TaskSnapshot, workers: int) -> int:
    return min(snapshot.options.concurrency or workers, snapshot.skill.concurrency or workers, workers)


def estimate(average: float, count: int, concurrency: int) -> float:
    """Seconds for `count` items, with room for retries and slow ones."""
    return average * count * REDUNDANCY / max(min(concurrency, count), 1)


def suggested_window(estimated: float) -> float:
    return 3 * estimated


def items_that_fit(window: float, average: float, concurrency: int) -> int:
    return math.floor(window * concurrency / (average * REDUNDANCY) + 1e-9) if average <= window else 0
