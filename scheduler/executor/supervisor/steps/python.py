"""The `python` step: a function, called in a warm `python_child`."""

import marshal
import os
import sys
from typing import Any

from scheduler.executor import python_child
from scheduler.executor.failure import Failed, exit_failure
from scheduler.executor.spec import StepSpec
from scheduler.executor.supervisor.attempt import AttemptContext
from scheduler.executor.supervisor.memory import used_over
from scheduler.executor.wire import VERSION

RUNNER = os.path.join(os.path.dirname(python_child.__file__), "runner.py")


def perform(attempt: AttemptContext, step: StepSpec) -> None:
    """Call the step's function, and make what it returns the step's standard output."""
    request, label = attempt.request, step["label"]
    call = (
        request["item"],
        attempt.out,
        request["batch"],
        request["attempt"],
        request["key"],
        attempt.work,
        attempt.slot,
    )
    outcome, detail = _call_runner(attempt, step, call)
    if outcome == "done":
        if detail is not None:
            attempt.output.result(detail)
    elif outcome == "raised":
        raise Failed("step.exception", step=label, error=detail)
    elif outcome == "exit":
        raise exit_failure(detail, label)
    else:
        code = "step.no_module" if outcome == "no_module" else "step.no_function"
        module, _, function = step["value"].partition(":")
        raise Failed(code, module=module, function=function, folder=attempt.spec["cwd"])


def warm_up(attempt: AttemptContext) -> None:
    """Import the first step's module ahead of an exact start."""
    for step in attempt.spec["steps"][:1]:
        if step["kind"] == "python":
            attempt.watchdog.label, attempt.watchdog.mode = step["label"], "activity"
            _call_runner(attempt, step, None)  # if that went wrong, the call will too, and say how
            attempt.output.end_step()


def _call_runner(attempt: AttemptContext, step: StepSpec, call: tuple[Any, ...] | None) -> tuple[str, Any]:
    """Send a call to the warm child, started if need be, and return (outcome, detail).

    The child is kept for the next call, unless it asks to be replaced or has left processes running.
    """
    spec, watchdog = attempt.spec, attempt.watchdog
    interpreter = step["extra"].get("interpreter") or sys.executable
    # A module may read its slot on import. A priority stays with a process, and so does the memory it took.
    key = (interpreter, spec["cwd"], spec["env_key"], attempt.slot, spec["nice"], spec["memory"])
    runner = attempt.take_warm_child(key)
    if not runner:
        runner = attempt.children.spawn_with_pipes(
            [interpreter, RUNNER], attempt.env(), spec["cwd"], spec["nice"]
        )
    task = None
    if runner.spec_id != spec["id"]:
        runner.spec_id = spec["id"]
        params = marshal.dumps(spec["params"], VERSION)  # so that each call gets a copy of its own
        task = {"job": spec["job"], "task": spec["task"], "params": params, "env": attempt.task_env()}
    reply = attempt.call_child(runner, (task, step["value"], call))
    if reply is None:
        watchdog.stop_leftovers(step["kill_grace"])
        if runner.status:
            raise exit_failure(runner.status, step["label"])
        raise Failed("step.crashed", step=step["label"])
    outcome, detail, has_children, needs_restart = reply
    if spec["memory"] and outcome != "stale" and used_over([runner.pid], spec["memory"]):
        needs_restart = True  # calls too short to be measured can leak, and an idle child is not watched
    tree = attempt.children.tree
    attempt.keep_warm(key, runner)
    if needs_restart or has_children or tree.has_leftovers(runner.pid):
        attempt.children.take(key)
        if tree.processes(runner.pid).keys() - {runner.pid}:
            # The module may count on the processes that it started, so it goes with them.
            watchdog.child = runner
            watchdog.stop_leftovers(step["kill_grace"], suspect=True)
        elif needs_restart:
            attempt.shut_down(runner)
        else:
            attempt.keep_warm(key, runner)
    return _call_runner(attempt, step, call) if outcome == "stale" else (outcome, detail)
