"""The rules for a parameter's value that comes from someone who is not an admin: a member, or a webhook."""

from typing import Any

from scheduler.config.model import Skill
from scheduler.reasons import Refusal


def check_untrusted(skill: Skill, name: str, value: Any) -> None:
    """Refuse a value with which its sender could make the skill do something else than its owner meant.

    That is free text which a step runs as code, or which a program would take for one of its own flags.
    A parameter that the skill does not have is left for `Catalog.snapshot` to refuse.
    """
    if skill.builtin or name not in skill.params or skill.restricts(name):
        return
    if name in skill.params_in_code:
        raise Refusal("skill.param_in_code", skill=skill.name, key=name)
    if str(value).startswith("-"):
        raise Refusal("people.dash", key=name)
