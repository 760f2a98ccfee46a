"""A plan as a host gets it: plain data, worked out once for all attempts of a stage."""

import os
from typing import Any, TypedDict

from scheduler.executor.protocol import AttemptRequest


class StepSpec(TypedDict):
    kind: str
    value: Any
    extra: dict[str, Any]
    label: str  # names the step in reasons
    optional: bool
    heartbeat: str
    kill_grace: float


class ExecutionSpec(TypedDict):
    id: int
    job: str
    task: str
    stage: str
    steps: list[StepSpec]  # in stage "source", the command if there is one
    problem: dict[str, Any] | None  # a reason why no attempt can work
    cwd: str
    folder: str | None  # a `dir` source, with its `glob` and `settle`
    glob: str
    settle: float
    given: list[str] | None
    output: str | None
    mounts: dict[str, str]
    mark_done: bool
    params: dict[str, Any]
    values: dict[str, str]  # of the placeholders that all attempts share
    env: dict[bytes, bytes]  # the skill's. A runner is reused while `env_key` is the same
    env_key: str
    task_env: dict[bytes, bytes]
    payload: bytes | None
    secrets: list[bytes]
    output_cap: int
    heartbeat_timeout: float
    timeout: float
    overtime: float
    tick: float  # between looks at a running attempt


def values_for(spec: ExecutionSpec, order: AttemptRequest, **own: str) -> dict[str, str]:
    """The value of every placeholder. A parameter wins over a built-in one of its name."""
    name = os.path.basename(order["item"])
    of_item = {"item": order["item"], "name": name, "stem": os.path.splitext(name)[0]}
    empty = {"stdout": "", "payload": "", "out": out_for(spec, order)}
    return of_item | {"batch": str(order["batch"])} | empty | own | spec["values"]


def out_for(spec: ExecutionSpec, order: AttemptRequest) -> str:
    return order.get("out", "") if spec["stage"] == "steps" else spec["output"] or ""
