"""What all attempts of one stage of a task share, and the request for each of them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

from scheduler.config import TaskSnapshot
from scheduler.executor.protocol import AttemptRequest, TaskContext
from scheduler.executor.service.specs import build_spec
from scheduler.executor.spec import ExecutionSpec
from scheduler.lifecycle import snapshots
from storage.items import Claim
from storage.models import Job, Task, TaskInput
from storage.states import Stage

STAGING_PREFIX = ".cronbeat-"


@dataclass(frozen=True, eq=False)
class StageContext:
    task: Task  # as it was at the stage's first claim
    job: Job
    stage: Stage
    snapshot: TaskSnapshot
    skill_digest: str
    warned_of: set[str] = field(default_factory=set)  # so that a batch gives each warning once

    @classmethod
    def of(cls, task: Task, job: Job) -> "StageContext":
        """Read the context of the stage that an opened task is in."""
        assert task.stage
        snapshot = snapshots.stored(task.id)
        return cls(task, job, task.stage, snapshot, snapshots.skill_digest(snapshot))

    def fits(self, task: Task) -> bool:
        """Tell whether the task is still in this stage, with this snapshot."""
        return task.stage is self.stage and (task.opened_at, task.times_retried) == (
            self.task.opened_at,
            self.task.times_retried,
        )

    def build_spec(
        self, given: TaskInput | None, environ: Mapping[str, str], step_environ: Mapping[str, str]
    ) -> ExecutionSpec:
        """Return what a supervisor needs for this stage. `given` has the trigger's items and payload."""
        options = self.snapshot.options
        due = datetime.fromtimestamp(self.task.scheduled_at, ZoneInfo(options.tz))
        context = TaskContext(
            job=self.job.name,
            task=self.task.label,
            scheduled_at=due.isoformat(timespec="seconds"),
            counts=self.task.counts if self.stage is Stage.AFTER else {},
            payload=bytes(given.payload) if given and given.payload else None,
            mounts={} if options.forget_mounts else self.job.mounts,
            given=given.items if given and self.stage is Stage.SOURCE else None,
        )
        return build_spec(
            self.snapshot, self.stage.value, context, environ=environ, step_environ=step_environ
        )

    def request(self, claim: Claim) -> AttemptRequest:
        """Return what a supervisor needs for one attempt, beside the spec."""
        task, skill, options = self.task, self.snapshot.skill, self.snapshot.options
        key = f"{task.dispatch_id}-{claim.number or self.stage}"
        request = AttemptRequest(item=claim.value, batch=claim.batch or 0, attempt=claim.attempt, key=key)
        if self.stage is Stage.STEPS and skill.output and not options.mark_done:
            request["out"] = staging_folder(skill.output, task, claim.id, claim.attempt)
        # Files are hashed even with `dedupe` off: for later tasks, and to keep duplicates apart.
        if claim.value and (options.dedupe or (skill.source and skill.source.dir)):
            request["fingerprint"] = (
                [claim.stamp, claim.fingerprint] if claim.stamp and claim.fingerprint else []
            )
        if task.degrade_at:
            request["degrade_at"] = task.degrade_at
        if (start_at := task.earliest_start(claim.started_at)) > claim.started_at:
            request["start_at"] = start_at
        return request


def staging_folder(output: str, task: Task, item_id: int, attempt: int) -> str:
    """Return the folder in which an attempt writes its files.

    It is hidden inside the output folder, because only there is a rename sure to work on every machine.
    """
    return os.path.join(output, f"{STAGING_PREFIX}{task.dispatch_id}-{item_id}-{attempt}")
