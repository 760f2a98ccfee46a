"""How far an item has got through its skill's steps."""

from typing import Literal, NamedTuple

from scheduler.config import Step, TaskSnapshot, segments
from storage.models import Item
from storage.states import ItemStatus, WaitReason

State = Literal["done", "running", "failed", "asking", "pending", "unknown"]


class ShownStep(NamedTuple):
    step: Step
    state: State
    is_checkpoint: bool  # no failure sends the item back behind it


def steps_of(item: Item, snapshot: TaskSnapshot | None) -> list[ShownStep]:
    """Return the steps of the item's stage, each with its state. An item that was skipped has none."""
    if not snapshot or item.status is ItemStatus.SKIPPED:
        return []
    steps = segments.steps_of(snapshot, item.stage.value)
    states = _states(item, snapshot, steps)
    return [
        ShownStep(step, state, step.checkpoint or step.kind == "ask")
        for step, state in zip(steps, states, strict=True)
    ]


def _states(item: Item, snapshot: TaskSnapshot, steps: tuple[Step, ...]) -> list[State]:
    """Work out each step's state from the little that an item stores.

    That is the end of its last segment, and the name of the step that runs or has failed. Among several
    steps of a segment that have no names, it cannot be told which one that is.
    """
    if item.status is ItemStatus.DONE or item.publish:
        return ["unknown" if step.optional and item.degraded else "done" for step in steps]
    saved = item.handover or item.checkpoint
    passed = min(saved["step"], len(steps)) if saved else 0  # the skill may have been edited since
    states: list[State] = ["done" if index < passed else "pending" for index in range(len(steps))]
    if item.waiting_why is WaitReason.APPROVAL and passed:
        states[passed - 1] = "asking"
    elif item.status is ItemStatus.RUNNING:
        end = segments.segment_at(snapshot, item.stage.value, passed).end
        _mark(states, steps, range(passed, end), item.step, "running")
    elif item.reason and not item.handover:  # a failure sends it back over segments that are no checkpoints
        _mark(states, steps, range(passed, len(steps)), item.reason.get("step"), "failed")
    return states


def _mark(
    states: list[State], steps: tuple[Step, ...], candidates: range, name: str | None, state: State
) -> None:
    """Give the candidate of this name the state, and mark those before it as done."""
    found = [index for index in candidates if name and steps[index].name == name]
    found = found or [index for index in candidates if not steps[index].name]
    if not found:
        return
    for index in candidates:
        if index < found[0]:
            states[index] = "done"
        elif index <= found[-1]:
            states[index] = state if len(found) == 1 else "unknown"
