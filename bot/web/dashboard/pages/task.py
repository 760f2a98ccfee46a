"""The page of one task.

While the task runs, what comes and goes with each item has a place of fixed size, or stands at the end, so
that the page does not move under the reader.
"""

import math
from collections import Counter

from bot import views
from bot.rendering import forecasts, resources
from bot.rendering.approvals import answer_lines
from bot.rendering.buttons import button
from bot.rendering.tasks import can_retry
from bot.reply import Button
from bot.shapes import ItemCounts, Resource
from bot.web.dashboard import logs
from bot.web.dashboard.logs import Log
from bot.web.dashboard.pages import approvals as approvals_page
from bot.web.dashboard.pages.alerts import answer_buttons
from bot.web.dashboard.pages.request import PageRequest, Values
from bot.web.dashboard.pages.task_view import ItemRow, TaskView
from bot.web.dashboard.paging import Paging, address
from bot.web.dashboard.steps import steps_of
from scheduler.definitions import options_of
from scheduler.lifecycle import workload
from scheduler.reasons import Reason
from storage import approvals, measurements, outbox
from storage.messages import MessageKind
from storage.models import Task
from storage.outbox import messages
from storage.queries import dashboard, progress, task_pages
from storage.queries.task_pages import ItemFilter, Window
from storage.states import ItemStatus, Stage, TaskStatus, WaitReason

ITEMS_A_PAGE = 20
BATCHES_SHOWN = 24
_MOST_LIVE = 4  # running items whose output is shown
_LIVE_LINES, _LOG_LINES = 40, 40
_QUESTIONS_SHOWN = _ANSWERS_SHOWN = 6
_LATEST = Window(0, 5)  # attempts, or anomalies
_LONG_WAITS = (WaitReason.APPROVAL, WaitReason.OVERLAP, WaitReason.PING)


def read(request: PageRequest) -> Values:
    view = TaskView.of(request)
    task, tr, catalog = view.task, view.tr, request.runtime.catalog
    options = options_of(view.job, catalog)
    [summary] = views.tasks([task], catalog, tr)
    counts = summary["items"]
    finish = workload.finish_of(task, catalog, tr.now)
    return (
        view.values
        | _item_list(view, counts)
        | _questions(view)
        | _attempts(view)
        | {
            "counts": counts,
            "buttons": _buttons(view),
            "notes": _notes(view),
            "finish": finish.rounded(tr.now) if finish else None,
            "heartbeat_timeout": options.heartbeat_timeout,
            "batches": _batches(task, options.batch_size),
            "resources": _resources(view),
            "live": _live(view),
            "results": view.results(view.path),
            "has_alerts": bool(outbox.alerts(1, task_id=task.id)),
        }
    )


def _notes(view: TaskView) -> list[tuple[str, str]]:
    """Return what a reader must know first, each line with its tone."""
    task, tr, notes = view.task, view.tr, []
    if view.is_stopping:
        return [("warn", tr("web_task.stopping_note"))]
    # While it runs, its anomalies say more than its last reason does.
    if task.reason and task.status not in (TaskStatus.SUCCEEDED, TaskStatus.RUNNING):
        notes.append((task.status.value, tr.of(task.reason).strip()))
    if task.left_because:
        notes.append((task.status.value, tr("task.stopped_because", reason=task.left_because)))
    if task.late_warning and not task.cancel_reason:
        notes.append(("warn", tr.of(forecasts.outcome(task)).strip()))
    if unusual := _why_unusual(task):
        notes.append(("warn", tr.of(unusual)))
    return notes


def _why_unusual(task: Task) -> Reason | None:
    """Return what was unusual about the task, unless someone has called that normal."""
    measured = measurements.get(task.id)
    return measured.reason if measured and not measured.is_taught else None


def _buttons(view: TaskView) -> list[Button]:
    """Return the buttons that would do something to the task as it stands."""
    task, tr = view.task, view.tr
    if view.is_stopping:
        return []
    failed = progress.failed_or_retrying(task.id, 1) if task.last_failure_number or task.failed else []
    unignored = progress.first_unignored_failure(task.id)
    if not unignored and failed and not failed[0].ignored:
        unignored = failed[0]
    of_several = bool(unignored) and task.total > 1
    buttons = []
    only_ignored = bool(failed) and not unignored and not task.left and not task.degraded
    if can_retry(task, view.job, has_failed_items=bool(failed)) and not only_ignored:
        # With its `finish_by`, the task would only drop the optional steps again.
        pairs = ["finish_by=none"] if task.has_ended and forecasts.dropped_for_target(task) else []
        label = "web_task.retry_all" if of_several else ""
        buttons.append(button(tr, "retry", task.label, *pairs, label=label))
    if unignored and unignored.is_counted and not view.job.is_monitor:
        buttons.append(button(tr, "ignore", task.label, label="web_task.ignore_all" if of_several else ""))
    if not task.has_ended:
        buttons.append(button(tr, "cancel", task.label))
    if _why_unusual(task):
        buttons.append(button(tr, "normal", task.label, label="unusual.thats_normal"))
    trouble = [each for each in outbox.alerts(3, task_id=task.id) if each.kind in outbox.TROUBLE]
    if trouble and not trouble[0].acked_at and outbox.is_current(trouble[0]):
        buttons += answer_buttons(tr, trouble[0].label)
    elif view.job.skill == "remind":
        reminder = messages.newest([MessageKind.SAY], task_id=task.id)
        if reminder and not reminder.acked_at:
            buttons += answer_buttons(tr, task.label)
    return [*buttons, button(tr, "why", task.label)]


def _item_list(view: TaskView, counts: ItemCounts) -> Values:
    """Return one page of the items. Unless a filter is chosen, a task that has given some up lists those."""
    task, arguments = view.task, view.request.arguments
    chosen = ItemFilter.FAILED if task.failed and task.total > 1 else ItemFilter.ALL
    if arguments.get("show") in list(ItemFilter):
        chosen = ItemFilter(arguments["show"])
    sizes = {
        ItemFilter.ALL: counts["total"],
        ItemFilter.FAILED: counts["failed"],
        ItemFilter.RUNNING: counts["running"],
        ItemFilter.PENDING: counts["pending"],
        ItemFilter.DONE: counts["done"],
        ItemFilter.SKIPPED: counts["skipped"],
    }
    if task.last_failure_number:
        sizes[ItemFilter.FAILED] = task_pages.count_items(task.id, ItemFilter.FAILED)
    typed = arguments.get("q", "").strip()[:200]
    matches = task_pages.search_items(task.id, chosen, typed) if typed else []
    total = len(matches) if typed else sizes[chosen]
    paging = Paging(view.path, {**arguments, "show": chosen}, total, ITEMS_A_PAGE)
    if typed:
        found = progress.by_ids(paging.page_of(matches))
    else:
        found = progress.by_ids(task_pages.item_ids(task.id, chosen, paging.window))
    failed_stages = task_pages.failed_stages(task.id) if task.last_failure_number else []
    only = found[0] if task.total == 1 and found else None
    return {
        "filters": [
            (each, address(view.path, arguments, show=each, page=None), sizes[each])
            for each in ItemFilter
            if sizes[each] or each is chosen or not task.has_ended
        ],
        "chosen": chosen,
        "q": typed,
        "link_key": arguments.get("key", ""),
        "paging": paging,
        "rows": [view.row(each) for each in [*failed_stages, *found] if each.value or not each.is_counted],
        "steps": steps_of(only, view.snapshot) if only else [],
    }


def _questions(view: TaskView) -> Values:
    task = view.task
    if not (task.is_pipeline and view.request.visitor):
        return {"questions": [], "answers": []}
    waiting = task_pages.waiting_questions(task.id, Window(0, _QUESTIONS_SHOWN))
    shown = approvals_page.questions(view.request, waiting)
    return {
        "questions": shown,
        "question_count": approvals.count_waiting(task.id),
        "answer_all": approvals_page.buttons_for_all(shown),
        "answers": answer_lines(task_pages.closed_questions(task.id, _ANSWERS_SHOWN), view.tr),
    }


def _attempts(view: TaskView) -> Values:
    """Return the latest attempts of a task with one item, and otherwise only the latest anomalies."""
    task = view.task
    with_logs = bool(view.request.visitor) and task.total <= 1
    found = task_pages.attempts(task.id, _LATEST, anomalies=not with_logs)
    return {
        "with_logs": with_logs,
        "attempts": logs.with_logs(found, _LOG_LINES),
        "anomaly_count": task_pages.count_attempts(task.id, anomalies=True),
    }


def _live(view: TaskView) -> list[tuple[ItemRow, Log] | None]:
    """Return a place for each item that can run at once, with None in those that are free."""
    task, runtime = view.task, view.request.runtime
    if task.has_ended or not task.started_at or task.waiting_why in _LONG_WAITS or not view.snapshot:
        return []
    places = 1
    if task.stage is not Stage.BEFORE and task.total > 1:
        at_once = workload.room_for(view.snapshot, runtime.catalog, runtime.settings.workers).at_once
        places = min(at_once, task.total, _MOST_LIVE)
    shown: list[tuple[ItemRow, Log] | None] = [
        (view.row(item), logs.log_of(item.output if view.request.visitor else "", _LIVE_LINES))
        for item in progress.with_status(task.id, ItemStatus.RUNNING, places)
    ]
    return shown + [None] * (places - len(shown))


def _resources(view: TaskView) -> list[Resource]:
    """Return the resources that the skill of an open task uses."""
    if view.task.has_ended or not view.task.uses_resources or not view.snapshot:
        return []
    usage = resources.usage(view.request.runtime.catalog, view.tr, lambda job: job.id == view.job.id)
    return [each for each in usage if each["name"] in view.snapshot.skill.resources]


def _batches(task: Task, size: int) -> dict[int, Counter[ItemStatus]]:
    """Count the items of each batch by status. A long task gives only the batches near its present one."""
    if task.total <= 1:
        return {}
    last_start = math.ceil(task.total / size) - BATCHES_SHOWN
    start = max(min((task.batch or 1) - BATCHES_SHOWN // 2, last_start), 0)
    found = dashboard.batches(task.id, start * size + 1, (start + BATCHES_SHOWN) * size)
    return dict(list(found.items())[:BATCHES_SHOWN])
