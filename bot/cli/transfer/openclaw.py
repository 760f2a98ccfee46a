"""Reads OpenClaw's jobs: the output of `openclaw cron list --all --json`, or an older `jobs.json`."""

import os
import re
import shlex
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from bot.cli.transfer import delivery
from bot.cli.transfer.imported import ImportedJob, SecretVariables, job_name
from scheduler import fields as f
from scheduler.reasons import Refusal, make_reason
from scheduler.schedules import interval_text, parse

_WITHOUT_EQUIVALENT = ("pacing", "failureAlert", "toolsAllow", "fallbacks", "lightContext")
_OWNERS_KEYS = ("heartbeat-task:", "claw:")  # declaration keys of work that the owner asked for
_COMMAND_TIMEOUT = 600  # OpenClaw's default, in seconds


def read(
    job: ImportedJob,
    source: Mapping[str, Any],
    preview: Mapping[str, Any],
    *,
    tz: str,
    now: float,
    secrets: SecretVariables,
) -> None:
    """Fill a job in from one of OpenClaw's and its entry in `deliveryPreviews`.

    One of an unknown shape raises whatever error it causes.
    """
    job.name = job_name(str(source.get("name") or source.get("id") or source.get("jobId") or ""))
    job.enabled = f.flag(source.get("enabled", True))
    if (key := source.get("declarationKey")) and not key.startswith(_OWNERS_KEYS):
        raise Refusal("transfer.declared", key=key[:100])
    if str(source.get("description")).startswith("[managed-by="):  # the only mark in older versions
        raise Refusal("transfer.housekeeping")
    if source.get("trigger"):
        raise Refusal("transfer.condition")
    schedule, payload = source["schedule"], source["payload"]
    job.options = {"tz": f.zone(schedule.get("tz") or tz), "retries": 0}  # a turn may not be safe to repeat
    job.schedule = _schedule(schedule, source.get("createdAtMs"), job.options["tz"], now)
    settings = {**source, **payload}  # older versions wrote some of the payload's fields in the job itself
    match payload["kind"]:
        case "agentTurn":
            chosen = {key: settings.get(key) for key in ("model", "thinking")}
            _set_agent_turn(job, source, payload["message"], session=_session(job, source), **chosen)
        case "systemEvent":  # an instruction that the agent reads in its main session
            _set_agent_turn(job, source, payload["text"], session="main")
            job.earlier_forms.append(("remind", {"text": payload["text"]}))
        case "command":
            _set_command(job, payload, secrets)
        case kind:
            raise Refusal("transfer.kind", kind=str(kind))
    if settings.get("timeoutSeconds") is not None:
        job.options["timeout"] = f"{settings['timeoutSeconds']}s"
    delivery.read(job, source, preview)
    # `toolsAllow = ["*"]` restricts nothing, and OpenClaw writes it for every job.
    if dropped := [key for key in _WITHOUT_EQUIVALENT if settings.get(key) not in (None, False, ["*"])]:
        job.warnings.append(make_reason("transfer.dropped", keys=dropped))


def _set_agent_turn(job: ImportedJob, source: Mapping[str, Any], message: str, **chosen: str | None) -> None:
    params = {"message": message}
    if source.get("agentId"):
        params["agent"] = source["agentId"]
    job.skill, job.params = "openclaw", params | {key: value for key, value in chosen.items() if value}
    job.earlier_forms.append(("openclaw", params))


def _session(job: ImportedJob, source: Mapping[str, Any]) -> str | None:
    """Return the key of the session that an agent turn shares, or None if each run has a new one."""
    match source.get("sessionTarget") or "isolated":
        case "isolated":
            return None
        case "main":
            return "main"
        case "current":  # the conversation in which the job was made
            return source.get("sessionKey")
        case str(target) if target.startswith("session:"):
            return target.removeprefix("session:")
    job.warnings.append(make_reason("transfer.session"))
    return None


def _set_command(job: ImportedJob, payload: Mapping[str, Any], secrets: SecretVariables) -> None:
    env = f.table_of(f.text)(payload.get("env") or {})
    if env:  # a `shell` job with variables of its own inherits none
        env = {key: os.environ[key] for key in ("PATH", "HOME") if key in os.environ} | env
    command = shlex.join(payload["argv"]) if isinstance(payload["argv"], list) else payload["argv"]
    words = " ".join(secrets.assignment(name, value) for name, value in env.items())
    job.set_command(command, payload.get("cwd") or "", payload.get("input") or "", words)
    job.options |= {"heartbeat": "process", "timeout": f"{_COMMAND_TIMEOUT}s"}


def _schedule(schedule: Mapping[str, Any], created_ms: float | None, tz: str, now: float) -> str:
    """Return our text for one of OpenClaw's schedules."""
    match schedule.get("kind") or ("cron" if "cron" in schedule or "expr" in schedule else None):
        case "cron":
            line = schedule.get("expr") or schedule["cron"]
            days = line.split()[-3::2]
            # OpenClaw ORs the day fields even where one is `*/2`, and ANDs them after `+`. Cron does neither.
            if "+" in line or (any(day.startswith("*/") for day in days) and not {"*", "?"} & set(days)):
                raise Refusal("transfer.day_fields", line=line)
            return parse(line, tz=tz, anchor=now, dialect="unix").portable()
        case "every":
            start = schedule.get("anchorMs", created_ms)
            return interval_text(schedule["everyMs"] / 1000, start / 1000 if start else None)
        case "at":
            at = schedule.get("at") or schedule["atMs"]
            if re.fullmatch(r"\d{10,}", str(at)):
                return datetime.fromtimestamp(int(at) // 1000, UTC).isoformat()
            moment = datetime.fromisoformat(at)
            return moment.replace(tzinfo=moment.tzinfo or UTC, microsecond=0).isoformat()
        case kind:
            raise Refusal("transfer.kind", kind=str(kind))
