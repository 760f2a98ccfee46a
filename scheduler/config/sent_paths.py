"""Checks the paths of `send` and `show`, as far as that is possible before their placeholders are filled."""

import os
import re
from functools import partial

from scheduler import fields as f
from scheduler.config.model import Skill
from scheduler.reasons import Refusal

_FIRST_PLACEHOLDER = re.compile(r"\{([^\W\d][\w-]*)\}")


def check_sent_paths(skill: Skill) -> None:
    """Refuse a path that can never be the item, or a file in `{out}`, `{work}` or `output`."""
    for stage, steps in (("before", skill.before), ("steps", skill.steps), ("after", skill.after)):
        for number, step in enumerate(steps, 1):
            key, path = ("send", step.value) if step.kind == "send" else ("show", step.extra.get("show"))
            if path:
                f.at_key(f"{stage}[{number}].{key}", partial(_check, skill, stage), path)


def _check(skill: Skill, stage: str, path: str) -> None:
    first = _FIRST_PLACEHOLDER.match(path)
    start = first[1] if first else None
    if ".." in path.split("/")[1:]:
        raise Refusal("skill.send_outside")
    if start == "stdout" or start in skill.params:
        return
    if start == "out" and not skill.output:
        raise Refusal("skill.send_needs_output")
    if path.endswith("/") or path in ("{out}", "{work}"):
        raise Refusal("skill.send_folder", path=path.rstrip("/"))
    if path == "{item}" and stage != "steps":
        raise Refusal("skill.send_no_item")
    if path == "{item}" or start in ("out", "work"):
        return
    written = os.path.normpath(os.path.join(skill.cwd, path))
    if (
        start == "item"
        or not skill.output
        or not written.startswith(os.path.join(os.path.normpath(skill.output), ""))
    ):
        raise Refusal("skill.send_outside")
