"""Runs one attempt: its fingerprint, its staging folder, its steps in order, and its last report."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from scheduler.executor import folders
from scheduler.executor.failure import Failed
from scheduler.executor.item_secrets import SecretHider, refuse_markers, reveal
from scheduler.executor.output import decode, mask
from scheduler.executor.protocol import (
    DoneReport,
    EndReport,
    FailedReport,
    InterruptedReport,
    NoSpaceReport,
    PreviousFiles,
    PreviousReport,
    SegmentDoneReport,
    SegmentRequest,
)
from scheduler.executor.spec import StepSpec
from scheduler.executor.spool import Spool
from scheduler.executor.supervisor import segment
from scheduler.executor.supervisor.attempt import SYNC_TIMEOUT, AttemptContext
from scheduler.executor.supervisor.steps import ask, checks, expect, http, openclaw, python, run, say, send
from scheduler.executor.supervisor.watchdog import Stopped

STEP_FUNCTIONS: dict[str, Callable[[AttemptContext, StepSpec], None]] = {
    "run": run.perform,
    "python": python.perform,
    "http": http.perform,
    "openclaw": openclaw.perform,
    "say": say.perform,
    "send": send.perform,
    "ask": ask.perform,
    "check_site": checks.site,
    "check_disk": checks.disk,
}
# Seconds. Until renames are stored, a crash repeats an item whose file someone has taken away.
_REPORT_RENAMES_WITHIN = 0.025
_PRINTING_KINDS = ("run", "python", "http")  # the others apply `expect` to a text of their own


def run_attempt(attempt: AttemptContext) -> EndReport:
    """Run an attempt, and return its last report. By then none of its processes is alive."""
    end: EndReport
    try:
        end = _run(attempt)
    except Stopped:
        attempt.watchdog.kill_tree(0)
        end = InterruptedReport(kind="end", outcome=attempt.worker.stop_outcome or "stopped")
    except Failed as failure:
        attempt.watchdog.kill_tree(0)
        end = _failed_report(attempt, failure)
    output = attempt.output
    output.end_step()
    end["heartbeat"] = attempt.watchdog.heartbeat
    if attempt.opened_folders and "out" in attempt.request and end["outcome"] not in ("done", "segment done"):
        _discard_staging(attempt)
    if attempt.emptied:
        folders.discard(attempt.emptied)
    if attempt.payload:
        with suppress(OSError):
            os.unlink(attempt.payload)
    if output.both.data:
        end["output"] = output.text()
    if output.stdout.data and (end["outcome"] == "done" or end["outcome"] == "segment done"):
        end["stdout"] = decode(output.stdout.kept())
    if output.printed and end["outcome"] == "done":
        end["size"] = output.printed
    return end


def _failed_report(attempt: AttemptContext, failure: Failed) -> FailedReport:
    """Return the report of a failure, with the last lines of the step's output in its reason."""
    reason = failure.reason | {"tail": attempt.output.tail()}
    # A shell reports its child's SIGKILL as an exit status.
    exited_as_killed = reason["code"] == "step.exit" and reason["status"] == 128 + signal.SIGKILL
    if (reason["code"] == "step.killed" or exited_as_killed) and attempt.children.oom_kills.just_happened():
        reason["code"] = "guard.out_of_memory"
    if "\ufffd" in reason["tail"]:
        attempt.output.note("some output is not valid text: set the option output_encoding, such as gbk")
    if reason["code"] == "step.unmounted":
        reason["job"] = attempt.spec["job"]
    end = FailedReport(kind="end", outcome="failed", reason=mask(reason, attempt.spec["secrets"]))
    if "status" in reason:
        end["status"] = failure.reason["status"]
    if attempt.step_index is not None:
        end["step"] = attempt.step_index
    if failure.final:
        end["final"] = True
    return end


def _run(attempt: AttemptContext) -> EndReport:
    """Prepare the attempt and run its steps. Raises `Failed` or `Stopped` if they do not all succeed."""
    end: DoneReport = {"kind": "end", "outcome": "done"}
    spec, request, watchdog = attempt.spec, attempt.request, attempt.watchdog
    watchdog.raise_if_stopped()
    previous = _rename_previous(attempt, request["previous"]) if "previous" in request else None
    if spec["problem"]:
        data = dict(spec["problem"])
        raise Failed(data.pop("code"), final=True, **data)
    request["item"] = reveal(request["item"], spec["item_secrets"])
    if attempt.children.tree.warning:
        attempt.output.note(attempt.children.tree.warning)
    attempt.scratch.prepare_if_stale()
    part = request.get("segment")
    attempt.children.oom_kills.begin_attempt()
    if spec["min_free"] and not spec["mark_done"] and not (part and "resume" in part):
        folder = spec["output"] or spec["cwd"]
        if space := attempt.file_operation("measure disk", folder, spec["min_free"], spec["mounts"]):
            return NoSpaceReport(kind="end", outcome="no space", space=space)
    if not _read_item(attempt):
        return InterruptedReport(kind="end", outcome="gone")
    if part and segment.is_out_of_date(attempt, part):
        return InterruptedReport(kind="end", outcome="changed")
    if not _reuse_folder(attempt):
        _open_folders(attempt, end)
    if part and not segment.begin(attempt, part):
        return InterruptedReport(kind="end", outcome="spoilt")
    if spec["payload"] is not None:
        attempt.payload = attempt.scratch.write("payload", spec["payload"])
    if "start_at" in request:
        python.warm_up(attempt)
        attempt.wait_until(request["start_at"])
    watchdog.start_timeout()
    if spec["stage"] == "source":
        _list_items(attempt)
        return end
    for index in range(part["first"], part["end"]) if part else range(len(spec["steps"])):
        step, attempt.step_index = spec["steps"][index], index
        if not step["optional"]:
            _perform(attempt, step, STEP_FUNCTIONS[step["kind"]])
        elif request.get("degraded") or time.time() >= request.get("degrade_at", float("inf")):
            why = "would miss finish_by" if request.get("degraded") else "is past its window"
            attempt.output.note(f"skipped the optional step {step['label']}: the task {why}")
            attempt.stdout, attempt.output.last_stdout = "", b""
            end["degraded"] = True
        else:
            _perform_optional(attempt, step)
    attempt.step_index = None
    if part and not part["is_last"]:
        return _end_of_segment(attempt, part, degraded="degraded" in end)
    if attempt.staged or (attempt.stamp and spec["steps"]):
        _finish_files(attempt, end)
    if previous:
        folders.sync_names(request["previous"]["moves"].values())
        previous["synced"] = True
    return end


def _end_of_segment(attempt: AttemptContext, part: SegmentRequest, *, degraded: bool) -> SegmentDoneReport:
    report = SegmentDoneReport(kind="end", outcome="segment done", state=segment.save(attempt, part))
    if attempt.question:
        report["question"] = attempt.question
    if degraded:
        report["degraded"] = True
    return report


def _rename_previous(attempt: AttemptContext, previous: PreviousFiles) -> PreviousReport:
    """Rename the files of the slot's last item.

    Their names are synced after the steps, when it costs least, unless the report has gone by then.
    """
    report = PreviousReport(kind="previous", renamed=folders.rename_previous(previous), synced=False)
    if report["renamed"]:
        attempt.emptied = previous["staging"]
    attempt.worker.postpone(report, _REPORT_RENAMES_WITHIN)
    return report


def _reuse_folder(attempt: AttemptContext) -> bool:
    """Make the previous item's staging folder this attempt's, and tell whether that has worked.

    Call it only once the steps may run. If the worker undoes the claim, the item's next attempt gets the same
    number and the same folder, which this attempt must then not delete.
    """
    if attempt.emptied:
        attempt.staged = attempt.opened_folders = folders.reuse(attempt.emptied, attempt.out)
        attempt.emptied = ""
    return attempt.staged


def _read_item(attempt: AttemptContext) -> bool:
    """Fingerprint the item, if that is asked for. Return False if the item's file has vanished.

    After reporting a fingerprint it waits for the worker, which may know the content and stop the attempt.
    """
    spec, request, stage = attempt.spec, attempt.request, attempt.spec["stage"]
    known = request.get("fingerprint")
    if known and "cleared" in request and attempt.file_operation("stat", _item_path(attempt)) == known[0]:
        attempt.stamp, attempt.sha256 = known
    elif stage == "steps" and (known is not None or spec["folder"]):
        found = attempt.file_operation(
            "read", request["item"], known, spec["cwd"], spec["folder"], spec["mounts"]
        )
        if found is None:
            return False
        if known is not None:
            attempt.stamp, attempt.sha256 = found
            attempt.report({"kind": "fingerprint", "stamp": found[0], "sha256": found[1]})
            while not attempt.worker.proceed:
                attempt.watchdog.wait()
    return True


def _open_folders(attempt: AttemptContext, end: DoneReport) -> None:
    """Check the source or output folder, make the staging folder, and note their mounts in the report."""
    spec, stage = attempt.spec, attempt.spec["stage"]
    mounts: dict[str, str] = {}
    attempt.opened_folders = True
    if stage == "source" and spec["folder"]:
        mounts |= attempt.file_operation("open source", spec["folder"], spec["mounts"])
    if attempt.out and not (stage == "steps" and spec["mark_done"]):
        attempt.staged = stage == "steps"
        staging = attempt.request.get("out") if attempt.staged else None
        try:
            mounts |= attempt.file_operation("open output", spec["output"], staging, spec["mounts"])
        except Failed:
            if stage != "before" or attempt.watchdog.child:  # `before` may be what mounts the share
                raise
    if mounts and stage != "before":
        end["mounts"] = mounts


def _finish_files(attempt: AttemptContext, end: DoneReport) -> None:
    """Warn if the steps have rewritten the item's file, and sync the staged files for the report to list."""
    if attempt.stamp and attempt.spec["steps"] and _was_rewritten(attempt):
        attempt.output.note("the item's file changed while its steps ran, so it will count as new content")
        attempt.report({"kind": "item_changed"})
    if attempt.staged:
        files = attempt.file_operation("sync", attempt.out, heartbeat_timeout=SYNC_TIMEOUT)
        if not files:
            raise Failed("step.empty_output")
        end["files"] = files
        if "target" in attempt.request and attempt.has_local_folders():
            end["inspected"] = attempt.file_operation(
                "inspect", attempt.out, files, attempt.request["target"]
            )
        if attempt.request.get("sends_results"):
            send.send_results(attempt)


def _was_rewritten(attempt: AttemptContext) -> bool:
    path = _item_path(attempt)
    if attempt.file_operation("stat", path) == attempt.stamp:
        return False
    return bool(attempt.file_operation("compare", path, attempt.sha256))


def _item_path(attempt: AttemptContext) -> str:
    return os.path.join(attempt.spec["cwd"], attempt.request["item"])


def _list_items(attempt: AttemptContext) -> None:
    """Write the task's items to the spool file, from the command, the folder or the trigger."""
    spec, path = attempt.spec, attempt.request["spool"]
    if spec["steps"]:
        with Spool(path, SecretHider(spec["item_secrets"] or {}).hide) as spool:
            _perform(attempt, spec["steps"][0], partial(run.perform, sink=spool.add_lines))
    elif spec["folder"] and spec["given"] is None:
        left_out = spec["output"], spec["exclude"], spec["archive"]
        attempt.file_operation("scan", path, spec["folder"], spec["glob"], spec["settle"], *left_out)
    else:
        if spec["item_secrets"] is not None:
            for item in spec["given"] or ():
                refuse_markers(item)
        attempt.file_operation(
            "list", path, [""] if spec["given"] is None else spec["given"], bool(spec["folder"])
        )


def _perform(
    attempt: AttemptContext, step: StepSpec, perform: Callable[[AttemptContext, StepSpec], None]
) -> None:
    """Run one step under the watchdog, and kill its processes if it fails or is stopped."""
    watchdog = attempt.watchdog
    watchdog.raise_if_stopped()
    watchdog.label, watchdog.mode, watchdog.optional = step["label"], step["heartbeat"], step["optional"]
    watchdog.step_name = step["name"]
    if step["name"]:
        attempt.output.note(f"step {step['name']}")
    if "expect" in step["extra"] and step["kind"] in _PRINTING_KINDS:
        perform = partial(expect.perform_and_check, perform)
    try:
        if step["timeout"] is None and step["heartbeat_timeout"] is None:  # which saves most steps some time
            perform(attempt, step)
        else:
            with watchdog.step_limits(step["timeout"], step["heartbeat_timeout"]):
                perform(attempt, step)
    except (Failed, Stopped):
        if watchdog.child:
            watchdog.kill_tree(step["kill_grace"])
        raise
    watchdog.record_heartbeat()
    if step["kind"] not in ("say", "send", "ask"):
        attempt.stdout = attempt.output.end_step()


def _perform_optional(attempt: AttemptContext, step: StepSpec) -> None:
    """Run an optional step. If it fails, note that in the log and delete the files that it added."""
    before = attempt.file_operation("list output", attempt.out) if attempt.staged else None
    try:
        _perform(attempt, step, STEP_FUNCTIONS[step["kind"]])
    except Failed as failure:
        if failure.reason["code"] == "step.timeout" and step["timeout"] is None:
            raise  # the time limit was the whole attempt's
        attempt.output.end_step()
        attempt.stdout, attempt.output.last_stdout = "", b""
        cause = failure.reason["code"].removeprefix("step.").replace("_", " ")
        detail = failure.reason.get("status") or failure.reason.get("error") or ""
        attempt.output.note(f"the optional step {step['label']} failed: {cause} {detail}".strip())
        if before is not None:
            attempt.file_operation("prune", attempt.out, before)


def _discard_staging(attempt: AttemptContext) -> None:
    """Delete the staging folder, giving up after 3 seconds because its mount may be dead.

    What stays is later pruned by age.
    """
    attempt.watchdog.ending = True
    try:
        attempt.file_operation("discard", attempt.request["out"], until=time.monotonic() + 3)
    except Failed:
        attempt.watchdog.kill_tree(0)
