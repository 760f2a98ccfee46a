"""The parts of a job's description that depend on who asks."""

from collections.abc import Iterator

from bot.commands import permissions
from bot.commands.context import Context
from bot.reply import Button, cut
from scheduler.config.options import ONLY_IN_THE_FILE
from storage.models import Job


def definition(ctx: Context, job: Job) -> Iterator[str]:
    def pairs(values: dict[str, object]) -> str:
        return " ".join(f"{key}={cut(str(value), 300)}" for key, value in values.items())

    params = pairs(job.params) if permissions.shows_values(ctx, job) else ctx.tr("job.hidden")
    yield ctx.tr("job.skill", skill=job.skill, params=params).rstrip()
    if options := {key: value for key, value in job.options.items() if key not in ONLY_IN_THE_FILE}:
        yield ctx.tr("job.options", options=pairs(options))


def job_buttons(ctx: Context, job: Job) -> list[Button]:
    verbs = ["run"] * (not job.is_monitor) + ["resume" if job.pause_ends(ctx.now) else "pause"]
    return [ctx.button(verb, job.name) for verb in verbs]
