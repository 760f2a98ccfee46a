"""What each page shows, in a module for each. Their `read` functions only read, off the event loop."""

from collections.abc import Callable

from bot.web.dashboard.pages import (
    alerts,
    approvals,
    item,
    job,
    job_action,
    job_form,
    overview,
    system,
    task,
    task_logs,
)
from bot.web.dashboard.pages.request import PageRequest, Values

# Each address, with its template and the function that gives the template's values.
PAGES: dict[str, tuple[str, Callable[[PageRequest], Values]]] = {
    "/": ("overview", overview.read),
    "/jobs/{job}": ("job", job.read),
    "/jobs/{job}/edit": ("job_form", job_form.read),
    "/jobs/{job}/forms/{verb}": ("reply", job_action.read),
    "/add": ("job_form", job_form.read),
    "/tasks/{task}": ("task", task.read),
    "/tasks/{task}/items/{item}": ("item", item.read),
    "/tasks/{task}/logs": ("task_logs", task_logs.read),
    "/approvals": ("approvals", approvals.read),
    "/alerts": ("alerts", alerts.read),
    "/system": ("system", system.read),
}
