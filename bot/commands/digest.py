"""`digest`: the last day, now."""

from bot.alerts.digest import gather, paragraphs
from bot.commands.context import Context
from bot.commands.parser import Args
from bot.commands.registry import command
from bot.reply import Reply

_COUNTS = ("done", "failed", "skipped", "missed", "items", "set_aside")


@command("digest", help="alert.help_digest")
def digest(ctx: Context, args: Args) -> Reply:
    ctx.arguments(args, 0, 0)
    figures, zeros = gather(ctx.jobs(), ctx.now), dict.fromkeys(_COUNTS, 0)
    data = {
        "until": ctx.tr.iso(figures.until),
        "total": zeros | figures.total,
        "jobs": [zeros | row for row in figures.jobs],
        "more_jobs": figures.more,
        "open": [{"job": job, "alert": f"A{n}", "since": ctx.tr.iso(at)} for job, n, at in figures.open],
        "paused": figures.paused,
        "watching": [{"job": note["title"], "text": ctx.tr.of(note["why"])} for note in figures.watching],
    }
    return ctx.reply(
        ctx.tr("alert.digest"),
        *paragraphs(figures, ctx.tr),
        tone="warn" if figures.open else "info",
        data=data,
    )
