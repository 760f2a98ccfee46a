"""`status`: what needs a human, what runs, and how the service is."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from bot.commands.context import Context
from bot.commands.parser import Args
from bot.commands.registry import command
from bot.rendering.tasks import task_line
from bot.reply import Reply, Section
from scheduler.reasons import Reason, make_reason
from scheduler.worker import leases
from storage import key_values, outbox
from storage.models import Worker
from storage.queries import history

LISTED = 5
FREE_CALLS = 10_000  # that Feishu's free plan allows in a month


@command("status", "状态")
def status(ctx: Context, args: Args) -> Reply:
    ctx.arguments(args, 0, 0)
    tr, briefs = ctx.tr, {brief.id: brief for brief in ctx.briefs()}
    still_open = [each for each in history.open_tasks() if ctx.sees_all or each.job_id in briefs]
    counts: Counter[str] = Counter()
    for each in still_open:
        counts[each.status] += each.tasks
    going = history.tasks_by_id([each.oldest for each in still_open if each.status != "queued"][:LISTED])
    owners = history.jobs_by_id([task.job_id for task in going])
    ailing = [brief.name for brief in briefs.values() if brief.ailing]
    workers, links = (leases.alive(), link_states(ctx)) if ctx.sees_all else ([], {})
    problems = list(_problems(ctx))
    data: dict[str, Any] = {
        "service": "up" if ctx.service_is_up else "down",
        "tz": ctx.catalog.tz,
        "jobs": len(briefs),
        "paused": sum(brief.paused_until > ctx.now for brief in briefs.values()),
        "ailing": ailing,
        "tasks": {key: counts[key] for key in ("queued", "running", "stuck")},
        "workers": list(map(_worker, workers)),
        "links": {name: link | {"why": link["why"] and tr.of(link["why"])} for name, link in links.items()},
        "problems": [tr.of(problem) for problem in problems],
    }
    trouble = [tr("job.warning", text=problem) for problem in problems]
    trouble += [tr("status.ailing", count=len(ailing), jobs=ailing[:LISTED])] * bool(ailing)
    broken_link = any(link["state"] != "up" for link in links.values())
    return ctx.reply(
        tr("status.up" if ctx.service_is_up else "status.down"),
        Section("\n".join(trouble), [ctx.button("why", name) for name in ailing[:3]]),
        "\n".join(
            [tr("status.counts", **data, **data["tasks"])]
            + [task_line(task, ctx.tr_for(job := owners[task.job_id]), job.name) for task in going]
        ),
        "\n".join(_link_lines(ctx, links)),
        "\n".join(tr("status.worker", **_worker(worker)) for worker in workers[:20]),
        tr("status.now", at=ctx.now),
        Section(buttons=[ctx.button(verb) for verb in ("list", "tasks", "alerts")]),
        tone="bad" if not ctx.service_is_up else "warn" if trouble or broken_link else "good",
        data=data,
    )


def link_states(ctx: Context) -> dict[str, dict[str, Any]]:
    """As the service last stored them."""
    stored, month = key_values.with_prefix("link."), time.strftime("%Y-%m", time.localtime(ctx.now))
    names = [name for name in stored if name in ctx.runtime.channels] if ctx.runtime else list(stored)
    calls = key_values.with_prefix(f"calls.{month}.")
    return {
        name: {"state": stored[name]["state"], "why": stored[name]["why"], "calls": calls.get(name)}
        for name in names
        if ctx.service_is_up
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
    for part, works in ctx.runtime.health().items() if ctx.runtime else ():
        if not works:
            yield make_reason("status.part_down", part=make_reason(f"status.{part}"))
    if ctx.sees_all:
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
