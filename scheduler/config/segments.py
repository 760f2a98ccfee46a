"""Splits a stage's steps into segments. One attempt runs one segment, and the item may wait between two.

A segment ends after a checkpoint or an `ask`, and where the next step needs another resource. A skill that
uses none of these has one segment.
"""

import hashlib
import json
from typing import NamedTuple

from scheduler.config.model import MESSAGE_KINDS, Stage, Step, TaskSnapshot


class Segment(NamedTuple):
    first: int  # the index of its first step
    end: int  # the index after its last step
    uses: str | None  # the resource of which it takes a slot
    is_checkpoint: bool  # no failure sends the item back behind its end
    is_last: bool


def steps_of(snapshot: TaskSnapshot, stage: Stage) -> tuple[Step, ...]:
    """Return the steps that a stage runs. A source's command counts as one."""
    skill = snapshot.skill
    if stage == "source":
        return (Step("run", skill.source.command),) if skill.source and skill.source.command else ()
    if stage == "steps" and snapshot.options.mark_done:
        return ()
    return {"before": skill.before, "steps": skill.steps, "after": skill.after}[stage]


def is_pipeline(snapshot: TaskSnapshot, stage: Stage) -> bool:
    """Tell whether the stage's items need a folder of their own, for `{work}` or to last between segments."""
    skill_uses = snapshot.skill.uses if stage == "steps" else None
    return any(
        skill_uses or step.uses or step.checkpoint or step.kind == "ask" or step.names_work_folder
        for step in steps_of(snapshot, stage)
    )


def segment_at(snapshot: TaskSnapshot, stage: Stage, first: int) -> Segment:
    """Return the segment that begins with this step."""
    steps = steps_of(snapshot, stage)
    skill_uses = snapshot.skill.uses if stage == "steps" else None
    uses, has_work = None, False
    for index in range(first, len(steps)):
        step = steps[index]
        if step.kind not in MESSAGE_KINDS:
            if has_work and (step.uses or skill_uses) != uses:
                return Segment(first, index, uses, is_checkpoint=False, is_last=False)
            uses, has_work = step.uses or skill_uses, True
        # After the last step, publishing does what a checkpoint would.
        if step.kind == "ask" or (step.checkpoint and index + 1 < len(steps)):
            return Segment(first, index + 1, uses, is_checkpoint=True, is_last=False)
    return Segment(first, len(steps), uses, is_checkpoint=False, is_last=True)


def digest_of_work(snapshot: TaskSnapshot, stage: Stage, end: int) -> str:
    """Return a digest of what the steps before `end` do. If it changes, what they made is out of date."""
    steps = steps_of(snapshot, stage)[:end]
    skill = snapshot.skill
    work = [[(step.kind, step.value, step.extra) for step in steps], snapshot.params, skill.cwd, skill.output]
    return hashlib.sha256(json.dumps(work, sort_keys=True).encode()).hexdigest()[:32]
