"""A job's page. A removed job keeps its page, with its history and the way back."""

from statistics import quantiles
from urllib.parse import quote

from bot import views
from bot.commands import warnings
from bot.locales import Translator
from bot.rendering.buttons import button
from bot.rendering.jobs import schedule_problem, schedule_text, state_lines
from bot.reply import Button
from bot.web.base import job_named
from bot.web.dashboard import changes, job_fields
from bot.web.dashboard.pages import job_action
from bot.web.dashboard.pages.request import PageRequest, Values
from scheduler.config import Catalog
from scheduler.config.options import ONLY_IN_THE_FILE
from scheduler.definitions import options_of
from scheduler.jobs import next_run
from scheduler.lifecycle import delays
from scheduler.unusual.samples import LEAST_HISTORY
from storage import jobs, people
from storage.models import Job
from storage.queries import dashboard, job_lists
from storage.queries.dashboard import Run
from storage.states import TaskStatus

TASKS_A_PAGE = 15


def read(request: PageRequest) -> Values:
    job, catalog = _job_at(request.arguments["job"]), request.runtime.catalog
    values = job_summary(request, job, runs=60)
    tr, window = values["tr"], options_of(job, catalog).window or 0
    options = {key: value for key, value in job.options.items() if key not in ONLY_IN_THE_FILE}
    only_failures = request.arguments.get("show") == "failed"
    statuses = job_lists.BAD_OUTCOMES if only_failures else ()
    tasks = dashboard.page_of_tasks(job.id, request.number("before"), TASKS_A_PAGE + 1, statuses)
    chats = views.chats_of(job, catalog)
    names = people.names(chats)
    return (
        values
        | {
            "t": tr,
            "address": f"jobs/{quote(job.name)}",
            "notes": [] if job.is_removed else list(state_lines(job, catalog, tr)),
            "buttons": _buttons(job, tr, can_run=not values["is_unbound"]),
            "forms": job_action.verbs_for(job, catalog),
            "more_buttons": _more_buttons(job, tr),
            "chats": [names.get(chat, chat) for chat in chats],
            "durations": [(run, run.seconds(tr.now)) for run in values["runs"] if run.started_at],
            "usual": usual_range(values["runs"]),
            "window": max(window, 0),  # `auto` differs from task to task
            "settings": [(key, job_fields.typed(value)) for key, value in (job.params | options).items()],
            "only_failures": only_failures,
            "tasks": tasks[:TASKS_A_PAGE],
            "has_older": len(tasks) > TASKS_A_PAGE,
            "changes": changes.of_the_job(job, tr) if request.is_admin else [],
            "task_commands": changes.of_its_tasks(job, tr) if request.is_admin else [],
        }
    )


def _job_at(name: str) -> Job:
    """Return the job of this name, or else the one that lost the name last, by a rename or its removal."""
    if not name.isprintable() or jobs.by_name(name) or not (removed := jobs.last_removed(name)):
        return job_named(name)
    renamed = jobs.by_former_name(name)
    renames = people.changes_of(renamed.id, 1, ["rename"]) if renamed else []
    if renamed and renames and renames[0].at > (removed.removed_at or 0):
        return renamed
    return removed


def job_summary(request: PageRequest, job: Job, runs: int) -> Values:
    """Return what both a job's page and its row in the overview show, with its latest `runs`."""
    catalog, tr = request.runtime.catalog, request.tr_for(job)
    is_unbound = not catalog.find(job.skill)
    return {
        "job": job,
        "tr": tr,
        "schedule": schedule_text(job, catalog, tr),
        "is_unbound": is_unbound,
        "is_unreadable": schedule_problem(job, catalog) is not None,
        "reaches_nobody": warnings.reaches_nobody(job, catalog),
        "next": None if is_unbound or job.is_removed else _next_start(job, catalog, tr.now),
        "runs": dashboard.last_runs(job.id, runs),
    }


def _next_start(job: Job, catalog: Catalog, now: float) -> float | None:
    """Return the job's next due time, or the end of the `avoid` window that it lies in."""
    due = next_run(job, catalog, now)
    if due is None:
        return None
    return delays.window_end(options_of(job, catalog), catalog, due) or due


def usual_range(runs: list[Run]) -> tuple[float, float] | None:
    """Return the durations between which the middle four fifths of the successes lie, if there are enough."""
    took = [
        run.seconds(run.finished_at)
        for run in runs
        if run.status == TaskStatus.SUCCEEDED and run.started_at and run.finished_at
    ]
    if len(took) < LEAST_HISTORY:
        return None
    deciles = quantiles(took, n=10, method="inclusive")
    return deciles[0], deciles[-1]


def _buttons(job: Job, tr: Translator, *, can_run: bool) -> list[Button]:
    buttons = [button(tr, "run", job.name)] if can_run and not job.is_monitor else []
    buttons.append(button(tr, "resume" if job.pause_ends(tr.now) else "pause", job.name))
    buttons.append(button(tr, "why", job.name))
    return buttons


def _more_buttons(job: Job, tr: Translator) -> list[Button]:
    buttons = []
    if job.muted_until > tr.now:
        buttons.append(button(tr, "mute", job.name, "off", label="web_job.unmute"))
    if job.skips_left:
        buttons.append(button(tr, "skip", job.name, 0, label="web_job.unskip"))
    buttons.append(button(tr, "hook", job.name, label="web_job.hook"))
    if job.hook_secret or job.ping_key:
        rotate = button(tr, "hook", job.name, "rotate", label="web_job.rotate")
        buttons.append(Button(rotate.label, rotate.command, danger=True))
    if job.origin == "chat":
        buttons.append(button(tr, "remove", job.name))
    return buttons
