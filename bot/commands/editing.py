"""`add`, `edit`, `remove` and `undo`."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from bot import views
from bot.commands import cards, clashes, permissions
from bot.commands.context import Context
from bot.commands.explain import read_back
from bot.commands.parser import Args, bare, phrase
from bot.commands.registry import command
from bot.rendering.jobs import state_lines
from bot.reply import Reply, Section
from scheduler import fields, jobs
from scheduler.config import MONITOR, Options, check_name
from scheduler.reasons import Refusal
from scheduler.schedules import parse
from storage import dependencies, people
from storage import jobs as stored
from storage.models import Job
from storage.queries import history

UNDO_LIFE = 86400
_HERE = ("here", "这里", "本群")


@command("add", "添加", "新增", "新建", writes=True, needs_skills=True)
def add(ctx: Context, args: Args) -> Reply:
    name, *rest = ctx.arguments(args, 2, None, keys=None)
    name = check_name(bare(name))
    skill = _skill_at_the_end(ctx, rest)
    if skill == MONITOR:
        raise Refusal("job.use_watch")
    if not rest[:-1]:
        raise ctx.usage()
    return _saved(ctx, "job.added", add_job(ctx, name, phrase(rest[:-1]), skill, args.pairs))


def add_job(ctx: Context, name: str, schedule: str, skill: str, pairs: Mapping[str, str]) -> Job:
    permissions.check_skill(ctx, skill)
    permissions.check_room(ctx)
    _check_leader(ctx, schedule)
    params, options = permissions.pairs(ctx, skill, pairs)
    chats = _chats(ctx, [ctx.chat] if ctx.chat else [], options.pop("chat", ""))
    job = jobs.add(ctx.catalog, ctx.now, name, schedule, skill, params, options, chats=chats)
    permissions.check_pace(ctx, job)
    ctx.record(job, Args([schedule, job.skill], dict(pairs)))
    return job


@command("edit", "修改", writes=True, needs_skills=True)
def edit(ctx: Context, args: Args) -> Reply:
    name, *schedule = ctx.arguments(args, 1, None, keys=None)
    if not schedule and not args.pairs:
        raise ctx.usage()
    if not ctx.means_all(name):
        return _saved(ctx, "job.edited", _edit(ctx, ctx.job(name), phrase(schedule), args))
    if schedule or args.pairs.keys() != {"chat"}:
        raise Refusal("job.all_only_chat")
    permissions.check_option(ctx, "chat")
    every = ctx.jobs()
    for job in every:
        _change(ctx, job, {"chats": _chats(ctx, job.chats, args.pairs["chat"])}, args)
    data = views.jobs(every, ctx.catalog, ctx.tr)
    return ctx.reply(ctx.tr("job.edited_all", count=len(every)), tone="good", data=data)


def _edit(ctx: Context, job: Job, schedule: str, args: Args) -> Job:
    # `retries=` with no value takes an option back to its default.
    reset = {key for key, value in args.pairs.items() if not value and key in fields.readers(Options)}
    reset -= job.params.keys() | {"chat"}
    for key in reset:
        permissions.check_option(ctx, key)
    params, options = permissions.pairs(
        ctx, job.skill, {k: v for k, v in args.pairs.items() if k not in reset}
    )
    values: dict[str, Any] = {}
    if "chat" in options:
        values["chats"] = _chats(ctx, job.chats, options.pop("chat"))
    if schedule:
        _check_leader(ctx, schedule)
        values |= {"schedule": schedule, "anchor": ctx.now}
    if params:
        values["params"] = job.params | params
    if options or reset:
        values["options"] = {key: value for key, value in (job.options | options).items() if key not in reset}
    if values.keys() != {"chats"}:
        _require_ours(job)
    _change(ctx, job, values, args)
    if schedule:
        permissions.check_pace(ctx, job)
    return job


@command("remove", "删除", "delete", "rm", writes=True)
def remove(ctx: Context, args: Args) -> Reply:
    [name] = ctx.arguments(args, 1, 1)
    job = ctx.job(name)
    _require_ours(job)
    cancelled, going_on = jobs.remove(job, ctx.catalog, ctx.now)
    ctx.record(job, before={"removed_at": None})
    followers = [each.name for each in dependencies.followers(job) if ctx.sees(each)]
    buttons = [ctx.button("undo", job.name), *(ctx.button("cancel", task.label) for task in going_on[:3])]
    return ctx.reply(
        ctx.tr("job.removed", name=job.name),
        ctx.tr("job.queued_cancelled", count=cancelled) if cancelled else None,
        *(ctx.tr("job.goes_on", task=task.label) for task in going_on[:3]),
        ctx.tr("job.followers_left", jobs=followers) if followers else None,
        Section(ctx.tr("job.can_undo", name=job.name), buttons),
        tone="good",
        data=views.job(job, ctx.catalog, ctx.tr),
    )


@command("undo", "撤销", writes=True, needs_skills=True)
def undo(ctx: Context, args: Args) -> Reply:
    """The last change made from this chat, or the last one to a job from anywhere."""
    named = [ctx.job(word, removed_too=True).id for word in ctx.arguments(args, 0, 1)]
    changes = people.undoable(ctx.now - UNDO_LIFE)
    owners = history.jobs_by_id(list({change.job_id for change in changes if change.job_id}))
    changes = [change for change in changes if change.job_id and ctx.sees(owners[change.job_id])]
    newest = {change.job_id: change for change in reversed(changes)}
    wanted = [each for each in changes if (each.job_id in named if named else each.chat == ctx.chat)]
    if not wanted:
        raise Refusal("job.nothing_to_undo")
    if wanted[0].by_admin and ctx.role != "admin":
        raise Refusal("people.admins_change")
    restored = []
    for change in (each for each in wanted if each.act == wanted[0].act):
        job = owners[change.job_id or 0]
        if change is not newest[job.id]:
            raise Refusal("job.changed_since", name=job.name)
        if "removed_at" in change.before:
            permissions.check_room(ctx)
            jobs.restore(job, ctx.catalog, ctx.now)
        elif job.key:
            _store(ctx, job, change.before)
        else:
            raise Refusal("job.nothing_to_undo")
        change.change(before=None)
        ctx.record(job, change.verb)
        restored.append(job)
    if len(restored) == 1:
        return _saved(ctx, "job.undone", restored[0])
    data = views.jobs(restored, ctx.catalog, ctx.tr)
    return ctx.reply(ctx.tr("job.undone_all", count=len(restored)), tone="good", data=data)


def _skill_at_the_end(ctx: Context, words: list[str]) -> str:
    """A wrong last word may be a misspelt skill, the end of the schedule, or a value without its key."""
    if skill := ctx.catalog.find(bare(words[-1])):
        return skill.name
    for place, word in enumerate(words):
        if skill := ctx.catalog.find(bare(word)):
            stray = " ".join(words[place + 1 :])[:100]
            raise Refusal("job.stray", skill=skill.name, words=stray, key=next(iter(skill.params), "key"))
    try:
        parse(phrase(words), tz=ctx.catalog.tz, anchor=ctx.now, calendar=ctx.catalog.calendar)
    except Refusal:
        return ctx.catalog.skill(bare(words[-1])).name
    raise Refusal("job.no_skill", schedule=phrase(words))


def _check_leader(ctx: Context, schedule: str) -> None:
    """`after JOB` may name only a job that the caller sees."""
    leader = None
    with suppress(Refusal):  # storing the job says what is wrong, in its own zone
        leader = parse(schedule, tz=ctx.catalog.tz, anchor=ctx.now, calendar=ctx.catalog.calendar).follows
    if leader:
        ctx.job(leader)


def _chats(ctx: Context, chats: list[str], typed: str) -> list[str]:
    """`here`, or a chat's ID, adds one. `none` leaves none."""
    if typed.casefold() == "none":
        return []
    for word in fields.several(fields.text)(typed):
        if word.casefold() not in _HERE and ":" not in word.strip(":"):
            raise Refusal("job.not_a_chat", value=word[:100])
        chats = [*chats, ctx.here() if word.casefold() in _HERE else word]
    return list(dict.fromkeys(chats))


def _require_ours(job: Job) -> None:
    if job.origin != "chat":
        raise Refusal(f"job.kept_in_{job.origin}", name=job.name, variable=job.name.upper())


def _change(ctx: Context, job: Job, values: dict[str, Any], args: Args) -> None:
    before = {key: getattr(job, key) for key in values}
    _store(ctx, job, values)
    ctx.record(job, Args(args.words[1:], args.pairs), before)


def _store(ctx: Context, job: Job, values: dict[str, Any]) -> None:
    if values.keys() == {"chats"}:  # any job may have more chats, even one that cannot run
        stored.redefine(job, **values)
    else:
        jobs.edit(job, ctx.catalog, ctx.now, **values)


def _saved(ctx: Context, code: str, job: Job) -> Reply:
    tr, schedule = ctx.tr_for(job), jobs.schedule_of(job, ctx.catalog)
    start = max(ctx.now, job.pause_ends(ctx.now) or 0)
    warnings = clashes.of_job(ctx, job, schedule)
    return ctx.reply(
        tr(code, name=job.name),
        *read_back(ctx, schedule, schedule.upcoming(start, 3), warnings),
        "\n".join([*cards.definition(ctx, job), *state_lines(job, ctx.catalog, tr)]),
        None if ctx.service_is_up else tr("status.start_the_service"),
        Section(buttons=cards.job_buttons(ctx, job)),
        tone="warn" if warnings else "good",
        data=views.job(job, ctx.catalog, tr),
    )
