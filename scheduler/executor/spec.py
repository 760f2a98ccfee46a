"""The execution spec: plain data that a supervisor needs for all attempts of one stage of a task."""

import os
from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

from scheduler.executor.output import decode, encode, mask
from scheduler.executor.protocol import AttemptRequest
from scheduler.placeholders import fill

MAX_CACHED_SPECS = 64  # in one supervisor


class StepSpec(TypedDict):
    """One step, with the options that apply to it resolved."""

    kind: str
    value: Any
    extra: dict[str, Any]
    label: str  # names the step in reasons
    name: str | None  # if the owner gave it one
    optional: bool
    timeout: float | None  # these two in place of the attempt's
    heartbeat_timeout: float | None
    heartbeat: str
    kill_grace: float
    encoding: str  # of what it prints
    pipes_previous: bool  # its standard input is the previous step's standard output


class ExecutionSpec(TypedDict):
    """One stage of a task, with the skill, options and environment resolved."""

    id: int
    job: str
    task: str
    stage: str
    steps: list[StepSpec]  # in stage "source", the command if there is one
    problem: dict[str, Any] | None  # a reason why no attempt can work
    cwd: str
    folder: str | None  # a `dir` source, with its other keys
    glob: str
    settle: float
    exclude: list[str]
    archive: str | None
    given: list[str] | None
    output: str | None
    mounts: dict[str, str]
    mark_done: bool
    params: dict[str, Any]
    values: dict[str, str]  # of the placeholders that all attempts share
    env: dict[bytes, bytes]  # the skill's. A warm child is reused while `env_key` is the same
    env_key: str
    task_env: dict[bytes, bytes]
    payload: bytes | None
    secrets: list[bytes]  # to mask
    item_secrets: dict[str, str] | None  # for a `command` source: see `item_secrets.py`
    output_cap: int
    heartbeat_timeout: float
    timeout: float
    overtime: float
    memory: int | None  # bytes
    nice: int
    min_free: list[Any] | None  # an amount and its unit, in the stage "steps"
    tick: float  # seconds between checks of a running attempt
    is_local: NotRequired[bool]  # added by a supervisor, once it has looked at the folders' disks


def values_for(spec: ExecutionSpec, request: AttemptRequest, **own: str) -> dict[str, str]:
    """Return the value of every placeholder. A parameter wins over a built-in one of its name."""
    name = os.path.basename(request["item"])
    return {
        "item": request["item"],
        "name": name,
        "stem": os.path.splitext(name)[0],
        "batch": str(request["batch"]),
        "out": out_for(spec, request),
        "stdout": "",
        "payload": "",
        "work": "",
        **own,
        **spec["values"],
    }


def out_for(spec: ExecutionSpec, request: AttemptRequest) -> str:
    """Return the folder that `{out}` names: an item's staging folder, or else the output folder."""
    if spec["stage"] != "steps":
        return spec["output"] or ""
    if "segment" in request:
        return os.path.join(request["segment"]["folder"], "out") if spec["output"] else ""
    return request.get("out", "")


def say_text(step: StepSpec, values: Mapping[str, str], secrets: list[bytes]) -> str:
    """Return the filled and masked text of a `say` step, or "" if it comes out blank."""
    text = decode(encode(mask(fill(step["value"], values), secrets)))
    return text if text.strip() else ""
