"""`list`, `show` and `skills`."""

from collections.abc import Iterator
from contextlib import suppress

from bot import views
from bot.commands import cards, permissions
from bot.commands.context import Context
from bot.commands.explain import read_back
from bot.commands.parser import Args, bare
from bot.commands.registry import command
from bot.rendering.jobs import next_run_lines, schedule_text, state_lines
from bot.rendering.tasks import task_card, task_line
from bot.reply import Reply, Section
from scheduler.config import MONITOR, Skill
from scheduler.jobs import schedule_of
from scheduler.reasons import Refusal
from storage import people
from storage.models import Job, Task
from storage.queries import history

JOBS_A_PAGE = 8
LAST = 3  # runs to come, tasks and changes in `show`


@command("list", "列表", "ls", "jobs", "任务列表")
def list_jobs(ctx: Context, args: Args) -> Reply:
    skip, size = ctx.page(ctx.arguments(args, 0, 1), JOBS_A_PAGE)
    if ctx.json:
        return ctx.reply("", data=views.jobs(ctx.jobs(), ctx.catalog, ctx.tr))
    briefs = ctx.briefs()
    unbound = {skill for skill in {brief.skill for brief in briefs} if not ctx.catalog.find(skill)}
    briefs.sort(key=lambda brief: (not (brief.ailing or brief.skill in unbound), brief.name.casefold()))
    shown = history.jobs_by_id([brief.id for brief in briefs[skip : skip + size]])
    current = history.current_tasks(list(shown))
    return ctx.reply(
        ctx.tr("job.count", count=len(briefs)) if briefs else ctx.tr("job.none"),
        _problem(ctx),
        None if ctx.service_is_up or not briefs else ctx.tr("status.start_the_service"),
        *(_entry(ctx, job, current.get(job.id)) for job in shown.values()),
        ctx.next_page(skip, size, "list") if skip + size < len(briefs) else None,
        data=views.jobs(list(shown.values()), ctx.catalog, ctx.tr),
    )


def _entry(ctx: Context, job: Job, task: Task | None) -> Section:
    tr = ctx.tr_for(job)
    mark = "⚠️ " if job.alerting or job.consecutive_skips else "⏸ " if job.pause_ends(ctx.now) else ""
    lines = [
        *state_lines(job, ctx.catalog, tr),
        *next_run_lines(job, ctx.catalog, tr),
        *([task_line(task, tr)] if task else []),
    ]
    head = f"{mark}{job.name} · {schedule_text(job, ctx.catalog, tr)} · {job.skill}"
    buttons = [ctx.button("show", job.name), *cards.job_buttons(ctx, job)]
    return Section("\n  ".join([head, *lines]), buttons)


@command("show", "详情", "查看")
def show(ctx: Context, args: Args) -> Reply:
    [name] = ctx.arguments(args, 1, 1)
    with suppress(Refusal):
        if not ctx.find_job(name, removed_too=True):
            task = ctx.task(name)
            return task_card(task, ctx.catalog, ctx.tr_for_task(task))
    job = ctx.job(name)
    tr = ctx.tr_for(job)
    try:
        schedule = schedule_of(job, ctx.catalog)
        runs = schedule.upcoming(max(ctx.now, job.pause_ends(ctx.now) or 0), LAST)
        times = read_back(ctx, schedule, runs, schedule.warnings(ctx.now))
    except Refusal as refusal:
        times = [tr("reason.broken_schedule", job=job.name, why=refusal.reason)]
    chats = views.chats_of(job, ctx.catalog) if ctx.sees_all else []
    where = [tr("job.chats", chats=chats)] * bool(chats)
    where += [tr(f"job.from_{job.origin}")] if job.origin != "chat" else []
    last = [task_line(task, tr) for task in history.newest_tasks([job.id], LAST)]
    changes = list(_changes(ctx, job))
    return ctx.reply(
        job.name,
        "\n".join(state_lines(job, ctx.catalog, tr)),
        *times,
        "\n".join([*cards.definition(ctx, job), *where]),
        "\n".join([tr("job.last_tasks"), *last]) if last else None,
        "\n".join([tr("job.last_changes"), *changes]) if changes else None,
        Section(
            buttons=[*cards.job_buttons(ctx, job), ctx.button("tasks", job.name), ctx.button("why", job.name)]
        ),
        tone="warn" if job.alerting else "info",
        data=views.job(job, ctx.catalog, tr),
    )


def _changes(ctx: Context, job: Job) -> Iterator[str]:
    """A member does not learn of other chats."""
    tr = ctx.tr_for(job)
    for change in people.changes_of(job.id, LAST):
        ours = ctx.sees_all or change.chat == ctx.chat
        detail = change.detail if ours and permissions.shows_values(ctx, job) else ""
        who = change.sender if ours else tr("job.elsewhere")
        code = "job.change_in" if change.chat and ours else "job.change"
        yield tr(code, at=change.at, who=who, chat=change.chat, what=f"{change.verb} {detail}".strip())


@command("skills", "技能", needs_skills=True)
def skills(ctx: Context, args: Args) -> Reply:
    named = [ctx.catalog.skill(bare(word)) for word in ctx.arguments(args, 0, 1)]
    usable = [skill for skill in named or ctx.catalog.skills.values() if ctx.sees_all or not skill.admin_only]
    usable = sorted((skill for skill in usable if skill.name != MONITOR), key=lambda skill: skill.builtin)

    def description(skill: Skill) -> str:
        return ctx.tr(f"help.skill_{skill.name}") if skill.builtin else skill.description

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
    return ctx.reply(ctx.tr("job.skills", count=len(usable)), _problem(ctx), *map(entry, usable), data=data)


def _problem(ctx: Context) -> str | None:
    return ctx.tr("job.last_good", why=ctx.problem) if ctx.problem and ctx.sees_all else None
