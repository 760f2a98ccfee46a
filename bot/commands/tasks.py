"""`tasks`, `task` and `logs`."""

from typing import Any

from bot import views
from bot.commands import filters, item_lookup
from bot.commands.context import Context
from bot.commands.filters import Filter, read_filter
from bot.commands.parser import Args, bare
from bot.commands.registry import command
from bot.locales import Translator, printable
from bot.rendering.items import distinct_names, path_in_source
from bot.rendering.tasks import TONES, task_card, task_line
from bot.reply import Reply, Section, cut
from scheduler.config import Skill
from scheduler.reasons import Refusal
from storage.models import Attempt, Item, Job, Task
from storage.queries import history, progress
from storage.states import ItemStatus, Stage, TaskStatus

TASKS_A_PAGE = 10
ATTEMPTS_IN_A_CHAT, OUTPUT_IN_A_CHAT = 4, 1500


@command("tasks", "历史", "history")
def tasks(ctx: Context, args: Args) -> Reply:
    words = ctx.arguments(args, 0, filters.MOST_WORDS)
    named = ctx.find_job(words[0], removed_too=True) if words else None
    wanted = read_filter(ctx, words[1:] if named else words)
    if named and wanted.pieces:
        raise ctx.usage()
    skip, size = ctx.page(wanted.page, TASKS_A_PAGE)
    job_ids = [named.id] if named else _job_ids(ctx, wanted)
    statuses = filters.FAILED if wanted.failed else None
    found = history.newest_tasks(job_ids, size + 1, skip, statuses=statuses, period=wanted.period)
    shown = found[:size]
    owners = history.jobs_by_id(list({task.job_id for task in shown}))
    lines = [_list_entry(ctx, task, owners[task.job_id], with_name=not named) for task in shown]

    typed = [named.name, *wanted.words] if named else wanted.words
    if wanted.words:
        title = ctx.tr(
            "task.tasks_matching" if shown else "task.no_tasks_matching", filter=" ".join(typed)[:100]
        )
    elif not shown:
        title = ctx.tr("task.none")
    else:
        title = ctx.tr("task.list_of" if named else "task.list", name=typed)
    worst = [task for task in shown if TONES.get(task.status) == "bad"][:2] or shown[:1]
    return ctx.reply(
        title,
        Section("\n".join(lines), [ctx.button("task", task.label, about=task.label) for task in worst]),
        ctx.next_page(skip, size, "tasks", *typed) if len(found) > size else None,
        data=views.tasks(shown, ctx.catalog, ctx.tr),
    )


def _job_ids(ctx: Context, wanted: Filter) -> list[int] | None:
    """Return the jobs whose tasks are wanted, or None for all. A piece that fits no name is refused."""
    if ctx.sees_all and not wanted.pieces and not wanted.paused:
        return None
    found = [each for each in ctx.job_summaries(removed_too=True) if wanted.fits_name(each.name)]
    if wanted.pieces and not found:
        ctx.job(" ".join(wanted.pieces))  # refuses, with the nearest name
    return [each.id for each in found if not wanted.paused or each.paused_until > ctx.now]


def _list_entry(ctx: Context, task: Task, job: Job, *, with_name: bool) -> str:
    line = task_line(task, ctx.tr_for(job), job.name if with_name else "")
    if not task.reason or task.status is TaskStatus.SUCCEEDED:
        return line
    reason = ctx.tr.of(task.reason).partition("\n")[0]
    return f"{line}\n  {cut(reason, 200)}"


@command("task", "进度")
def task(ctx: Context, args: Args) -> Reply:
    [word] = ctx.arguments(args, 1, 1)
    found = ctx.task(word, or_job=True)
    return task_card(found, ctx.catalog, ctx.tr_for_task(found), ctx.sees)


@command("logs", "log")
def logs(ctx: Context, args: Args) -> Reply:
    word, *rest = ctx.arguments(args, 1, None)
    found = ctx.task(word, or_job=True)
    tr = ctx.tr_for_task(found)
    most = 50 if ctx.trusted else ATTEMPTS_IN_A_CHAT
    if ctx.json:
        most = 1000
    skill = ctx.skill_of(found)
    only = _item(found, " ".join(rest), skill) if rest else None
    running = [item for item in progress.with_status(found.id, ItemStatus.RUNNING) if only in (None, item)]
    running = running[: most // 2]
    ended = history.attempts(found.id, only.id if only else None, most - len(running))
    names = distinct_names([*(item for _, item in ended if item), *running], tr, skill)
    entries = [_entry(attempt, item, names, tr) for attempt, item in ended]
    entries += [_entry(None, item, names, tr) for item in running]
    sections = []
    for entry in entries:
        output = entry["output"] if ctx.trusted else cut(entry["output"], OUTPUT_IN_A_CHAT, keep_end=True)
        sections += [Section(entry.pop("heading")), Section(output.rstrip(), output=True)]
    return ctx.reply(
        tr("task.logs" if entries else "task.no_logs", task=found.label),
        *sections,
        tr("task.more_logs", task=found.label) if len(entries) == most and not only else None,
        data=entries,
    )


def _item(task: Task, text: str, skill: Skill | None) -> Item:
    """Return the task's item with this failure number, or else with this path in the source or this name."""
    if item := item_lookup.by_number(task.id, text):
        return item
    name = bare(text).removeprefix("#")
    if called := item_lookup.by_name([task.id], name, skill):
        return next((item for item in called if path_in_source(item.value, skill) == name), called[0])
    raise Refusal("task.no_such_item", task=task.label, n=name[:100])


def _entry(
    attempt: Attempt | None, item: Item | None, names: dict[int, str], tr: Translator
) -> dict[str, Any]:
    """Return one attempt as JSON, with a heading. With no stored attempt, it is the item's running one."""
    source = attempt or item
    assert source
    number = source.number if isinstance(source, Attempt) else source.attempt
    reason = tr.of(attempt.reason).rstrip() if attempt and attempt.reason else None
    outcome = (reason or "").partition("\n")[0] if attempt else tr("status.running")
    if attempt and attempt.stopped:
        outcome = tr("task.attempt_stopped")
    name = names[item.id] if item and (item.value or item.stage is not Stage.STEPS) else ""
    started = tr.time(source.started_at or tr.now, seconds=True)
    heading = [name, tr("task.attempt", n=number), started, outcome]
    return {
        "heading": " · ".join(filter(None, heading)),
        "item": printable(item.value) if item and item.value else None,
        "stage": item.stage if item else None,
        "attempt": number,
        "started_at": tr.iso(source.started_at, "milliseconds"),
        "finished_at": tr.iso(attempt.finished_at, "milliseconds") if attempt else None,
        "reason": reason,
        "output": printable((source.output or "").replace("\r\n", "\n").replace("\r", "\n")),
    }
