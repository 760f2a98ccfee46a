"""The `send` step: files for the job's chats."""

import glob
import os
import re
from contextlib import suppress

from scheduler.executor.failure import Failed
from scheduler.executor.protocol import RESULTS, KeptFiles, SendReport
from scheduler.executor.source_files import within
from scheduler.executor.spec import StepSpec, say_text
from scheduler.executor.supervisor.attempt import SYNC_TIMEOUT, AttemptContext
from scheduler.executor.supervisor.steps import expect
from scheduler.placeholders import fill

_WILDCARD = re.compile(r"[*?\[]|\{[^{}]*,[^{}]*\}")


def perform(attempt: AttemptContext, step: StepSpec) -> None:
    """Keep the step's files, and hand them to the worker, which posts them."""
    text = say_text(
        {**step, "value": step["extra"].get("text", "")}, attempt.values(), attempt.spec["secrets"]
    )
    expect.check(attempt, step, text)
    kept = keep_files(attempt, step["value"])
    as_table = step["extra"].get("table", False)
    attempt.report(
        SendReport(kind="send", step=_step_key(attempt, step), text=text, as_table=as_table, kept=kept)
    )


def send_results(attempt: AttemptContext) -> None:
    """Hand over the files that a trial's item will publish. The item does not fail if they cannot be sent."""
    with suppress(Failed):
        kept = keep_files(attempt, "{out}/**/*")
        attempt.report(SendReport(kind="send", step=RESULTS, text="", as_table=False, kept=kept))


def keep_files(attempt: AttemptContext, written: str) -> KeptFiles:
    """Keep a copy of each file that a path or a glob names, as it is written in the skill."""
    spec, request, values = attempt.spec, attempt.request, attempt.values()
    path = os.path.join(spec["cwd"], fill(written, values))
    may_send_item = request["item"] and request.get("may_send_item")
    allowed = {
        "folders": [folder for folder in (attempt.out, attempt.work, spec["output"]) if folder],
        "item": os.path.join(spec["cwd"], request["item"]) if may_send_item else "",
        "source": spec["folder"],
    }
    arguments = (
        path,
        _split_glob(written, values, spec["cwd"]),
        allowed,
        request["keep_as"],
        spec["secrets"],
    )
    kept: KeptFiles = attempt.file_operation("keep", *arguments, heartbeat_timeout=SYNC_TIMEOUT)
    for file in kept["files"]:
        if attempt.work and within(attempt.work, file["origin"]):
            file["origin"] = ""
        elif spec["stage"] == "steps" and attempt.out:
            file["origin"] = within(attempt.out, file["origin"]) or file["origin"]
    return kept


def _split_glob(written: str, values: dict[str, str], cwd: str) -> tuple[str, str] | None:
    """Return the folder before the first wildcard and the pattern from there on, or None for a plain path.

    Only what the skill's author wrote can be a wildcard: a file that is called `*` stays that one file.
    """
    parts = written.split("/")
    first = next((index for index, part in enumerate(parts) if _WILDCARD.search(part)), None)
    if first is None:
        return None
    folder = os.path.join(cwd, fill("/".join([*parts[:first], ""]), values))
    return folder, fill("/".join(parts[first:]), values, _as_literal)


def _as_literal(value: str) -> str:
    """Escape a value for a glob. A brace has no escape, so any one character stands for it."""
    return glob.escape(value).replace("{", "?")


def _step_key(attempt: AttemptContext, step: StepSpec) -> str:
    """Return what tells this step from the stage's other `send` steps, even after others are edited."""
    alike = [
        each for each in attempt.spec["steps"] if (each["kind"], each["value"]) == ("send", step["value"])
    ]
    position = next(index for index, each in enumerate(alike) if each is step)
    return f"{attempt.spec['stage']} {position} {step['value']}"
