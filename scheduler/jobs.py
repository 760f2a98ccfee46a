"""Adding, changing, pausing and removing jobs. Call these in a transaction; a Refusal undoes it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from scheduler.config import MONITOR, Catalog, check_name
from scheduler.definitions import schedule_of
from scheduler.lifecycle import checkpoints, delays
from scheduler.lifecycle.cancel import cancel
from scheduler.reasons import Refusal, did_you_mean, make_reason
from scheduler.schedules import Schedule, fingerprint, may_have_been_accepted
from scheduler.triggers import firings, leaders
from storage import jobs, task_queue
from storage.models import Job, Task
from storage.outbox import attachments
from storage.states import NEVER, JobKind, TaskStatus, WaitReason


class Removal(NamedTuple):
    """What became of a removed job's open tasks."""

    cancelled: int  # those that were queued
    still_running: list[Task]


def find(name: str) -> Job:
    """Return the live job of this name, or refuse with the nearest name."""
    if job := jobs.by_name(name):
        return job
    raise Refusal("job.unknown", name=name, hint=did_you_mean(name, jobs.names()))


def next_run(job: Job, catalog: Catalog, now: float) -> float | None:
    """Return the job's next due time. It has none while paused for good, or if its schedule is unreadable."""
    try:
        return next(iter(upcoming(job, catalog, now, 1)), None)
    except Refusal:
        return None


def upcoming(job: Job, catalog: Catalog, now: float, count: int) -> list[float]:
    """Return the job's next due times that will run: after its pause, and after those that it skips."""
    start = max(now, job.cursor, job.pause_ends(now) or 0)
    if start >= NEVER:
        return []
    return schedule_of(job, catalog).upcoming(start, job.skips_left + count)[job.skips_left :]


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
    """Store a new job, unless its name is taken or it could not run."""
    name = check_name(name)
    _check_name_is_free(name)
    definition = {"schedule": schedule, "skill": skill, "params": dict(params), "options": dict(options)}
    draft = jobs.draft(None, {"name": name, "anchor": now, "origin": origin, **definition})
    job = jobs.create(
        name, now, chats=list(chats), origin=origin, **definition | _skill_and_kind(draft, catalog)
    )
    _store_reading_and_leaders(job, catalog)
    leaders.adopt_followers(job, catalog)
    return job


def edit(job: Job, catalog: Catalog, now: float, **definition: Any) -> None:
    """Replace `schedule`, `skill`, `params`, `options` or `chats`. A running task goes on as it began."""
    firings.fire_overdue(job, catalog, now)
    if "schedule" in definition:
        definition.setdefault("anchor", now)
    jobs.redefine(job, **definition | _skill_and_kind(jobs.draft(job, definition), catalog))
    jobs.set_cursor(job, max(job.cursor, now))
    delays.wake_delayed(job)
    if "schedule" in definition:
        _store_reading_and_leaders(job, catalog)


def pause(
    job: Job,
    catalog: Catalog,
    now: float,
    until: float = NEVER,
    *,
    with_all: bool = False,
    length: float | None = None,
) -> None:
    """Keep the job from firing until a time. `with_all` says that `pause all` does this.

    A pause that was given as a `length` keeps it if the clock is set back.
    """
    firings.fire_overdue(job, catalog, now)
    if with_all:
        jobs.set_pause(job, own=job.paused_until, with_all=until, length=length)
    else:
        jobs.set_pause(job, own=until, with_all=job.all_paused_until, length=length)


def resume(job: Job, now: float, *, with_all: bool = False) -> None:
    """End the job's pause, or with `with_all` only the one from `pause all`.

    The end of the pause stays stored, so that the due times inside it are never caught up.
    """
    own = job.paused_until if with_all else min(job.paused_until, now)
    jobs.set_pause(job, own=own, with_all=min(job.all_paused_until, now))


def skip(job: Job, catalog: Catalog, now: float, count: int) -> None:
    """Leave out the job's next `count` due times, in place of any that it was to leave out."""
    firings.fire_overdue(job, catalog, now)
    jobs.set_skips_left(job, count)


def rename(job: Job, catalog: Catalog, name: str) -> None:
    """Give a job another name. All that it has done stays its own, and its followers go on following it."""
    name = check_name(name)
    if name.casefold() != job.key:
        _check_name_is_free(name)
        leaders.check_no_cycle_as(job, name)
    jobs.rename(job, name)
    for follower in leaders.carry_over_name(job):
        jobs.set_reading(follower, fingerprint(schedule_of(follower, catalog)))
    leaders.adopt_followers(job, catalog)


def remove(job: Job, catalog: Catalog, now: float) -> Removal:
    """Remove a job, and cancel its tasks that are queued or wait for people. Running ones go on."""
    jobs.remove(job, now)
    attachments.withdraw_of_job(job.id, now)
    open_tasks = task_queue.open_of(job.id)
    running = [task for task in open_tasks if _is_at_work(task) and not job.is_monitor]
    checkpoints.discard_of_job(job)
    for task in reversed(open_tasks):  # newest first, so that none gets a turn in between
        if task not in running:
            cancel(task, catalog, now, make_reason("reason.job_removed"))
    return Removal(len(open_tasks) - len(running), running)


def _is_at_work(task: Task) -> bool:
    return task.status is not TaskStatus.QUEUED and task.waiting_why is not WaitReason.APPROVAL


def restore(job: Job, catalog: Catalog, now: float) -> None:
    """Take back a removal. The due times in between are not caught up."""
    _check_name_is_free(job.name)
    leaders.check_no_cycle_as(job, job.name)
    jobs.restore(job)
    jobs.set_cursor(job, max(job.cursor, now))
    leaders.adopt_followers(job, catalog)


def _check_name_is_free(name: str) -> None:
    if taken := jobs.by_name(name):
        raise Refusal("job.taken", name=taken.name)


def _skill_and_kind(draft: Job, catalog: Catalog) -> dict[str, Any]:
    """Refuse a job that could not run. Else return its skill, as the catalog spells it, and its kind."""
    skill = draft.skill
    # A job from the environment may name no skill of ours. It is listed as unbound.
    if draft.origin != "env" or catalog.find(skill):
        skill = catalog.snapshot(skill, draft.params, draft.options).skill.name
    schedule = _checked_schedule(draft, catalog)
    if schedule and schedule.on_new_files and (found := catalog.find(skill)):
        found.folder_source()
    return {"skill": skill, "kind": JobKind.MONITOR if skill == MONITOR else JobKind.SKILL}


def _checked_schedule(job: Job, catalog: Catalog) -> Schedule | None:
    """Return the job's schedule, or refuse it.

    A declared job with an unclear phrase gives None instead, because its file may have loaded in an earlier
    release and must still load. The clock alerts that the job does not fire.
    """
    try:
        return schedule_of(job, catalog)
    except Refusal as refusal:
        if job.origin == "chat" or not may_have_been_accepted(refusal):
            raise
        return None


def _store_reading_and_leaders(job: Job, catalog: Catalog) -> None:
    """Store what follows from a new schedule: how it is read, and the jobs that it follows."""
    schedule = _checked_schedule(job, catalog)
    if schedule:
        jobs.set_reading(job, fingerprint(schedule))
    leaders.follow(job, schedule.follows if schedule else (), catalog)
