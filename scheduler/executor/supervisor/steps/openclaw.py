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
# What OpenClaw's own cron keeps quiet about: either word alone, or any reply that ends in NO_REPLY.
_SILENT_WORD = re.compile(r"\W*(NO_REPLY|HEARTBEAT_OK)\W*", re.IGNORECASE)
_SILENT_ENDING = re.compile(r"[\s*]NO_REPLY$", re.IGNORECASE)
# What OpenClaw prints in place of a NO_REPLY that follows a tool call.
_NO_SUMMARY = "The tool run finished, but no final summary was produced."
_CONNECTION_LOST = "may still be running this turn (accepted run"
_UNSUPPORTED_THINKING = re.compile(r'Thinking level "\w+" is not supported')
# Otherwise `openclaw` starts itself again and passes our SIGTERM on. The child then gets it twice, and the
# second one ends it before it has aborted the turn.
_ONE_PROCESS = {b"OPENCLAW_NO_RESPAWN": b"1"}
_checked: set[tuple[int, str]] = set()  # the spec and skill that were last found good


def perform(attempt: AttemptContext, step: StepSpec) -> None:
    """Run one turn, and make the agent's reply the step's standard output."""
    values = attempt.values()
    skill = fill(step["value"], values).strip().removeprefix("/")
    agent, model, thinking, session = (
        fill(step["extra"].get(key) or "", values) for key in ("agent", "model", "thinking", "session")
    )
    if not agent and session.startswith("agent:"):  # a full key, `agent:ID:NAME`, must go with its own agent
        agent = session.split(":")[1]
    if skill and (attempt.spec["id"], skill) not in _checked:
        _check_skill(attempt, step, skill, agent)
        _checked.clear()
        _checked.add((attempt.spec["id"], skill))
    # A session of its own keeps the turn out of the owner's conversation, and lets a retry see the last try.
    own_session = "cronbeat-" + re.sub(r"[^\w-]", "-", attempt.request["key"])
    flags = {"--agent": agent or "main", "--session-key": session or own_session, "--model": model}
    left = attempt.watchdog.timeout_at - time.monotonic()
    seconds = 0 if left == math.inf else max(1, math.ceil(left))
    message = fill(step["extra"].get("message") or "{item}", values)
    prompt = _prompt(attempt, skill, message, seconds, shared_session=bool(session))
    flags["--timeout"] = str(seconds)
    status, answer = _turn(attempt, step, prompt, flags | {"--thinking": thinking})
    if thinking and _UNSUPPORTED_THINKING.match(_error(answer)):
        # No model was called yet. OpenClaw's own cron also runs a job whose model lacks its level.
        _drop_hints(attempt)
        attempt.output.note(f"this model has no thinking level {thinking}, so it runs with its default")
        status, answer = _turn(attempt, step, prompt, flags)
    reply = _reply(attempt, status, answer)
    if _is_silent(reply):
        attempt.output.note(f"the agent had nothing to report: {reply}")
        attempt.output.result("")
    else:
        attempt.output.result(reply)
    expect.check(attempt, step, reply, "step.openclaw_unexpected")


def _prompt(attempt: AttemptContext, skill: str, message: str, seconds: int, *, shared_session: bool) -> str:
    """Return the message for the agent, with the item, the output folder and the time limit."""
    item = attempt.request["item"]
    lines = [f"{_command(skill)} {message}".rstrip() if skill else message, ""]
    if shared_session:  # or the agent would take a reminder for something that its user just said
        lines.append(
            f"The scheduled job {attempt.spec['job']} sent this. Do what it asks or, if it is a reminder,"
            " pass it on to the user in your reply."
        )
    if "NO_REPLY" in message:  # `openclaw agent` answers that word by pressing the model to say something
        lines.append("Where you would reply NO_REPLY, reply HEARTBEAT_OK instead.")
    if item not in message:
        lines.append(f"Item: {item}")
    if attempt.out:
        lines.append(f"Write the files that you produce into this folder: {attempt.out}")
    if seconds:
        lines.append(f"Finish within {seconds} seconds.")
    return "\n".join(lines).strip()


def _command(skill: str) -> str:
    """Return the words that make OpenClaw use a skill.

    It takes `/NAME` for plain text unless the name fits its slash commands, which have no hyphens.
    """
    return f"/{skill}" if re.fullmatch(r"[a-z0-9_]{1,32}", skill) else f"/skill {skill}"


def _turn(
    attempt: AttemptContext, step: StepSpec, prompt: str, flags: dict[str, str]
) -> tuple[int, dict[str, Any]]:
    """Run `openclaw agent` with the flags that have a value, and return what `_call` does."""
    path = attempt.scratch.write("message", encode(prompt))
    argv = ["agent", "--message-file", path]
    for flag, value in flags.items():
        if value:
            argv += [flag, value]
    try:
        return _call(attempt, step, argv)
    except Failed as failure:
        if failure.reason["code"] in ("step.timeout", "step.stuck", "step.no_beat"):
            failure.final = True  # the Gateway may still finish the turn
        raise
    finally:
        with suppress(OSError):
            os.unlink(path)


def _check_skill(attempt: AttemptContext, step: StepSpec, skill: str, agent: str) -> None:
    """Fail unless OpenClaw has this skill ready.

    It takes an unknown skill for plain text, and the turn would then succeed at nothing.
    """
    status, answer = _call(attempt, step, ["skills", "list", *(["--agent", agent] if agent else [])])
    if status:
        _give_as_cause(attempt, _error(answer))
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

    status = attempt.execute(step, ["openclaw", *argv, "--json"], sink=collect, defaults=_ONE_PROCESS)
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
    meta = _as_dict(result.get("meta"))
    error, state = _error(answer), answer.get("status", "ok")
    cut_off = state == "timeout" or meta.get("aborted")
    if not cut_off and (word := _withheld_silence(meta, reply, status)):
        return word
    all_errors = bool(payloads) and all(each.get("isError") for each in payloads)
    if status or error or cut_off or all_errors or answer.get("ok") is False or state != "ok":
        _give_as_cause(attempt, error or reply or str(answer.get("summary") or ""))
        timed_out = re.search(r"timed? ?out", attempt.output.tail(), re.IGNORECASE)
        if cut_off or timed_out or _CONNECTION_LOST in attempt.output.text():
            raise Failed("step.openclaw_timeout", final=True)
        raise exit_failure(status, "openclaw") if status else Failed("step.openclaw_error")
    if not answer:
        raise Failed("step.openclaw_unreadable")
    if not reply:
        raise Failed("step.openclaw_empty")
    return reply


def _withheld_silence(meta: dict[str, Any], reply: str, status: int) -> str:
    """Return the model's NO_REPLY if OpenClaw left it out of the reply, or else "".

    Its own cron counts that answer as a success, but its command line reports an incomplete turn.
    """
    said = str(meta.get("finalAssistantRawText")).strip()
    kind = _as_dict(meta.get("error")).get("kind")
    is_withheld = kind == "incomplete_turn" or not (status or kind or reply)
    return said if is_withheld and _is_silent(said) else ""


def _is_silent(reply: str) -> bool:
    """Tell whether a reply means that the agent has nothing to say."""
    return bool(
        _SILENT_WORD.fullmatch(reply) or _SILENT_ENDING.search(reply) or reply.startswith(_NO_SUMMARY)
    )


def _error(answer: dict[str, Any]) -> str:
    """Return the first two lines of an error's message. Any more list settings, and are in the log."""
    message = str(_as_dict(answer.get("error")).get("message") or answer.get("error") or "")
    return "\n".join(message.splitlines()[:2])


def _give_as_cause(attempt: AttemptContext, text: str) -> None:
    """Make this text, if there is any, all that the failure's reason quotes."""
    if text:
        _drop_hints(attempt)
        attempt.output.feed(STDERR, encode(f"{text}\n"))


def _drop_hints(attempt: AttemptContext) -> None:
    """Keep what OpenClaw has printed, which is mostly hints about debugging, for the log alone."""
    attempt.output.end_step()


def _as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
