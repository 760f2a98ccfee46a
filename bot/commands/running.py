"""`run`, `cancel`, `retry` and `ignore`."""

import re
from collections.abc import Sequence

from bot import views
from bot.alerts.answers import after_ignore
from bot.commands import permissions
from bot.commands.context import Context
from bot.commands.parser import Args, bare
from bot.commands.registry import command
from bot.rendering.tasks import item_name
from bot.reply import Reply, Section
from scheduler.lifecycle.cancel import cancel as cancel_task
from scheduler.lifecycle.ignore import ignore as ignore_task
from scheduler.lifecycle.retry import retry as retry_task
from scheduler.reasons import Refusal
from scheduler.triggers import requests
from storage import jobs, tasks
from storage.models import Item, Task
from storage.queries import progress

_NAMED = 10  # items that an answer names


@command("run", "运行", "执行", "立即运行", writes=True, needs_skills=True)
def run(ctx: Context, args: Args) -> Reply:
    [name] = ctx.arguments(args, 1, 1, keys=None)
    job = ctx.job(name)
    if job.is_monitor:
        raise Refusal("task.is_a_monitor", name=job.name)
    if not ctx.catalog.find(job.skill):
        raise Refusal("job.unbound", name=job.name, skill=job.skill)
    params, options = permissions.pairs(ctx, job.skill, args.pairs, for_a_run=True)
    task = tasks.get(requests.start(job, ctx.catalog, ctx.now, params, options))
    title = "task.queued_behind" if task.waiting_why else "task.queued"
    return _done(ctx, task, args, ctx.tr(title, task=task.label, job=job.name))


@command("cancel", "取消", "停止", "stop", writes=True)
def cancel(ctx: Context, args: Args) -> Reply:
    [word] = ctx.arguments(args, 1, 1)
    task = ctx.task(word)
    cancel_task(task, ctx.catalog, ctx.now)
    return _done(
        ctx,
        task,
        args,
        ctx.tr("task.cancelled" if task.finished_at else "task.cancelling", task=task.label),
    )


@command("retry", "重试", writes=True, needs_skills=True)
def retry(ctx: Context, args: Args) -> Reply:
    word, *places = ctx.arguments(args, 1, None, keys=None)
    task = ctx.task(word)
    job = jobs.by_id(task.job_id)
    if job.key is None and not task.started_at:
        raise Refusal("task.job_is_gone", name=job.name)
    params, options = permissions.pairs(ctx, job.skill, args.pairs, for_a_run=True)
    picked = _picked(task, places)
    left = retry_task(task, ctx.catalog, ctx.now, picked, params, options)
    title = ctx.tr(
        "task.reopened_items" if left > 1 or picked else "task.reopened", task=task.label, count=left
    )
    return _done(ctx, task, args, title, picked or ())


@command("ignore", "忽略", writes=True)
def ignore(ctx: Context, args: Args) -> Reply:
    word, *places = ctx.arguments(args, 1, None)
    task = ctx.task(word)
    picked = _picked(task, places) or progress.failed_or_retrying(task.id)
    count = ignore_task(task, ctx.catalog, ctx.now, picked)
    after_ignore(task, ctx.catalog, ctx.sender, ctx.now)
    code = "task.set_aside" if any(item.fingerprint for item in picked) else "task.ignored"
    return _done(ctx, task, args, ctx.tr(code, task=task.label, count=count), picked)


def _picked(task: Task, words: Sequence[str]) -> list[Item] | None:
    """By the numbers that `task` gives: `1 3`, `1,3` or `1-3`."""
    if not words:
        return None
    troubled = {item.failure_number: item for item in progress.failed_or_retrying(task.id)}
    picked: dict[int | None, Item] = {}
    for word in re.findall(r"[^\s,、]+", " ".join(words)):
        span = re.fullmatch(r"#?([0-9]{1,9})(?:[-~]([0-9]{1,9}))?", bare(word))
        found = {
            n: item
            for n, item in troubled.items()
            if span and int(span[1]) <= (n or 0) <= int(span[2] or span[1])
        }
        if not found:
            raise Refusal("task.no_such_item", task=task.label, n=word[:30])
        picked |= found
    return list(picked.values())


def _done(ctx: Context, task: Task, args: Args, title: str, picked: Sequence[Item] = ()) -> Reply:
    task, job = task.reload(), jobs.by_id(task.job_id)
    tr, is_open = ctx.tr_for(job), task.finished_at is None
    ctx.record(job, Args([task.label, *args.words[1:]], args.pairs))
    names = [item_name(item, tr) for item in picked[:_NAMED] if item.value]
    return ctx.reply(
        title,
        "\n".join(names + ["…"] * (len(picked) > _NAMED)),
        tr("task.no_service") if is_open and not ctx.service_is_up else None,
        Section(buttons=[ctx.button("task", task.label, label="task.progress")]),
        tone="good",
        data=views.task(task, ctx.catalog, tr),
    )
