"""`plan`: how long a job's batch will take, and how much of it fits a window."""

from bot.commands.context import Context
from bot.commands.table import command
from bot.commands.typed import Args
from bot.reply import Reply
from scheduler import fields
from scheduler.coded import Refusal
from scheduler.pipeline import leases, rules
from storage import history, tasks

_KEYS: dict[str, fields.Reader[float]] = {
    "avg": fields.some_time,
    "count": fields.whole(1),
    "window": fields.some_time,
    "concurrency": fields.whole(1),
}


@command("plan", "估算", needs_skills=True)
def plan(ctx: Context, args: Args) -> Reply:
    [name] = ctx.words_of(args, 1, 1, keys=list(_KEYS))
    job = ctx.job(name)
    recipe = ctx.catalog.recipe(job.skill, job.params, job.options)
    given = {key: fields.at_key(key, _KEYS[key], value) for key, value in args.pairs.items()}
    if not (average := given.get("avg") or tasks.seconds_an_item(job.id)):
        raise Refusal("task.no_history", name=job.name)
    sizes = (task.total - task.skipped for task in history.newest_tasks([job.id], 20))
    count = int(given.get("count") or next(filter(None, sizes), 1))
    slots = sum(worker.slots for worker in leases.alive()) or ctx.settings.workers
    at_once = int(given.get("concurrency") or rules.at_once(recipe, slots))
    estimate = rules.estimate(average, count, at_once)
    window = given.get("window") or max(recipe.options.window or 0, 0) or recipe.options.deadline
    data = {
        "job": job.name,
        "average_seconds": average,
        "count": count,
        "concurrency": at_once,
        "redundancy": rules.REDUNDANCY,
        "estimate_seconds": estimate,
        "suggested_window_seconds": rules.suggested_window(estimate),
        "window_seconds": window or rules.suggested_window(estimate),
    }
    data["fit"] = fit = rules.items_that_fit(window or rules.suggested_window(estimate), average, at_once)
    return ctx.reply(
        ctx.words("task.plan", **data),
        ctx.words("task.plan_details", **data),
        ctx.words("task.plan_too_long") if fit < count else None,
        tone="warn" if fit < count else "info",
        data=data,
    )
