"""What a caller may write into a job or a task, beyond which verbs are open to them."""

from collections.abc import Mapping
from typing import Any

from bot.commands.context import Context
from bot.commands.parser import split_at_keys
from scheduler.config.builtin import chinese_params
from scheduler.config.options import ONLY_FOR_A_RUN
from scheduler.config.untrusted import check_untrusted
from scheduler.reasons import Refusal
from scheduler.schedules import Schedule
from scheduler.schedules.events import job_names
from storage import dependencies, people
from storage.models import Job

MEMBERS_OPTIONS = ("tz", "limit", "notify", "urgent", "on", "owner")
JOBS_A_CHAT = 50
SHORTEST_GAP = 60  # seconds between the runs of a member's job


def read_pairs(
    ctx: Context, skill: str, typed: Mapping[str, str], *, for_a_run: bool = False
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return `key=value` pairs as (parameters, options), if this caller may set them."""
    typed = split_at_keys(typed, chinese_params(ctx.catalog.find(skill)))
    params, options = ctx.catalog.split(skill, typed)
    for key in options:
        check_option(ctx, key)
        if key in ONLY_FOR_A_RUN and not for_a_run:
            raise Refusal("skill.only_for_a_run", key=key)
    if params:
        check_params(ctx, skill, params)
    return params, options


def check_params(ctx: Context, name: str, params: Mapping[str, Any]) -> None:
    """Refuse a member's value that a program would take for code, or for one of its flags."""
    check_skill(ctx, name)
    if ctx.role == "admin":
        return
    skill = ctx.catalog.skill(name)
    for key, value in params.items():
        check_untrusted(skill, key, value)


def check_option(ctx: Context, key: str) -> None:
    if ctx.role != "admin" and key not in MEMBERS_OPTIONS:
        raise Refusal("people.option", key=key, options=MEMBERS_OPTIONS)


def check_skill(ctx: Context, name: str) -> None:
    """Refuse a caller who may not make a job of this skill, or set its parameters."""
    skill = ctx.catalog.skill(name)
    if skill.admin_only and ctx.role != "admin":
        raise Refusal("people.skill", skill=skill.name)
    if skill.name == "shell" and not (ctx.at_the_machine or ctx.settings.allow_shell):
        raise Refusal("people.shell")


def check_may_change(ctx: Context, job: Job) -> None:
    """Refuse a member who would change when or how a job of an admin-only skill runs."""
    if _needs_an_admin(ctx, job):
        raise Refusal("people.admins_job", name=job.name, skill=job.skill)


def check_followers(ctx: Context, leader: Job) -> None:
    """Refuse a member who would decide when an admin-only job runs, through a job that it follows."""
    if ctx.role == "admin":
        return
    waiting, seen = [leader], {leader.id}
    while waiting:
        for follower in dependencies.followers(waiting.pop()):
            if _needs_an_admin(ctx, follower):
                raise Refusal("people.admins_follower", name=leader.name)
            if follower.id not in seen:
                seen.add(follower.id)
                waiting.append(follower)


def may_change_pause(ctx: Context, job: Job) -> bool:
    """Tell whether the caller may end or replace the job's pause.

    A member may pause an admin-only job and resume it again, but an admin's pause of it stands.
    """
    if not _needs_an_admin(ctx, job) or not job.pause_ends(ctx.now):
        return True
    for change in people.changes_of(job.id, 100, verbs=("pause", "undo")):
        if change.verb == "pause" or change.detail in ("pause", "resume"):  # an undo names what it took back
            return not change.by_admin
    return False


def check_pause(ctx: Context, job: Job) -> None:
    if not may_change_pause(ctx, job):
        raise Refusal("people.admins_pause", name=job.name)


def check_job_limit(ctx: Context) -> None:
    """Refuse a member whose chat has all the jobs that it may have."""
    if ctx.role != "admin" and len(ctx.job_summaries()) >= JOBS_A_CHAT:
        raise Refusal("people.too_many_jobs", limit=JOBS_A_CHAT)


def check_schedule(ctx: Context, schedule: Schedule) -> None:
    """Refuse a schedule that follows a job which the caller cannot see, or a member's that is too fast."""
    for name in job_names(schedule.follows, lambda name: ctx.find_job(name) is not None):
        ctx.job(name)
    if ctx.role != "admin":
        gap = schedule.shortest_gap(ctx.now)
        if gap is not None and gap < SHORTEST_GAP:
            raise Refusal("people.too_often")


def shows_values(ctx: Context, job: Job) -> bool:
    """Tell whether a job's parameters may be shown. A shell job's command may hold a password."""
    return job.skill != "shell" or (ctx.direct and ctx.sees_all)


def _needs_an_admin(ctx: Context, job: Job) -> bool:
    skill = ctx.catalog.find(job.skill)
    return ctx.role != "admin" and skill is not None and skill.admin_only
