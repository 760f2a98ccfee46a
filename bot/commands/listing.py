"""`list`, `show` and `skills`."""

from collections.abc import Iterator
from contextlib import suppress

from bot import views
from bot.commands import allowed, cards
from bot.commands.context import Context
from bot.commands.explain import read_back
from bot.commands.table import command
from bot.commands.typed import Args, bare
from bot.reply import Reply, Section
from scheduler.coded import Refusal
from scheduler.jobs import schedule_of
from scheduler.pipeline import monitors
from scheduler.skills import Skill
from storage import history, people
from storage.models import Job, Task

JOBS_A_PAGE = 8
LAST = 3  # runs to come, tasks and changes in `show`


@command("list", "列表", "ls", "jobs", "任务列表")
def list_jobs(ctx: Context, args: Args) -> Reply:
    skip, size = ctx.page(ctx.words_of(args, 0, 1), JOBS_A_PAGE)
    if ctx.json:
        return ctx.reply("", data=views.jobs(ctx.jobs(), ctx.catalog, ctx.words))
    briefs = ctx.briefs()
    unbound = {skill for skill in {brief.skill for brief in briefs} if not ctx.catalog.find(skill)}
    briefs.sort(key=lambda brief: (not (brief.ailing or brief.skill in unbound), brief.name.casefold()))
    shown = history.jobs_by_id([brief.id for brief in briefs[skip : skip + size]])
    current = history.current_tasks(list(shown))
    return ctx.reply(
        ctx.words("job.count", count=len(briefs)) if briefs else ctx.words("job.none"),
        _problem(ctx),
        None if ctx.service_is_up or not briefs else ctx.words("status.start_the_service"),
        *(_entry(ctx, job, current.get(job.id)) for job in shown.values()),
        ctx.next_page(skip, size, "list") if skip + size < len(briefs) else None,
        data=views.jobs(list(shown.values()), ctx.catalog, ctx.words),
    )


def _entry(ctx: Context, job: Job, task: Task | None) -> Section:
    words = ctx.words_for(job)
    mark = "⚠️ " if job.alerting or job.unrun else "⏸ " if job.pause_ends(ctx.now) else ""
    lines = [
        *cards.state(job, ctx.catalog, words),
        *cards.next_run(job, ctx.catalog, words),
        *([cards.task_line(task, words)] if task else []),
    ]
    head = f"{mark}{job.name} · {cards.schedule(job, ctx.catalog, words)} · {job.skill}"
    buttons = [ctx.button("show", job.name), *cards.job_buttons(ctx, job)]
    return Section("\n  ".join([head, *lines]), buttons)


@command("show", "详情", "查看")
def show(ctx: Context, args: Args) -> Reply:
    [name] = ctx.words_of(args, 1, 1)
    with suppress(Refusal):
        if not ctx.find_job(name, removed_too=True):
            task = ctx.task(name)
            return cards.task_card(task, ctx.catalog, ctx.words_for_task(task))
    job = ctx.job(name)
    words = ctx.words_for(job)
    try:
        schedule = schedule_of(job, ctx.catalog)
        runs = schedule.upcoming(max(ctx.now, job.pause_ends(ctx.now) or 0), LAST)
        times = read_back(ctx, schedule, runs, schedule.warnings(ctx.now))
    except Refusal as refusal:
        times = [words("reason.broken_schedule", job=job.name, why=refusal.coded)]
    chats = views.chats_of(job, ctx.catalog) if ctx.sees_all else []
    where = [words("job.chats", chats=chats)] * bool(chats)
    where += [words(f"job.from_{job.origin}")] if job.origin != "chat" else []
    last = [cards.task_line(task, words) for task in history.newest_tasks([job.id], LAST)]
    changes = list(_changes(ctx, job))
    return ctx.reply(
        job.name,
        "\n".join(cards.state(job, ctx.catalog, words)),
        *times,
        "\n".join([*cards.definition(ctx, job), *where]),
        "\n".join([words("job.last_tasks"), *last]) if last else None,
        "\n".join([words("job.last_changes"), *changes]) if changes else None,
        Section(
            buttons=[*cards.job_buttons(ctx, job), ctx.button("tasks", job.name), ctx.button("why", job.name)]
        ),
        tone="warn" if job.alerting else "info",
        data=views.job(job, ctx.catalog, words),
    )


def _changes(ctx: Context, job: Job) -> Iterator[str]:
    """A member does not learn of other chats."""
    words = ctx.words_for(job)
    for change in people.changes_of(job.id, LAST):
        ours = ctx.sees_all or change.chat == ctx.chat
        detail = change.detail if ours and allowed.shows_values(ctx, job) else ""
        who = change.sender if ours else words("job.elsewhere")
        code = "job.change_in" if change.chat and ours else "job.change"
        yield words(code, at=change.at, who=who, chat=change.chat, what=f"{change.verb} {detail}".strip())


@command("skills", "技能", needs_skills=True)
def skills(ctx: Context, args: Args) -> Reply:
    named = [ctx.catalog.skill(bare(word)) for word in ctx.words_of(args, 0, 1)]
    usable = [skill for skill in named or ctx.catalog.skills.values() if ctx.sees_all or not skill.admin_only]
    usable = sorted(
        (skill for skill in usable if skill.name != monitors.SKILL), key=lambda skill: skill.builtin
    )

    def description(skill: Skill) -> str:
        return ctx.words(f"help.skill_{skill.name}") if skill.builtin else skill.description

    def entry(skill: Skill) -> str:
        values = {key: "|".join(map(str, choices)) for key, choices in skill.choices.items()}
        defaults = {key: "…" if value in (None, "") else value for key, value in skill.params.items()}
        head = " ".join([skill.name, *(f"{key}={value}" for key, value in (defaults | values).items())])
        return "\n  ".join(filter(None, [head, description(skill)]))

    data = [
        {
            "name": skill.name,
            "description": description(skill),
            "params": skill.params,
            "builtin": skill.builtin,
        }
        for skill in usable
    ]
    return ctx.reply(
        ctx.words("job.skills", count=len(usable)), _problem(ctx), *map(entry, usable), data=data
    )


def _problem(ctx: Context) -> str | None:
    return ctx.words("job.last_good", why=ctx.problem) if ctx.problem and ctx.sees_all else None
