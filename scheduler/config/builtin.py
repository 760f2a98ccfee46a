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
from scheduler.config import amounts
from scheduler.config.model import Skill, Step
from scheduler.reasons import Refusal

MONITOR = "monitor"  # stands where a skill's name would, in a job that runs nothing and waits for pings
RESERVED = frozenset({"shell", MONITOR})  # `import` and `watch` make jobs of them; others may be replaced
# A check tries twice, so that one lost packet wakes nobody, and has its verdict within a minute.
_CHECK = {"retries": 1, "backoff": "3s", "timeout": "20s", "alert_after": 3, "min_free": "none"}
OPTIONS: Mapping[str, Mapping[str, Any]] = {
    "digest": {"notify": "never"},
    MONITOR: {"catchup": "none", "overlap": "skip"},
    "check_site": _CHECK,
    "check_disk": _CHECK,
}
OPENCLAW_KEYS = ("message", "agent", "model", "thinking", "session")  # of the step, and of the skill
IN_CHINESE = {"提醒": "remind", "网站检查": "check_site", "磁盘检查": "check_disk"}
PARAMS_IN_CHINESE: Mapping[str, Mapping[str, str]] = {
    "check_site": {"网址": "url", "地址": "url", "包含": "contains", "证书天数": "cert_days"},
    "check_disk": {"路径": "path", "目录": "path", "最少剩余": "min_free", "剩余": "min_free"},
}


def builtins(home: Path) -> dict[str, Skill]:
    """Return the built-in skills by name."""
    skill = partial(Skill, cwd=str(home), builtin=True)
    skills = (
        skill("remind", params={"text": None}, steps=(Step("say", "{text}"),)),
        skill("digest", steps=(Step("say", ""),)),  # see `Skill.is_digest`
        skill(
            "openclaw",
            params=dict.fromkeys(("skill", *OPENCLAW_KEYS), ""),
            steps=(Step("openclaw", "{skill}", extra={key: f"{{{key}}}" for key in OPENCLAW_KEYS}),),
            admin_only=True,
        ),
        skill(
            "shell",
            params={"command": None, "cwd": "", "stdin": "", "env": ""},
            steps=(Step("run", ("sh", "-c", "{command}")),),
            admin_only=True,
        ),
        skill(
            "check_site",
            params={"url": None, "contains": "", "cert_days": 14},
            steps=(Step("check_site", ""),),
            admin_only=True,
        ),
        skill(
            "check_disk",
            params={"path": "/", "min_free": "10%"},
            steps=(Step("check_disk", ""),),
            admin_only=True,
        ),
    )
    return {each.name: each for each in skills}


def monitor(home: Path) -> Skill:
    """Return the parameters of a monitor, in the form of a skill with no steps."""
    return Skill(MONITOR, cwd=str(home), builtin=True, params={"grace": "10m", "early": "30s"})


def _parse_variables(text: str) -> dict[str, str]:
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
        _parse_variables(value)
    elif (skill, param) == ("check_site", "url"):
        f.url("https", "http")(value)
    elif (skill, param) == ("check_site", "cert_days"):
        f.whole(0, 3650)(value)
    elif (skill, param) == ("check_disk", "min_free"):
        amounts.free_space(value)


def chinese_params(skill: Skill | None) -> Mapping[str, str]:
    """Return the Chinese names of a built-in skill's parameters, each with the name that is stored."""
    return PARAMS_IN_CHINESE.get(skill.name, {}) if skill and skill.builtin else {}


def with_params_applied(skill: Skill, params: Mapping[str, Any]) -> Skill:
    """Return the skill as it runs with these parameters.

    To stand in for cron, `shell` takes from parameters what other skills declare. `check_disk` has its
    parameters read here, since a supervisor cannot.
    """
    if skill.builtin and skill.name == "check_disk":
        path = os.path.join(skill.cwd, os.path.expanduser(params["path"]))
        extra: dict[str, Any] = {"min_free": amounts.free_space(params["min_free"])}
        return replace(skill, steps=(Step("check_disk", path, extra=extra),))
    if skill.builtin and skill.name == "openclaw" and not (params["skill"] or params["message"]):
        raise Refusal("skill.missing_param", skill=skill.name, key="skill")
    if skill.name != "shell" or not (params["cwd"] or params["stdin"] or params["env"]):
        return skill
    env = _parse_variables(params["env"])
    extra = {"shell": env.get("SHELL", "/bin/sh")}
    if params["stdin"]:
        extra["stdin"] = params["stdin"]
    cwd = Path(skill.cwd, os.path.expanduser(params["cwd"]))
    step = Step("run", params["command"], extra=extra)
    return replace(skill, cwd=str(cwd), env=env, inherit_env=not env, steps=(step,))
