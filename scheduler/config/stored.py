"""Converts a task's snapshot to and from the JSON that the task stores."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, TypeVar

from scheduler.config.model import Skill, Source, Step, TaskSnapshot
from scheduler.config.options import ONLY_IN_THE_FILE, Options

T = TypeVar("T")


def _stored_fields(part: Any) -> dict[str, Any]:
    """Return a dataclass's fields, less those that are secret."""
    return {key: value for key, value in vars(part).items() if key not in ONLY_IN_THE_FILE}


_encode = json.JSONEncoder(default=_stored_fields, separators=(",", ":"), check_circular=False).encode


def dump_snapshot(snapshot: TaskSnapshot) -> str:
    """Return a snapshot as JSON. Defaults are written out too, so an upgrade changes no task in flight."""
    return _encode(snapshot)


@lru_cache(maxsize=1024)
def load_snapshot(text: str) -> TaskSnapshot:
    """Return the snapshot that `dump_snapshot` wrote, in this release or another."""
    data = json.loads(text)
    skill = data["skill"]
    if skill.get("source"):
        skill["source"] = _build(Source, skill["source"])
    skill["choices"] = {key: tuple(each) for key, each in skill.get("choices", {}).items()}
    for stage in ("before", "steps", "after"):
        skill[stage] = [_build(Step, step) for step in skill.get(stage, ())]
    return TaskSnapshot(_build(Skill, skill), data["params"], _build(Options, data["options"]))


def _build(cls: type[T], data: Mapping[str, Any]) -> T:
    """Make a dataclass from stored fields. Unknown ones are dropped, and missing ones get their default."""
    known = cls.__annotations__
    return cls(**{key: tuple(v) if isinstance(v, list) else v for key, v in data.items() if key in known})
