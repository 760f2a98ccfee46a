"""The front page."""

import math

from bot.alerts.targets import failing_targets
from bot.runtime import Runtime
from bot.web.dashboard import charts
from bot.web.dashboard.pages.job import job_summary
from bot.web.dashboard.pages.request import PageRequest, Values
from bot.web.dashboard.pages.system import chat_links
from scheduler.config import Catalog
from scheduler.definitions import schedule_of
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.worker import leases
from storage import jobs
from storage.models import Job
from storage.queries import dashboard, history
from storage.states import TaskStatus

JOBS_A_PAGE = 25

ALERTS_AT_THE_TOP = 3

_DID_NOT_SUCCEED = (TaskStatus.FAILED, TaskStatus.PARTIAL, TaskStatus.MISSED, TaskStatus.SKIPPED)


def read(request: PageRequest) -> Values:
    """Return the values of the front page: what needs a person, what runs, and one page of jobs."""
    runtime, now = request.runtime, request.tr.now
    every = jobs.live()
    by_id = {job.id: job for job in every}
    alerts = dashboard.unanswered(now)
    going = dashboard.under_way(1000)
    busy = {task.job_id for task in going}
    wanted = request.arguments.get("q", "").strip().casefold()
    alerted = {alert.job_id for alert in alerts}
    one_offs = _failed_one_offs([job for job in every if job.id not in alerted], runtime.catalog)
    found = [job for job in every if wanted in f"{job.name} {job.skill}".casefold()]
    found.sort(key=lambda job: (not job.alerting, job.id not in busy, job.name.casefold()))
    last_page = max(math.ceil(len(found) / JOBS_A_PAGE), 1)
    page = min(max(request.number("page"), 1), last_page)
    return {
        "problems": _problems(runtime, every) + one_offs,
        "alerts": [(alert, request.rendered(alert)) for alert in alerts[:ALERTS_AT_THE_TOP]],
        "alert_count": len(alerts),
        "ailing": sum(job.alerting for job in every),
        "going": [(task, by_id.get(task.job_id) or jobs.by_id(task.job_id)) for task in going[:6]],
        "going_count": len(going),
        "job_count": len(every),
        "rows": [
            job_summary(request, job, runs=20) for job in found[(page - 1) * JOBS_A_PAGE :][:JOBS_A_PAGE]
        ],
        "chart": charts.timeline(found, runtime.catalog, now),
        "slots": sum(worker.slots for worker in leases.alive()) or runtime.settings.workers,
        "q": request.arguments.get("q", ""),
        "page": page,
        "last_page": last_page,
    }


def _problems(runtime: Runtime, every: list[Job]) -> list[Reason]:
    """Return what is wrong with the service or its configuration."""
    found = [runtime.declarations.problem] if runtime.declarations.problem else []
    found += [
        make_reason("web_overview.part_down", part=make_reason(f"web_system.{part}"))
        for part, ok in runtime.health().items()
        if not ok
    ]
    links = chat_links(runtime).items()
    found += [
        make_reason("web_overview.link_problem", name=name, why=link["why"])
        for name, link in links
        if link["why"]
    ]
    failing = failing_targets(runtime.settings, runtime.catalog)
    found += [
        make_reason("web_overview.target_problem", name=each.name, why=each.why) for each in failing[:3]
    ]
    unbound = [job for job in every if not runtime.catalog.find(job.skill)]
    return found + [make_reason("job.unbound", name=job.name, skill=job.skill) for job in unbound[:3]]


def _failed_one_offs(candidates: list[Job], catalog: Catalog) -> list[Reason]:
    """Name the one-off jobs that are over and did not succeed. No later run will put them right."""
    over = {job.id: job for job in candidates if _is_spent_one_off(job, catalog)}
    return [
        make_reason("web_overview.one_off_failed", name=over[job_id].name, task=task.label)
        for job_id, task in history.current_tasks(list(over)).items()
        if task.status in _DID_NOT_SUCCEED
    ]


def _is_spent_one_off(job: Job, catalog: Catalog) -> bool:
    if job.origin != "chat":  # a job from the file stays listed whatever became of it
        return False
    try:
        schedule = schedule_of(job, catalog)
    except Refusal:
        return False
    return schedule.once and schedule.next(job.cursor) is None
