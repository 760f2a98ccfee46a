"""`plan`: how long a job's batch will take, and how much of it fits a window."""

from bot.commands.context import Context
from bot.commands.parser import Args
from bot.commands.registry import command
from bot.reply import Reply
from scheduler import fields
from scheduler.lifecycle import rules
from scheduler.reasons import Refusal
from scheduler.worker import leases
from storage.queries import history, work

_KEYS: dict[str, fields.Reader[float]] = {
    "avg": fields.some_time,
    "count": fields.whole(1),
    "window": fields.some_time,
    "concurrency": fields.whole(1),
}


@command("plan", needs_skills=True)
def plan(ctx: Context, args: Args) -> Reply:
    [name] = ctx.arguments(args, 1, 1, keys=list(_KEYS))
    job = ctx.job(name)
    snapshot = ctx.catalog.snapshot(job.skill, job.params, job.options)
    given = {key: fields.at_key(key, _KEYS[key], value) for key, value in args.pairs.items()}
    average = given.get("avg") or work.seconds_an_item(job.id)
    if not average:
        raise Refusal("task.no_history", name=job.name)
    sizes = (task.total - task.skipped for task in history.newest_tasks([job.id], 20))
    count = int(given.get("count") or next(filter(None, sizes), 1))
    slots = sum(worker.slots for worker in leases.alive()) or ctx.settings.workers
    at_once = int(given.get("concurrency") or rules.at_once(snapshot, slots))
    estimate = rules.estimate(average, count, at_once)
    window = given.get("window") or max(snapshot.options.window or 0, 0) or snapshot.options.deadline
    data = {
        "job": job.name,
        "average_seconds": average,
        "count": count,
        "concurrency": at_once,
        "redundancy": rules.MARGIN,
        "estimate_seconds": estimate,
        "suggested_window_seconds": rules.suggested_window(estimate),
        "window_seconds": window or rules.suggested_window(estimate),
    }
    data["fit"] = fit = rules.items_that_fit(window or rules.suggested_window(estimate), average, at_once)
    return ctx.reply(
        ctx.tr("task.plan", **data),
        ctx.tr("task.plan_details", **data),
        ctx.tr("task.plan_too_long") if fit < count else None,
        tone="warn" if fit < count else "info",
        data=data,
    )
