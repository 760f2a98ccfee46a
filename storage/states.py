"""The states that rows can be in, and the moves between them. The values are stored, so they never change."""

from enum import StrEnum
from typing import NamedTuple

NEVER = 1e11  # a time that does not come, such as the end of a pause "until further notice"


class TaskStatus(StrEnum):
    QUEUED = "queued"  # no worker has begun it
    RUNNING = "running"
    STUCK = "stuck"  # an attempt shows no heartbeat, and is being killed
    SUCCEEDED = "succeeded"
    PARTIAL = "partial"  # some items were given up, or left at the deadline
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"  # its due time came, but overlap or the backlog kept it from running
    MISSED = "missed"  # its due time passed while no service was up


class ItemStatus(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    DONE = "done"
    SKIPPED = "skipped"  # it needed no work, as when its content was processed before
    FAILED = "failed"  # given up


class Stage(StrEnum):
    """The parts of a task, in the order in which they run."""

    BEFORE = "before"
    SOURCE = "source"
    STEPS = "steps"
    AFTER = "after"


class Trigger(StrEnum):
    """What made a task."""

    CLOCK = "clock"
    CATCHUP = "catchup"  # the clock, for a due time that passed while no service was up
    RUN = "run"  # a person's command
    WEBHOOK = "hook"
    AFTER = "after"  # the end of another job's task
    NEW_FILES = "new_files"  # files that have settled in its source
    BACKFILL = "backfill"  # a person's command, for a due time that has passed
    TRIAL = "try"  # a person's command, for a few items
    PING = "ping"  # a monitored job, reporting at a time when no run was expected


class WaitReason(StrEnum):
    """Why a task or an item makes no progress, although nothing is wrong with the service."""

    OVERLAP = "overlap"  # another task of its job goes first
    BACKOFF = "backoff"  # the pause before a retry
    OUTAGE = "outage"  # many items failed in a row, so one is tried now and then
    DUPLICATE = "twin"  # an item with the same content is running
    EXACT_START = "exact"  # it was made ahead of its due time
    PING = "ping"  # a monitored job has yet to report
    APPROVAL = "approval"  # a person has yet to answer an `ask` step
    RESOURCE = "resource"  # every slot of a resource is taken, or nobody offers it
    AVOID = "avoid"  # a window in which its job starts no item
    JITTER = "jitter"  # its start is put off by a random time
    DISK_SPACE = "disk_space"  # the disk has less than `min_free`
    NEXT_TASK = "next_task"  # only for an item: this task will not run it any further


class Wait(NamedTuple):
    reason: WaitReason
    until: float | None = None  # None if an event ends it, and not a time


class JobKind(StrEnum):
    SKILL = "skill"  # our workers run its skill
    MONITOR = "monitor"  # it runs elsewhere, and reports by pings


class ContentState(StrEnum):
    """What became of a file's content in a job."""

    DONE = "done"
    FAILED = "failed"  # the next task tries it again
    SET_ASIDE = "aside"  # no task tries it again until it changes
    REJECTED = "rejected"  # at an `ask` step; nobody is asked again until it changes


class ArrivalState(StrEnum):
    """Where a file stands with a job that runs `on new files`."""

    NEW = "new"  # it starts a task
    OFFERED = "offered"  # a task has had it. If it is not finished, it joins the next one but starts none
    FINISHED = "finished"  # it needs nothing until it changes


class ApprovalState(StrEnum):
    WAITING = "waiting"
    APPROVED = "approved"
    REJECTED = "rejected"
    EXPIRED = "expired"  # nobody answered in time
    WITHDRAWN = "withdrawn"  # its task ended first


OPEN_STATUSES = frozenset({TaskStatus.QUEUED, TaskStatus.RUNNING, TaskStatus.STUCK})

# For each status, those from which a task may get to it. `retry` reopens any task that has ended.
# A task is skipped or missed only from the moment at which it is stored.
TASK_MOVES: dict[TaskStatus, frozenset[TaskStatus]] = {
    TaskStatus.QUEUED: frozenset(TaskStatus) - OPEN_STATUSES,
    TaskStatus.RUNNING: OPEN_STATUSES,
    TaskStatus.STUCK: frozenset({TaskStatus.RUNNING, TaskStatus.STUCK}),
    TaskStatus.SUCCEEDED: OPEN_STATUSES,
    TaskStatus.PARTIAL: OPEN_STATUSES,
    TaskStatus.FAILED: OPEN_STATUSES,
    TaskStatus.CANCELLED: OPEN_STATUSES,
}


class IllegalMove(Exception):
    """A row was not in a state that allows the change. It always points to a bug of ours."""
