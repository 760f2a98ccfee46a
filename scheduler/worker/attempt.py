"""What a worker holds in memory about the attempts that it runs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, cast
from zoneinfo import ZoneInfo

from scheduler.config import Stage, TaskSnapshot
from scheduler.executor.protocol import AttemptRequest, TaskContext
from scheduler.executor.service.specs import build_spec
from scheduler.executor.spec import ExecutionSpec
from scheduler.lifecycle import snapshots
from storage import tasks
from storage.items import Claim
from storage.models import Job, Task

STAGING = ".cronbeat-"


@dataclass(frozen=True)
class Work:
    """One stage of one task: what all its attempts share."""

    task: Task  # as it was when the stage began
    job: Job
    stage: Stage
    snapshot: TaskSnapshot
    digest: str
    spec: ExecutionSpec

    @classmethod
    def of(cls, task: Task, job: Job, environ: Mapping[str, str], step_environ: Mapping[str, str]) -> "Work":
        snapshot, given, stage = snapshots.of(task.id), tasks.input_of(task.id), cast(Stage, task.stage)
        due = datetime.fromtimestamp(task.scheduled_at, ZoneInfo(snapshot.options.tz))
        facts = TaskContext(
            job=job.name,
            task=task.label,
            scheduled_at=due.isoformat(timespec="seconds"),
            counts=task.counts if stage == "after" else {},
            payload=bytes(given.payload) if given.payload else None,
            mounts={} if snapshot.options.forget_mounts else job.mounts,
            given=given.items if stage == "source" else None,
        )
        plan = build_spec(snapshot, stage, facts, environ=environ, step_environ=step_environ)
        return cls(task, job, stage, snapshot, snapshots.digest(snapshot), plan)

    @property
    def fingerprints(self) -> bool:
        """Files get one even with `dedupe` off: later tasks need it, and so does keeping twins apart."""
        source, options = self.snapshot.skill.source, self.snapshot.options
        return self.stage == "steps" and (options.dedupe or bool(source and source.dir))

    @cached_property
    def is_warm(self) -> bool:
        """Its steps start no process, which takes longer than a commit."""
        return all(step["kind"] == "python" for step in self.spec["steps"])

    def order(self, claim: Claim) -> AttemptRequest:
        task = self.task
        key = f"{task.dispatch}-{claim.number or self.stage}"
        order = AttemptRequest(item=claim.value, batch=claim.batch or 0, attempt=claim.attempt, key=key)
        if self.stage == "steps" and self.snapshot.skill.output and not self.snapshot.options.mark_done:
            order["out"] = staging(self.snapshot.skill.output, task, claim.id, claim.attempt)
        if claim.value and self.fingerprints:
            order["fingerprint"] = (
                [claim.stamp, claim.fingerprint] if claim.stamp and claim.fingerprint else []
            )
        if task.degrade_at:
            order["degrade_at"] = task.degrade_at
        if task.scheduled_at > claim.started_at:
            order["start_at"] = task.scheduled_at
        return order


def staging(output: str, task: Task, item_id: int, attempt: int) -> str:
    """Hidden inside the output folder: nowhere else is a rename sure to work, on every machine."""
    return os.path.join(output, f"{STAGING}{task.dispatch}-{item_id}-{attempt}")


@dataclass(eq=False, slots=True)
class Running:
    """An attempt, from its claim until its result is committed."""

    work: Work
    claim: Claim
    order: AttemptRequest
    spare: bool
    heard_at: float  # from its host, by the monotonic clock
    stopping: bool = False
    unstored: dict[str, Any] = field(default_factory=dict)  # heartbeat, progress and output
    stored_at: float = 0
    logged_at: float = 0
    found: tuple[int, int] = (0, 0)  # a source's: items stored, and files known to be processed
