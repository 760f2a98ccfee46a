"""`backfill` and `try`: running a job for other days, and on a few items first."""

from datetime import date

from bot import shapes, views
from bot.commands import permissions
from bot.commands.context import Context
from bot.commands.model import Outcome, Write
from bot.commands.parser import Args, bare, phrase
from bot.commands.registry import command
from bot.commands.running import job_to_run, read_run_pairs, record_for_task, task_reply, today_for
from bot.reply import Reply, Section
from scheduler import fields
from scheduler.reasons import Refusal
from scheduler.triggers import backfill as backfills
from scheduler.triggers import requests
from storage import tasks
from storage.models import Job, Task
from storage.states import Trigger

TRIED = 3  # items, unless a number is given
MOST_TRIED = 100
MEMBERS_BACKFILL = 100  # tasks in one command
_STOP = ("stop", "cancel", "停止", "取消")
_TRIAL_OPTIONS = {"retries": 0, "hold": 0}  # so that its result comes soon


@command("backfill", writes=True, needs_skills=True)
def backfill(ctx: Context, args: Args) -> Outcome:
    from scheduler.schedules.past_days import read_days

    name, *words = ctx.arguments(args, 2, None, keys=None)
    if len(words) == 1 and bare(words[0]).casefold() in _STOP:
        return _stop(ctx, ctx.job(name), args)
    job = job_to_run(ctx, name)
    permissions.check_may_change(ctx, job)
    permissions.check_followers(ctx, job)
    pairs = dict(args.pairs)
    redo = fields.at_key("redo", fields.flag, pairs.pop("redo", "false"))
    params, options = read_run_pairs(ctx, job, pairs)
    days = read_days(phrase(words), today_for(ctx, job))

    def change() -> tuple[backfills.Plan, list[int]]:
        plan = backfills.plan(ctx.unchanged(job), ctx.catalog, ctx.now, days, redo=redo)
        if ctx.role != "admin" and len(plan.to_run) > MEMBERS_BACKFILL:
            raise Refusal("timing.members_backfill", count=len(plan.to_run), limit=MEMBERS_BACKFILL)
        if not plan.to_run:
            return plan, []
        ctx.record(job, Args([str(days.first), str(days.last)], args.pairs))
        return plan, backfills.start(job, ctx.catalog, ctx.now, plan.to_run, params, options)

    return Write(change, lambda result: _started(ctx, job, days.first, days.last, *result))


@command("try", "试运行", writes=True, needs_skills=True)
def try_(ctx: Context, args: Args) -> Outcome:
    name, *number = ctx.arguments(args, 1, 2, keys=None)
    job = job_to_run(ctx, name)
    count = fields.at_key(
        "N", fields.whole(1, MOST_TRIED), bare(number[0]).rstrip("个条") if number else TRIED
    )
    params, options = read_run_pairs(ctx, job, args.pairs)
    if "limit" in options:
        raise ctx.usage()
    options = {**_TRIAL_OPTIONS, **options, "limit": count, "notify": "output"}
    request = requests.TaskRequest(params)

    def change() -> Task:
        [result] = requests.start_all(
            ctx.unchanged(job), ctx.catalog, ctx.now, Trigger.TRIAL, [request], options=options
        )
        if isinstance(result, Refusal):
            raise result
        return record_for_task(ctx, job, tasks.get(result), args)

    def reply(task: Task) -> Reply:
        code = "timing.trying" if ctx.catalog.skill(job.skill).source else "timing.trying_once"
        return task_reply(ctx, task, ctx.tr(code, task=task.label, job=job.name, count=count))

    return Write(change, reply)


def _started(ctx: Context, job: Job, first: date, last: date, plan: backfills.Plan, ids: list[int]) -> Reply:
    tr = ctx.tr_for(job)
    days = str(first) if first == last else tr("timing.days", first=first, last=last)
    lines, buttons = [], []
    if plan.succeeded:
        lines.append(tr("timing.left_out_done", count=plan.succeeded))
    if plan.under_way:
        lines.append(tr("timing.left_out_open", count=plan.under_way))
    if ids:
        lines.append(tr("timing.backfill_goes"))
        buttons.append(ctx.button("tasks", job.name))
        buttons.append(ctx.button("backfill", job.name, tr("timing.stop_word"), label="timing.stop"))
    elif plan.succeeded:
        buttons.append(ctx.button("backfill", job.name, first, last, "redo=true", label="timing.redo"))
    if ids and not ctx.service_is_up:
        lines.append(tr("task.no_service"))
    data: shapes.Backfill = {
        "job": job.name,
        "from": str(first),
        "to": str(last),
        "tasks": views.tasks([tasks.get(task_id) for task_id in ids], ctx.catalog, tr),
        "succeeded_before": plan.succeeded,
        "under_way": plan.under_way,
    }
    title = tr("timing.backfilling" if ids else "timing.no_backfill", job=job.name, days=days, count=len(ids))
    return ctx.reply(title, "\n".join(lines), Section(buttons=buttons), tone="good", data=data)


def _stop(ctx: Context, job: Job, args: Args) -> Outcome:
    def change() -> list[Task]:
        stopped = backfills.stop(job, ctx.catalog, ctx.now)
        if not stopped:
            raise Refusal("timing.not_backfilling", name=job.name)
        ctx.record(job, Args(args.words[1:]))
        return [task.reload() for task in stopped]

    def reply(stopped: list[Task]) -> Reply:
        title = ctx.tr("timing.stopped", job=job.name, count=len(stopped))
        return ctx.reply(title, tone="good", data=views.tasks(stopped, ctx.catalog, ctx.tr))

    return Write(change, reply)
