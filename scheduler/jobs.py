"""Adding, changing, pausing and removing jobs. Call these in a transaction; a Refusal undoes it."""

from collections.abc import Mapping, Sequence
from typing import Any

from scheduler.config import Catalog, check_name
from scheduler.definitions import options_of, schedule_of
from scheduler.lifecycle import control
from scheduler.reasons import Refusal, did_you_mean, make_reason
from scheduler.triggers import firings
from storage import jobs, tasks
from storage.db.table import NEVER
from storage.models import Job, Task

__all__ = [
    "add",
    "edit",
    "find",
    "next_run",
    "options_of",
    "pause",
    "remove",
    "restore",
    "resume",
    "schedule_of",
]


def find(name: str) -> Job:
    if job := jobs.by_name(name):
        return job
    raise Refusal("job.unknown", name=name, hint=did_you_mean(name, jobs.names()))


def next_run(job: Job, catalog: Catalog, now: float) -> float | None:
    """None if it has no times, is paused until further notice, or its schedule can no longer be read."""
    start = max(now, job.cursor, job.pause_ends(now) or 0)
    try:
        return None if start >= NEVER else schedule_of(job, catalog).next(start)
    except Refusal:
        return None


def add(
    catalog: Catalog,
    now: float,
    name: str,
    schedule: str,
    skill: str,
    params: Mapping[str, Any],
    options: Mapping[str, Any],
    *,
    chats: Sequence[str] = (),
    origin: str = "chat",
) -> Job:
    name = check_name(name)
    _check_free(name)
    values = {"schedule": schedule, "skill": skill, "params": dict(params), "options": dict(options)}
    draft = Job(name=name, anchor=now, origin=origin, **values)
    return jobs.create(name, now, chats=list(chats), origin=origin, **values | _checked(draft, catalog))


def edit(job: Job, catalog: Catalog, now: float, **values: Any) -> None:
    """Replace `schedule`, `skill`, `params`, `options` or `chats`. A running task goes on as it began."""
    firings.settle(job, catalog, now)
    if "schedule" in values:
        values.setdefault("anchor", now)
    draft = Job(**job.__data__ | values)
    jobs.redefine(job, **values | _checked(draft, catalog) | {"cursor": max(job.cursor, now)})


def pause(job: Job, catalog: Catalog, now: float, until: float = NEVER, *, with_all: bool = False) -> None:
    firings.settle(job, catalog, now)
    jobs.redefine(job, **{"all_paused_until" if with_all else "paused_until": until})


def resume(job: Job, now: float, *, with_all: bool = False) -> None:
    """`with_all` undoes only what `pause all` did. The pause's end stays stored: it is never caught up."""
    own = job.paused_until if with_all else min(job.paused_until, now)
    jobs.redefine(job, paused_until=own, all_paused_until=min(job.all_paused_until, now))


def remove(job: Job, catalog: Catalog, now: float) -> tuple[int, list[Task]]:
    """Cancels what is queued, and returns how many those were, and the tasks that go on to their end."""
    jobs.redefine(job, key=None, removed_at=now)
    still_open = tasks.open_of(job.id)
    queued = [task for task in still_open if task.status == "queued" or job.skill == "monitor"]
    for task in reversed(queued):
        control.cancel(task, catalog, now, make_reason("reason.job_removed"))
    return len(queued), [task for task in still_open if task not in queued]


def restore(job: Job, now: float) -> None:
    """Take back a removal. The time in between is not caught up."""
    _check_free(job.name)
    _check_chain(job, job.follows, must_exist=False)
    jobs.redefine(job, key=job.name.casefold(), removed_at=None, cursor=max(job.cursor, now))


def _check_free(name: str) -> None:
    if taken := jobs.by_name(name):
        raise Refusal("job.taken", name=taken.name)


def _checked(job: Job, catalog: Catalog) -> dict[str, Any]:
    """Refuse a job that could not run; return the columns that follow from its definition."""
    skill = job.skill
    # A job from the environment may name no skill of ours. It is listed as unbound.
    if job.origin != "env" or skill.casefold() in map(str.casefold, catalog.skills):
        skill = catalog.snapshot(skill, job.params, job.options).skill.name
    leader = schedule_of(job, catalog).follows
    _check_chain(job, leader, must_exist=job.origin == "chat")
    return {"skill": skill, "follows": leader and leader.casefold()}


def _check_chain(job: Job, leader: str | None, *, must_exist: bool) -> None:
    chain = [job.name]
    while leader:
        if leader.casefold() in map(str.casefold, chain):
            raise Refusal("job.cycle", chain=" → ".join([*chain, leader]))
        ahead = find(leader) if must_exist and len(chain) == 1 else jobs.by_name(leader)
        chain.append(leader)
        leader = ahead.follows if ahead else None
