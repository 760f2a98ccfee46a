"""Jobs, tasks and schedules as JSON: what `--json` and the API give."""

from collections.abc import Sequence
from typing import Any

from bot.locales import Translator
from scheduler.config import Catalog
from scheduler.jobs import next_run, options_of
from scheduler.reasons import Reason
from scheduler.schedules import Schedule
from storage.models import Job, Task
from storage.queries import history

Json = dict[str, Any]


def chats_of(job: Job | history.Brief, catalog: Catalog) -> list[str]:
    return list(dict.fromkeys([*job.chats, *catalog.options(job.skill, job.options).chat]))


def job(row: Job, catalog: Catalog, tr: Translator) -> Json:
    tr = tr.in_zone(options_of(row, catalog).tz)
    unbound = not catalog.find(row.skill)
    return {
        "name": row.name,
        "schedule": row.schedule,
        "tz": tr.tz,
        "skill": row.skill,
        "params": row.params,
        "paused": row.pause_ends(tr.now) is not None,
        "next": tr.iso(next_run(row, catalog, tr.now)) if row.key else None,
    } | ({"unbound": tr("job.unbound", name=row.name, skill=row.skill)} if unbound else {})


def jobs(rows: Sequence[Job], catalog: Catalog, tr: Translator) -> list[Json]:
    return [job(row, catalog, tr) for row in rows]


def task(row: Task, catalog: Catalog, tr: Translator) -> Json:
    return tasks([row], catalog, tr)[0]


def tasks(rows: Sequence[Task], catalog: Catalog, tr: Translator) -> list[Json]:
    owners = history.jobs_by_id(list({row.job_id for row in rows}))
    running = history.running_counts() if any(row.finished_at is None for row in rows) else {}
    zoned = {job_id: tr.in_zone(options_of(owner, catalog).tz) for job_id, owner in owners.items()}
    return [_task(row, owners[row.job_id].name, running.get(row.id, 0), zoned[row.job_id]) for row in rows]


def _task(row: Task, name: str, running: int, tr: Translator) -> Json:
    def time(at: float | None) -> str | None:
        return tr.iso(at, "milliseconds")

    running = min(running, row.left)  # the two were read a moment apart
    stretch = {"firings": row.more_firings + 1, "last_firing": time(row.last_firing)}
    return {
        "id": row.label,
        "job": name,
        "status": row.status,
        "scheduled_at": time(row.scheduled_at),
        "started_at": time(row.started_at),
        "finished_at": time(row.finished_at),
        "last_heartbeat": time(row.last_heartbeat),
        "batch": row.batch,
        "anomalies": row.anomalies,
        "reason": tr.of(row.reason) if row.reason else None,
        "degraded": bool(row.degraded),
        "waiting": {"why": row.waiting_why, "until": time(row.waiting_until)} if row.waiting_why else None,
        "items": {"total": row.total, "pending": row.left - running, "running": running} | row.counts,
    } | (stretch if row.more_firings else {})


def explain(schedule: Schedule, runs: Sequence[float], warnings: Sequence[Reason], tr: Translator) -> Json:
    tr = tr.in_zone(schedule.tz)
    return {
        "description": schedule.describe(tr.lang),
        "tz": schedule.tz,
        "next": [tr.iso(at) for at in runs],
        "warnings": [tr.of(warning) for warning in warnings],
    }
