"""What a stored job means under today's `cronbeat.toml`."""

from scheduler.config import Catalog, Options
from scheduler.schedules import Schedule, parse
from storage.models import Job


def options_of(job: Job, catalog: Catalog) -> Options:
    return catalog.options(job.skill, job.options)


def schedule_of(job: Job, catalog: Catalog) -> Schedule:
    """Raises a Refusal if it can no longer be read, as after a change of zone or calendar."""
    return parse(job.schedule, tz=options_of(job, catalog).tz, anchor=job.anchor, calendar=catalog.calendar)
