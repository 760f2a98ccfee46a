"""What a stored job means under today's `cronbeat.toml`."""

from functools import lru_cache

from scheduler.config import Catalog, Options
from scheduler.schedules import Schedule, parse
from storage.models import Job

# A schedule read before a transaction is not parsed again inside it, nor whenever another job changes.
_parse = lru_cache(20_000)(parse)


def options_of(job: Job, catalog: Catalog) -> Options:
    return catalog.options(job.skill, job.options)


def schedule_of(job: Job, catalog: Catalog) -> Schedule:
    """Return the job's schedule. Refuses if it can no longer be read, as after a change of calendar."""
    return _parse(job.schedule, tz=options_of(job, catalog).tz, anchor=job.anchor, calendar=catalog.calendar)
