"""`tasks`, `task` and `logs`."""

from typing import Any

from bot import views
from bot.commands.context import Context
from bot.commands.parser import Args, bare
from bot.commands.registry import command
from bot.locales import Translator, printable
from bot.rendering.tasks import TONES, item_name, task_card, task_line
from bot.reply import Reply, Section, cut
from scheduler.reasons import Refusal
from storage.models import Attempt, Item, Task
from storage.queries import history, progress
from storage.states import ItemStatus

TASKS_A_PAGE = 10
ATTEMPTS_IN_A_CHAT, OUTPUT_IN_A_CHAT = 4, 1500


@command("tasks", "记录", "历史", "history")
def tasks(ctx: Context, args: Args) -> Reply:
    words = ctx.arguments(args, 0, 2)
    named = [] if not words or bare(words[0]).isdecimal() else [ctx.job(words[0], removed_too=True)]
    skip, size = ctx.page(words[len(named) :], TASKS_A_PAGE)
    everyone = ctx.sees_all and not named
    ids = None if everyone else [job.id for job in named or ctx.briefs(removed_too=True)]
    found = history.newest_tasks(ids, size + 1, skip)
    shown, names = found[:size], [job.name for job in named]
    owners = history.jobs_by_id(list({task.job_id for task in shown}))

    def line(task: Task) -> str:
        job = owners[task.job_id]
        text = task_line(task, ctx.tr_for(job), "" if named else job.name)
        why = task.reason and task.status != "succeeded" and ctx.tr.of(task.reason).partition("\n")[0]
        return f"{text}\n  {cut(why, 200)}" if why else text

    worst = [task for task in shown if TONES.get(task.status) == "bad"][:2] or shown[:1]
    return ctx.reply(
        ctx.tr("task.none" if not shown else "task.list_of" if named else "task.list", name=names),
        Section("\n".join(map(line, shown)), [ctx.button("task", task.label) for task in worst]),
        ctx.next_page(skip, size, "tasks", *names) if len(found) > size else None,
        data=views.tasks(shown, ctx.catalog, ctx.tr),
    )


@command("task", "任务", "进度")
def task(ctx: Context, args: Args) -> Reply:
    [word] = ctx.arguments(args, 1, 1)
    found = ctx.task(word, or_job=True)
    return task_card(found, ctx.catalog, ctx.tr_for_task(found))


@command("logs", "日志", "log")
def logs(ctx: Context, args: Args) -> Reply:
    word, *rest = ctx.arguments(args, 1, None)
    found = ctx.task(word, or_job=True)
    tr, most = ctx.tr_for_task(found), 1000 if ctx.json else 50 if ctx.trusted else ATTEMPTS_IN_A_CHAT
    only = _item(found, " ".join(rest)) if rest else None
    running = [item for item in progress.with_status(found.id, ItemStatus.RUNNING) if only in (None, item)][
        : most // 2
    ]
    ended = history.attempts(found.id, only.id if only else None, most - len(running))
    more = len(ended) + len(running) == most
    entries = [_entry(*each, tr) for each in [*ended, *((None, item) for item in running)]]

    def sections(entry: dict[str, Any]) -> list[Section]:
        output = entry["output"] if ctx.trusted else cut(entry["output"], OUTPUT_IN_A_CHAT, keep_end=True)
        return [Section(entry.pop("heading")), Section(output.rstrip(), output=True)]

    return ctx.reply(
        tr("task.logs" if entries else "task.no_logs", task=found.label),
        *(section for entry in entries for section in sections(entry)),
        tr("task.more_logs", task=found.label) if more and not only else None,
        data=entries,
    )


def _item(task: Task, text: str) -> Item:
    """By its number in `task`, or by its name."""
    name = bare(text).removeprefix("#")
    item = history.item_at(task.id, int(name)) if name.isdecimal() and len(name) < 10 else None
    if item := item or next(iter(history.items_called([task.id], name)), None):
        return item
    raise Refusal("task.no_such_item", task=task.label, n=name[:100])


def _entry(attempt: Attempt | None, item: Item | None, tr: Translator) -> dict[str, Any]:
    """With no attempt, the item is running."""
    source = attempt or item
    assert source
    number = source.number if isinstance(source, Attempt) else source.attempt
    reason = tr.of(attempt.reason) if attempt and attempt.reason else None
    outcome = reason.partition("\n")[0] if reason else "" if attempt else tr("status.running")
    name = item_name(item, tr) if item and (item.value or item.stage != "steps") else ""
    started = tr.time(source.started_at or tr.now, seconds=True)
    heading = [name, tr("task.attempt", n=number), started, outcome]
    return {
        "heading": " · ".join(filter(None, heading)),
        "item": printable(item.value) if item and item.value else None,
        "stage": item and item.stage,
        "attempt": number,
        "started_at": tr.iso(source.started_at, "milliseconds"),
        "finished_at": tr.iso(attempt.finished_at, "milliseconds") if attempt else None,
        "reason": reason,
        "output": printable((source.output or "").replace("\r\n", "\n").replace("\r", "\n")),
    }
