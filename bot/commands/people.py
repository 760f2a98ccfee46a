"""`whoami`, `pair`, `allow` and `deny`."""

import re

from bot.commands.context import Context
from bot.commands.model import refused
from bot.commands.parser import Args, bare
from bot.commands.registry import command
from bot.reply import Reply
from scheduler.reasons import Refusal, make_reason
from storage import people


@command("whoami", "我是谁", who="anyone")
def whoami(ctx: Context, args: Args) -> Reply:
    return ctx.reply(
        ctx.tr("people.you", sender=ctx.sender, role=make_reason(f"people.{ctx.role}")),
        ctx.chat and ctx.tr("people.chat", chat=ctx.chat),
        data={"sender": ctx.sender, "role": ctx.role, "chat": ctx.chat},
    )


@command("pair", "配对", who="anyone", writes=True)
def pair(ctx: Context, args: Args) -> Reply:
    """Whoever has the machine, or its token, gets a code. Whoever types that in a chat becomes an admin."""
    if ctx.trusted and not args.words:
        code = people.new_pairing_code(ctx.now)
        return ctx.reply(ctx.tr("people.code", pairing=code, life=people.CODE_LIFE), data={"code": code})
    typed = "".join(ctx.arguments(args, 1, 2))
    if ctx.trusted:
        raise Refusal("people.pair_in_a_chat")
    if not people.pair(typed, ctx.sender, ctx.now):
        return refused(ctx.tr, make_reason("people.wrong_code"))  # returned, so that the guess stays counted
    ctx.record(None)
    return ctx.reply(ctx.tr("people.paired", sender=ctx.sender), tone="good")


@command("allow", "允许", "授权", who="admin", writes=lambda args: bool(args.words or args.mentions))
def allow(ctx: Context, args: Args) -> Reply:
    admins = people.admins(ctx.settings.admins)
    if not args.words and not args.mentions:
        roles = {grant.subject: grant.role for grant in people.grants()} | dict.fromkeys(admins, "admin")
        lines = [f"{subject} · {ctx.tr(f'people.{role}')}" for subject, role in roles.items()]
        return ctx.reply(
            ctx.tr("people.grants" if roles else "people.no_grants"), "\n".join(lines), data=roles
        )
    subjects = _subjects(ctx, args)
    for subject in subjects:
        if subject not in admins:  # or `allow` would demote them
            people.grant(subject, "member", ctx.sender, ctx.now)
    ctx.record(None, args)
    return ctx.reply(ctx.tr("people.allowed", who=_named(ctx, subjects)), tone="good")


@command("deny", "禁止", "拒绝", who="admin", writes=True)
def deny(ctx: Context, args: Args) -> Reply:
    subjects = _subjects(ctx, args)
    for subject in subjects:
        if subject in ctx.settings.admins:
            raise Refusal("people.admin_by_setting", who=subject)
        if subject == ctx.sender:
            raise Refusal("people.not_yourself")
        people.grant(subject, "denied", ctx.sender, ctx.now)
    ctx.record(None, args)
    return ctx.reply(ctx.tr("people.now_denied", who=_named(ctx, subjects)), tone="good")


def _subjects(ctx: Context, args: Args) -> list[str]:
    """People by a mention or an ID, and this chat by `here`."""
    found = list(args.mentions)
    for word in map(bare, ctx.arguments(args, 0 if found else 1, None)):
        if word.casefold() in ("here", "这里", "本群"):
            found.append(ctx.here())
        elif re.fullmatch(r"[a-z]+:\S+", word):
            found.append(word)
        else:
            raise Refusal("people.who", word=word[:100])
    return found


def _named(ctx: Context, subjects: list[str]) -> list[str]:
    return [ctx.tr("people.everyone_here") if subject == ctx.chat else subject for subject in subjects]
