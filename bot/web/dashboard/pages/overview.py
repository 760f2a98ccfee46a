"""The front page."""

from bot.alerts.targets import failing_targets
from bot.commands.undo import UNDO_LIFE
from bot.locales import Translator
from bot.rendering.buttons import button
from bot.reply import Button
from bot.web.dashboard import changes, charts
from bot.web.dashboard.pages.alerts import shown as shown_alert
from bot.web.dashboard.pages.job import job_summary
from bot.web.dashboard.pages.request import PageRequest, Values
from bot.web.dashboard.pages.system import describe_urls
from bot.web.dashboard.paging import Paging, address
from scheduler.config import Catalog
from scheduler.definitions import schedule_of
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.worker import leases
from storage import approvals, jobs
from storage.models import Job
from storage.queries import dashboard, history, job_lists
from storage.queries.job_lists import JobState
from storage.states import TaskStatus

JOBS_A_PAGE = 25
ALERTS_AT_THE_TOP = 3
PROBLEMS_SHOWN = 8
UNDER_WAY_SHOWN = 6
_DID_NOT_SUCCEED = (*job_lists.BAD_OUTCOMES, TaskStatus.SKIPPED)


def read(request: PageRequest) -> Values:
    """Return the values of the front page: what needs a person, what runs, and one page of jobs."""
    runtime, tr = request.runtime, request.tr
    every, alerts = job_lists.job_states(), dashboard.unanswered(tr.now)
    under_way = dashboard.under_way(1000)
    missing_skills = {skill for skill in {job.skill for job in every} if not runtime.catalog.find(skill)}
    unbound = [job for job in every if job.skill in missing_skills]
    alerted, busy = {alert.job_id for alert in alerts}, {task.job_id for task in under_way}
    problems = _problems(request)
    problems += [make_reason("job.unbound", name=job.name, skill=job.skill) for job in unbound]
    problems += _failed_one_offs([job for job in every if job.id not in alerted], runtime.catalog)
    filters = {
        "all": every,
        "failed": [job for job in every if job.alerting or job.went_wrong or job.skill in missing_skills],
        "running": [job for job in every if job.id in busy],
        "paused": [job for job in every if job.paused_until > tr.now],
    }
    show = request.arguments.get("show", "")
    if show not in filters:
        show = "all"
    typed = request.arguments.get("q", "").strip()
    wanted, in_trouble = typed.casefold(), {job.id for job in filters["failed"]}
    found = [job for job in filters[show] if wanted in f"{job.name} {job.skill}".casefold()]
    found.sort(key=lambda job: (job.id not in in_trouble, job.id not in busy, job.name.casefold()))

    paging = Paging("./", request.arguments, len(found), JOBS_A_PAGE)
    listed = history.jobs_by_id([job.id for job in paging.page_of(found)])
    charted = history.jobs_by_id([job.id for job in found[: charts.MOST_JOBS]])
    return {
        "problems": problems[:PROBLEMS_SHOWN],
        "problem_count": len(problems),
        "alerts": [shown_alert(request, alert) for alert in alerts[:ALERTS_AT_THE_TOP]],
        "alert_count": len(alerts),
        "approval_count": approvals.count_waiting(),
        "in_trouble": in_trouble,
        "under_way": [(task, jobs.by_id(task.job_id)) for task in under_way[:UNDER_WAY_SHOWN]],
        "under_way_count": len(under_way),
        "job_count": len(every),
        "filters": [
            (name, address("./", {"q": typed}, show=name), len(each)) for name, each in filters.items()
        ],
        "rows": [job_summary(request, job, runs=20) for job in listed.values()],
        "chart": charts.timeline(list(charted.values()), runtime.catalog, tr.now),
        "uncharted": len(found) - len(charted),
        "slots": sum(worker.slots for worker in leases.alive()) or runtime.settings.workers,
        "removed": _recently_removed(tr) if request.is_admin else [],
        "buttons": [button(tr, "digest")],
        "q": typed,
        "show": show,
        "paging": paging,
    }


def _recently_removed(tr: Translator) -> list[tuple[Job, Button]]:
    """Return the jobs whose removal can still be taken back, each with the button that does."""
    removals = job_lists.undoable_removals(tr.now - UNDO_LIFE, 10)
    return [(jobs.by_id(each.job_id), changes.undo_of(each, tr)) for each in removals if each.job_id]


def _problems(request: PageRequest) -> list[Reason]:
    """Return what is wrong with the service or its configuration."""
    runtime = request.runtime
    found = [runtime.declarations.problem] if runtime.declarations.problem else []
    found += [
        make_reason("web_overview.part_down", part=make_reason(f"web_system.{part}"))
        for part, ok in runtime.health().items()
        if not ok
    ]
    found += [
        make_reason("web_overview.link_problem", name=name, why=link["why"])
        for name, link in runtime.links().items()
        if link["why"]
    ]
    failing = failing_targets(runtime.settings, runtime.catalog)
    described = describe_urls(request) if failing else {}
    found += [
        make_reason("web_overview.target_problem", name=described.get(each.name, each.name), why=each.why)
        for each in failing[:3]
    ]
    return found


def _failed_one_offs(candidates: list[JobState], catalog: Catalog) -> list[Reason]:
    """Name the one-off jobs that are over and did not succeed. No later run will put them right."""
    unsuccessful = history.jobs_by_id([job.id for job in candidates if job.newest_status in _DID_NOT_SUCCEED])
    over = {job.id: job for job in unsuccessful.values() if _is_past_one_off(job, catalog)}
    return [
        make_reason("web_overview.one_off_failed", name=over[job_id].name, task=task.label)
        for job_id, task in history.current_tasks(list(over)).items()
        if task.status in _DID_NOT_SUCCEED
    ]


def _is_past_one_off(job: Job, catalog: Catalog) -> bool:
    if job.origin != "chat":  # a job from the file stays listed whatever became of it
        return False
    try:
        schedule = schedule_of(job, catalog)
    except Refusal:
        return False
    return schedule.once and schedule.next(job.cursor) is None
