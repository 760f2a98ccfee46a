"""The course of an attempt: fingerprint, staging folder, steps in order, and the last report."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from scheduler.executor.failure import Failed
from scheduler.executor.output import decode, mask
from scheduler.executor.protocol import Report
from scheduler.executor.spec import StepSpec
from scheduler.executor.spool import Spool
from scheduler.executor.steps import http, openclaw, python, run, say
from scheduler.executor.supervisor.attempt import Attempt
from scheduler.executor.supervisor.watch import Halted

KINDS: dict[str, Callable[[Attempt, StepSpec], None]] = {
    "run": run.perform,
    "python": python.perform,
    "http": http.perform,
    "openclaw": openclaw.perform,
    "say": say.perform,
}
_SYNC_PATIENCE = 60  # a sync shows no life, however well it is going


def run_attempt(attempt: Attempt) -> Report:
    """When this returns, nothing of the attempt is alive."""
    end: Report = {"kind": "end", "outcome": "done"}
    try:
        _run(attempt, end)
    except Halted:
        attempt.watch.clear(0)
        end = {"kind": "end", "outcome": attempt.link.halt or "stopped"}
    except Failed as failure:
        attempt.watch.clear(0)
        reason = failure.reason | {"tail": attempt.output.tail()}
        if reason["code"] == "step.unmounted":
            reason["job"] = attempt.spec["job"]
        end = {"kind": "end", "outcome": "failed", "reason": mask(reason, attempt.spec["secrets"])}
        if "status" in reason:
            end["status"] = failure.reason["status"]
        if failure.final:
            end["final"] = True
    output = attempt.output
    output.end_step()
    end["heartbeat"] = attempt.watch.heartbeat
    if attempt.staged and end["outcome"] != "done":
        _discard_staging(attempt)
    if attempt.payload:
        with suppress(OSError):
            os.unlink(attempt.payload)
    if output.both.data:
        end["output"] = output.text()
    if output.stdout.data and end["outcome"] == "done":
        end["stdout"] = decode(output.stdout.kept())
    return end


def _run(attempt: Attempt, end: Report) -> None:
    spec, order, watch = attempt.spec, attempt.order, attempt.watch
    watch.heed()
    if spec["problem"]:
        data = dict(spec["problem"])
        raise Failed(data.pop("code"), final=True, **data)
    attempt.scratch.reset_beats()
    if not _get_ready(attempt, end):
        end["outcome"] = "gone"
        return
    if spec["payload"] is not None:
        attempt.payload = attempt.scratch.write("payload", spec["payload"])
    if "start_at" in order:
        python.warm_up(attempt)
        attempt.hold_until(order["start_at"])
    watch.start_clock()
    if spec["stage"] == "source":
        _list_items(attempt)
        return
    for step in spec["steps"]:
        if not step["optional"]:
            _perform(attempt, step, KINDS[step["kind"]])
        elif order.get("degraded") or time.time() >= order.get("degrade_at", float("inf")):
            attempt.output.note(f"skipped the optional step {step['label']}: the task is past its window")
            attempt.stdout, end["degraded"] = "", True
        else:
            _perform_optional(attempt, step)
    if attempt.staged:
        end["files"] = attempt.on_files("sync", attempt.out, patience=_SYNC_PATIENCE)
        if not end["files"]:
            raise Failed("step.empty_output")


def _get_ready(attempt: Attempt, end: Report) -> bool:
    """False if the item's file has vanished."""
    spec, order, stage = attempt.spec, attempt.order, attempt.spec["stage"]
    known = order.get("fingerprint")
    mounts: dict[str, str] = {}
    if stage == "steps" and (known is not None or spec["folder"]):
        found = attempt.on_files("read", order["item"], known, spec["cwd"], spec["folder"], spec["mounts"])
        if found is None:
            return False
        if known is not None:
            attempt.link.send({"kind": "fingerprint", "stamp": found[0], "sha256": found[1]})
            while not attempt.link.proceed:
                attempt.watch.wait()
    if stage == "source" and spec["folder"]:
        mounts |= attempt.on_files("open source", spec["folder"], spec["mounts"])
    if attempt.out and not (stage == "steps" and spec["mark_done"]):
        staging = attempt.out if stage == "steps" else None
        try:
            attempt.staged = bool(staging)
            mounts |= attempt.on_files("open output", spec["output"], staging, spec["mounts"])
        except Failed:
            if stage != "before" or attempt.watch.child:  # `before` may be what mounts the share
                raise
    if mounts and stage != "before":
        end["mounts"] = mounts
    return True


def _list_items(attempt: Attempt) -> None:
    spec, path = attempt.spec, attempt.order["spool"]
    if spec["steps"]:
        with Spool(path) as spool:
            _perform(attempt, spec["steps"][0], partial(run.perform, sink=spool.add_lines))
    elif spec["folder"] and spec["given"] is None:
        attempt.on_files("scan", path, spec["folder"], spec["glob"], spec["settle"], spec["output"])
    else:
        attempt.on_files("list", path, [""] if spec["given"] is None else spec["given"], bool(spec["folder"]))


def _perform(attempt: Attempt, step: StepSpec, perform: Callable[[Attempt, StepSpec], None]) -> None:
    watch = attempt.watch
    watch.heed()
    watch.label, watch.mode, watch.optional = step["label"], step["heartbeat"], step["optional"]
    try:
        perform(attempt, step)
    except (Failed, Halted):
        if watch.child:
            watch.clear(step["kill_grace"])
        raise
    watch.alive()
    if step["kind"] != "say":
        attempt.stdout = attempt.output.end_step()


def _perform_optional(attempt: Attempt, step: StepSpec) -> None:
    """Its failure is only noted, so the files that it left half written must not be published."""
    before = attempt.on_files("list output", attempt.out) if attempt.staged else None
    try:
        _perform(attempt, step, KINDS[step["kind"]])
    except Failed as failure:
        if failure.reason["code"] == "step.timeout":  # which is the whole attempt's
            raise
        attempt.output.end_step()
        attempt.stdout = ""
        cause = failure.reason["code"].removeprefix("step.").replace("_", " ")
        detail = failure.reason.get("status") or failure.reason.get("error") or ""
        attempt.output.note(f"the optional step {step['label']} failed: {cause} {detail}".strip())
        if before is not None:
            attempt.on_files("prune", attempt.out, before)


def _discard_staging(attempt: Attempt) -> None:
    """Bounded, because the mount may be dead. What stays is pruned by age."""
    attempt.watch.ending = True
    try:
        attempt.on_files("discard", attempt.out, until=time.monotonic() + 3)
    except Failed:
        attempt.watch.clear(0)
