"""Jobs: finding them, and each way in which one changes."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from storage import job_chats
from storage.db import database
from storage.db.signals import announce
from storage.db.table import copy_with, refresh_row, update_row
from storage.models import FormerName, Job

_DEFINITION = {
    "name",
    "kind",
    "origin",
    "schedule",
    "anchor",
    "skill",
    "params",
    "options",
    "chats",
    "mentions",
    "lang",
}


def live() -> list[Job]:
    """Return the jobs that are not removed, oldest first."""
    return list(Job.select().where(Job.key.is_null(False)).order_by(Job.id))


def names() -> list[str]:
    return [job.name for job in Job.select(Job.name).where(Job.key.is_null(False))]


def by_id(job_id: int) -> Job:
    return Job.load(job_id)


def by_name(name: str) -> Job | None:
    """Return the live job of this name, in any letter case. A hot path: every webhook asks."""
    found = database.execute("SELECT id FROM job WHERE key = ?", (name.casefold(),)).fetchone()
    return Job.fetch(found[0]) if found else None


def by_former_name(name: str) -> Job | None:
    """Return the live job that had this name before a rename."""
    former = FormerName.fetch(name.casefold())
    job = Job.fetch(former.job_id) if former else None
    return job if job and not job.is_removed else None


def by_address(name: str) -> Job | None:
    """Return the live job that has this name or else had it, for callers who cannot know of a rename."""
    return by_name(name) or by_former_name(name)


def refresh(job: Job) -> None:
    """Bring a loaded job up to date."""
    refresh_row(job)


def by_ping_key(key: str) -> Job | None:
    return Job.get_or_none((Job.ping_key == key) & Job.key.is_null(False))


def last_removed(name: str) -> Job | None:
    """Return the job of this name that was removed last."""
    query = "SELECT id FROM job WHERE removed_key = ? AND removed_at IS NOT NULL ORDER BY removed_at DESC"
    found = database.execute(f"{query} LIMIT 1", (name.casefold(),)).fetchone()
    return Job.fetch(found[0]) if found else None


def draft(job: Job | None, definition: Mapping[str, Any]) -> Job:
    """Return an unsaved job, to check a definition before it is stored. It starts as a copy of `job`."""
    return copy_with(job, definition) if job else Job(**definition)


def create(name: str, now: float, **definition: Any) -> Job:
    """Store a new job. Its SQL is written out, since a file may declare thousands under one write lock."""
    announce("jobs")
    job = Job(name=name, key=name.casefold(), anchor=now, cursor=now, created_at=now, **definition)
    columns = ", ".join(f'"{column}"' for column in job.__data__)
    values = [Job._meta.fields[column].db_value(value) for column, value in job.__data__.items()]
    insert = f"INSERT INTO job ({columns}) VALUES ({database.marks(values)}) RETURNING id"
    [(job.id,)] = database.execute(insert, values).fetchall()
    job_chats.add(job.id, job.chats, job.options)
    if FormerName.fetch(name.casefold()):  # a renamed job may still publish under this name
        update_row(job, own_output_key=f"{name.casefold()}/{job.id}")
    return job


def rename(job: Job, name: str) -> None:
    """Give a job another name, and remember the one that it had."""
    former = FormerName.insert(key=job.name.casefold(), job_id=job.id)
    former.on_conflict(conflict_target=[FormerName.key], preserve=[FormerName.job_id]).execute()
    _change_and_announce(job, name=name, key=name.casefold(), own_output_key=job.output_key)


def retire_former_names(job: Job) -> None:
    """Stop the job's webhook from answering under its old names.

    The rows stay, with no job, so that `create` can tell that published files may still bear such a name.
    """
    announce("jobs")
    FormerName.update(job_id=0).where(FormerName.job_id == job.id).execute()


def redefine(job: Job, **definition: Any) -> None:
    """Replace some of what defines a job: its schedule, skill, parameters, options or chats."""
    assert definition.keys() <= _DEFINITION, definition.keys()
    _change_and_announce(job, **definition)
    if definition.keys() & {"chats", "options"}:
        job_chats.update(job.reload())


def remove(job: Job, now: float) -> None:
    """Free the job's name. Its row stays, for its history and for `undo`."""
    _change_and_announce(job, key=None, removed_at=now, removed_key=job.name.casefold())


def restore(job: Job) -> None:
    _change_and_announce(job, key=job.name.casefold(), removed_at=None)


def set_pause(job: Job, *, own: float, with_all: float, length: float | None = None) -> None:
    """Store when the job's own pause ends, and when the one from `pause all` does.

    `length` is how long the one that changes is to last, if it was given so.
    """
    _change_and_announce(
        job,
        paused_until=own,
        all_paused_until=with_all,
        paused_for=job.paused_for if own == job.paused_until else length,
        all_paused_for=job.all_paused_for if with_all == job.all_paused_until else length,
    )


def set_hook_secret(job: Job, secret: str) -> None:
    _change_and_announce(job, hook_secret=secret)


def set_ping_key(job: Job, key: str) -> None:
    _change_and_announce(job, ping_key=key)


def mute(job: Job, until: float, length: float | None = None) -> None:
    update_row(job, muted_until=until, muted_for=length)


def pull_back_pauses_and_mutes(now: float) -> None:
    """Count from now each pause or mute of a given length that began while the clock was ahead."""
    for end, length in (
        (Job.paused_until, Job.paused_for),
        (Job.all_paused_until, Job.all_paused_for),
        (Job.muted_until, Job.muted_for),
    ):
        if Job.update({end: length + now}).where(end > length + now).execute():
            announce("jobs")


def set_skips_left(job: Job, count: int) -> None:
    update_row(job, skips_left=count)


def set_output_digest(job: Job, digest: str | None) -> None:
    update_row(job, output_digest=digest)


def set_alerting(job: Job, alerting: bool) -> None:
    update_row(job, alerting=alerting)


def set_mounts(job: Job, mounts: Mapping[str, str]) -> None:
    update_row(job, mounts=dict(mounts))


def set_reading(job: Job, fingerprint: str) -> None:
    """Record how the job's schedule is read, unless the schedule was edited after this row was fetched."""
    query = "UPDATE job SET reading = ? WHERE id = ? AND schedule = ? AND anchor = ?"
    database.execute(query, (fingerprint, job.id, job.schedule, job.anchor))
    job.reading = fingerprint


def set_cursor(job: Job, cursor: float) -> None:
    update_row(job, cursor=cursor)


def cursors(ids: Sequence[int]) -> dict[int, tuple[float, int, int]]:
    """Return the cursor, the ID and the skips left of those jobs that are not removed. A hot path.

    Due times after the cursor have not been accounted for.
    """
    dialect = database.dialect()
    query = (
        f"SELECT {dialect.greatest}(cursor, paused_until, all_paused_until), id, skips_left"
        f" FROM job WHERE id {dialect.in_list} AND key IS NOT NULL"
    )
    return {row[1]: row for row in database.execute(query, (json.dumps(ids),)).fetchall()}


def move_cursors(ids: Sequence[int], to: float, consecutive_skips: int) -> None:
    """Record that these jobs' due times are accounted for up to a time. A hot path."""
    query = f"UPDATE job SET cursor = ?, consecutive_skips = ? WHERE id {database.dialect().in_list}"
    database.execute(query, (to, consecutive_skips, json.dumps(ids)))


def pull_back_cursors(beyond: float, to: float) -> int:
    """Move back the cursors that a wrong clock has left in the future. Returns how many those were."""
    return int(Job.update(cursor=to).where((Job.cursor > beyond) & Job.key.is_null(False)).execute())


def _change_and_announce(job: Job, **values: Any) -> None:
    """Change a job's columns, and signal it to the clock and the webhook route, which keep them in memory."""
    announce("jobs")
    update_row(job, **values)
