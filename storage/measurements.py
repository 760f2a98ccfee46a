"""The figures of a job's recent successes, for `unusual`. They outlive their tasks, which may be pruned."""

import json
from enum import StrEnum
from typing import Any

from peewee import BigIntegerField, DoubleField

from storage.db.database import execute
from storage.db.table import Json, Table, boolean_column, optional_enum_column, update_row
from storage.models import Job, Task


class Silence(StrEnum):
    """What became of a long time without new files."""

    REPORTED = "reported"
    NORMAL = "normal"  # someone said so


class Measurement(Table):
    """One successful task that did some work. `scheduler/unusual/samples.py` explains the figures."""

    task_id = BigIntegerField(primary_key=True)
    job_id = BigIntegerField()
    work = BigIntegerField()  # a checksum of the skill and its parameters; only equal ones are compared
    at = DoubleField()
    gap = DoubleField(null=True)
    is_day_off = boolean_column()
    seconds = DoubleField(null=True)
    items = BigIntegerField(null=True)
    bytes_in = BigIntegerField()
    bytes_out = BigIntegerField(null=True)
    findings = Json(null=True)
    is_taught = boolean_column()
    is_yardstick = boolean_column()  # `Sample.in_baseline`
    kept_until = DoubleField()  # even when it is no longer among the recent ones
    reason = Json(null=True)  # why it looked unusual, if it did
    silence = optional_enum_column(Silence)  # that followed it


Measurement.add_index(Measurement.job_id, Measurement.task_id)
_FIGURES = "at, gap, is_day_off, seconds, items, bytes_in, bytes_out, findings, is_taught, is_yardstick"
Figures = tuple[Any, ...]  # those columns, in that order


def get(task_id: int) -> Measurement | None:
    return Measurement.fetch(task_id)


def newest(job_id: int, work: int, before: int, most: int) -> list[tuple[int, Figures]]:
    """Return the IDs and figures of a job's last measured tasks before one, oldest first. A hot path."""
    query = (
        f"SELECT task_id, {_FIGURES} FROM measurement WHERE job_id = ? AND task_id < ? AND work = ?"
        " ORDER BY task_id DESC LIMIT ?"
    )
    rows = execute(query, (job_id, before, work, most)).fetchall()
    return [(row[0], (*row[1:8], json.loads(row[8]) if row[8] else (), *row[9:])) for row in reversed(rows)]


def add(task: Task, work: int, figures: Figures, kept_until: float, reason: dict[str, Any] | None) -> None:
    """Store a task's figures, unless it has succeeded before. A hot path."""
    findings = json.dumps(figures[7]) if figures[7] else None
    stored_reason = json.dumps(reason) if reason else None
    execute(
        f"INSERT INTO measurement (task_id, job_id, work, {_FIGURES}, kept_until, reason)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (task_id) DO NOTHING",
        (task.id, task.job_id, work, *figures[:7], findings, *figures[8:], kept_until, stored_reason),
    )


def forget_before(job_id: int, task_id: int, now: float) -> None:
    """Delete the job's measurements from before a task, but for those that are kept longer. A hot path."""
    query = "DELETE FROM measurement WHERE job_id = ? AND task_id < ? AND kept_until < ?"
    execute(query, (job_id, task_id, now))


def last_unusual(job_id: int) -> Measurement | None:
    looked_unusual = (Measurement.job_id == job_id) & Measurement.reason.is_null(False)
    return Measurement.select().where(looked_unusual).order_by(Measurement.task_id.desc()).get_or_none()


def unusual_since(since: float) -> list[Measurement]:
    """Return the measurements of all jobs that looked unusual and that nobody has called normal."""
    recent = (Measurement.at >= since) & Measurement.reason.is_null(False) & ~Measurement.is_taught
    return list(Measurement.select().where(recent).order_by(Measurement.task_id))


def taught_sizes(job_id: int, after: int) -> list[int]:
    """Return the sizes of output that people have called normal for a job, in tasks after this one."""
    taught = (Measurement.job_id == job_id) & (Measurement.task_id > after) & Measurement.is_taught
    return [each.bytes_out for each in Measurement.select().where(taught) if each.bytes_out is not None]


def last_of_job(job_id: int) -> Measurement | None:
    mine = Measurement.select().where(Measurement.job_id == job_id)
    return mine.order_by(Measurement.task_id.desc()).get_or_none()


def mark_taught(measurement: Measurement, kept_until: float) -> None:
    update_row(measurement, is_taught=True, kept_until=kept_until)


def mark_silence_reported(last: Measurement) -> None:
    update_row(last, "silence IS NULL", silence=Silence.REPORTED)


def mark_silence_normal(last: Measurement, kept_until: float) -> None:
    """Let the silence after this task count as a usual gap, also if it has ended since."""
    update_row(last, "silence IS NOT NULL", silence=Silence.NORMAL)
    later = (Measurement.job_id == last.job_id) & (Measurement.task_id > last.task_id)
    if following := Measurement.select().where(later).order_by(Measurement.task_id).get_or_none():
        update_row(following, gap=following.at - last.at, kept_until=kept_until)


def last_arrival(job_id: int, after: int) -> float | None:
    """Return the due time of the job's last task after this one that had new items, however it ended."""
    had_items = (Task.job_id == job_id) & (Task.id > after) & (Task.total > Task.skipped)
    found = Task.select(Task.scheduled_at).where(had_items).order_by(Task.id.desc()).get_or_none()
    return found.scheduled_at if found else None


def has_idled(job_id: int, after: int, before: int) -> bool:
    """Tell whether a task of the job between these two found no new items."""
    between = (Task.job_id == job_id) & (Task.id > after) & (Task.id < before)
    return bool(Task.select().where(between & Task.listed & (Task.total == Task.skipped)).exists())


def prune() -> None:
    """Forget the measurements of the jobs whose rows are gone."""
    Measurement.delete().where(Measurement.job_id.not_in(Job.select(Job.id))).execute()
