"""Jobs, tasks and schedules as JSON: what `--json` and the API give."""

from collections.abc import Sequence
from typing import Any

from bot.locales import Words
from scheduler.coded import Coded
from scheduler.jobs import next_run, options_of
from scheduler.schedules import Schedule
from scheduler.skills import Catalog
from storage import history
from storage.models import Job, Task

Json = dict[str, Any]


def chats_of(job: Job | history.Brief, catalog: Catalog) -> list[str]:
    return list(dict.fromkeys([*job.chats, *catalog.options(job.skill, job.options).chat]))


def job(row: Job, catalog: Catalog, words: Words) -> Json:
    words = words.in_zone(options_of(row, catalog).tz)
    unbound = not catalog.find(row.skill)
    return {
        "name": row.name,
        "schedule": row.schedule,
        "tz": words.tz,
        "skill": row.skill,
        "params": row.params,
        "paused": row.pause_ends(words.now) is not None,
        "next": words.iso(next_run(row, catalog, words.now)) if row.key else None,
    } | ({"unbound": words("job.unbound", name=row.name, skill=row.skill)} if unbound else {})


def jobs(rows: Sequence[Job], catalog: Catalog, words: Words) -> list[Json]:
    return [job(row, catalog, words) for row in rows]


def task(row: Task, catalog: Catalog, words: Words) -> Json:
    return tasks([row], catalog, words)[0]


def tasks(rows: Sequence[Task], catalog: Catalog, words: Words) -> list[Json]:
    owners = history.jobs_by_id(list({row.job_id for row in rows}))
    running = history.running_counts() if any(row.finished_at is None for row in rows) else {}
    zoned = {job_id: words.in_zone(options_of(owner, catalog).tz) for job_id, owner in owners.items()}
    return [_task(row, owners[row.job_id].name, running.get(row.id, 0), zoned[row.job_id]) for row in rows]


def _task(row: Task, name: str, running: int, words: Words) -> Json:
    def time(at: float | None) -> str | None:
        return words.iso(at, "milliseconds")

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
        "reason": words.of(row.reason) if row.reason else None,
        "degraded": bool(row.degraded),
        "waiting": {"why": row.waiting_why, "until": time(row.waiting_until)} if row.waiting_why else None,
        "items": {"total": row.total, "pending": row.left - running, "running": running} | row.counts,
    } | (stretch if row.more_firings else {})


def explain(schedule: Schedule, runs: Sequence[float], warnings: Sequence[Coded], words: Words) -> Json:
    words = words.in_zone(schedule.tz)
    return {
        "description": schedule.describe(words.lang),
        "tz": schedule.tz,
        "next": [words.iso(at) for at in runs],
        "warnings": [words.of(warning) for warning in warnings],
    }
