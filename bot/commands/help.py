"""`help`: a short page, and the rest verb by verb."""

from bot.commands.context import Context
from bot.commands.table import command, commands, spellings
from bot.commands.typed import Args, bare
from bot.reply import Reply, Section
from scheduler.coded import Refusal, did_you_mean


@command("help", "帮助", who="anyone")
def help_(ctx: Context, args: Args) -> Reply:
    words = ctx.words
    if args.words:
        verb = bare(args.words[0]).lstrip("/").casefold()
        if not (row := spellings().get(verb)):
            raise Refusal("command.unknown", verb=verb[:40], hint=did_you_mean(verb, spellings()))
        usage, _, rest = words(row.help).partition("\n")
        return ctx.reply(usage, rest)
    if ctx.role == "anyone":
        return ctx.reply(words("help.title"), words("help.for_strangers", sender=ctx.sender))
    verbs = [row.name(words.lang) for row in commands().values() if row.is_open_to(ctx.role)]
    return ctx.reply(
        words("help.title"),
        words("help.page"),
        words("help.verbs", verbs=sorted(verbs)),
        Section(buttons=[ctx.button(verb) for verb in ("list", "status", "skills")]),
    )
