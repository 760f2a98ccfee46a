"""What each page shows. These run off the event loop, and only read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from bot import commands, views
from bot.alerts.targets import failing_targets
from bot.alerts.wording import Writer
from bot.locales import Translator
from bot.rendering.jobs import schedule_text
from bot.rendering.tasks import task_card, waiting_lines
from bot.reply import Reply
from bot.runtime import Runtime
from bot.web import door
from bot.web.dashboard import charts
from bot.web.dashboard.visitors import Visitor
from scheduler.config import MONITOR
from scheduler.config.options import ONLY_IN_THE_FILE
from scheduler.jobs import next_run, options_of
from scheduler.reasons import Reason, make_reason
from scheduler.worker import leases
from storage import jobs, key_values, outbox, people, tasks
from storage.models import Job, Task
from storage.queries import dashboard, progress
from storage.states import ItemStatus

Values = dict[str, Any]
JOBS_A_PAGE, TASKS_A_PAGE, ALERTS_AT_THE_TOP, BATCHES = 25, 15, 3, 48


@dataclass(frozen=True)
class Visit:
    runtime: Runtime
    visitor: Visitor | None  # None for someone with only a task's link
    tr: Translator
    asked: Mapping[str, str]  # the path's parts, and the query

    def number(self, name: str) -> int:
        return door.task_number(self.asked.get(name, ""))

    def tr_for(self, job: Job) -> Translator:
        return self.tr.in_zone(options_of(job, self.runtime.catalog).tz)

    def letter(self, alert: outbox.Message) -> Reply:
        """As a chat gets it, less a button that has done its work."""
        reply = Writer(self.runtime.settings, self.runtime.catalog, self.tr).letter(alert).reply
        done = alert.acked_at and self.tr("alert.do_ack", id=alert.label)
        kept = [
            replace(part, buttons=[b for b in part.buttons if b.command != done]) for part in reply.sections
        ]
        return replace(reply, sections=kept)


def overview(visit: Visit) -> Values:
    runtime, now = visit.runtime, visit.tr.now
    every = jobs.live()
    by_id, alerts, going = (
        {job.id: job for job in every},
        dashboard.unanswered(now),
        dashboard.under_way(1000),
    )
    busy, wanted = {task.job_id for task in going}, visit.asked.get("q", "").strip().casefold()
    found = [job for job in every if wanted in f"{job.name} {job.skill}".casefold()]
    found.sort(key=lambda job: (not job.alerting, job.id not in busy, job.name.casefold()))
    last_page = max(-(-len(found) // JOBS_A_PAGE), 1)
    page = min(max(visit.number("page"), 1), last_page)
    return {
        "problems": _problems(runtime, every),
        "alerts": [(alert, visit.letter(alert)) for alert in alerts[:ALERTS_AT_THE_TOP]],
        "alert_count": len(alerts),
        "ailing": sum(job.alerting for job in every),
        "going": [(task, by_id.get(task.job_id) or jobs.by_id(task.job_id)) for task in going[:6]],
        "going_count": len(going),
        "job_count": len(every),
        "rows": [_job(visit, job, runs=20) for job in found[(page - 1) * JOBS_A_PAGE :][:JOBS_A_PAGE]],
        "chart": charts.timeline(found, runtime.catalog, now),
        "slots": sum(worker.slots for worker in leases.alive()) or runtime.settings.workers,
        "q": visit.asked.get("q", ""),
        "page": page,
        "last_page": last_page,
    }


def _problems(runtime: Runtime, every: list[Job]) -> list[Reason]:
    """What needs a human and is not a job's alert."""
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


def _links(runtime: Runtime) -> Values:
    return {name: link for name, link in key_values.with_prefix("link.").items() if name in runtime.channels}


def _job(visit: Visit, job: Job, runs: int) -> Values:
    catalog, tr = visit.runtime.catalog, visit.tr_for(job)
    return {
        "job": job,
        "tr": tr,
        "schedule": schedule_text(job, catalog, tr),
        "next": next_run(job, catalog, tr.now),
        "runs": dashboard.last_runs(job.id, runs),
    }


def job(visit: Visit) -> Values:
    row = door.job_named(visit.asked["job"])
    values = _job(visit, row, runs=60)
    tr, window = values["tr"], options_of(row, visit.runtime.catalog).window or 0
    verbs = ["run"] * (not row.is_monitor) + ["resume" if row.pause_ends(tr.now) else "pause"]
    verbs += ["why", "hook"] + ["remove"] * (row.origin == "chat")
    options = {key: value for key, value in row.options.items() if key not in ONLY_IN_THE_FILE}
    older = dashboard.page_of_tasks(row.id, visit.number("before"), TASKS_A_PAGE + 1)
    buttons = [commands.button(tr, verb, row.name, label="web.hook" * (verb == "hook")) for verb in verbs]
    return (
        values
        | {
            "t": tr,
            "buttons": buttons,
            "durations": [(run, run.seconds(tr.now)) for run in values["runs"] if run.started_at],
            "window": max(window, 0),  # `auto` differs from task to task
            "settings": [*row.params.items(), *options.items()],
            "tasks": older[:TASKS_A_PAGE],
            "has_older": len(older) > TASKS_A_PAGE,
            "changes": people.changes_of(row.id, 10) if visit.visitor and visit.visitor.admin else [],
        }
    )


def task(visit: Visit) -> Values:
    if not (row := tasks.by_id(visit.number("task"))):
        raise door.Denied(404, "http.no_task", task=visit.asked["task"][:30])
    owner, catalog = jobs.by_id(row.job_id), visit.runtime.catalog
    tr, options = visit.tr_for(owner), options_of(owner, catalog)
    alerts = [each for each in outbox.alerts(3, task_id=row.id) if each.kind in outbox.TROUBLE]
    shown = [commands.button(tr, verb, row.label).command for verb in ("task", "logs")]  # by this page
    card = task_card(row, catalog, tr)
    buttons = [each for part in card.sections for each in part.buttons if each.command not in shown]
    waiting = [each for each in alerts[:1] if not each.acked_at and outbox.is_current(each)]
    buttons += [commands.button(tr, "ack", each.label, label="alert.ack") for each in waiting]
    return {
        "t": tr,
        "task": row,
        "job": owner,
        "counts": views.task(row, catalog, tr)["items"],
        "buttons": buttons,
        "waiting": "".join(waiting_lines(row, tr)),
        "patience": options.heartbeat_timeout,
        "batches": _batches(row, options.batch_size),
        "running": progress.with_status(row.id, ItemStatus.RUNNING, 16),
        "troubled": [each for each in progress.failed_or_retrying(row.id, 20) if each.value],
        "anomalies": dashboard.attempts(row.id, 10, anomalies=True),
        "logs": dashboard.attempts(row.id, 8, anomalies=False) if visit.visitor else [],
    }


def _batches(row: Task, size: int) -> dict[int, dict[str, int]]:
    """Of a long task, those around the one that it has reached."""
    first = max(min((row.batch or 1) - BATCHES // 2, -(-row.total // size) - BATCHES), 0)
    found = dashboard.batches(row.id, first * size + 1, (first + BATCHES) * size) if row.total > 1 else {}
    return dict(list(found.items())[:BATCHES])


def alerts(visit: Visit) -> Values:
    """Those that wait for an answer, then the newest of the rest."""
    waiting = dashboard.unanswered(visit.tr.now)
    shown = dict.fromkeys([*waiting[:50], *outbox.alerts(30)])
    return {
        "alerts": [(each, visit.letter(each), each in waiting, outbox.deliveries(each.id)) for each in shown],
        "buttons": [commands.button(visit.tr, "alerts", "test", label="web.test_alerts")]
        + [commands.button(visit.tr, "ack", "all", label="alert.ack_all")] * (len(waiting) > 1),
    }


def system(visit: Visit) -> Values:
    return {
        "health": visit.runtime.health(),
        "workers": leases.alive(),
        "busy": dashboard.attempts_by_worker(),
        "links": _links(visit.runtime),
        "failing": failing_targets(visit.runtime.settings, visit.runtime.catalog),
        "buttons": [commands.button(visit.tr, verb) for verb in ("status", "skills", "doctor")],
    }


def add(visit: Visit) -> Values:
    runtime = visit.runtime
    hidden = {MONITOR} | (set() if runtime.settings.allow_shell else {"shell"})
    skills = [skill for skill in runtime.catalog.skills.values() if skill.name not in hidden]
    return {"skills": sorted(skills, key=lambda skill: skill.builtin)}


PAGES: dict[str, tuple[str, Callable[[Visit], Values]]] = {
    "/": ("overview", overview),
    "/jobs/{job}": ("job", job),
    "/tasks/{task}": ("task", task),
    "/alerts": ("alerts", alerts),
    "/system": ("system", system),
    "/add": ("add", add),
}
