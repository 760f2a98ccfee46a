"""The page with the logs of all a task's attempts, or only of its anomalies."""

from bot.web.dashboard import logs
from bot.web.dashboard.pages.request import PageRequest, Values
from bot.web.dashboard.pages.task_view import TaskView
from bot.web.dashboard.paging import Paging, address
from storage.queries import task_pages

ATTEMPTS_A_PAGE = 10
_LINES = 15


def read(request: PageRequest) -> Values:
    view = TaskView.of(request, shows_output=True)
    task, path = view.task, f"{view.path}/logs"
    counts = {
        "all": task_pages.count_attempts(task.id),
        "anomalies": task_pages.count_attempts(task.id, anomalies=True),
    }
    chosen = "anomalies" if request.arguments.get("show") == "anomalies" else "all"
    paging = Paging(path, request.arguments, counts[chosen], ATTEMPTS_A_PAGE)
    found = task_pages.attempts(task.id, paging.window, anomalies=chosen == "anomalies")
    return view.values | {
        "filters": [(name, address(path, {}, show=name), count) for name, count in counts.items()],
        "chosen": chosen,
        # A monitor's ping has no item, and so no page of its own for the rest.
        "attempts": logs.with_logs(found, None if view.job.is_monitor else _LINES),
        "paging": paging,
    }
