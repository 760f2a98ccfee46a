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
from bot.web.dashboard.pages.system import chat_links, describe_urls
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
_DID_NOT_SUCCEED = (*job_lists.BAD_OUTCOMES, TaskStatus.SKIPPED)


def read(request: PageRequest) -> Values:
    """Return the values of the front page: what needs a person, what runs, and one page of jobs."""
    runtime, tr = request.runtime, request.tr
    every, alerts, going = job_lists.job_states(), dashboard.unanswered(tr.now), dashboard.under_way(1000)
    gone = {skill for skill in {job.skill for job in every} if not runtime.catalog.find(skill)}
    unbound = [job for job in every if job.skill in gone]
    alerted, busy = {alert.job_id for alert in alerts}, {task.job_id for task in going}
    problems = _problems(request)
    problems += [make_reason("job.unbound", name=job.name, skill=job.skill) for job in unbound]
    problems += _failed_one_offs([job for job in every if job.id not in alerted], runtime.catalog)
    filters = {
        "all": every,
        "failed": [job for job in every if job.alerting or job.went_wrong or job.skill in gone],
        "running": [job for job in every if job.id in busy],
        "paused": [job for job in every if job.paused_until > tr.now],
    }
    show = request.arguments.get("show", "")
    if show not in filters:
        show = "all"
    q = request.arguments.get("q", "").strip()
    wanted, ailing = q.casefold(), {job.id for job in filters["failed"]}
    found = [job for job in filters[show] if wanted in f"{job.name} {job.skill}".casefold()]
    found.sort(key=lambda job: (job.id not in ailing, job.id not in busy, job.name.casefold()))

    paging = Paging("./", request.arguments, len(found), JOBS_A_PAGE)
    listed = history.jobs_by_id([job.id for job in found[paging.window.skip :][:JOBS_A_PAGE]])
    charted = history.jobs_by_id([job.id for job in found[: charts.MOST_JOBS]])
    return {
        "problems": problems[:PROBLEMS_SHOWN],
        "problem_count": len(problems),
        "alerts": [shown_alert(request, alert) for alert in alerts[:ALERTS_AT_THE_TOP]],
        "alert_count": len(alerts),
        "approval_count": approvals.count_waiting(),
        "ailing": ailing,
        "going": [(task, jobs.by_id(task.job_id)) for task in going[:6]],
        "going_count": len(going),
        "job_count": len(every),
        "filters": [(name, address("./", {"q": q}, show=name), len(each)) for name, each in filters.items()],
        "rows": [job_summary(request, job, runs=20) for job in listed.values()],
        "chart": charts.timeline(list(charted.values()), runtime.catalog, tr.now),
        "uncharted": len(found) - len(charted),
        "slots": sum(worker.slots for worker in leases.alive()) or runtime.settings.workers,
        "removed": _recently_removed(tr) if request.is_admin else [],
        "buttons": [button(tr, "digest")],
        "q": q,
        "show": show,
        "page": paging.number,
        "last_page": paging.last,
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
    links = chat_links(runtime).items()
    found += [
        make_reason("web_overview.link_problem", name=name, why=link["why"])
        for name, link in links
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
    unlucky = history.jobs_by_id([job.id for job in candidates if job.newest_status in _DID_NOT_SUCCEED])
    over = {job.id: job for job in unlucky.values() if _is_spent_one_off(job, catalog)}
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
