"""Warnings that a schedule alone cannot give: about the server's zone, the skill, and other jobs."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from bot.alerts import targets
from bot.commands.context import Context
from scheduler.config import Catalog
from scheduler.config.steps import unfilled
from scheduler.definitions import schedule_of
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.schedules import Schedule
from scheduler.schedules.rules import Once
from storage.models import Job
from storage.queries import history

_RUNS_COMPARED = 30
_JOBS_COMPARED = 100  # so that `add` stays quick among thousands
_NEIGHBOURS = 10  # on either side, with which `doctor` compares a job
_BATCH_SECONDS = 3600  # how long a batch is taken to last, since it has not run yet
_STAGGER_MINUTES = 15


def about_job(ctx: Context, job: Job, schedule: Schedule) -> list[Reason]:
    """Return all warnings for a job that was just added or changed."""
    found = [*schedule.warnings(ctx.now), *about_zone(ctx, schedule, chosen="tz" in job.options)]
    if skill := ctx.catalog.find(job.skill):
        found += islice(unfilled(skill), 1)
    if not ctx.at_the_machine and reaches_nobody(job, ctx.catalog):  # a terminal is shown every message
        found.append(make_reason("job.reaches_nobody", name=job.name))
    if names := [other.name for other in duplicates_of(ctx, job, schedule)]:
        return [*found, make_reason("job.twins", jobs=names[:5], skill=job.skill)]
    return [*found, *_about_heavy_starts(ctx, job, schedule)]


def reaches_nobody(job: Job, catalog: Catalog) -> bool:
    """Tell whether a job has something to post, as a reminder does, and no chat to post it to."""
    skill = catalog.find(job.skill)
    posts = skill is not None and any(step.kind == "say" for step in skill.every_step)
    return posts and not targets.for_notices(job, catalog)


def about_zone(ctx: Context, schedule: Schedule, *, chosen: bool) -> Iterator[Reason]:
    """Warn if a schedule is in UTC although nobody chose that, and the zone matters to it.

    Someone who writes Chinese hardly means UTC, even where the server's image has set it.
    """
    chosen = chosen or "tz" in ctx.catalog.defaults or ("TZ" in ctx.settings.environ and ctx.tr.lang != "zh")
    if chosen or schedule.tz not in ("UTC", "Etc/UTC"):
        return
    elsewhere = replace(schedule, tz="Asia/Shanghai")
    is_a_clock_time = isinstance(schedule.rule, Once) and schedule.rule.at % 60 == 0
    runs = schedule.upcoming(ctx.now, _RUNS_COMPARED)
    if is_a_clock_time or runs != elsewhere.upcoming(ctx.now, _RUNS_COMPARED):
        yield make_reason("job.utc")


def duplicates_of(ctx: Context, job: Job, schedule: Schedule) -> list[Job]:
    """Return the other jobs that do the same work as this one, at times that overlap its own."""
    work = _work_of(ctx, job)
    if work is None or job.is_monitor:
        return []
    others = _active_others(ctx, job, [job.skill])
    return _overlapping(ctx, job, schedule, [each for each in others if _work_of(ctx, each[0]) == work])


def duplicate_groups(ctx: Context) -> Iterator[list[Job]]:
    """Yield each job that has duplicates, followed by them, unless it is itself an earlier one's duplicate.

    Only jobs with the same work are compared, and among many of those only the ones whose next runs are near.
    """
    by_work: dict[tuple[str, str], list[tuple[Job, Schedule]]] = defaultdict(list)
    for job, schedule in _able_to_fire(ctx, ctx.jobs()):
        if not job.is_monitor and (work := _work_of(ctx, job)) and schedule.next(ctx.now):
            by_work[job.skill, work].append((job, schedule))
    for alike in by_work.values():
        if len(alike) > _NEIGHBOURS + 1:
            alike.sort(key=lambda each: each[1].next(ctx.now) or 0)
        reported: set[int] = set()
        for place, (job, schedule) in enumerate(alike[:_JOBS_COMPARED]):
            if job.id in reported or len(alike) == 1:
                continue
            near = alike[max(place - _NEIGHBOURS, 0) : place] + alike[place + 1 : place + 1 + _NEIGHBOURS]
            if duplicates := _overlapping(ctx, job, schedule, near):
                reported |= {other.id for other in duplicates}
                yield [job, *duplicates]


def _overlapping(ctx: Context, job: Job, schedule: Schedule, others: list[tuple[Job, Schedule]]) -> list[Job]:
    """Return those of the others that fire close to one of this job's next runs."""
    reach = _BATCH_SECONDS if _is_heavy(ctx, job.skill) else 60
    runs = schedule.upcoming(ctx.now, _RUNS_COMPARED)
    return [
        other
        for other, theirs in others
        if any(_fires_between(theirs, at - reach, at + reach) for at in runs)
    ]


def _about_heavy_starts(ctx: Context, job: Job, schedule: Schedule) -> Iterator[Reason]:
    """Warn if other heavy jobs start in the same minute as this one, and suggest a free minute."""
    if not _is_heavy(ctx, job.skill):
        return
    heavy = _active_others(ctx, job, [name for name in ctx.catalog.skills if _is_heavy(ctx, name)])

    def starting_with(at: float) -> list[str]:
        minute = at // 60 * 60
        return [other.name for other, theirs in heavy if _fires_between(theirs, minute - 1e-3, minute + 60)]

    for at in schedule.upcoming(ctx.now, _RUNS_COMPARED):
        if names := starting_with(at):
            delays = range(_STAGGER_MINUTES, 180, _STAGGER_MINUTES)
            free = next((n for n in delays if not starting_with(at + 60 * n)), _STAGGER_MINUTES // 2)
            yield make_reason("job.pile", jobs=names[:5], at=at, minutes=free)
            return


def _active_others(ctx: Context, job: Job, skills: list[str]) -> list[tuple[Job, Schedule]]:
    """Return the newest other jobs of these skills that the caller sees and that can fire."""
    if ctx.sees_all:
        ids = history.newest_job_ids(skills, _JOBS_COMPARED + 1)
    else:
        ids = [each.id for each in ctx.job_summaries() if each.skill in skills]
    others = history.jobs_by_id([each for each in ids if each != job.id][-_JOBS_COMPARED:])
    return list(_able_to_fire(ctx, others.values()))


def _able_to_fire(ctx: Context, jobs: Iterable[Job]) -> Iterator[tuple[Job, Schedule]]:
    for job in jobs:
        with suppress(Refusal):
            if not job.pause_ends(ctx.now):
                yield job, schedule_of(job, ctx.catalog)


def _fires_between(schedule: Schedule, after: float, before: float) -> bool:
    due = schedule.next(after)
    return due is not None and due < before


def _is_heavy(ctx: Context, name: str) -> bool:
    """Tell whether a skill runs a batch or an agent."""
    skill = ctx.catalog.skills.get(name)
    return skill is not None and (bool(skill.source) or any(step.kind == "openclaw" for step in skill.steps))


def _work_of(ctx: Context, job: Job) -> str | None:
    """Return what is equal for two jobs of one skill that do the same work, or None if the job cannot run.

    A reminder or a digest for another chat is other work.
    """
    try:
        snapshot = ctx.catalog.snapshot(job.skill, job.params)
    except Refusal:
        return None
    only_posts = all(step.kind == "say" for step in snapshot.skill.steps)
    return json.dumps([snapshot.params, job.chats if only_posts else None], sort_keys=True, default=str)
