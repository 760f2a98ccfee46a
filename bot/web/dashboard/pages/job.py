"""A job's page."""

from bot.locales import Translator
from bot.rendering.buttons import button
from bot.rendering.jobs import schedule_text
from bot.reply import Button
from bot.web.base import job_named
from bot.web.dashboard.pages.request import PageRequest, Values
from scheduler.config.options import ONLY_IN_THE_FILE
from scheduler.jobs import next_run, options_of
from storage import people
from storage.models import Job
from storage.queries import dashboard

TASKS_A_PAGE = 15


def read(request: PageRequest) -> Values:
    row = job_named(request.arguments["job"])
    values = job_summary(request, row, runs=60)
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


def job_summary(request: PageRequest, job: Job, runs: int) -> Values:
    catalog, tr = request.runtime.catalog, request.tr_for(job)
    return {
        "job": job,
        "tr": tr,
        "schedule": schedule_text(job, catalog, tr),
        "next": next_run(job, catalog, tr.now),
        "runs": dashboard.last_runs(job.id, runs),
    }


def _job_buttons(job: Job, tr: Translator) -> list[Button]:
    buttons = [] if job.is_monitor else [button(tr, "run", job.name)]
    buttons.append(button(tr, "resume" if job.pause_ends(tr.now) else "pause", job.name))
    buttons.append(button(tr, "why", job.name))
    buttons.append(button(tr, "hook", job.name, label="web_job.hook"))
    if job.origin == "chat":
        buttons.append(button(tr, "remove", job.name))
    return buttons
