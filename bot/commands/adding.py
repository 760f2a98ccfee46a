"""`add`, and the form that it gives when nothing follows it."""

import re
from collections.abc import Callable
from dataclasses import replace

from bot.commands import definitions, job_replies, permissions
from bot.commands.context import Context
from bot.commands.listing import skill_entry, usable_skills
from bot.commands.model import Outcome, Write
from bot.commands.parser import Args, bare, phrase
from bot.commands.registry import command
from bot.reply import Field, Form, Reply
from scheduler import jobs
from scheduler.config import MONITOR, check_name
from scheduler.reasons import Refusal
from storage import jobs as stored
from storage.models import Job

FORM_SKILLS, FORM_PARAMS = 30, 12  # the most that a form offers
_FINISH_BY = re.compile("前(完成|跑完|做完)$|^(finish|done) by ")


@command("add", "新增", "新建", writes=True, needs_skills=True)
def add(ctx: Context, args: Args) -> Outcome:
    if ctx.chat and not ctx.trusted and not (args.words or args.pairs):
        return _form(ctx)
    args = definitions.without_everyone(ctx, args)
    name, *rest = ctx.arguments(args, 2, None, keys=None)
    name = check_name(bare(name))
    definitions.check_stars(ctx, phrase(rest[:-1]))
    skill = _skill_at_the_end(ctx, rest)
    if skill == MONITOR:
        raise Refusal("job.use_watch")
    if not rest[:-1]:
        raise ctx.usage()
    store = check_new_job(ctx, name, phrase(rest[:-1]), skill, args)
    return Write(store, lambda job: job_replies.saved(ctx, "job.added", job))


def check_new_job(ctx: Context, name: str, schedule: str, skill: str, args: Args) -> Callable[[], Job]:
    """Check a new job, and return the function that stores it in a transaction."""
    permissions.check_skill(ctx, skill)
    permissions.check_job_limit(ctx)
    params, options = permissions.read_pairs(ctx, skill, args.pairs)
    params, mentions = definitions.keep_mentions(ctx, skill, params, args)
    chats = definitions.read_chats(ctx, [ctx.chat] if ctx.chat else [], options.pop("chat", ""))
    check_name_is_unused(name)
    tz = ctx.catalog.snapshot(skill, params, options).options.tz
    permissions.check_schedule(ctx, ctx.parse_schedule(schedule, tz))

    def store() -> Job:
        job = jobs.add(ctx.catalog, ctx.now, name, schedule, skill, params, options, chats=chats)
        stored.redefine(job, mentions=mentions or None, lang=ctx.tr.lang)
        permissions.check_followers(ctx, job)
        ctx.record(job, Args([schedule, job.skill], args.pairs))
        return job

    return store


def check_name_is_unused(name: str, by: Job | None = None) -> None:
    """Refuse a name that a job other than `by` has, or under which its webhook still answers."""
    holder = stored.by_address(name)
    if holder is None or (by and holder.id == by.id):
        return
    if holder.key == name.casefold():
        raise Refusal("job.taken", name=holder.name)
    if holder.hook_secret:
        raise Refusal("job.old_address", name=name)


def _skill_at_the_end(ctx: Context, words: list[str]) -> str:
    """Return the skill that the last word names, or refuse with the likeliest mistake.

    A wrong last word may be a value without its key, the end of the schedule, or a misspelt skill.
    """
    if skill := ctx.catalog.find(bare(words[-1])):
        return skill.name
    for index, word in enumerate(words[:100]):
        if skill := ctx.catalog.find(bare(word)):
            stray = " ".join(words[index + 1 :])[:100]
            if _FINISH_BY.search(stray):
                raise Refusal("job.stray_finish_by", words=stray)
            raise Refusal("job.stray", skill=skill.name, words=stray, key=next(iter(skill.params), "key"))
    try:
        ctx.parse_schedule(phrase(words))
    except Refusal:
        return ctx.catalog.skill(bare(words[-1])).name
    raise Refusal("job.no_skill", schedule=phrase(words))


def _form(ctx: Context) -> Reply:
    """Return a form for a new job. Each parameter is one field, whose label names the skills that take it."""
    tr = ctx.tr
    skills = [skill for skill in usable_skills(ctx) if skill.name != "shell" or ctx.settings.allow_shell]
    skills = skills[:FORM_SKILLS]
    skills_by_key: dict[str, list[str]] = {}
    for skill in sorted(skills, key=lambda skill: skill.name != "remind"):  # so that `text` is never cut off
        for key in skill.params:
            if ctx.role == "admin" or key not in skill.params_in_code:
                skills_by_key.setdefault(key, []).append(skill.name)
    fields = [
        Field("name", tr("job.form_name"), "word", required=True),
        Field("schedule", tr("job.form_schedule"), "words", hint=tr("job.form_example"), required=True),
        Field("skill", tr("job.form_skill"), "word", [skill.name for skill in skills], required=True),
    ]
    for key, names in list(skills_by_key.items())[:FORM_PARAMS]:
        fields.append(Field(key, tr("job.form_param", key=key, skills=names[:3])))
    reply = ctx.reply(
        tr("job.form_title"),
        "\n".join(skill_entry(ctx, skill) for skill in skills),
        tr.of(ctx.usage().reason),
    )
    return replace(reply, form=Form(ctx.verb_name, fields, tr("job.form_submit")))
