"""`pause`, `resume` and `skip`.

`undo` takes back a pause or a resume only if it named several jobs. For one job the opposite verb does, and
`undo` still reaches the edit or the removal before it.
"""

import re
from dataclasses import replace

from bot import views
from bot.commands import job_replies, permissions
from bot.commands.context import Context
from bot.commands.model import Outcome, Write
from bot.commands.parser import OFF_WORDS, Args, bare
from bot.commands.periods import length_of, read_end, split_joined
from bot.commands.registry import command
from bot.commands.selection import Selection, confirmation, select_jobs
from bot.rendering.jobs import next_run_lines, state_lines
from bot.reply import Reply, Section
from scheduler import fields, jobs
from scheduler.definitions import schedule_of
from scheduler.lifecycle import one_offs
from scheduler.reasons import Refusal
from storage import task_queue
from storage.models import Job
from storage.states import NEVER

MOST_SKIPS = 1000


@command("pause", writes=True)
def pause(ctx: Context, args: Args) -> Outcome:
    words = split_joined(ctx, ctx.arguments(args, 1, None))
    selection = select_jobs(ctx, words, lambda rest: read_end(ctx, rest, ctx.catalog.tz))
    tr = ctx.tr if selection.is_all or selection.is_group else ctx.tr_for(selection.jobs[0])
    until = read_end(ctx, selection.rest, tr.tz) if selection.rest else NEVER
    length = length_of(ctx, selection.rest, until)
    changed = _jobs_to_change(ctx, selection)
    if question := confirmation(ctx, selection, args):
        return question

    def change() -> None:
        typed = Args(["all", *selection.rest] if selection.is_all else selection.rest)
        for job in changed:
            before = {"paused_until": job.paused_until} if selection.is_group else None
            jobs.pause(
                ctx.unchanged(job), ctx.catalog, ctx.now, until, with_all=selection.is_all, length=length
            )
            ctx.record(job, typed, before)

    def reply(_: None) -> Reply:
        until_line = tr("job.until", at=until) if until < NEVER else None
        if selection.is_group:
            return job_replies.group_changed(
                ctx, tr("job.paused_all", count=len(changed)), selection, until_line
            )
        data = views.jobs(selection.jobs, ctx.catalog, tr)
        target, title, running = "all", tr("job.paused_all", count=len(changed)), []
        if not selection.is_all:
            [job] = selection.jobs
            target, title = job.name, tr("job.paused", name=job.name)
            running = [task.label for task in task_queue.open_of(job.id, 1) if task.started_at]
        return ctx.reply(
            title,
            until_line or tr("job.until_resumed", name=target),
            *(tr("job.goes_on", task=label) for label in running),
            Section(
                buttons=[ctx.button("resume", target), *(ctx.button("cancel", each) for each in running)]
            ),
            tone="good",
            data=data if selection.is_all else data[0],
        )

    return Write(change, reply)


@command("resume", "继续", "unpause", writes=True)
def resume(ctx: Context, args: Args) -> Outcome:
    def read_nothing(_: list[str]) -> None:
        raise ctx.usage()

    selection = select_jobs(ctx, ctx.arguments(args, 1, None), read_nothing)
    if selection.rest:
        ctx.job(selection.rest[0])  # a misspelt name gets its hint
        raise ctx.usage()
    paused = [job for job in _jobs_to_change(ctx, selection) if job.pause_ends(ctx.now)]
    if selection.is_all:
        paused = [job for job in paused if job.all_paused_until > ctx.now]
    if paused and (question := confirmation(ctx, selection, args)):
        return question

    def change() -> None:
        for job in paused:
            before = {"paused_until": job.paused_until, "all_paused_until": job.all_paused_until}
            jobs.resume(ctx.unchanged(job), ctx.now, with_all=selection.is_all)
            ctx.record(job, "all" if selection.is_all else "", before if selection.is_group else None)

    return Write(change, lambda _: _resumed(ctx, selection, paused))


def _jobs_to_change(ctx: Context, selection: Selection) -> list[Job]:
    """Return the selected jobs. One whose pause only an admin may end is refused, or left out of `all`."""
    if selection.is_all:
        return [job for job in selection.jobs if permissions.may_change_pause(ctx, job)]
    for job in selection.jobs:
        permissions.check_pause(ctx, job)
    return selection.jobs


def _resumed(ctx: Context, selection: Selection, were_paused: list[Job]) -> Reply:
    """Word the reply to `resume`: which jobs run again, and which are still paused or past their time."""
    resumed = [job for job in were_paused if not job.pause_ends(ctx.now)]
    too_late = [job.name for job in resumed if one_offs.is_over(job, ctx.catalog, ctx.now)][:3]
    passed = "\n".join(ctx.tr("job.time_has_passed", name=name) for name in too_late)
    title = ctx.tr("job.resumed_all", count=len(resumed))
    if selection.is_group and resumed:
        return job_replies.group_changed(ctx, title, selection, passed)
    if selection.is_all or selection.is_group:
        still = [job.name for job in selection.jobs if job.pause_ends(ctx.now)]
        return ctx.reply(
            title,
            ctx.tr("job.still_paused", jobs=still[:20]) if still else None,
            passed,
            tone="good",
            data=views.jobs(selection.jobs, ctx.catalog, ctx.tr),
        )
    [job] = selection.jobs
    tr = ctx.tr_for(job)
    lines = "\n".join([*next_run_lines(job, ctx.catalog, tr), *state_lines(job, ctx.catalog, tr)])
    buttons = [ctx.button("run", job.name), ctx.button("remove", job.name)] if too_late else []
    if job.skips_left:
        buttons.append(ctx.button("skip", job.name, 0, label="job.do_not_skip"))
    return ctx.reply(
        tr("job.resumed" if resumed else "job.not_paused", name=job.name),
        Section(passed or lines, buttons),
        tone="warn" if too_late else "good",
        data=views.job(job, ctx.catalog, tr),
    )


@command("skip", writes=True)
def skip(ctx: Context, args: Args) -> Outcome:
    selection = select_jobs(ctx, ctx.arguments(args, 1, None), _read_count).with_all_as_a_group()
    count = _read_count(selection.rest)
    for job in selection.jobs:
        permissions.check_may_change(ctx, job)
    if count:
        timed = [job for job in selection.jobs if _has_due_times(ctx, job)]
        if not timed:
            raise Refusal("job.nothing_to_skip", name=selection.names)
        selection = replace(selection, jobs=timed)
    if question := confirmation(ctx, selection, args):
        return question

    def change() -> None:
        for job in selection.jobs:
            before = {"skips_left": ctx.unchanged(job).skips_left}
            jobs.skip(job, ctx.catalog, ctx.now, count)
            ctx.record(job, str(count), before)

    def reply(_: None) -> Reply:
        if not selection.is_group:
            return _skipping(ctx, selection.jobs[0])
        title = ctx.tr("job.skipping_several", runs=count, count=len(selection.jobs))
        return job_replies.group_changed(ctx, title, selection)

    return Write(change, reply)


def _read_count(words: list[str]) -> int:
    typed = re.sub(r"(次|times?|runs?)$", "", bare("".join(words)).casefold()) if words else "1"
    return 0 if typed in OFF_WORDS else fields.at_key("N", fields.whole(0, MOST_SKIPS), typed[:100])


def _has_due_times(ctx: Context, job: Job) -> bool:
    try:
        return schedule_of(job, ctx.catalog).next(max(ctx.now, job.cursor)) is not None
    except Refusal:
        return False


def _skipping(ctx: Context, job: Job) -> Reply:
    tr = ctx.tr_for(job)
    next_run = "\n".join(next_run_lines(job, ctx.catalog, tr))
    data = views.job(job, ctx.catalog, tr)
    if not job.skips_left:
        return ctx.reply(tr("job.not_skipping", name=job.name), next_run, tone="good", data=data)
    start = max(ctx.now, job.cursor, job.pause_ends(ctx.now) or 0)
    left_out = schedule_of(job, ctx.catalog).upcoming(start, job.skips_left) if start < NEVER else []
    lines = [tr("job.run_at", at=at) for at in left_out[: job_replies.RUNS_SHOWN]]
    if len(left_out) > job_replies.RUNS_SHOWN:
        lines.append("  …")
    undo = ctx.button("skip", job.name, 0, label="job.do_not_skip")
    return ctx.reply(
        tr("job.skipping", name=job.name, runs=job.skips_left),
        "\n".join(lines),
        next_run,
        Section(tr("job.way_back", command=undo.command), [undo]),
        tone="good",
        data=data,
    )
