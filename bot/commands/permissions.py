"""What a caller may write into a job or a task, beyond which verbs are open to them."""

from collections.abc import Mapping
from typing import Any

from bot.commands.context import Context
from scheduler.config.options import ONLY_FOR_A_RUN
from scheduler.jobs import schedule_of
from scheduler.reasons import Refusal
from storage.models import Job

MEMBERS_OPTIONS = ("tz", "limit", "notify", "urgent", "on")
JOBS_A_CHAT = 50
SHORTEST_GAP = 60


def pairs(
    ctx: Context, skill: str, typed: Mapping[str, str], *, for_a_run: bool = False
) -> tuple[dict[str, Any], dict[str, Any]]:
    """`key=value` pairs as parameters and options, if this caller may set them."""
    params, options = ctx.catalog.split(skill, typed)
    for key in options:
        check_option(ctx, key)
        if key in ONLY_FOR_A_RUN and not for_a_run:
            raise Refusal("skill.only_for_a_run", key=key)
    if params:
        check_skill(ctx, skill)
        found = ctx.catalog.skill(skill)
        for key, value in params.items():
            if ctx.role != "admin" and key in found.params_in_code:
                raise Refusal("skill.param_in_code", skill=found.name, key=key)
            # A program would take it for one of its own flags.
            if ctx.role != "admin" and str(value)[:1] == "-" and not (found.builtin or found.restricts(key)):
                raise Refusal("people.dash", key=key)
    return params, options


def check_option(ctx: Context, key: str) -> None:
    if ctx.role != "admin" and key not in MEMBERS_OPTIONS:
        raise Refusal("people.option", key=key, options=MEMBERS_OPTIONS)


def check_skill(ctx: Context, name: str) -> None:
    """For whoever makes a job of this skill, or sets its parameters."""
    skill = ctx.catalog.skill(name)
    if skill.admin_only and ctx.role != "admin":
        raise Refusal("people.skill", skill=skill.name)
    if skill.name == "shell" and not (ctx.at_the_machine or ctx.settings.allow_shell):
        raise Refusal("people.shell")


def check_room(ctx: Context) -> None:
    if ctx.role != "admin" and len(ctx.briefs()) >= JOBS_A_CHAT:
        raise Refusal("people.too_many_jobs", limit=JOBS_A_CHAT)


def check_pace(ctx: Context, job: Job) -> None:
    gap = schedule_of(job, ctx.catalog).shortest_gap(ctx.now)
    if ctx.role != "admin" and gap is not None and gap < SHORTEST_GAP:
        raise Refusal("people.too_often")


def shows_values(ctx: Context, job: Job) -> bool:
    """A shell job's command may hold a password, so no group and no member reads it."""
    return job.skill != "shell" or (ctx.direct and ctx.sees_all)
