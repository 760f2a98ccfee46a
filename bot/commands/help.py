"""`help`: a short page, and the rest verb by verb."""

from bot.commands.context import Context
from bot.commands.parser import Args, bare
from bot.commands.registry import command, commands, spellings
from bot.reply import Reply, Section
from scheduler.reasons import Refusal, did_you_mean


@command("help", who="anyone")
def help_(ctx: Context, args: Args) -> Reply:
    tr = ctx.tr
    if args.words:
        verb = bare(args.words[0]).lstrip("/").casefold()
        row = spellings().get(verb)
        if not row:
            raise Refusal("command.unknown", verb=verb[:40], hint=did_you_mean(verb, spellings()))
        usage, _, rest = tr(row.help).partition("\n")
        return ctx.reply(usage, rest)
    if ctx.role == "anyone":
        return ctx.reply(tr("help.title"), tr("help.for_strangers", sender=ctx.sender))
    verbs = [row.name(tr.lang) for row in commands().values() if row.is_open_to(ctx.role)]
    return ctx.reply(
        tr("help.title"),
        tr("help.page"),
        tr("help.verbs", verbs=sorted(verbs)),
        Section(buttons=[ctx.button(verb) for verb in ("list", "status", "skills")]),
    )
