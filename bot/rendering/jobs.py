"""A job's schedule and state in words."""

from collections.abc import Iterator

from bot.locales import Translator
from scheduler import jobs
from scheduler.config import Catalog
from scheduler.definitions import schedule_of
from scheduler.lifecycle import one_offs
from scheduler.reasons import Reason, Refusal, make_reason
from storage import dependencies
from storage.models import Job
from storage.states import NEVER


def schedule_text(job: Job, catalog: Catalog, tr: Translator) -> str:
    """Describe the job's schedule, or give it as it was written if it can no longer be read."""
    try:
        return schedule_of(job, catalog).describe(tr.lang)
    except Refusal:
        return job.schedule


def state_lines(job: Job, catalog: Catalog, tr: Translator) -> Iterator[str]:
    """Yield a line for each thing that keeps the job from running or from alerting."""
    if not catalog.find(job.skill):
        yield tr("job.warning", text=make_reason("job.unbound", name=job.name, skill=job.skill))
    if why := schedule_problem(job, catalog):
        yield tr("job.warning", text=make_reason("doctor.job_broken", name=job.name, why=why))
    if until := job.pause_ends(tr.now):
        yield tr("job.is_paused" if until >= NEVER else "job.is_paused_until", at=until)
    if job.skips_left:
        yield tr("job.is_skipping", runs=job.skips_left)
    if lacks_leader(job):
        yield tr("job.warning", text=make_reason("job.follows_nothing"))
    if one_offs.is_over(job, catalog, tr.now) and job.origin == "chat" and not job.is_removed:
        yield tr("job.one_off_over", name=job.name)
    if job.muted_until > tr.now:
        yield tr("job.is_muted", at=job.muted_until)


def schedule_problem(job: Job, catalog: Catalog) -> Reason | None:
    """Return why the job's stored schedule is refused, as one can be after an upgrade."""
    try:
        schedule_of(job, catalog)
    except Refusal as refusal:
        return refusal.reason
    return None


def lacks_leader(job: Job) -> bool:
    """Tell whether the job is to run after another, which is gone. A namesake in another chat is not it."""
    leaders = map(dependencies.leader_of, dependencies.of(job))
    return any(leader is None or leader.is_removed for leader in leaders)


def next_run_lines(job: Job, catalog: Catalog, tr: Translator) -> Iterator[str]:
    """Yield a line with the job's next due time, if it has one."""
    if at := jobs.next_run(job, catalog, tr.now):
        yield tr("job.next", at=at)
