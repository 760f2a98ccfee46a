"""Warnings that a schedule alone cannot give: about the server's zone, the skill, and other jobs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from bot.commands.context import Context
from scheduler.config.steps import unfilled
from scheduler.jobs import schedule_of
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.schedules import Schedule
from scheduler.schedules.rules import Once
from storage.models import Job
from storage.queries import history

_RUNS = 30  # looked at, of each job
_OTHERS = 100  # jobs compared with, so that `add` stays quick among thousands
_BATCH_LASTS = 3600  # as far as we can tell without running it
_STAGGER = 15


def of_job(ctx: Context, job: Job, schedule: Schedule) -> list[Reason]:
    found = [*schedule.warnings(ctx.now), *zone(ctx, schedule, chosen="tz" in job.options)]
    if skill := ctx.catalog.find(job.skill):
        found += islice(unfilled(skill), 1)
    if same := [other.name for other in twins(ctx, job, schedule)]:
        return [*found, make_reason("job.twins", jobs=same[:5], skill=job.skill)]
    return [*found, *_pile(ctx, job, schedule)]


def zone(ctx: Context, schedule: Schedule, *, chosen: bool) -> Iterator[Reason]:
    """Someone who writes Chinese hardly means UTC, even where the server's image has set it."""
    chosen = chosen or "tz" in ctx.catalog.defaults or ("TZ" in ctx.settings.environ and ctx.tr.lang != "zh")
    if schedule.tz in ("UTC", "Etc/UTC") and not chosen:
        elsewhere = replace(schedule, tz="Asia/Shanghai")
        on_the_wall = isinstance(schedule.rule, Once) and schedule.rule.at % 60 == 0
        if on_the_wall or schedule.upcoming(ctx.now, _RUNS) != elsewhere.upcoming(ctx.now, _RUNS):
            yield make_reason("job.utc")


def twins(ctx: Context, job: Job, schedule: Schedule) -> list[Job]:
    """Other jobs that do the same work, at times that overlap this one's."""
    reach = _BATCH_LASTS if _is_heavy(ctx, job.skill) else 60
    runs, mine = schedule.upcoming(ctx.now, _RUNS), _work(ctx, job)
    ids = [brief.id for brief in ctx.briefs() if brief.skill == job.skill and not job.is_monitor]
    return [
        other
        for other, theirs in _others(ctx, job, ids)
        if mine and _work(ctx, other) == mine and any(_fires(theirs, at - reach, at + reach) for at in runs)
    ]


def _pile(ctx: Context, job: Job, schedule: Schedule) -> Iterator[Reason]:
    if not _is_heavy(ctx, job.skill):
        return
    heavy = list(_others(ctx, job, [brief.id for brief in ctx.briefs() if _is_heavy(ctx, brief.skill)]))

    def beside(at: float) -> list[str]:
        return [
            other.name for other, theirs in heavy if _fires(theirs, at // 60 * 60 - 1e-3, at // 60 * 60 + 60)
        ]

    if at := next(filter(beside, schedule.upcoming(ctx.now, _RUNS)), None):
        later = next((n for n in range(_STAGGER, 180, _STAGGER) if not beside(at + 60 * n)), _STAGGER // 2)
        yield make_reason("job.pile", jobs=beside(at)[:5], at=at, minutes=later)


def _others(ctx: Context, job: Job, ids: list[int]) -> Iterator[tuple[Job, Schedule]]:
    for other in history.jobs_by_id([each for each in ids if each != job.id][-_OTHERS:]).values():
        with suppress(Refusal):
            if not other.pause_ends(ctx.now):
                yield other, schedule_of(other, ctx.catalog)


def _fires(schedule: Schedule, after: float, before: float) -> bool:
    return (schedule.next(after) or before) < before


def _is_heavy(ctx: Context, name: str) -> bool:
    skill = ctx.catalog.skills.get(name)
    return bool(skill and (skill.source or any(step.kind == "openclaw" for step in skill.steps)))


def _work(ctx: Context, job: Job) -> object:
    """With the defaults filled in. A reminder or a digest for another chat is other work."""
    with suppress(Refusal):
        snapshot = ctx.catalog.snapshot(job.skill, job.params)
        return snapshot.params, all(step.kind == "say" for step in snapshot.skill.steps) and job.chats
    return None
