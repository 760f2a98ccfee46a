"""`openclaw`: one turn of an OpenClaw agent, through its command line."""

import math
import os
import re
import time
from contextlib import suppress
from typing import Any

from scheduler.executor.failure import Failed, exited
from scheduler.executor.output import STDERR, encode
from scheduler.executor.spec import StepSpec
from scheduler.executor.supervisor.attempt import Attempt
from scheduler.placeholders import fill

LARGEST_ANSWER = 16 * 1024 * 1024
_checked: set[tuple[int, str]] = set()  # the plan and skill that were last found good


def perform(attempt: Attempt, step: StepSpec) -> None:
    extra, values, order = step["extra"], attempt.values(), attempt.order
    skill = fill(step["value"], values).strip().removeprefix("/")
    agent = fill(extra.get("agent") or "", values)
    if skill and (attempt.spec["id"], skill) not in _checked:
        _check_skill(attempt, step, skill, agent)
        _checked.clear()
        _checked.add((attempt.spec["id"], skill))
    left = attempt.watch.timeout_at - time.monotonic()
    seconds = 0 if left == math.inf else max(1, math.ceil(left))
    message = fill(extra.get("message") or "{item}", values)
    path = attempt.scratch.write("message", encode(_prompt(attempt, skill, message, seconds)))
    # A session of its own keeps the turn out of the owner's conversation, and lets a retry see the last try.
    session = "cronbeat-" + re.sub(r"[^\w-]", "-", order["key"])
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
    attempt.output.result(reply := _reply(attempt, status, answer))
    # A pattern can take for ever on some text, so the host does not run it itself.
    if extra.get("expect") and not attempt.tool("search", extra["expect"], reply):
        raise Failed("step.openclaw_unexpected", expect=extra["expect"])


def _prompt(attempt: Attempt, skill: str, message: str, seconds: int) -> str:
    item = attempt.order["item"]
    lines = [f"/{skill} {message}".rstrip() if skill else message, ""]
    if item not in message:
        lines.append(f"Item: {item}")
    if attempt.out:
        lines.append(f"Write the files that you produce into this folder: {attempt.out}")
    if seconds:
        lines.append(f"Finish within {seconds} seconds.")
    return "\n".join(lines).strip()


def _check_skill(attempt: Attempt, step: StepSpec, skill: str, agent: str) -> None:
    """OpenClaw takes an unknown skill for plain text, and the turn then succeeds at nothing."""
    status, answer = _call(attempt, step, ["skills", "list", *(["--agent", agent] if agent else [])])
    if status:
        raise exited(status, "openclaw skills list")
    if not isinstance(listed := answer.get("skills"), list):
        raise Failed("step.openclaw_unreadable")
    known = {_plain(str(each.get("name"))): each for each in listed if isinstance(each, dict)}
    if not (found := known.get(_plain(skill))):
        from scheduler.reasons import did_you_mean

        raise Failed("step.openclaw_no_skill", final=True, skill=skill, hint=did_you_mean(skill, known))
    if found.get("eligible") is False or found.get("disabled") or found.get("blockedByAgentFilter"):
        raise Failed("step.openclaw_not_ready", skill=skill)


def _plain(skill: str) -> str:
    return skill.lower().replace("_", "-")


def _call(attempt: Attempt, step: StepSpec, argv: list[str]) -> tuple[int, dict[str, Any]]:
    """The exit status, and the JSON object that it printed. Other output goes to the log."""
    import json

    printed = bytearray()

    def collect(chunk: bytes) -> None:
        printed.extend(chunk)
        if len(printed) > LARGEST_ANSWER:
            raise Failed("step.openclaw_unreadable")

    status = attempt.execute(step, ["openclaw", *argv, "--json"], sink=collect)
    text = printed.decode("utf-8-sig", "replace")
    for start in re.finditer(r"^\{", text, re.MULTILINE):  # a plugin may have printed a line first
        with suppress(ValueError, RecursionError):
            return status, json.JSONDecoder().raw_decode(text, start.start())[0]
    attempt.output.feed(STDERR, bytes(printed))
    return status, {}


def _reply(attempt: Attempt, status: int, answer: dict[str, Any]) -> str:
    """Exit status 0 only says that the turn ended."""
    result = _table(answer.get("result")) or answer
    payloads = result.get("payloads") or answer.get("payloads")
    payloads = [_table(each) for each in payloads] if isinstance(payloads, list) else []
    reply = "\n".join(str(each["text"]) for each in payloads if each.get("text")).strip()
    error = _table(answer.get("error")).get("message") or answer.get("error")
    state = answer.get("status", "ok")
    cut_off = state == "timeout" or _table(result.get("meta")).get("aborted")
    all_errors = payloads and all(each.get("isError") for each in payloads)
    if status or error or cut_off or all_errors or answer.get("ok") is False or state != "ok":
        if said := error or reply or answer.get("summary"):
            attempt.output.feed(STDERR, encode(f"{said}\n"))
        if cut_off or re.search(r"timed? ?out", attempt.output.tail(), re.IGNORECASE):
            raise Failed("step.openclaw_timeout", final=True)
        raise exited(status, "openclaw") if status else Failed("step.openclaw_error")
    if not answer:
        raise Failed("step.openclaw_unreadable")
    if not reply:
        raise Failed("step.openclaw_empty")
    return reply


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
