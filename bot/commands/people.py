"""`whoami`, `pair`, `allow` and `deny`."""

import re
from dataclasses import replace

from bot.commands.context import Context
from bot.commands.model import Outcome, Write, refused
from bot.commands.parser import HERE_WORDS, Args, bare
from bot.commands.registry import command
from bot.reply import Reply
from scheduler.reasons import Refusal, make_reason
from storage import people
from storage.people import Access

MOST_SUBJECTS = 200  # people and chats in one command
_ROLES = {"admin": Access.ADMIN, "管理员": Access.ADMIN, "member": Access.MEMBER, "成员": Access.MEMBER}


@command("whoami", who="anyone")
def whoami(ctx: Context, args: Args) -> Reply:
    [you] = _with_ids([ctx.sender])
    return ctx.reply(
        ctx.tr("people.you", sender=you, role=make_reason(f"people.{ctx.role}")),
        ctx.tr("people.chat", chat=ctx.chat) if ctx.chat else None,
        data={"sender": ctx.sender, "role": ctx.role, "chat": ctx.chat},
    )


@command("pair", who="anyone", writes=True)
def pair(ctx: Context, args: Args) -> Outcome:
    """Give a code to whoever has the machine or its token, and make whoever sends that code an admin."""

    def code_reply(code: str) -> Reply:
        return ctx.reply(ctx.tr("people.code", pairing=code, life=people.CODE_LIFE), data={"code": code})

    if ctx.trusted and not args.words:
        return Write(lambda: people.new_pairing_code(ctx.now), code_reply)
    typed = "".join(ctx.arguments(args, 1, 2))
    if ctx.trusted:
        raise Refusal("people.pair_in_a_chat")

    def change() -> bool:  # a Refusal here would undo the counting of a wrong guess
        is_right = people.pair(typed, ctx.sender, ctx.now)
        if is_right:
            ctx.record(None)
        return is_right

    def reply(is_right: bool) -> Reply:
        if not is_right:
            return refused(ctx.tr, make_reason("people.wrong_code"))
        return ctx.reply(ctx.tr("people.paired", sender=_named(ctx, [ctx.sender])), tone="good")

    return Write(change, reply)


@command("allow", "授权", who="admin", writes=lambda args: bool(args.words or args.mentions))
def allow(ctx: Context, args: Args) -> Outcome:
    if not args.words and not args.mentions:
        return _list_grants(ctx)
    role = _ROLES.get(bare(args.words[-1]).casefold()) if args.words else None
    named = replace(args, words=args.words[:-1]) if role else args
    subjects = _subjects(ctx, named)
    if role is Access.ADMIN and any(bare(word).casefold() in HERE_WORDS for word in named.words):
        raise Refusal("people.chat_as_admin")

    def change() -> None:
        if role:
            _grant(ctx, subjects, role)
        else:  # with no role named, an admin stays one
            admins = people.admins(ctx.settings.admins)
            _grant(ctx, [subject for subject in subjects if subject not in admins], Access.MEMBER)
        ctx.record(None, args)

    code = "people.now_admin" if role is Access.ADMIN else "people.allowed"
    return Write(change, lambda _: ctx.reply(ctx.tr(code, who=_named(ctx, subjects)), tone="good"))


@command("deny", "拒绝", who="admin", writes=True)
def deny(ctx: Context, args: Args) -> Outcome:
    subjects = _subjects(ctx, args)

    def change() -> None:
        _grant(ctx, subjects, Access.DENIED)
        ctx.record(None, args)

    return Write(
        change, lambda _: ctx.reply(ctx.tr("people.now_denied", who=_named(ctx, subjects)), tone="good")
    )


def _grant(ctx: Context, subjects: list[str], role: Access) -> None:
    """Give each subject a role, unless that would leave the chats with no admin."""
    had_admins = bool(people.admins(ctx.settings.admins))
    for subject in subjects:
        if role is not Access.ADMIN and subject in ctx.settings.admins:
            raise Refusal("people.admin_by_setting", who=subject)
        if role is Access.DENIED and subject == ctx.sender:
            raise Refusal("people.not_yourself")
        if subject not in ctx.settings.admins:  # a grant would outlive their removal from the setting
            people.grant(subject, role, ctx.sender, ctx.now)
    if had_admins and not people.admins(ctx.settings.admins):
        raise Refusal("people.last_admin")


def _list_grants(ctx: Context) -> Reply:
    roles = {grant.subject: grant.role.value for grant in people.grants()}
    roles |= dict.fromkeys(people.admins(ctx.settings.admins), Access.ADMIN.value)
    lines = [
        f"{who} · {ctx.tr(f'people.{role}')}"
        for who, role in zip(_with_ids(list(roles)), roles.values(), strict=True)
    ]
    return ctx.reply(ctx.tr("people.grants" if roles else "people.no_grants"), "\n".join(lines), data=roles)


def _subjects(ctx: Context, args: Args) -> list[str]:
    """Return the IDs of the people named by a mention or an ID, and of this chat for `here`."""
    found = list(args.mentions)
    for word in map(bare, ctx.arguments(args, 0 if found else 1, None)):
        if word.casefold() in HERE_WORDS:
            found.append(ctx.here())
        elif re.fullmatch(r"[a-z]+:\S+", word):
            found.append(word)
        else:
            raise Refusal("people.who", word=word[:100])
    if len(found) > MOST_SUBJECTS:
        raise Refusal("people.too_many", limit=MOST_SUBJECTS)
    return found


def _named(ctx: Context, subjects: list[str]) -> list[str]:
    """Return the names of people and chats. Through a bridge, a direct chat may have its person's ID."""
    names = people.names(subjects)
    return [
        ctx.tr("people.everyone_here") if each == ctx.chat != ctx.sender else names.get(each, each)
        for each in subjects
    ]


def _with_ids(subjects: list[str]) -> list[str]:
    """Return names with their IDs, for where someone may need to copy an ID, or to tell namesakes apart."""
    names = people.names(subjects)
    return [f"{names[each]} ({each})" if each in names else each for each in subjects]
