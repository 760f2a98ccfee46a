"""The `openclaw` step: one turn of an OpenClaw agent, through its command line."""

import math
import os
import re
import time
from contextlib import suppress
from typing import Any

from scheduler.executor.failure import Failed, exit_failure
from scheduler.executor.output import STDERR, encode
from scheduler.executor.spec import StepSpec
from scheduler.executor.supervisor.attempt import AttemptContext
from scheduler.executor.supervisor.steps import expect
from scheduler.placeholders import fill

MAX_ANSWER_BYTES = 16 * 1024 * 1024
SILENT_REPLIES = ("NO_REPLY", "HEARTBEAT_OK")
_checked: set[tuple[int, str]] = set()  # the spec and skill that were last found good


def perform(attempt: AttemptContext, step: StepSpec) -> None:
    """Run one turn, and make the agent's reply the step's standard output."""
    extra, values, request = step["extra"], attempt.values(), attempt.request
    skill = fill(step["value"], values).strip().removeprefix("/")
    agent = fill(extra.get("agent") or "", values)
    if skill and (attempt.spec["id"], skill) not in _checked:
        _check_skill(attempt, step, skill, agent)
        _checked.clear()
        _checked.add((attempt.spec["id"], skill))
    left = attempt.watchdog.timeout_at - time.monotonic()
    seconds = 0 if left == math.inf else max(1, math.ceil(left))
    message = fill(extra.get("message") or "{item}", values)
    path = attempt.scratch.write("message", encode(_prompt(attempt, skill, message, seconds)))
    # A session of its own keeps the turn out of the owner's conversation, and lets a retry see the last try.
    session = "cronbeat-" + re.sub(r"[^\w-]", "-", request["key"])
    argv = ["agent", "--agent", agent or "main", "--session-key", session, "--message-file", path]
    try:
        status, answer = _call(attempt, step, [*argv, "--timeout", str(seconds)])
    except Failed as failure:
        if failure.reason["code"] in ("step.timeout", "step.stuck", "step.no_beat"):
            failure.final = True  # the Gateway may still finish the turn
        raise
    finally:
        with suppress(OSError):
            os.unlink(path)
    reply = _reply(attempt, status, answer)
    attempt.output.result(reply)
    expect.check(attempt, step, reply, "step.openclaw_unexpected")


def _prompt(attempt: AttemptContext, skill: str, message: str, seconds: int) -> str:
    """Return the message for the agent, with the item, the output folder and the time limit."""
    item = attempt.request["item"]
    lines = [f"/{skill} {message}".rstrip() if skill else message, ""]
    if item not in message:
        lines.append(f"Item: {item}")
    if attempt.out:
        lines.append(f"Write the files that you produce into this folder: {attempt.out}")
    if seconds:
        lines.append(f"Finish within {seconds} seconds.")
    return "\n".join(lines).strip()


def _check_skill(attempt: AttemptContext, step: StepSpec, skill: str, agent: str) -> None:
    """Fail unless OpenClaw has this skill ready.

    It takes an unknown skill for plain text, and the turn would then succeed at nothing.
    """
    status, answer = _call(attempt, step, ["skills", "list", *(["--agent", agent] if agent else [])])
    if status:
        raise exit_failure(status, "openclaw skills list")
    if not isinstance(listed := answer.get("skills"), list):
        raise Failed("step.openclaw_unreadable")
    known = {_normalized(str(each.get("name"))): each for each in listed if isinstance(each, dict)}
    if not (found := known.get(_normalized(skill))):
        from scheduler.reasons import did_you_mean

        raise Failed("step.openclaw_no_skill", final=True, skill=skill, hint=did_you_mean(skill, known))
    if found.get("eligible") is False or found.get("disabled") or found.get("blockedByAgentFilter"):
        raise Failed("step.openclaw_not_ready", skill=skill)


def _normalized(skill: str) -> str:
    return skill.lower().replace("_", "-")


def _call(attempt: AttemptContext, step: StepSpec, argv: list[str]) -> tuple[int, dict[str, Any]]:
    """Run `openclaw`, and return its exit status and the JSON that it printed. Other output is logged."""
    import json

    printed = bytearray()

    def collect(chunk: bytes) -> None:
        printed.extend(chunk)
        if len(printed) > MAX_ANSWER_BYTES:
            raise Failed("step.openclaw_unreadable")

    status = attempt.execute(step, ["openclaw", *argv, "--json"], sink=collect)
    text = printed.decode("utf-8-sig", "replace")
    for start in re.finditer(r"^\{", text, re.MULTILINE):  # a plugin may have printed a line first
        with suppress(ValueError, RecursionError):
            return status, json.JSONDecoder().raw_decode(text, start.start())[0]
    attempt.output.feed(STDERR, bytes(printed))
    return status, {}


def _reply(attempt: AttemptContext, status: int, answer: dict[str, Any]) -> str:
    """Return the agent's reply, or fail with the cause. Exit status 0 only says that the turn ended."""
    result = _as_dict(answer.get("result")) or answer
    payloads = result.get("payloads") or answer.get("payloads")
    payloads = [_as_dict(each) for each in payloads] if isinstance(payloads, list) else []
    reply = "\n".join(str(each["text"]) for each in payloads if each.get("text")).strip()
    if _chose_silence(result, reply, status):
        return ""
    error = _as_dict(answer.get("error")).get("message") or answer.get("error")
    state = answer.get("status", "ok")
    cut_off = state == "timeout" or _as_dict(result.get("meta")).get("aborted")
    all_errors = bool(payloads) and all(each.get("isError") for each in payloads)
    if status or error or cut_off or all_errors or answer.get("ok") is False or state != "ok":
        if said := error or reply or answer.get("summary"):
            attempt.output.feed(STDERR, encode(f"{said}\n"))
        if cut_off or re.search(r"timed? ?out", attempt.output.tail(), re.IGNORECASE):
            raise Failed("step.openclaw_timeout", final=True)
        raise exit_failure(status, "openclaw") if status else Failed("step.openclaw_error")
    if not answer:
        raise Failed("step.openclaw_unreadable")
    if not reply:
        raise Failed("step.openclaw_empty")
    return reply


def _chose_silence(result: dict[str, Any], reply: str, status: int) -> bool:
    """Tell whether the agent answered that it has nothing to say.

    OpenClaw's own cron counts that as a success, but its command line reports an incomplete turn.
    """
    meta = _as_dict(result.get("meta"))
    if meta.get("aborted"):
        return False
    if not status and reply in SILENT_REPLIES:
        return True
    kind = _as_dict(meta.get("error")).get("kind")
    said_nothing = str(meta.get("finalAssistantRawText")).strip() in SILENT_REPLIES
    return said_nothing and (kind == "incomplete_turn" or not (status or kind or reply))


def _as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
