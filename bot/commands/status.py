"""`status`: what needs a human, what runs, and how the service is."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from bot import service_reports
from bot.commands.context import Context
from bot.commands.parser import Args
from bot.commands.registry import command
from bot.rendering import resources
from bot.rendering.items import item_name, with_position
from bot.rendering.tasks import task_line
from bot.reply import Reply, Section, Tone
from scheduler.reasons import Reason, make_reason
from scheduler.worker import leases
from storage import approvals, key_values, outbox
from storage.models import Worker
from storage.queries import history, progress
from storage.states import ItemStatus, TaskStatus

LISTED = 5
FREE_CALLS = 10_000  # that Feishu's free plan allows in a month


@command("status")
def status(ctx: Context, args: Args) -> Reply:
    ctx.arguments(args, 0, 0)
    tr, visible = ctx.tr, {each.id: each for each in ctx.job_summaries()}
    still_open = history.open_tasks(None if ctx.sees_all else visible)
    counts: Counter[TaskStatus] = Counter()
    for each in still_open:
        counts[each.status] += each.tasks
    begun = [each.oldest for each in still_open if each.status is not TaskStatus.QUEUED]
    in_trouble = [each.name for each in visible.values() if each.in_trouble]
    workers, links = (leases.alive(), link_states(ctx)) if ctx.sees_all else ([], {})
    problems = list(_problems(ctx))
    usage = resources.usage(ctx.catalog, tr, ctx.sees)
    if not ctx.sees_all:  # a member is shown only those that this chat's jobs want
        usage = [each for each in usage if resources.tasks_of(each)]
    waiting = approvals.waiting() if ctx.sees_all else approvals.waiting_of_jobs(visible)
    asking = Counter(f"T{each.task_id}" for each in waiting)
    data: dict[str, Any] = {
        "service": "up" if ctx.service_is_up else "down",
        "tz": ctx.catalog.tz,
        "jobs": len(visible),
        "paused": sum(each.paused_until > ctx.now for each in visible.values()),
        "ailing": in_trouble,
        "tasks": {
            each.value: counts[each] for each in (TaskStatus.QUEUED, TaskStatus.RUNNING, TaskStatus.STUCK)
        },
        "workers": list(map(_worker, workers)),
        "links": {
            name: link | {"why": tr.of(link["why"]) if link["why"] else None} for name, link in links.items()
        },
        "resources": usage,
        "approvals": asking.total(),
        "problems": [tr.of(problem) for problem in problems],
    }
    alarms = [tr("job.warning", text=problem) for problem in problems]
    if in_trouble:
        alarms.append(tr("status.ailing", count=len(in_trouble), jobs=in_trouble[:LISTED]))
    tone: Tone = "warn" if alarms or any(link["state"] != "up" for link in links.values()) else "good"
    return ctx.reply(
        tr("status.up" if ctx.service_is_up else "status.down"),
        Section("\n".join(alarms), [ctx.button("why", name, about=name) for name in in_trouble[:3]]),
        "\n".join([tr("status.counts", **data, **data["tasks"]), *_task_lines(ctx, begun[:LISTED])]),
        _approvals_section(ctx, asking) if asking else None,
        *("\n".join(resources.lines(each, tr)) for each in usage[:LISTED]),
        "\n".join(_link_lines(ctx, links)),
        "\n".join(tr("status.worker", **_worker(worker)) for worker in workers[:20]),
        tr("status.now", at=ctx.now),
        Section(buttons=[ctx.button(verb) for verb in ("list", "tasks", "alerts")]),
        tone=tone if ctx.service_is_up else "bad",
        data=data,
    )


def _task_lines(ctx: Context, task_ids: list[int]) -> Iterator[str]:
    tasks = history.tasks_by_id(task_ids)
    owners = history.jobs_by_id([task.job_id for task in tasks])
    for task in tasks:
        job = owners[task.job_id]
        yield task_line(task, ctx.tr_for(job), job.name)
        for item in progress.with_status(task.id, ItemStatus.RUNNING, 2):
            if item.step or item.checkpoint:
                yield "  ▶ " + with_position(
                    item_name(item, ctx.tr, ctx.catalog.find(job.skill)), item, ctx.tr
                )


def _approvals_section(ctx: Context, asking: Counter[str]) -> Section:
    text = ctx.tr("approval.in_status", count=asking.total(), tasks=list(asking)[:LISTED])
    return Section(text, [ctx.button("approve", label="approval.show_them")])


def link_states(ctx: Context) -> dict[str, dict[str, Any]]:
    """Return the state of each chat service's connection, as the service last stored it."""
    if not ctx.service_is_up:
        return {}
    stored = key_values.with_prefix("link.")
    names = [name for name in stored if name in ctx.runtime.channels] if ctx.runtime else list(stored)
    calls = key_values.with_prefix(service_reports.calls_prefix(ctx.now))
    return {
        name: {"state": stored[name]["state"], "why": stored[name]["why"], "calls": calls.get(name)}
        for name in names
    }


def _link_lines(ctx: Context, links: dict[str, dict[str, Any]]) -> Iterator[str]:
    for name, link in links.items():
        state = make_reason(f"status.link_{link['state']}")
        yield ctx.tr("status.link", name=name, state=state, why=link["why"]).strip()
        if link["calls"] is not None:
            yield ctx.tr("status.calls", name=name, calls=link["calls"], free=FREE_CALLS)


def _problems(ctx: Context) -> Iterator[Reason]:
    if not ctx.service_is_up:
        yield make_reason("status.start_the_service")
    else:
        yield from service_reports.part_problems(ctx.runtime.health() if ctx.runtime else {})
    if ctx.sees_all:
        yield from service_reports.env_problems()
        if ctx.problem:
            yield make_reason("job.last_good", why=ctx.problem)
        for target in outbox.failing_targets()[:LISTED]:
            yield make_reason("status.target_failing", name=target.name, why=target.why)


def _worker(worker: Worker) -> dict[str, Any]:
    return {
        "machine": worker.machine.split()[0],
        "pid": worker.pid,
        "role": worker.role,
        "slots": worker.slots,
    }
