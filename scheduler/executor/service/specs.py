"""Turns a recipe into what a host needs for one stage of a task. Pure."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from scheduler.config.model import Source, Stage, Step, TaskSnapshot
from scheduler.executor.output import encode
from scheduler.executor.protocol import AttemptRequest, TaskContext
from scheduler.executor.spec import ExecutionSpec, StepSpec, values_for
from scheduler.executor.steps.say import worded
from scheduler.placeholders import VARIABLE, names
from scheduler.reasons import make_reason

SHORTEST_SECRET = 4  # masking "1" or "on" would hide nothing, and ruin the log
_WAIT_SILENTLY = ("http", "openclaw")
_ids = itertools.count(1)


def build_spec(
    snapshot: TaskSnapshot,
    stage: Stage,
    facts: TaskContext,
    *,
    environ: Mapping[str, str],
    step_environ: Mapping[str, str],
    output_cap: int = 64 * 1024,
) -> ExecutionSpec:
    """`environ` fills `${KEY}` in the skill's `env`. `step_environ` is what steps inherit."""
    skill, options = snapshot.skill, snapshot.options
    source = skill.source or Source()
    named = [name for value in skill.env.values() for name in VARIABLE.findall(value)]
    secrets = {name: environ[name] for name in named if name in environ}
    unset = [name for name in named if name not in environ]
    own_env = {key: VARIABLE.sub(lambda m: secrets.get(m[1], ""), text) for key, text in skill.env.items()}
    env = _encoded({**(step_environ if skill.inherit_env else {}), **own_env})
    given = facts["given"] if stage == "source" else None
    steps = [
        _step_spec(step, snapshot, secrets | own_env, unset)
        for step in (_steps_of(snapshot, stage) if given is None else ())
    ]
    params = json.loads(json.dumps(dict(snapshot.params), default=str))
    texts = {name: _text(value) for name, value in params.items()}
    task = {"job": facts["job"], "task": facts["task"]}
    task_env = task | {"scheduled_at": facts["scheduled_at"]}
    task_env |= {"param_" + re.sub(r"\W", "_", name): text for name, text in texts.items()}
    counts = {name: str(count) for name, count in facts["counts"].items()}
    # Overtime is judged by the second half of the timeout, so that needs more than one look.
    for_overtime = options.timeout / 4 if options.timeout and options.overtime else 1
    return ExecutionSpec(
        id=next(_ids),
        job=facts["job"],
        task=facts["task"],
        stage=stage,
        steps=steps,
        problem=make_reason("step.unset", name=unset[0], skill=skill.name) if unset and steps else None,
        cwd=skill.cwd,
        folder=source.dir,
        glob=source.glob,
        settle=source.settle,
        given=None if given is None else list(given),
        output=skill.output,
        mounts={} if options.forget_mounts else dict(facts["mounts"]),
        mark_done=options.mark_done,
        params=params,
        values=task | {"date": facts["scheduled_at"][:10]} | counts | texts,
        env=env,
        env_key=hashlib.sha256(repr(env).encode()).hexdigest(),
        task_env=_encoded({f"CRONBEAT_{name.upper()}": text for name, text in task_env.items()}),
        payload=None if facts["payload"] is None else bytes(facts["payload"]),
        secrets=sorted({encode(form) for secret in secrets.values() for form in _forms(secret)}),
        output_cap=output_cap,
        heartbeat_timeout=options.heartbeat_timeout,
        timeout=options.timeout,
        overtime=options.overtime,
        tick=max(0.01, min(1, options.heartbeat_timeout / 3, options.heartbeat_interval, for_overtime)),
    )


def only_says(snapshot: TaskSnapshot, stage: Stage) -> bool:
    """Such a stage takes no worker: `says` is all that there is to it."""
    steps = _steps_of(snapshot, stage)
    return bool(steps) and all(step.kind == "say" for step in steps)


def says(spec: ExecutionSpec, order: AttemptRequest) -> list[str]:
    values = values_for(spec, order)
    steps = [step for step in spec["steps"] if not (step["optional"] and order.get("degraded"))]
    return [text for step in steps if (text := worded(step, values, spec["secrets"]))]


def placeholders(text: str) -> set[str]:
    return names(text)


def _steps_of(snapshot: TaskSnapshot, stage: Stage) -> tuple[Step, ...]:
    skill = snapshot.skill
    if stage == "source":
        return (Step("run", skill.source.command),) if skill.source and skill.source.command else ()
    if stage == "steps" and snapshot.options.mark_done:
        return ()
    return {"before": skill.before, "steps": skill.steps, "after": skill.after}[stage]


def _step_spec(
    step: Step, snapshot: TaskSnapshot, variables: Mapping[str, str], unset: list[str]
) -> StepSpec:
    def expand(match: re.Match[str]) -> str:
        if match[1] not in variables:
            unset.append(match[1])
        return variables.get(match[1], "").replace("{", "{{").replace("}", "}}")  # never a placeholder

    value: Any = step.value if isinstance(step.value, str) else list(step.value)
    extra = json.loads(json.dumps(dict(step.extra), default=str))
    if step.kind == "http":
        value = VARIABLE.sub(expand, value)
        extra["headers"] = {k: VARIABLE.sub(expand, _text(v)) for k, v in extra.get("headers", {}).items()}
    options = snapshot.options
    usual_grace = 60 if step.kind == "openclaw" else 2  # its command line takes long to abort a turn
    return StepSpec(
        kind=step.kind,
        value=value,
        extra=extra,
        label=_label(step),
        optional=step.optional,
        heartbeat=options.heartbeat or ("process" if step.kind in _WAIT_SILENTLY else "activity"),
        kill_grace=usual_grace if options.kill_grace is None else options.kill_grace,
    )


def _label(step: Step) -> str:
    """Never a whole command line or URL, which may hold a password."""
    if step.kind != "run":
        return str(step.value) if step.kind == "python" else step.kind
    if isinstance(step.value, str):
        return os.path.basename(step.extra.get("shell") or "sh")
    return os.path.basename(step.value[0]) if step.value else "run"


def _forms(secret: str) -> set[str]:
    """A secret as a step is likely to print it."""
    forms = {secret, json.dumps(secret)[1:-1], quote(encode(secret), safe=""), quote_plus(encode(secret))}
    parts = {line.strip() for line in secret.splitlines() if len(line.strip()) >= SHORTEST_SECRET}
    return forms | parts if len(secret) >= SHORTEST_SECRET else set()


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _encoded(env: Mapping[str, str]) -> dict[bytes, bytes]:
    return {encode(key): encode(value) for key, value in env.items()}
