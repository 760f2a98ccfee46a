"""Jobs: finding and changing them."""

import json
from collections.abc import Sequence
from typing import Any

from storage.db import database
from storage.db.signals import announce
from storage.models import Job


def live() -> list[Job]:
    return list(Job.select().where(Job.key.is_null(False)).order_by(Job.id))


def names() -> list[str]:
    return [job.name for job in Job.select(Job.name).where(Job.key.is_null(False))]


def by_id(job_id: int) -> Job:
    return Job.load(job_id)


def by_name(name: str) -> Job | None:
    found = database.execute("SELECT id FROM job WHERE key = ?", (name.casefold(),)).fetchone()
    return Job.fetch(found[0]) if found else None


def by_ping_key(key: str) -> Job | None:
    return Job.get_or_none((Job.ping_key == key) & Job.key.is_null(False))


def last_removed(name: str) -> Job | None:
    removed = Job.select(Job.id, Job.name).where(Job.key.is_null()).order_by(Job.removed_at.desc())
    return next((job.reload() for job in removed if job.name.casefold() == name.casefold()), None)


def followers(job: Job) -> list[Job]:
    query = "SELECT id FROM job WHERE follows = ? AND key IS NOT NULL"
    return [by_id(row[0]) for row in database.execute(query, (job.name.casefold(),)).fetchall()]


def create(name: str, now: float, **values: Any) -> Job:
    announce("jobs")
    return Job.create(name=name, key=name.casefold(), anchor=now, cursor=now, created_at=now, **values)


def redefine(job: Job, **values: Any) -> None:
    """Change what the clock and the doors keep in memory, so they must hear of it."""
    announce("jobs")
    job.change(**values)


def cursors(ids: Sequence[int]) -> dict[int, tuple[float, int, int]]:
    """For each job that is not removed: where its due times start to count, its ID, and its unrun firings."""
    latest = f"{database.dialect().greatest}(cursor, paused_until, all_paused_until)"
    query = f"SELECT {latest}, id, unrun FROM job WHERE id {database.dialect().in_list} AND key IS NOT NULL"
    return {row[1]: row for row in database.execute(query, (json.dumps(ids),)).fetchall()}


def move_cursors(ids: Sequence[int], to: float, unrun: int) -> None:
    query = f"UPDATE job SET cursor = ?, unrun = ? WHERE id {database.dialect().in_list}"
    database.execute(query, (to, unrun, json.dumps(ids)))


def pull_back_cursors(beyond: float, to: float) -> int:
    return int(Job.update(cursor=to).where((Job.cursor > beyond) & Job.key.is_null(False)).execute())
