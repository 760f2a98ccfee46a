"""A task's page."""

import math
from collections import Counter

from bot import views
from bot.rendering.buttons import button
from bot.rendering.tasks import approval_sections, task_card, waiting_lines
from bot.reply import Reply
from bot.web.base import HttpRefusal
from bot.web.dashboard.pages.request import PageRequest, Values
from scheduler.jobs import options_of
from scheduler.lifecycle import workload
from storage import jobs, outbox, tasks
from storage.models import Task
from storage.queries import dashboard, progress
from storage.states import ItemStatus

BATCHES_SHOWN = 48


def read(request: PageRequest) -> Values:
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
