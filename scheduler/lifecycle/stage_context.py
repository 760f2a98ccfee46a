"""What all attempts of one stage of a task share, and the request for each of them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import cast
from zoneinfo import ZoneInfo

from scheduler.config import Catalog, Step, TaskSnapshot, segments
from scheduler.executor.protocol import AttemptRequest, SavedState, SegmentRequest, TaskContext
from scheduler.executor.service.specs import build_spec
from scheduler.executor.spec import ExecutionSpec
from scheduler.lifecycle import snapshots
from scheduler.schedules import Calendar
from storage import task_inputs
from storage.item_claims import Claim
from storage.models import Job, Task, TaskInput
from storage.states import Stage

STAGING_PREFIX = ".cronbeat-"
SENT_INFIX = "-send"  # after a staging folder's name, in the name of a folder with a file to send
WORK_FOLDER = "work"  # in the home


@dataclass(frozen=True, eq=False)
class StageContext:
    """One stage of an opened task, from which the spec and the requests for its attempts are made."""

    task: Task  # as it was at the stage's first claim
    job: Job
    stage: Stage
    snapshot: TaskSnapshot
    skill_digest: str
    home: str  # where items' folders go if the skill has no output folder
    is_pipeline: bool
    calendar: Calendar
    warned_of: set[str] = field(default_factory=set)  # so that a batch gives each warning once

    @classmethod
    def of(cls, task: Task, job: Job, catalog: Catalog) -> "StageContext":
        """Read the context of the stage that an opened task is in."""
        assert task.stage
        snapshot = snapshots.stored(task.id)
        is_pipeline = task.is_pipeline and segments.is_pipeline(snapshot, task.stage.value)
        return cls(
            task,
            job,
            task.stage,
            snapshot,
            snapshots.skill_digest(snapshot),
            str(catalog.home),
            is_pipeline,
            catalog.calendar,
        )

    @property
    def steps(self) -> tuple[Step, ...]:
        return segments.steps_of(self.snapshot, self.stage.value)

    @property
    def asks(self) -> bool:
        return self.is_pipeline and any(step.kind == "ask" for step in self.steps)

    @cached_property
    def sends_files(self) -> bool:
        return any(step.kind == "send" or "show" in step.extra for step in self.steps)

    @cached_property
    def archives(self) -> bool:
        """Whether the originals of this stage's items are archived when they succeed."""
        source = self.snapshot.skill.source
        if not source or not source.archive:
            return False
        return self.stage is Stage.STEPS and not self.snapshot.options.mark_done

    @cached_property
    def _publishes_plainly(self) -> bool:
        """Whether publishing is only renaming, with nothing to judge before it or to archive after it."""
        return not self.archives and self.snapshot.options.unusual != "hold"

    @cached_property
    def _key_prefix(self) -> str:
        return f"{self.task.dispatch_id}-"

    @cached_property
    def takes_fingerprints(self) -> bool:
        """Whether items are hashed. Files always are, for later tasks and to keep duplicates apart."""
        source = self.snapshot.skill.source
        return bool(self.snapshot.options.dedupe or self.asks or (source and source.dir))

    @cached_property
    def _common_request(self) -> AttemptRequest:
        """The part of a request that is the same for all attempts, with blanks for the required keys."""
        request = AttemptRequest(item="", batch=0, attempt=0, key="")
        if self.task.is_trial and self.stage is Stage.STEPS and not self.sends_files:
            request["sends_results"] = True
        if self.sends_files or "sends_results" in request:
            request["may_send_item"] = self._may_send_items()
        if self.task.degrade_at:
            request["degrade_at"] = self.task.degrade_at
        return request

    def _may_send_items(self) -> bool:
        """Return False if a trigger has supplied the items, and no source folder confines them."""
        source = self.snapshot.skill.source
        return bool(source and source.dir) or not task_inputs.has_items(self.task.id)

    def target_folder(self, item: str) -> str:
        """Return where an item's files are published: `output`, with the item's subfolders in its source."""
        skill = self.snapshot.skill
        source = skill.source.dir if skill.source else None
        if source and item.startswith(source.rstrip("/") + "/") and os.path.dirname(item) != source:
            return os.path.join(skill.output or "", os.path.relpath(os.path.dirname(item), source))
        return skill.output or ""

    def item_folder(self, claim: Claim) -> str:
        """Return the folder in which a pipeline's item keeps `{out}`, `{work}` and its checkpoint."""
        if claim.resume:
            return str(claim.resume["folder"])
        output = self.snapshot.skill.output if self.stage is Stage.STEPS else None
        return staging_folder(
            output or os.path.join(self.home, WORK_FOLDER), self.task, claim.id, claim.attempt
        )

    def resource_for(self, claim: Claim) -> str | None:
        """Return the resource of which the claimed item's next segment needs a slot."""
        if claim.publish or self._is_out_of_date(claim):
            return None
        return self._segment(claim).uses

    def fits(self, task: Task) -> bool:
        """Tell whether the task is still in this stage, with this snapshot."""
        has_same_snapshot = task.opened_at == self.task.opened_at
        return (
            task.stage is self.stage and has_same_snapshot and task.times_retried == self.task.times_retried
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
        request = self._common_request.copy()
        request["item"], request["batch"], request["attempt"] = claim.value, claim.batch or 0, claim.attempt
        request["key"] = f"{self._key_prefix}{claim.number or self.stage}"
        if self.is_pipeline:
            request["segment"] = self._segment_request(claim)
            if not claim.resume:
                request["out"] = self.item_folder(claim)
        elif skill.output and self.stage is Stage.STEPS and not options.mark_done:
            request["out"] = staging_folder(skill.output, task, claim.id, claim.attempt)
            if self._publishes_plainly:
                request["target"] = self.target_folder(claim.value)
        if claim.value and self.takes_fingerprints:
            request["fingerprint"] = (
                [claim.stamp, claim.fingerprint] if claim.stamp and claim.fingerprint else []
            )
        if "may_send_item" in request:
            shared = skill.output or os.path.join(self.home, WORK_FOLDER)
            request["keep_as"] = staging_folder(shared, task, claim.id, claim.attempt) + SENT_INFIX
        if (start_at := task.earliest_start(claim.started_at)) > claim.started_at:
            request["start_at"] = start_at
        return request

    def _segment(self, claim: Claim) -> segments.Segment:
        return segments.segment_at(
            self.snapshot, self.stage.value, claim.resume["step"] if claim.resume else 0
        )

    def _segment_request(self, claim: Claim) -> SegmentRequest:
        first, end, _, is_checkpoint, is_last = self._segment(claim)
        request = SegmentRequest(
            folder=self.item_folder(claim), first=first, end=end, is_checkpoint=is_checkpoint, is_last=is_last
        )
        if claim.resume:
            request["resume"] = cast(SavedState, claim.resume)
        if self._is_out_of_date(claim):
            request["out_of_date"] = True
        if claim.slot is not None:
            request["slot"] = claim.slot
        return request

    def _is_out_of_date(self, claim: Claim) -> bool:
        """Tell whether `retry` has changed the steps or parameters that the item's progress came from."""
        if not claim.resume:
            return False
        digest = segments.digest_of_work(self.snapshot, self.stage.value, claim.resume["step"])
        return bool(claim.resume["work"] != digest)


def staging_folder(output: str, task: Task, item_id: int, attempt: int) -> str:
    """Return the folder in which an attempt writes its files.

    It is hidden inside the output folder, because only there is a rename sure to work on every machine.
    """
    return os.path.join(output, f"{STAGING_PREFIX}{task.dispatch_id}-{item_id}-{attempt}")
