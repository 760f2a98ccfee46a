"""`plan`: how long a job's batch will take, and how much of it fits a window."""

from dataclasses import replace

from bot.commands.context import Context
from bot.commands.parser import Args
from bot.commands.registry import command
from bot.reply import Reply
from scheduler import fields
from scheduler.lifecycle import rules, workload
from scheduler.lifecycle.forecast import Speed, Work, forecast
from scheduler.reasons import Refusal
from storage.queries import history

_KEYS: dict[str, fields.Reader[float]] = {
    "avg": fields.positive_duration,
    "count": fields.whole(1),
    "window": fields.positive_duration,
    "concurrency": fields.whole(1),
}


@command("plan", needs_skills=True)
def plan(ctx: Context, args: Args) -> Reply:
    [name] = ctx.arguments(args, 1, 1, keys=list(_KEYS))
    job = ctx.job(name)
    snapshot = ctx.catalog.snapshot(job.skill, job.params, job.options)
    given = {key: fields.at_key(key, _KEYS[key], value) for key, value in args.pairs.items()}
    speed = Speed.given(given["avg"]) if "avg" in given else workload.speed_of(job.id, snapshot)
    if not speed:
        raise Refusal("task.no_history", name=job.name)
    sizes = (task.total - task.skipped for task in history.newest_tasks([job.id], 20))
    count = int(given.get("count") or next(filter(None, sizes), 1))
    room = workload.room_for(snapshot, ctx.catalog, ctx.settings.workers)
    if "concurrency" in given:
        room = replace(room, at_once=int(given["concurrency"]))
    found = forecast(speed, Work(more=count, other_stages=sum(workload.stage_seconds(job.id).values())), room)
    average = found.average
    at_once = max(room.resources[found.limited_by], 1) if found.limited_by else room.at_once
    estimate = rules.time_to_allow(average, count, at_once)
    suggested = rules.suggested_window(estimate)
    window = given.get("window") or max(snapshot.options.window or 0, 0) or snapshot.options.deadline
    window = window or suggested
    fit = rules.items_that_fit(window, average, at_once)
    data = {
        "job": job.name,
        "average_seconds": average,
        "count": count,
        "concurrency": at_once,
        "redundancy": rules.MARGIN,
        "forecast_seconds": found.seconds,
        "forecast_low_seconds": found.low,
        "forecast_high_seconds": found.high,
        "estimate_seconds": estimate,
        "suggested_window_seconds": suggested,
        "window_seconds": window,
        "fit": fit,
    }
    return ctx.reply(
        ctx.tr("task.plan", **data),
        None if "avg" in given else ctx.tr("forecast.range", low=found.low, high=found.high),
        ctx.tr("task.plan_details", **data),
        ctx.tr("task.plan_too_long") if fit < count else None,
        tone="warn" if fit < count else "info",
        data=data,
    )
