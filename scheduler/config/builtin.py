"""The skills that need no declaration."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from scheduler import fields as f
from scheduler.config.model import Skill, Step
from scheduler.reasons import Refusal

MONITOR = "monitor"  # stands where a skill's name would, in a job that runs nothing and waits for pings
RESERVED = frozenset({"shell", MONITOR})  # `import` and `watch` make jobs of them; others may be replaced
OPTIONS: Mapping[str, Mapping[str, Any]] = {
    "digest": {"notify": "never"},
    MONITOR: {"catchup": "none", "overlap": "skip"},
}


def builtins(home: Path) -> dict[str, Skill]:
    """Return the built-in skills by name."""
    skill = partial(Skill, cwd=str(home), builtin=True)
    skills = (
        skill("remind", params={"text": None}, steps=(Step("say", "{text}"),)),
        skill("digest", steps=(Step("say", ""),)),  # see `Skill.is_digest`
        skill(
            "openclaw",
            params={"skill": "", "message": "", "agent": ""},
            steps=(Step("openclaw", "{skill}", extra={"message": "{message}", "agent": "{agent}"}),),
            admin_only=True,
        ),
        skill(
            "shell",
            params={"command": None, "cwd": "", "stdin": "", "env": ""},
            steps=(Step("run", ("sh", "-c", "{command}")),),
            admin_only=True,
        ),
    )
    return {each.name: each for each in skills}


def monitor(home: Path) -> Skill:
    """Return the parameters of a monitor, in the form of a skill with no steps."""
    return Skill(MONITOR, cwd=str(home), builtin=True, params={"grace": "10m", "early": "30s"})


def parse_variables(text: str) -> dict[str, str]:
    """Parse `A=1 B='two words'` into a dictionary."""
    try:
        words = shlex.split(text)
    except ValueError:
        raise Refusal("skill.variables") from None
    if not all(re.match(r"[^=]+=", word) for word in words):
        raise Refusal("skill.variables")
    return dict(word.split("=", 1) for word in words)


def check_builtin(skill: str, param: str, value: Any) -> None:
    """Refuse a bad value for a built-in skill's parameter that has a syntax of its own."""
    if skill == MONITOR:
        f.duration(value)
    elif (skill, param) == ("shell", "env"):
        parse_variables(value)


def with_params_applied(skill: Skill, params: Mapping[str, Any]) -> Skill:
    """Return the skill as it runs with these parameters.

    Only `shell` changes: to stand in for cron, it takes from parameters what other skills declare.
    """
    if skill.builtin and skill.name == "openclaw" and not (params["skill"] or params["message"]):
        raise Refusal("skill.missing_param", skill=skill.name, key="skill")
    if skill.name != "shell" or not (params["cwd"] or params["stdin"] or params["env"]):
        return skill
    env = parse_variables(params["env"])
    extra = {"shell": env.get("SHELL", "/bin/sh")}
    if params["stdin"]:
        extra["stdin"] = params["stdin"]
    cwd = Path(skill.cwd, os.path.expanduser(params["cwd"]))
    step = Step("run", params["command"], extra=extra)
    return replace(skill, cwd=str(cwd), env=env, inherit_env=not env, steps=(step,))
