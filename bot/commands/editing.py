"""`edit`, `rename` and `remove`."""

from typing import Any

from bot import views
from bot.commands import definitions, job_replies, permissions
from bot.commands.adding import check_name_is_unused
from bot.commands.context import Context
from bot.commands.model import Outcome, Write
from bot.commands.parser import Args, bare, phrase
from bot.commands.registry import command
from bot.commands.selection import confirmation, select_jobs
from bot.reply import Reply, Section
from scheduler import fields, jobs
from scheduler.config import MONITOR, Options, check_name
from scheduler.definitions import schedule_of
from scheduler.reasons import Refusal
from scheduler.schedules import with_time
from storage import dependencies
from storage import jobs as stored
from storage.models import Job
from storage.outbox import subscriptions

Columns = dict[str, Any]
"""New values for some of the columns that define a job."""

_TO = ("to", "为", "成", "叫")


@command("edit", writes=True, needs_skills=True)
def edit(ctx: Context, args: Args) -> Outcome:
    def read_schedule(words: list[str]) -> object:
        return ctx.parse_schedule(phrase(words))

    args = definitions.without_everyone(ctx, args)
    words = ctx.arguments(args, 1, None, keys=None)
    if len(words) == 1 and not args.pairs and not ctx.caller.mentions:
        raise ctx.usage()
    selection = select_jobs(ctx, words, read_schedule)
    if selection.is_all:
        if selection.rest or args.pairs.keys() != {"chat"}:
            raise Refusal("job.all_only_chat")
        permissions.check_option(ctx, "chat")
    schedule = phrase(selection.rest)
    definitions.check_stars(ctx, schedule)
    edits = [(job, _read_edit(ctx, job, schedule, args)) for job in selection.jobs]
    if question := confirmation(ctx, selection, args):
        return question

    def change() -> None:
        for job, columns in edits:
            before = {name: getattr(job, name) for name in columns}
            store_definition(ctx, ctx.unchanged(job), columns)
            ctx.record(job, Args(selection.rest, args.pairs), before)

    def reply(_: None) -> Reply:
        if selection.is_all:
            data = views.jobs(selection.jobs, ctx.catalog, ctx.tr)
            return ctx.reply(ctx.tr("job.edited_all", count=len(edits)), tone="good", data=data)
        if selection.is_group:
            return job_replies.group_changed(ctx, ctx.tr("job.edited_several", count=len(edits)), selection)
        return job_replies.saved(ctx, "job.edited", selection.jobs[0])

    return Write(change, reply)


def check_definition(ctx: Context, job: Job, columns: Columns) -> None:
    """Refuse a change to a job's definition that the caller may not make, or after which it could not run.

    It matches the skill's patterns, so that the same check in the transaction finds the results.
    """
    permissions.check_may_change(ctx, job)
    if columns.keys() == {"chats"}:  # any job may have more chats, even one that cannot run
        return
    definitions.require_chat_origin(job)
    draft = stored.draft(job, columns)
    ctx.catalog.snapshot(draft.skill, draft.params, draft.options)
    schedule = schedule_of(draft, ctx.catalog)
    if "schedule" in columns:
        permissions.check_schedule(ctx, schedule)
    moves_its_runs = any(draft.options.get(key) != job.options.get(key) for key in ("tz", "on"))
    if moves_its_runs or "schedule" in columns or "skill" in columns:
        permissions.check_followers(ctx, job)


def store_definition(ctx: Context, job: Job, columns: Columns) -> None:
    """Store what `check_definition` has passed."""
    if columns.keys() == {"chats"}:
        stored.redefine(job, **columns)
    else:
        jobs.edit(job, ctx.catalog, ctx.now, **columns)


def _read_edit(ctx: Context, job: Job, schedule: str, args: Args) -> Columns:
    """Return the checked columns that an `edit` gives one job."""
    permissions.check_may_change(ctx, job)
    pairs = dict(args.pairs)
    columns = _read_skill(ctx, job, pairs.pop("skill")) if _changes_skill(ctx, job, pairs) else {}
    skill, old_params = columns.get("skill", job.skill), columns.get("params", job.params)

    # `retries=` with no value takes an option back to its default.
    reset = {key for key, value in pairs.items() if not value and key in fields.readers(Options)}
    reset -= old_params.keys() | {"chat"}
    for key in reset:
        permissions.check_option(ctx, key)
        del pairs[key]
    params, options = permissions.read_pairs(ctx, skill, pairs)
    params, mentions = definitions.keep_mentions(ctx, skill, params, args)

    if "chat" in options:
        columns["chats"] = definitions.read_chats(ctx, job.chats, options.pop("chat"))
    if schedule:
        columns |= {"schedule": with_old_days(ctx, job, schedule) or schedule, "anchor": ctx.now}
    if params:
        columns["params"] = old_params | params
    if mentions or (job.mentions and (params or "skill" in columns)):  # a new text brings its own mentions
        columns["mentions"] = mentions or None
    if options or reset:
        columns["options"] = {
            key: value for key, value in (job.options | options).items() if key not in reset
        }
    if not columns:
        raise ctx.usage()
    check_definition(ctx, job, columns)
    return columns


def _changes_skill(ctx: Context, job: Job, pairs: dict[str, str]) -> bool:
    """Tell whether `skill=` names another skill. Where the job's skill has such a parameter, it sets that."""
    current = ctx.catalog.find(job.skill)
    return "skill" in pairs and not (current and "skill" in map(str.casefold, current.params))


def _read_skill(ctx: Context, job: Job, name: str) -> Columns:
    """Return the columns for another skill. The job keeps those of its parameters that the new one has."""
    skill = ctx.catalog.skill(bare(name))
    if job.is_monitor or skill.name == MONITOR:
        raise Refusal("job.monitor_has_no_skill")
    kept = {key: value for key, value in job.params.items() if key in skill.params}
    permissions.check_params(ctx, skill.name, kept)
    return {"skill": skill.name, "params": kept}


def with_old_days(ctx: Context, job: Job, typed: str) -> str | None:
    """Return the job's schedule at another time of day, or None unless only a time was typed."""
    try:
        old = schedule_of(job, ctx.catalog)
    except Refusal:
        return None
    return with_time(old, typed)


@command("rename", "重命名", writes=True)
def rename(ctx: Context, args: Args) -> Outcome:
    word, *between, typed = ctx.arguments(args, 2, 3)
    if between and between[0].casefold() not in _TO:
        raise ctx.usage()
    job, name = ctx.job(word), check_name(bare(typed))
    old_name = job.name
    definitions.require_chat_origin(job)
    permissions.check_may_change(ctx, job)
    check_name_is_unused(name, by=job)

    def change() -> None:
        store_name(ctx, ctx.unchanged(job), name)
        ctx.record(job, f"{old_name} → {name}", {"name": old_name})

    def reply(_: None) -> Reply:
        declared = [each.name for each in dependencies.followers(job) if each.origin != "chat"]
        return ctx.reply(
            ctx.tr("job.renamed", old=old_name, name=name),
            ctx.tr("job.address_stays") if job.hook_secret else None,
            ctx.tr("job.rename_in_file", jobs=declared, name=name) if declared and ctx.sees_all else None,
            Section(ctx.tr("job.can_undo", name=name), [ctx.button("undo", name)]),
            tone="good",
            data=views.job(job, ctx.catalog, ctx.tr),
        )

    return Write(change, reply)


def store_name(ctx: Context, job: Job, name: str) -> None:
    """Rename a job. Others may be waiting to follow the new name, so a member's right to that is checked."""
    followers = len(dependencies.followers(job))
    subscriptions.follow_rename(job.name, name)
    jobs.rename(job, ctx.catalog, name)
    if len(dependencies.followers(job)) > followers:
        permissions.check_followers(ctx, job)


@command("remove", "delete", "rm", writes=True)
def remove(ctx: Context, args: Args) -> Outcome:
    [name] = ctx.arguments(args, 1, 1)
    job = ctx.job(name)
    definitions.require_chat_origin(job)
    permissions.check_may_change(ctx, job)
    permissions.check_followers(ctx, job)

    def change() -> jobs.Removal:
        removal = jobs.remove(ctx.unchanged(job), ctx.catalog, ctx.now)
        ctx.record(job, before={"removed_at": None})
        return removal

    def reply(removal: jobs.Removal) -> Reply:
        followers = [each.name for each in dependencies.followers(job) if ctx.sees(each)]
        running = removal.still_running[:3]
        buttons = [ctx.button("undo", job.name), *(ctx.button("cancel", task.label) for task in running)]
        return ctx.reply(
            ctx.tr("job.removed", name=job.name),
            ctx.tr("job.queued_cancelled", count=removal.cancelled) if removal.cancelled else None,
            *(ctx.tr("job.goes_on", task=task.label) for task in running),
            ctx.tr("job.followers_left", jobs=followers) if followers else None,
            Section(ctx.tr("job.can_undo", name=job.name), buttons),
            tone="good",
            data=views.job(job, ctx.catalog, ctx.tr),
        )

    return Write(change, reply)
