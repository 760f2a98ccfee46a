"""`python`: a function, called in a warm runner."""

import marshal
import os
import sys
from typing import Any

from scheduler.executor.failure import Failed, exited
from scheduler.executor.spec import StepSpec
from scheduler.executor.supervisor.attempt import Attempt
from scheduler.executor.wire import VERSION

RUNNER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "runner.py")


def perform(attempt: Attempt, step: StepSpec) -> None:
    order, label = attempt.order, step["label"]
    call = (order["item"], attempt.out, order["batch"], order["attempt"], order["key"])
    outcome, detail = _ask(attempt, step, call)
    if outcome == "done":
        if detail is not None:
            attempt.output.result(detail)
    elif outcome == "raised":
        raise Failed("step.exception", step=label, error=detail)
    elif outcome == "exit":
        raise exited(detail, label)
    else:
        code = "step.no_module" if outcome == "no_module" else "step.no_function"
        module, _, function = label.partition(":")
        raise Failed(code, module=module, function=function, folder=attempt.spec["cwd"])


def warm_up(attempt: Attempt) -> None:
    """Imports the first step's module ahead of an exact start."""
    for step in attempt.spec["steps"][:1]:
        if step["kind"] == "python":
            attempt.watch.label, attempt.watch.mode = step["label"], "activity"
            _ask(attempt, step, None)  # if that went wrong, the call will too, and say how
            attempt.output.end_step()


def _ask(attempt: Attempt, step: StepSpec, call: tuple[Any, ...] | None) -> tuple[str, Any]:
    spec, watch = attempt.spec, attempt.watch
    interpreter = step["extra"].get("interpreter") or sys.executable
    key = (interpreter, spec["cwd"], spec["env_key"])
    runner = attempt.warm_runner(key)
    if not runner:
        runner = attempt.children.spawn_runner([interpreter, RUNNER], attempt.env(), spec["cwd"])
    task = None
    if runner.plan != spec["id"]:
        runner.plan = spec["id"]
        params = marshal.dumps(spec["params"], VERSION)  # so that each call gets a copy of its own
        task = {"job": spec["job"], "task": spec["task"], "params": params, "env": attempt.task_env()}
    reply = attempt.ask(runner, (task, step["value"], call))
    if reply is None:
        watch.finish(step["kill_grace"])
        raise (
            exited(runner.status, step["label"])
            if runner.status
            else Failed("step.crashed", step=step["label"])
        )
    outcome, detail, has_children, worn = reply
    tree = attempt.children.tree
    attempt.rest(key, runner)
    if worn or has_children or tree.has_strays(runner.pid):
        attempt.children.take(key)
        if tree.members(runner.pid).keys() - {runner.pid}:
            # The module may count on the processes that it started, so it goes with them.
            watch.child = runner
            watch.finish(step["kill_grace"], suspect=True)
        elif worn:
            attempt.retire(runner)
        else:
            attempt.rest(key, runner)
    return _ask(attempt, step, call) if outcome == "stale" else (outcome, detail)
