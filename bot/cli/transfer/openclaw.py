"""Reads OpenClaw's jobs: the output of `openclaw cron list --all --json`, or an older `jobs.json`."""

import os
import re
import shlex
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from bot.cli.transfer.entry import Entry, Vault, job_name
from scheduler import fields as f
from scheduler.reasons import Refusal, make_reason
from scheduler.schedules import interval_text, parse

_WITHOUT_EQUIVALENT = ("pacing", "failureAlert", "toolsAllow", "model", "thinking")


def read(entry: Entry, job: Mapping[str, Any], *, tz: str, now: float, vault: Vault) -> None:
    """Fills the entry in. A job of another shape than OpenClaw writes raises whatever it trips over."""
    entry.name = job_name(str(job.get("name") or job.get("id") or job.get("jobId") or ""))
    entry.enabled = f.flag(job.get("enabled", True))
    if job.get("trigger"):
        raise Refusal("transfer.condition")
    schedule, payload, delivery = job["schedule"], job["payload"], job.get("delivery") or {}
    entry.options = {"tz": f.zone(schedule.get("tz") or tz), "retries": 0}  # a turn may not be safe to repeat
    entry.schedule = _schedule(schedule, job.get("createdAtMs"), entry.options["tz"], now)
    limit = payload.get("timeoutSeconds")
    match payload["kind"]:
        case "agentTurn":
            entry.skill, entry.params = "openclaw", {"message": payload["message"]}
            entry.params |= {"agent": job["agentId"]} if job.get("agentId") else {}
            if job.get("sessionTarget", "isolated") != "isolated":
                entry.notes.append(make_reason("transfer.session"))
        case "systemEvent":
            entry.skill, entry.params = "remind", {"text": payload["text"]}
            entry.notes.append(make_reason("transfer.event"))
        case "command":
            own = f.table_of(f.text)(payload.get("env") or {})
            env = own and {key: os.environ[key] for key in ("PATH", "HOME") if key in os.environ} | own
            command = shlex.join(payload["argv"]) if isinstance(payload["argv"], list) else payload["argv"]
            entry.runs(command, payload.get("cwd") or "", payload.get("input") or "", env, vault)
            entry.options["heartbeat"] = "process"
            limit = 600 if limit is None else limit
        case kind:
            raise Refusal("transfer.kind", kind=str(kind))
    if limit is not None:
        entry.options["timeout"] = f"{limit}s"
    if delivery.get("mode") == "announce":
        entry.options["notify"] = "output"
    if delivery.get("mode", "none") != "none":
        entry.notes.append(make_reason("transfer.delivery"))
    if dropped := [key for key in _WITHOUT_EQUIVALENT if job.get(key) or payload.get(key) is not None]:
        entry.notes.append(make_reason("transfer.dropped", keys=dropped))


def _schedule(schedule: Mapping[str, Any], created_ms: float | None, tz: str, now: float) -> str:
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
            return interval_text(schedule["everyMs"] / 1000, start and start / 1000)
        case "at":
            at = schedule.get("at") or schedule["atMs"]
            if re.fullmatch(r"\d{10,}", str(at)):
                return datetime.fromtimestamp(int(at) // 1000, UTC).isoformat()
            moment = datetime.fromisoformat(at)
            return moment.replace(tzinfo=moment.tzinfo or UTC, microsecond=0).isoformat()
        case kind:
            raise Refusal("transfer.kind", kind=str(kind))
