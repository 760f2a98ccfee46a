"""What the option `min_free` does to a task once a supervisor has found too little room for an item.

The whole task waits, holding no worker. Then its next item is claimed as usual, and the disk is measured
again, on the machine that would write to it and in a process that can be killed.
"""

from scheduler.executor.protocol import DiskSpace
from scheduler.lifecycle import anomalies
from scheduler.log import log
from scheduler.reasons import make_reason
from storage import item_claims, items, tasks
from storage.item_claims import Claim
from storage.messages import SilentAlert

SHORTEST_WAIT, LONGEST_WAIT = 1, 30  # seconds between two looks at the disk


def wait_for_room(claim: Claim, space: DiskSpace, now: float) -> None:
    """Take back a claim whose steps never began, and make its task wait. A task's first such wait alerts."""
    item = item_claims.claimed(claim)
    if not item:
        return
    task = tasks.get(item.task_id)
    items.release_unstarted(item)
    reason = make_reason("guard.waits_for_disk", **space)
    if not task.disk_wait:
        log("low disk space", "warning", task=task.label, dispatch=task.dispatch_id, reason=reason)
        anomalies.alert(SilentAlert, task, now, reason)
    since = task.disk_wait["since"] if task.disk_wait else now
    delay = min(max((now - since) / 4, SHORTEST_WAIT), LONGEST_WAIT)
    tasks.set_disk_wait(task, reason, since=since, until=now + delay)
