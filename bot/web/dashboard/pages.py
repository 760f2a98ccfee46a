"""What each page shows. These run off the event loop, and only read."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from bot import views
from bot.alerts.render import Renderer
from bot.alerts.targets import failing_targets
from bot.locales import Translator
from bot.rendering.buttons import button
from bot.rendering.jobs import schedule_text
from bot.rendering.tasks import approval_sections, task_card, waiting_lines
from bot.reply import Button, Reply
from bot.runtime import Runtime
from bot.web.base import HttpRefusal, job_named, task_number
from bot.web.dashboard import charts
from bot.web.dashboard.visitors import Visitor
from scheduler.config import Catalog
from scheduler.config.options import ONLY_IN_THE_FILE
from scheduler.definitions import schedule_of
from scheduler.jobs import next_run, options_of
from scheduler.lifecycle import workload
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.worker import leases
from storage import jobs, key_values, outbox, people, tasks
from storage.models import Job, Task
from storage.queries import dashboard, history, progress
from storage.states import ItemStatus, TaskStatus

Values = dict[str, Any]
JOBS_A_PAGE = 25
TASKS_A_PAGE = 15
ALERTS_AT_THE_TOP = 3
BATCHES_SHOWN = 48
_DID_NOT_SUCCEED = (TaskStatus.FAILED, TaskStatus.PARTIAL, TaskStatus.MISSED, TaskStatus.SKIPPED)


@dataclass(frozen=True)
class PageRequest:
    """Who asks for a page, in which language, and with what arguments."""

    runtime: Runtime
    visitor: Visitor | None  # None for someone with only a task's link
    tr: Translator
    arguments: Mapping[str, str]  # the path's parts, and the query

    def number(self, name: str) -> int:
        return task_number(self.arguments.get(name, ""))

    def tr_for(self, job: Job) -> Translator:
        return self.tr.in_zone(options_of(job, self.runtime.catalog).tz)

    def rendered(self, alert: outbox.Message) -> Reply:
        """Return an alert as a chat gets it, without the `ack` button once it is acknowledged."""
        reply = Renderer(self.runtime.settings, self.runtime.catalog, self.tr).render(alert).reply
        if not alert.acked_at:
            return reply
        done = self.tr("alert.do_ack", id=alert.label)
        kept = [
            replace(part, buttons=[b for b in part.buttons if b.command != done]) for part in reply.sections
        ]
        return replace(reply, sections=kept)


def overview(request: PageRequest) -> Values:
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
        "rows": [_job(request, job, runs=20) for job in found[(page - 1) * JOBS_A_PAGE :][:JOBS_A_PAGE]],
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
        make_reason("web.part_down", part=make_reason(f"web.{part}"))
        for part, ok in runtime.health().items()
        if not ok
    ]
    links = _links(runtime).items()
    found += [
        make_reason("web.link_problem", name=name, why=link["why"]) for name, link in links if link["why"]
    ]
    failing = failing_targets(runtime.settings, runtime.catalog)
    found += [make_reason("web.target_problem", name=each.name, why=each.why) for each in failing[:3]]
    unbound = [job for job in every if not runtime.catalog.find(job.skill)]
    return found + [make_reason("job.unbound", name=job.name, skill=job.skill) for job in unbound[:3]]


def _failed_one_offs(candidates: list[Job], catalog: Catalog) -> list[Reason]:
    """Name the one-off jobs that are over and did not succeed. No later run will put them right."""
    over = {job.id: job for job in candidates if _is_spent_one_off(job, catalog)}
    return [
        make_reason("web.one_off_failed", name=over[job_id].name, task=task.label)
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


def _links(runtime: Runtime) -> Values:
    return {name: link for name, link in key_values.with_prefix("link.").items() if name in runtime.channels}


def _job(request: PageRequest, job: Job, runs: int) -> Values:
    catalog, tr = request.runtime.catalog, request.tr_for(job)
    return {
        "job": job,
        "tr": tr,
        "schedule": schedule_text(job, catalog, tr),
        "next": next_run(job, catalog, tr.now),
        "runs": dashboard.last_runs(job.id, runs),
    }


def job(request: PageRequest) -> Values:
    row = job_named(request.arguments["job"])
    values = _job(request, row, runs=60)
    tr, window = values["tr"], options_of(row, request.runtime.catalog).window or 0
    options = {key: value for key, value in row.options.items() if key not in ONLY_IN_THE_FILE}
    older = dashboard.page_of_tasks(row.id, request.number("before"), TASKS_A_PAGE + 1)
    return (
        values
        | {
            "t": tr,
            "buttons": _job_buttons(row, tr),
            "durations": [(run, run.seconds(tr.now)) for run in values["runs"] if run.started_at],
            "window": max(window, 0),  # `auto` differs from task to task
            "settings": [*row.params.items(), *options.items()],
            "tasks": older[:TASKS_A_PAGE],
            "has_older": len(older) > TASKS_A_PAGE,
            "changes": people.changes_of(row.id, 10) if request.visitor and request.visitor.admin else [],
        }
    )


def _job_buttons(job: Job, tr: Translator) -> list[Button]:
    buttons = [] if job.is_monitor else [button(tr, "run", job.name)]
    buttons.append(button(tr, "resume" if job.pause_ends(tr.now) else "pause", job.name))
    buttons.append(button(tr, "why", job.name))
    buttons.append(button(tr, "hook", job.name, label="web.hook"))
    if job.origin == "chat":
        buttons.append(button(tr, "remove", job.name))
    return buttons


def task(request: PageRequest) -> Values:
    if not (row := tasks.by_id(request.number("task"))):
        raise HttpRefusal(404, "http.no_task", task=request.arguments["task"][:30])
    owner, catalog = jobs.by_id(row.job_id), request.runtime.catalog
    tr, options = request.tr_for(owner), options_of(owner, catalog)
    alerts = [each for each in outbox.alerts(3, task_id=row.id) if each.kind in outbox.TROUBLE]
    shown = [button(tr, verb, row.label).command for verb in ("task", "logs")]  # by this page
    finish = workload.finish_of(row, catalog, tr.now)
    card = task_card(row, catalog, tr)
    questions = approval_sections(row, tr) if row.is_pipeline else []
    shown += [each.command for part in questions for each in part.buttons]
    buttons = [each for part in card.sections for each in part.buttons if each.command not in shown]
    waiting = [each for each in alerts[:1] if not each.acked_at and outbox.is_current(each)]
    buttons += [button(tr, "ack", each.label, label="alert.ack") for each in waiting]
    return {
        "t": tr,
        "task": row,
        "job": owner,
        "counts": views.task(row, catalog, tr)["items"],
        "buttons": buttons,
        "questions": Reply("", questions if request.visitor else []),
        "finish": finish.rounded(tr.now) if finish else None,
        "waiting": "".join(waiting_lines(row, tr)),
        "heartbeat_timeout": options.heartbeat_timeout,
        "batches": _batches(row, options.batch_size),
        "running": progress.with_status(row.id, ItemStatus.RUNNING, 16),
        "failed_or_retrying": [each for each in progress.failed_or_retrying(row.id, 20) if each.value],
        "anomalies": dashboard.latest_anomalies(row.id, 10),
        "logs": dashboard.latest_output(row.id, 8) if request.visitor else [],
    }


def _batches(row: Task, size: int) -> dict[int, Counter[ItemStatus]]:
    """Count the items of each batch by status. A long task gives only the batches near its present one."""
    if row.total <= 1:
        return {}
    last_start = math.ceil(row.total / size) - BATCHES_SHOWN
    start = max(min((row.batch or 1) - BATCHES_SHOWN // 2, last_start), 0)
    found = dashboard.batches(row.id, start * size + 1, (start + BATCHES_SHOWN) * size)
    return dict(list(found.items())[:BATCHES_SHOWN])


def alerts(request: PageRequest) -> Values:
    """Show the alerts that wait for an answer, then the newest of the rest."""
    waiting = dashboard.unanswered(request.tr.now)
    shown = dict.fromkeys([*waiting[:50], *outbox.alerts(30)])
    buttons = [button(request.tr, "alerts", "test", label="web.test_alerts")]
    if len(waiting) > 1:
        buttons.append(button(request.tr, "ack", "all", label="alert.ack_all"))
    return {
        "alerts": [
            (each, request.rendered(each), each in waiting, outbox.deliveries_of(each.id)) for each in shown
        ],
        "buttons": buttons,
    }


def system(request: PageRequest) -> Values:
    return {
        "health": request.runtime.health(),
        "workers": leases.alive(),
        "busy": dashboard.attempts_by_worker(),
        "links": _links(request.runtime),
        "failing": failing_targets(request.runtime.settings, request.runtime.catalog),
        "buttons": [button(request.tr, verb) for verb in ("status", "skills", "doctor")],
    }


def add(request: PageRequest) -> Values:
    runtime = request.runtime
    skills = list(runtime.catalog.skills.values())
    if not runtime.settings.allow_shell:
        skills = [skill for skill in skills if skill.name != "shell"]
    return {"skills": sorted(skills, key=lambda skill: skill.builtin)}


PAGES: dict[str, tuple[str, Callable[[PageRequest], Values]]] = {
    "/": ("overview", overview),
    "/jobs/{job}": ("job", job),
    "/tasks/{task}": ("task", task),
    "/alerts": ("alerts", alerts),
    "/system": ("system", system),
    "/add": ("add", add),
}
