"""Turns a task's snapshot into the execution spec of one of its stages. Pure."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Mapping
from typing import Any

from scheduler.config.model import Source, Stage, Step, TaskSnapshot
from scheduler.config.segments import steps_of
from scheduler.config.steps import with_own_date_formats_kept
from scheduler.executor.output import encode
from scheduler.executor.protocol import AttemptRequest, TaskContext
from scheduler.executor.service.secrets import printed_forms, service_secrets
from scheduler.executor.spec import ExecutionSpec, StepSpec, say_text, values_for
from scheduler.placeholders import DUE_TIME, PREVIOUS_OUTPUT, VARIABLE
from scheduler.reasons import make_reason

_SILENT_KINDS = ("http", "openclaw", "check_site")
_ids = itertools.count(1)


def build_spec(
    snapshot: TaskSnapshot,
    stage: Stage,
    context: TaskContext,
    *,
    environ: Mapping[str, str],
    step_environ: Mapping[str, str],
    output_cap: int = 64 * 1024,
) -> ExecutionSpec:
    """Return what a supervisor needs to run any attempt of this stage.

    `environ` is the service's whole environment, with `.env`: it fills `${KEY}` in the skill's `env`.
    `step_environ` is what steps inherit.
    """
    skill, options = snapshot.skill, snapshot.options
    source = skill.source or Source()
    named = [name for value in skill.env.values() for name in VARIABLE.findall(value)]
    secrets = {name: environ[name] for name in named if name in environ}
    unset = [name for name in named if name not in environ]
    own_env = {key: VARIABLE.sub(lambda m: secrets.get(m[1], ""), text) for key, text in skill.env.items()}
    env = _encoded({**(step_environ if skill.inherit_env else {}), **own_env})
    given = context["given"] if stage == "source" else None
    steps = [
        _step_spec(step, snapshot, secrets | own_env, unset)
        for step in (steps_of(snapshot, stage) if given is None else ())
    ]
    params = json.loads(json.dumps(dict(snapshot.params), default=str))
    texts = {name: _text(value) for name, value in params.items()}
    task = {"job": context["job"], "task": context["task"]}
    task_env = task | {"scheduled_at": context["scheduled_at"]}
    task_env |= {"param_" + re.sub(r"\W", "_", name): text for name, text in texts.items()}
    due_time = context["scheduled_at"]
    dates = {} if "date" in params else {"date": due_time[:10], DUE_TIME: due_time}
    counts = {name: str(count) for name, count in context["counts"].items()}
    masked = printed_forms((*secrets.items(), *service_secrets(environ, step_environ)))
    # Overtime is judged by the second half of the timeout, so that needs more than one check.
    for_overtime = options.timeout / 4 if options.timeout and options.overtime else 1
    shortest_silence = min(
        [options.heartbeat_timeout, *filter(None, (step["heartbeat_timeout"] for step in steps))]
    )
    return ExecutionSpec(
        id=next(_ids),
        job=context["job"],
        task=context["task"],
        stage=stage,
        steps=steps,
        problem=make_reason("step.unset", name=unset[0], skill=skill.name) if unset and steps else None,
        cwd=skill.cwd,
        folder=source.dir,
        glob=source.glob,
        settle=source.settle,
        exclude=list(source.exclude),
        archive=source.archive,
        given=None if given is None else list(given),
        output=skill.output,
        mounts={} if options.forget_mounts else dict(context["mounts"]),
        mark_done=options.mark_done,
        params=params,
        values=task | dates | counts | texts,
        env=env,
        env_key=hashlib.sha256(repr(env).encode()).hexdigest(),
        task_env=_encoded({f"CRONBEAT_{name.upper()}": text for name, text in task_env.items()}),
        payload=None if context["payload"] is None else bytes(context["payload"]),
        secrets=[encode(form) for form in dict.fromkeys(masked.values())],
        item_secrets=dict(masked) if source.command else None,
        output_cap=output_cap,
        heartbeat_timeout=options.heartbeat_timeout,
        timeout=options.timeout,
        overtime=options.overtime,
        memory=options.memory,
        nice=options.nice,
        min_free=list(options.min_free) if options.min_free and stage == "steps" else None,
        tick=max(0.01, min(1, shortest_silence / 3, options.heartbeat_interval, for_overtime)),
    )


def only_says(snapshot: TaskSnapshot, stage: Stage) -> bool:
    """Tell whether a stage has only `say` steps. It then needs no supervisor: `says` gives its texts."""
    steps = steps_of(snapshot, stage)
    return bool(steps) and all(step.kind == "say" and "expect" not in step.extra for step in steps)


def says(spec: ExecutionSpec, request: AttemptRequest) -> list[str]:
    """Return the texts of a stage that has only `say` steps."""
    values = values_for(spec, request)
    steps = [step for step in spec["steps"] if not (step["optional"] and request.get("degraded"))]
    return [text for step in steps if (text := say_text(step, values, spec["secrets"]))]


def _step_spec(
    step: Step, snapshot: TaskSnapshot, variables: Mapping[str, str], unset: list[str]
) -> StepSpec:
    """Resolve a step's options and `${KEY}` variables. Names with no value are appended to `unset`."""

    def expand(match: re.Match[str]) -> str:
        if match[1] not in variables:
            unset.append(match[1])
        return variables.get(match[1], "").replace("{", "{{").replace("}", "}}")  # never a placeholder

    value: Any = step.value if isinstance(step.value, str) else list(step.value)
    extra = json.loads(json.dumps(dict(step.extra), default=str))
    if step.kind == "run" and isinstance(step.value, tuple) and "date" not in snapshot.params:
        value = with_own_date_formats_kept(step.value)
    if step.kind == "http":
        value = VARIABLE.sub(expand, value)
        extra["headers"] = {k: VARIABLE.sub(expand, _text(v)) for k, v in extra.get("headers", {}).items()}
    options = snapshot.options
    usual_grace = 60 if step.kind == "openclaw" else 2  # its command line takes long to abort a turn
    return StepSpec(
        kind=step.kind,
        value=value,
        extra=extra,
        label=step.name or _label(step),
        name=step.name,
        timeout=step.timeout,
        heartbeat_timeout=step.heartbeat_timeout,
        optional=step.optional,
        heartbeat=options.heartbeat or ("process" if step.kind in _SILENT_KINDS else "activity"),
        kill_grace=usual_grace if options.kill_grace is None else options.kill_grace,
        encoding=options.output_encoding if step.kind == "run" else "utf-8",
        # The input of a `shell` job comes from a crontab, where braces mean nothing.
        pipes_previous=extra.get("stdin", "").strip() == PREVIOUS_OUTPUT and not snapshot.skill.builtin,
    )


def _label(step: Step) -> str:
    """Return a name for the step in reasons: never a whole command or URL, which may hold a password."""
    if step.kind != "run":
        return str(step.value) if step.kind == "python" else step.kind
    if isinstance(step.value, str):
        return os.path.basename(step.extra.get("shell") or "sh")
    return os.path.basename(step.value[0]) if step.value else "run"


def _text(value: Any) -> str:
    """Return a parameter's value as a step sees it."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _encoded(env: Mapping[str, str]) -> dict[bytes, bytes]:
    return {encode(key): encode(value) for key, value in env.items()}
