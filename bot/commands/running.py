"""`run`, `cancel`, `retry` and `ignore`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

from bot import views
from bot.alerts import answers
from bot.commands import permissions
from bot.commands.context import Context
from bot.commands.model import Outcome, Write
from bot.commands.parser import Args
from bot.commands.ranges import Range, pick, read_ranges
from bot.commands.registry import command
from bot.rendering.items import distinct_names
from bot.reply import Reply, Section
from scheduler import fields
from scheduler.lifecycle import delays, one_offs
from scheduler.lifecycle.cancel import cancel as cancel_task
from scheduler.lifecycle.ignore import ignore as ignore_items
from scheduler.lifecycle.retry import retry as retry_task
from scheduler.reasons import Refusal
from scheduler.schedules.zones import local
from scheduler.triggers import backfill, requests
from storage import approvals, jobs, tasks
from storage.models import Item, Job, Task
from storage.queries import history, progress
from storage.states import TaskStatus, WaitReason

_NAMED = 10  # items that an answer names
_COMPARED = 200  # failed items among which it looks for other files of the same name


@command("run", "执行", "立即运行", writes=True, needs_skills=True)
def run(ctx: Context, args: Args) -> Outcome:
    [name] = ctx.arguments(args, 1, 1, keys=None)
    job, pairs, day = job_to_run(ctx, name), dict(args.pairs), None
    has_own_date = "date" in map(str.casefold, ctx.catalog.skill(job.skill).params)
    if "date" in pairs and not has_own_date:
        day = _read_day(ctx, job, pairs.pop("date"))
    params, options = read_run_pairs(ctx, job, pairs)

    def change() -> Task:
        current = ctx.unchanged(job)
        if day:
            task_id = backfill.start_for_day(current, ctx.catalog, ctx.now, day, params, options)
        else:
            task_id = requests.start(current, ctx.catalog, ctx.now, params, options)
        return record_for_task(ctx, job, tasks.get(task_id), args)

    def reply(task: Task) -> Reply:
        tr = ctx.tr_for(job)
        title = "task.queued_behind" if task.waiting_why else "task.queued"
        end = delays.window_end(ctx.catalog.options(job.skill, job.options, options), ctx.catalog, ctx.now)
        lines = [tr("timing.held" if end else title, task=task.label, job=job.name, at=end)]
        if day:
            lines.append(tr("timing.for_day", day=day))
        return task_reply(ctx, task, "\n".join(lines))

    return Write(change, reply)


def job_to_run(ctx: Context, name: str) -> Job:
    """Return the job of this name, unless it has no skill that could run."""
    job = ctx.job(name)
    if job.is_monitor:
        raise Refusal("task.is_a_monitor", name=job.name)
    if not ctx.catalog.find(job.skill):
        raise Refusal("job.unbound", name=job.name, skill=job.skill)
    return job


def read_run_pairs(ctx: Context, job: Job, pairs: Mapping[str, str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the parameters and options that this caller gives to new tasks of a job."""
    if pairs:
        permissions.check_may_change(ctx, job)
    params, options = permissions.read_pairs(ctx, job.skill, pairs, for_a_run=True)
    ctx.catalog.snapshot(job.skill, job.params | params)  # matches its patterns before the lock is taken
    return params, options


def today_for(ctx: Context, job: Job) -> date:
    return local(ctx.now, ctx.tr_for(job).tz).date()


def _read_day(ctx: Context, job: Job, typed: str) -> date:
    from scheduler.schedules.past_days import read_day

    permissions.check_may_change(ctx, job)
    permissions.check_followers(ctx, job)
    return fields.at_key("date", lambda text: read_day(text, today_for(ctx, job)), typed)


@command("cancel", "停止", "stop", writes=True)
def cancel(ctx: Context, args: Args) -> Outcome:
    [word] = ctx.arguments(args, 1, 1)
    found = ctx.task(word, or_job=True)
    job = jobs.by_id(found.job_id)
    if found.has_ended and ctx.find_job(word):
        raise Refusal("job.nothing_running", name=job.name)

    def change() -> Task:
        task = found.reload()
        cancel_task(task, ctx.catalog, ctx.now)
        return record_for_task(ctx, job, task, args)

    def reply(task: Task) -> Reply:
        return task_reply(
            ctx, task, ctx.tr("task.cancelled" if task.has_ended else "task.cancelling", task=task.label)
        )

    return Write(change, reply)


@command("retry", writes=True, needs_skills=True)
def retry(ctx: Context, args: Args) -> Outcome:
    word, *numbers = ctx.arguments(args, 1, None, keys=None)
    found = _task_with_failures(ctx, word)
    job = jobs.by_id(found.job_id)
    if job.is_removed and not found.started_at:
        raise Refusal("task.job_is_gone", name=job.name)
    if args.pairs:
        permissions.check_may_change(ctx, job)
    params, options = permissions.read_pairs(ctx, job.skill, args.pairs, for_a_run=True)
    ranges = read_ranges(found, numbers)
    with suppress(Refusal):  # this only matches its patterns before the lock is taken
        ctx.catalog.snapshot(job.skill, job.params | (found.params or {}) | params)

    def change() -> tuple[Task, list[Item], int]:
        task = found.reload()
        picked = _pick(task, ranges) if ranges else None
        retry_task(task, ctx.catalog, ctx.now, picked, params, options)
        task = record_for_task(ctx, job, task, args)
        return task, picked or [], task.left - len(approvals.waiting(task.id))

    def reply(result: tuple[Task, list[Item], int]) -> Reply:
        task, picked, to_run = result
        code = "task.reopened_items" if to_run > 1 or picked else "task.reopened"
        if task.waiting_why is WaitReason.OVERLAP:
            code = "task.retry_waits"
        return task_reply(ctx, task, ctx.tr(code, task=task.label, count=to_run, job=job.name), picked)

    return Write(change, reply)


@command("ignore", writes=True)
def ignore(ctx: Context, args: Args) -> Outcome:
    word, *numbers = ctx.arguments(args, 1, None)
    found = _task_with_failures(ctx, word)
    job = jobs.by_id(found.job_id)
    ranges, was_removed = read_ranges(found, numbers), job.is_removed

    def change() -> tuple[Task, list[Item]]:
        task = found.reload()
        picked = _pick(task, ranges) if ranges else progress.failed_or_retrying(task.id)
        picked = [item for item in picked if item.is_counted]
        if picked:
            ignore_items(task, ctx.catalog, ctx.now, picked)
        # A one-off that failed or was missed has stayed listed for this moment.
        remaining = progress.has_unignored_failures(task.id, only_counted=True)
        retired = not remaining and one_offs.retire_if_over(ctx.unchanged(job), ctx.catalog, ctx.now)
        if not picked and not retired:
            raise Refusal("task.nothing_to_ignore", task=task.label)
        if retired:
            answers.acknowledge_job(job, ctx.catalog, ctx.sender, ctx.now)
        answers.after_ignore(task, ctx.catalog, ctx.sender, ctx.now)
        return record_for_task(ctx, job, task, args), picked

    def reply(result: tuple[Task, list[Item]]) -> Reply:
        task, picked = result
        code = "task.set_aside" if any(item.fingerprint for item in picked) else "task.ignored"
        title = ctx.tr(code, task=task.label, count=len(picked)) if picked else ""
        retired = ctx.tr("job.one_off_retired", name=job.name) if job.is_removed and not was_removed else ""
        return task_reply(ctx, task, "\n".join(filter(None, [title, retired])), picked)

    return Write(change, reply)


def _task_with_failures(ctx: Context, word: str) -> Task:
    """Return the task with this ID, or a job's current task, passing over records of skipped firings."""
    task = ctx.task(word, or_job=True)
    if task.status is TaskStatus.SKIPPED and ctx.find_job(word):
        newest = history.newest_tasks([task.job_id], 20)
        return next((each for each in newest if each.status is not TaskStatus.SKIPPED), task)
    return task


def _pick(task: Task, ranges: list[Range]) -> list[Item]:
    """Return the failed items whose numbers lie in the ranges."""
    failed = progress.failed_or_retrying(task.id)
    return pick(task, failed, [item.failure_number or 0 for item in failed], ranges)


def record_for_task(ctx: Context, job: Job, task: Task, args: Args) -> Task:
    """Add the command to the audit trail, and return the task as the command has left it."""
    ctx.record(job, Args([task.label, *args.words[1:]], args.pairs))
    return task.reload()


def task_reply(ctx: Context, task: Task, title: str, picked: Sequence[Item] = ()) -> Reply:
    """Return the reply to a command about a task, which names the first of the items that it `picked`."""
    tr = ctx.tr_for_task(task)
    others = progress.failed_or_retrying(task.id, _COMPARED) if picked else []
    by_id = distinct_names([*picked[:_COMPARED], *others], tr, ctx.skill_of(task))
    names = [by_id[item.id] for item in picked[:_NAMED] if item.value]
    if len(picked) > _NAMED:
        names.append("…")
    return ctx.reply(
        title,
        "\n".join(names),
        None if task.has_ended or ctx.service_is_up else tr("task.no_service"),
        Section(buttons=[ctx.button("task", task.label, label="task.progress")]),
        tone="good",
        data=views.task(task, ctx.catalog, tr),
    )
