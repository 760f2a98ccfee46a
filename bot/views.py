"""Builds the JSON of jobs, tasks and schedules. `shapes.py` describes it."""

from collections.abc import Sequence
from typing import Any

from bot import shapes
from bot.locales import Translator, printable
from scheduler.config import Catalog
from scheduler.definitions import options_of
from scheduler.jobs import next_run
from scheduler.lifecycle import workload
from scheduler.reasons import Reason
from scheduler.schedules import Schedule
from storage import approvals, pipeline_items
from storage.approvals import Approval
from storage.models import Item, Job, Task
from storage.queries import history, progress
from storage.states import ItemStatus

Json = dict[str, Any]
MOST_ACTIVE = 1000


def chats_of(job: Job | history.JobSummary, catalog: Catalog) -> list[str]:
    """Return the chats that hear of a job: those stored with it, then those of its `chat` option."""
    return list(dict.fromkeys([*job.chats, *catalog.options(job.skill, job.options).chat]))


def job(row: Job, catalog: Catalog, tr: Translator) -> shapes.Job:
    tr = tr.in_zone(options_of(row, catalog).tz)
    result: shapes.Job = {
        "name": row.name,
        "schedule": row.schedule,
        "tz": tr.tz,
        "skill": row.skill,
        "params": row.params,
        "paused": row.pause_ends(tr.now) is not None,
        "next": None if row.is_removed else tr.iso(next_run(row, catalog, tr.now)),
    }
    if not catalog.find(row.skill):
        result["unbound"] = tr("job.unbound", name=row.name, skill=row.skill)
    return result


def jobs(rows: Sequence[Job], catalog: Catalog, tr: Translator) -> list[shapes.Job]:
    return [job(row, catalog, tr) for row in rows]


def task(row: Task, catalog: Catalog, tr: Translator) -> shapes.Task:
    """Return the JSON of one task. Unlike an entry of a list, it has its questions and its items' steps."""
    [result] = tasks([row], catalog, tr)
    running = [] if row.has_ended else progress.with_status(row.id, ItemStatus.RUNNING, MOST_ACTIVE)
    saved = pipeline_items.with_progress(row.id, MOST_ACTIVE) if row.is_pipeline else []
    if row.is_pipeline or any(item.step for item in running):
        active = {item.id: item for item in [*saved, *running]}
        result["active_items"] = [_active_item(item) for item in active.values()]
    tr = tr.in_zone(options_of(history.jobs_by_id([row.job_id])[row.job_id], catalog).tz)
    if finish := workload.finish_of(row, catalog, tr.now):
        at, earliest, latest = (tr.iso(each, "milliseconds") for each in finish)
        result["forecast"] = {"at": at, "earliest": earliest, "latest": latest}
    if row.is_pipeline:
        result["approvals"] = [approval(each, tr) for each in approvals.of_task(row.id)]
    return result


def checkpoint_name(item: Item) -> str | None:
    """Return the name, or else the number, of the last checkpointed step that an item has got through."""
    return str(item.checkpoint.get("name") or item.checkpoint["step"]) if item.checkpoint else None


def _active_item(item: Item) -> shapes.ActiveItem:
    return {
        "item": printable(item.value) or None,
        "status": item.status,
        "step": item.step,
        "checkpoint": checkpoint_name(item),
        "resource": item.needs or (item.slot_pool or "").partition("@")[0] or None,
        "slot": item.slot,
    }


def tasks(rows: Sequence[Task], catalog: Catalog, tr: Translator) -> list[shapes.Task]:
    """Return the JSON of these tasks, each with the times in its job's zone. It reads the database."""
    owners = history.jobs_by_id(list({row.job_id for row in rows}))
    running = history.running_counts() if any(row.finished_at is None for row in rows) else {}
    zoned = {job_id: tr.in_zone(options_of(owner, catalog).tz) for job_id, owner in owners.items()}
    return [_task(row, owners[row.job_id].name, running.get(row.id, 0), zoned[row.job_id]) for row in rows]


def _task(row: Task, job_name: str, running: int, tr: Translator) -> shapes.Task:
    waiting: shapes.Waiting | None = None
    if row.waiting_why:
        waiting = {"why": row.waiting_why, "until": tr.iso(row.waiting_until, "milliseconds")}
    running = min(running, row.left)  # the two were read a moment apart
    result: shapes.Task = {
        "id": row.label,
        "job": job_name,
        "status": row.status,
        "scheduled_at": tr.iso(row.scheduled_at, "milliseconds"),
        "started_at": tr.iso(row.started_at, "milliseconds"),
        "finished_at": tr.iso(row.finished_at, "milliseconds"),
        "last_heartbeat": tr.iso(row.last_heartbeat, "milliseconds"),
        "batch": row.batch,
        "anomalies": row.anomalies,
        "reason": tr.of(row.reason).rstrip() if row.reason else None,
        "degraded": bool(row.degraded),
        "waiting": waiting,
        "items": {
            "total": row.total,
            "pending": row.left - running,
            "running": running,
            "done": row.done,
            "skipped": row.skipped,
            "failed": row.failed,
            "set_aside": row.set_aside,
        },
    }
    if row.finish_by:
        result["finish_by"] = tr.iso(row.finish_by, "milliseconds")
    if row.more_firings:
        result["firings"] = row.more_firings + 1
        result["last_firing"] = tr.iso(row.last_firing or row.scheduled_at, "milliseconds")
    return result


def approval(row: Approval, tr: Translator) -> shapes.Approval:
    return {
        "number": row.number,
        "item": printable(row.item) or None,
        "text": printable(row.text),
        "state": row.state,
        "who": row.who,
        "asked_at": tr.iso(row.asked_at),
        "expires_at": tr.iso(row.expires_at),
        "decided_by": row.decided_by,
        "decided_at": tr.iso(row.closed_at) if row.decided_by else None,
    }


def explain(
    schedule: Schedule, runs: Sequence[float], warnings: Sequence[Reason], tr: Translator
) -> shapes.Explanation:
    tr = tr.in_zone(schedule.tz)
    return {
        "description": schedule.describe(tr.lang),
        "tz": schedule.tz,
        "next": [tr.iso(at) for at in runs],
        "warnings": [tr.of(warning) for warning in warnings],
    }
