"""`explain`: what a schedule means, and when it runs."""

from bot import views
from bot.commands import definitions, job_replies, warnings
from bot.commands.context import Context
from bot.commands.parser import Args, phrase
from bot.commands.registry import command
from bot.reply import Reply
from scheduler import fields
from scheduler.definitions import schedule_of
from scheduler.reasons import Refusal
from scheduler.schedules import parse
from scheduler.schedules.stamps import read_stamp

_KEYS = ("tz", "after", "count", "also")


@command("explain")
def explain(ctx: Context, args: Args) -> Reply:
    text, pairs = phrase(ctx.arguments(args, 1, None, keys=_KEYS)), args.pairs
    definitions.check_stars(ctx, text)
    zones = {key: fields.at_key(key, fields.zone, pairs[key]) for key in ("tz", "also") if key in pairs}
    tz = zones.get("tz") or ctx.catalog.options("").tz
    after = read_stamp(pairs["after"].strip(), tz) if "after" in pairs else ctx.now
    count = fields.at_key("count", fields.whole(1, 1000), pairs.get("count", 5))
    try:
        schedule = parse(text, tz=tz, anchor=after, calendar=ctx.catalog.calendar)
    except Refusal:
        job = ctx.find_job(text)
        if not job:
            raise
        schedule = schedule_of(job, ctx.catalog)
    runs = schedule.upcoming(after, count)
    found = [*schedule.warnings(after), *warnings.about_zone(ctx, schedule, chosen="tz" in pairs)]
    title, *rest = job_replies.explanation(ctx, schedule, runs, found, zones.get("also"))
    data = views.explain(schedule, runs, found, ctx.tr)
    return ctx.reply(title, *rest, tone="warn" if found else "info", data=data)
