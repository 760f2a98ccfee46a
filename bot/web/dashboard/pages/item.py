"""The page of one item: its steps, its questions, its results, and the whole log of each attempt."""

from bot.locales import hide_url_passwords
from bot.rendering.approvals import answer_lines
from bot.rendering.buttons import button
from bot.web.base import HttpRefusal
from bot.web.dashboard import logs
from bot.web.dashboard.pages.approvals import questions
from bot.web.dashboard.pages.request import PageRequest, Values
from bot.web.dashboard.pages.task_view import TaskView
from bot.web.dashboard.paging import Paging, read_page
from bot.web.dashboard.steps import steps_of
from storage.queries import task_pages
from storage.states import ItemStatus

ATTEMPTS_A_PAGE = 5
_ANSWERS_SHOWN = 10


def read(request: PageRequest) -> Values:
    view = TaskView.of(request, shows_output=True)
    task, item = view.task, task_pages.item(view.task.id, request.number("item"))
    if not item:
        raise HttpRefusal(404, "web_task.no_item", task=task.label)
    path, row = f"{view.path}/items/{item.id}", view.row(item)
    attempts, paging = read_page(
        Paging(path, request.arguments, 0, ATTEMPTS_A_PAGE),
        lambda window: task_pages.attempts(task.id, window, item.id),
        lambda: task_pages.count_attempts(task.id, item.id),
    )
    buttons = list(row.buttons)
    if item.value and item.failure_number:
        buttons.append(button(view.tr, "why", task.label, f"#{item.failure_number}"))
    elif item.value and item.value.isprintable() and "」" not in item.value:
        buttons.append(button(view.tr, "why", task.label, f"「{hide_url_passwords(item.value)}」"))
    has_results = item.status is ItemStatus.DONE
    return view.values | {
        "item": item,
        "row": row,
        "buttons": buttons,
        "steps": steps_of(item, view.snapshot),
        "questions": questions(request, task_pages.questions_about(item)),
        "answers": answer_lines(task_pages.closed_questions(task.id, _ANSWERS_SHOWN, item.id), view.tr),
        "results": view.results(path, item.id) if has_results else None,
        "live": logs.log_of(item.output) if item.status is ItemStatus.RUNNING else None,
        "live_is_continued": logs.continues(item, item.attempt, attempts),
        "attempts": logs.with_logs(attempts),
        "paging": paging,
    }
