"""`list`, `show` and `skills`."""

from collections.abc import Iterator
from contextlib import suppress

from bot import views
from bot.commands import filters, job_replies, permissions
from bot.commands.context import Context
from bot.commands.filters import Filter, read_filter
from bot.commands.parser import Args, bare
from bot.commands.registry import command
from bot.rendering.jobs import next_run_lines, schedule_text, state_lines
from bot.rendering.tasks import task_card, task_line
from bot.reply import Reply, Section, cut
from scheduler.config import MONITOR, Skill
from scheduler.jobs import next_run
from scheduler.reasons import Refusal
from storage import people
from storage.models import Job, Task
from storage.queries import history

JOBS_A_PAGE = 8
LAST = 3  # tasks and changes in `show`
_NAME_ON_A_BUTTON = 24  # bytes


@command("list", "ls", "jobs", "任务列表")
def list_jobs(ctx: Context, args: Args) -> Reply:
    wanted = read_filter(ctx, ctx.arguments(args, 0, filters.MOST_WORDS))
    skip, size = ctx.page(wanted.page, JOBS_A_PAGE)
    found = _filtered(ctx, wanted)
    if ctx.json:
        every = history.jobs_by_id([each.id for each in found])
        return ctx.reply("", data=views.jobs(list(every.values()), ctx.catalog, ctx.tr))
    unbound = {skill for skill in {each.skill for each in found} if not ctx.catalog.find(skill)}
    found.sort(key=lambda each: (not (each.in_trouble or each.skill in unbound), each.name.casefold()))
    shown = history.jobs_by_id([each.id for each in found[skip : skip + size]])
    current = history.current_tasks(list(shown))
    if wanted.words:
        title = ctx.tr("job.count_matching", count=len(found), filter=" ".join(wanted.words)[:100])
    else:
        title = ctx.tr("job.count", count=len(found)) if found else ctx.tr("job.none")
    return ctx.reply(
        title,
        _config_problem(ctx),
        None if ctx.service_is_up or not found else ctx.tr("status.start_the_service"),
        *(_entry(ctx, job, current.get(job.id)) for job in shown.values()),
        ctx.next_page(skip, size, "list", *wanted.words) if skip + size < len(found) else None,
        data=views.jobs(list(shown.values()), ctx.catalog, ctx.tr),
    )


def _filtered(ctx: Context, wanted: Filter) -> list[history.JobSummary]:
    """Return the jobs that pass a filter. With a period, `failed` is about its tasks, and else about now."""
    found = [each for each in ctx.job_summaries() if wanted.fits_name(each.name)]
    if wanted.paused:
        found = [each for each in found if each.paused_until > ctx.now]
    if wanted.period:
        ids = history.jobs_with_tasks(wanted.period, filters.FAILED if wanted.failed else None)
        if not wanted.failed and wanted.period[1] > ctx.now:
            ids |= _due_before(ctx, [each.id for each in found if each.id not in ids], wanted.period[1])
        return [each for each in found if each.id in ids]
    if wanted.failed:
        current = history.current_tasks([each.id for each in found])
        ids = {job_id for job_id, task in current.items() if task.status in filters.FAILED}
        return [each for each in found if each.in_trouble or each.id in ids]
    return found


def _due_before(ctx: Context, job_ids: list[int], end: float) -> set[int]:
    rows = history.jobs_by_id(job_ids).values()
    return {job.id for job in rows if (next_run(job, ctx.catalog, ctx.now) or end) < end}


def _entry(ctx: Context, job: Job, task: Task | None) -> Section:
    tr, mark = ctx.tr_for(job), ""
    if job.alerting or job.consecutive_skips:
        mark = "⚠️ "
    elif job.pause_ends(ctx.now):
        mark = "⏸ "
    lines = [f"{mark}{job.name} · {schedule_text(job, ctx.catalog, tr)} · {job.skill}"]
    lines += state_lines(job, ctx.catalog, tr)
    lines += next_run_lines(job, ctx.catalog, tr)
    if task:
        lines.append(task_line(task, tr))
    about = cut(job.name, _NAME_ON_A_BUTTON)
    buttons = [ctx.button("show", job.name, about=about), *job_replies.buttons(ctx, job, about)]
    return Section("\n  ".join(lines), buttons)


@command("show", "查看")
def show(ctx: Context, args: Args) -> Reply:
    [name] = ctx.arguments(args, 1, 1)
    if not ctx.find_job(name, removed_too=True):
        with suppress(Refusal):
            task = ctx.task(name)
            return task_card(task, ctx.catalog, ctx.tr_for_task(task))
    job = ctx.job(name)
    tr = ctx.tr_for(job)
    definition = list(job_replies.definition_lines(ctx, job))
    if ctx.sees_all and (chats := views.chats_of(job, ctx.catalog)):
        definition.append(tr("job.chats", chats=chats))
    if job.origin != "chat":
        definition.append(tr(f"job.from_{job.origin}"))
    last_tasks = [task_line(task, tr) for task in history.newest_tasks([job.id], LAST)]
    changes = list(_change_lines(ctx, job))
    buttons = [*job_replies.buttons(ctx, job), ctx.button("tasks", job.name), ctx.button("why", job.name)]
    if not job.skips_left and next_run(job, ctx.catalog, ctx.now):
        buttons.append(ctx.button("skip", job.name, label="job.skip_next"))
    return ctx.reply(
        job.name,
        "\n".join(state_lines(job, ctx.catalog, tr)),
        *job_replies.schedule_paragraphs(ctx, job),
        "\n".join(definition),
        "\n".join([tr("job.last_tasks"), *last_tasks]) if last_tasks else None,
        "\n".join([tr("job.last_changes"), *changes]) if changes else None,
        Section(buttons=buttons),
        tone="warn" if job.alerting else "info",
        data=views.job(job, ctx.catalog, tr),
    )


def _change_lines(ctx: Context, job: Job) -> Iterator[str]:
    """Yield who last changed the job. Of a change from another chat, a member learns only the verb."""
    tr = ctx.tr_for(job)
    for change in people.changes_of(job.id, LAST):
        if not ctx.sees_all and change.chat != ctx.chat:
            yield tr("job.change", at=change.at, who=tr("job.elsewhere"), what=change.verb)
            continue
        detail = job_replies.with_names(change.detail) if permissions.shows_values(ctx, job) else ""
        yield tr(
            "job.change_in" if change.chat else "job.change",
            at=change.at,
            who=people.name_of(change.sender),
            chat=change.chat,
            what=f"{change.verb} {detail}".strip(),
        )


@command("skills", needs_skills=True)
def skills(ctx: Context, args: Args) -> Reply:
    named = [ctx.catalog.skill(bare(word)) for word in ctx.arguments(args, 0, 1)]
    shown = usable_skills(ctx, named)
    data = [
        {
            "name": skill.name,
            "description": _description(ctx, skill),
            "params": skill.params,
            "builtin": skill.builtin,
        }
        for skill in shown
    ]
    entries = [skill_entry(ctx, skill) for skill in shown]
    return ctx.reply(ctx.tr("job.skills", count=len(shown)), _config_problem(ctx), *entries, data=data)


def usable_skills(ctx: Context, among: list[Skill] | None = None) -> list[Skill]:
    """Return the skills that the caller may see, the owner's own first."""
    candidates = [skill for skill in among or ctx.catalog.skills.values() if skill.name != MONITOR]
    usable = [skill for skill in candidates if ctx.sees_all or not skill.admin_only]
    return sorted(usable, key=lambda skill: skill.builtin)


def skill_entry(ctx: Context, skill: Skill) -> str:
    """Return a skill's name, its parameters with their choices or defaults, and what it does."""
    words = [skill.name]
    for key, default in skill.params.items():
        choices = "|".join(map(str, skill.choices.get(key, ())))
        words.append(f"{key}={choices or ('…' if default in (None, '') else default)}")
    return "\n  ".join(filter(None, [" ".join(words), _description(ctx, skill)]))


def _description(ctx: Context, skill: Skill) -> str:
    return ctx.tr(f"help.skill_{skill.name}") if skill.builtin else skill.description


def _config_problem(ctx: Context) -> str | None:
    return ctx.tr("job.last_good", why=ctx.problem) if ctx.problem and ctx.sees_all else None
