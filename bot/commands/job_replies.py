"""Parts of replies about a job that several verbs share. Unlike `bot.rendering`, they depend on who asks."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from bot import views
from bot.commands import permissions, warnings
from bot.commands.context import Context
from bot.commands.selection import Selection
from bot.rendering import arrivals
from bot.rendering.jobs import state_lines
from bot.reply import Button, Mention, Reply, Section, cut
from scheduler import jobs
from scheduler.config.options import ONLY_IN_THE_FILE
from scheduler.definitions import schedule_of
from scheduler.reasons import Reason, Refusal
from scheduler.schedules import Schedule
from storage import people
from storage.models import Job

RUNS_SHOWN = 3
_PERSON = re.compile(r"@?([a-z]+:[\w-]+)", re.ASCII)


def saved(ctx: Context, code: str, job: Job) -> Reply:
    """Return the reply for a job that was added or changed: how it now reads, and any warnings."""
    tr = ctx.tr_for(job)
    try:
        found = warnings.about_job(ctx, job, schedule_of(job, ctx.catalog))
    except Refusal:  # the next paragraph says why
        found = []
    return ctx.reply(
        tr(code, name=job.name),
        *schedule_paragraphs(ctx, job, found),
        "\n".join([*definition_lines(ctx, job), *state_lines(job, ctx.catalog, tr)]),
        None if ctx.service_is_up else tr("status.start_the_service"),
        Section(buttons=buttons(ctx, job)),
        tone="warn" if found else "good",
        data=views.job(job, ctx.catalog, tr),
    )


def group_changed(ctx: Context, title: str, selection: Selection, *parts: str | None) -> Reply:
    """Return the reply for a change to several jobs, which one `undo` takes back."""
    return ctx.reply(
        title,
        ctx.tr("common.text", text=selection.names),
        *parts,
        Section(ctx.tr("job.can_undo_all"), [ctx.button("undo")]),
        tone="good",
        data=views.jobs(selection.jobs, ctx.catalog, ctx.tr),
    )


def schedule_paragraphs(ctx: Context, job: Job, found: Sequence[Reason] | None = None) -> list[str]:
    """Explain a job's schedule, with these warnings or else its own. If it cannot be read, say why."""
    try:
        schedule = schedule_of(job, ctx.catalog)
    except Refusal as refusal:
        return [ctx.tr_for(job)("reason.broken_schedule", job=job.name, why=refusal.reason)]
    runs = jobs.upcoming(job, ctx.catalog, ctx.now, RUNS_SHOWN)
    paragraphs = explanation(ctx, schedule, runs, schedule.warnings(ctx.now) if found is None else found)
    if schedule.on_new_files:
        paragraphs.insert(1, "\n".join(map(ctx.tr_for(job).of, arrivals.watching(job, ctx.catalog))))
    return paragraphs


def explanation(
    ctx: Context, schedule: Schedule, runs: Sequence[float], found: Sequence[Reason], also: str | None = None
) -> list[str]:
    """Return three paragraphs: a schedule's meaning, its next runs, and the warnings in `found`.

    Times are also given in a second zone, `also` or else the server's, if that is not the schedule's own.
    """
    tr = ctx.tr.in_zone(schedule.tz)
    zones = list(dict.fromkeys([schedule.tz, also or ctx.catalog.tz]))
    lines = []
    for tz in zones:
        if line := schedule.cron_line(tz, runs[0] - 1 if runs else ctx.now):
            lines.append(tr("job.cron_line", line=line, tz=tz))
    if runs:
        lines.append(tr("job.next_runs"))
    for index, at in enumerate(runs):
        own = tr("job.first_run" if index == 0 else "job.run_at", at=at)
        lines.append(" = ".join([own, *(tr.in_zone(tz).time(at) for tz in zones[1:])]))
    sentence = schedule.describe(tr.lang)
    return [
        tr("job.in_zone", schedule=sentence, tz=schedule.tz) if schedule.rule else sentence,
        "\n".join(lines),
        "\n".join(tr("job.warning", text=warning) for warning in found),
    ]


def definition_lines(ctx: Context, job: Job) -> Iterator[str]:
    """Yield the job's skill with its parameters, its options, and whom it mentions."""
    params = _pairs(job.params) if permissions.shows_values(ctx, job) else ctx.tr("job.hidden")
    yield ctx.tr("job.skill", skill=job.skill, params=params).rstrip()
    options = {key: value for key, value in job.options.items() if key not in ONLY_IN_THE_FILE}
    if "owner" in options:
        options["owner"] = with_names(str(options["owner"]))
    if options:
        yield ctx.tr("job.options", options=_pairs(options))
    if job.mentions:
        yield ctx.tr("job.mentions", people=[Mention(**each).label(ctx.tr.lang) for each in job.mentions])


def buttons(ctx: Context, job: Job, about: str = "") -> list[Button]:
    """Return the buttons that run a job, and pause or resume it."""
    verbs = [] if job.is_monitor else ["run"]
    verbs.append("resume" if job.pause_ends(ctx.now) else "pause")
    return [ctx.button(verb, job.name, about=about) for verb in verbs]


def with_names(text: str) -> str:
    """Replace each person's ID in a text with their name, where that is known."""
    names = people.names(_PERSON.findall(text))
    return _PERSON.sub(lambda found: names.get(found[1], found[0]), text)


def _pairs(values: dict[str, Any]) -> str:
    return " ".join(f"{key}={cut(str(value), 300)}" for key, value in values.items())
