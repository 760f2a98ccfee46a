"""`explain`, and the reading back of a schedule that `add`, `edit` and `show` share."""

from collections.abc import Sequence

from bot import views
from bot.commands import clashes
from bot.commands.context import Context
from bot.commands.parser import Args, phrase
from bot.commands.registry import command
from bot.reply import Reply
from scheduler import fields
from scheduler.jobs import schedule_of
from scheduler.reasons import Reason, Refusal
from scheduler.schedules import Schedule, parse
from scheduler.schedules.stamps import read_stamp

_KEYS = ("tz", "after", "count", "also")


@command("explain", "解释")
def explain(ctx: Context, args: Args) -> Reply:
    text, pairs = phrase(ctx.arguments(args, 1, None, keys=_KEYS)), args.pairs
    zones = {key: fields.at_key(key, fields.zone, pairs[key]) for key in ("tz", "also") if key in pairs}
    tz = zones.get("tz") or ctx.catalog.options("").tz
    after = read_stamp(pairs["after"].strip(), tz) if "after" in pairs else ctx.now
    count = fields.at_key("count", fields.whole(1, 1000), pairs.get("count", 5))
    try:
        schedule = parse(text, tz=tz, anchor=after, calendar=ctx.catalog.calendar)
    except Refusal:
        if not (job := ctx.find_job(text)):
            raise
        schedule = schedule_of(job, ctx.catalog)
    runs = schedule.upcoming(after, count)
    warnings = [*schedule.warnings(after), *clashes.zone(ctx, schedule, chosen="tz" in pairs)]
    title, *rest = read_back(ctx, schedule, runs, warnings, zones.get("also"))
    data = views.explain(schedule, runs, warnings, ctx.tr)
    return ctx.reply(title, *rest, tone="warn" if warnings else "info", data=data)


def read_back(
    ctx: Context,
    schedule: Schedule,
    runs: Sequence[float],
    warnings: Sequence[Reason],
    also: str | None = None,
) -> list[str]:
    """Its meaning, its next runs, and warnings. Where its zone is not the server's, times are in both."""
    tr = ctx.tr.in_zone(schedule.tz)
    zones = list(dict.fromkeys([schedule.tz, also or ctx.catalog.tz]))
    sentence = schedule.describe(tr.lang)
    lines = [
        tr("job.cron_line", line=line, tz=tz)
        for tz in zones
        if (line := schedule.cron_line(tz, runs[0] - 1 if runs else ctx.now))
    ]
    lines += [tr("job.next_runs")] * bool(runs)
    for place, at in enumerate(runs):
        first = tr("job.first_run" if place == 0 else "job.run_at", at=at)
        lines.append(" = ".join([first, *(tr.in_zone(tz).time(at) for tz in zones[1:])]))
    return [
        tr("job.in_zone", schedule=sentence, tz=schedule.tz) if schedule.rule else sentence,
        "\n".join(lines),
        "\n".join(tr("job.warning", text=warning) for warning in warnings),
    ]
