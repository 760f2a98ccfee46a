"""`pause` and `resume`."""

import re

from bot import views
from bot.commands.context import Context
from bot.commands.parser import Args, bare
from bot.commands.registry import command
from bot.rendering.jobs import next_run_lines, state_lines
from bot.reply import Reply, Section
from scheduler import fields, jobs
from storage import task_queue
from storage.states import NEVER

_JOINED = re.compile(r"(.+?)((?:[\d一二两三四五六七八九十半]+(?:个?小时|分钟|天|秒))+)")  # 暂停站会2小时


@command("pause", "暂停", writes=True)
def pause(ctx: Context, args: Args) -> Reply:
    name, *rest = ctx.arguments(args, 1, None)
    if (joined := _JOINED.fullmatch(name)) and not ctx.find_job(name):
        name, rest = joined[1], [joined[2], *rest]
    length = "".join(bare(word) for word in rest if word.casefold() != "for")
    until = ctx.now + fields.some_time(length) if length else NEVER
    with_all = ctx.means_all(name)
    meant = ctx.jobs() if with_all else [ctx.job(name)]
    for job in meant:
        jobs.pause(job, ctx.catalog, ctx.now, until, with_all=with_all)
        ctx.record(job, Args(["all"] * with_all + rest))
    tr = ctx.tr if with_all else ctx.tr_for(meant[0])
    going_on = [] if with_all else [task for task in task_queue.open_of(meant[0].id, 1) if task.started_at]
    data = views.jobs(meant, ctx.catalog, tr)
    target = "all" if with_all else meant[0].name
    return ctx.reply(
        tr("job.paused_all", count=len(meant)) if with_all else tr("job.paused", name=target),
        tr("job.until", at=until) if length else tr("job.until_resumed", name=target),
        *(tr("job.goes_on", task=task.label) for task in going_on),
        Section(buttons=[ctx.button("resume", target), *(ctx.button("cancel", t.label) for t in going_on)]),
        tone="good",
        data=data if with_all else data[0],
    )


@command("resume", "恢复", "继续", "unpause", writes=True)
def resume(ctx: Context, args: Args) -> Reply:
    [name] = ctx.arguments(args, 1, 1)
    if ctx.means_all(name):
        return _resume_all(ctx)
    job = ctx.job(name)
    tr, was_paused = ctx.tr_for(job), job.pause_ends(ctx.now)
    if was_paused:
        jobs.resume(job, ctx.now)
        ctx.record(job)
    return ctx.reply(
        tr("job.resumed" if was_paused else "job.not_paused", name=job.name),
        "\n".join([*next_run_lines(job, ctx.catalog, tr), *state_lines(job, ctx.catalog, tr)]),
        tone="good",
        data=views.job(job, ctx.catalog, tr),
    )


def _resume_all(ctx: Context) -> Reply:
    every = ctx.jobs()
    held = [job for job in every if job.all_paused_until > ctx.now]
    for job in held:
        jobs.resume(job, ctx.now, with_all=True)
        ctx.record(job, "all")
    still = [job.name for job in every if job.pause_ends(ctx.now)]
    return ctx.reply(
        ctx.tr("job.resumed_all", count=sum(not job.pause_ends(ctx.now) for job in held)),
        ctx.tr("job.still_paused", jobs=still[:20]) if still else None,
        tone="good",
        data=views.jobs(every, ctx.catalog, ctx.tr),
    )
