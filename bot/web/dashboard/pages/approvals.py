"""The page of what waits for approval. The pages of a task and an item show their questions alike."""

from collections.abc import Sequence
from typing import NamedTuple

from bot.locales import Translator
from bot.rendering.buttons import button
from bot.reply import Button
from bot.web.base import parse_number
from bot.web.dashboard import task_files
from bot.web.dashboard.pages.request import PageRequest, Values
from bot.web.dashboard.pages.task_view import TaskView
from bot.web.dashboard.paging import Paging
from bot.web.dashboard.task_files import ShownFile
from storage import approvals, items, jobs, people, tasks
from storage.approvals import Approval
from storage.queries import task_pages

QUESTIONS_A_PAGE = 12


class Question(NamedTuple):
    approval: Approval
    view: TaskView
    item_name: str
    files: list[ShownFile]
    buttons: list[Button]
    answerers: list[str]  # set if only others may answer


def read(request: PageRequest) -> Values:
    """Show the waiting questions of all tasks, or of the one that `q` names."""
    task_id = parse_number(request.arguments.get("q", "")) or None
    paging = Paging("approvals", request.arguments, approvals.count_waiting(task_id), QUESTIONS_A_PAGE)
    shown = questions(request, task_pages.waiting_questions(task_id, paging.window))
    by_task: dict[int, list[Question]] = {}
    for each in shown:
        by_task.setdefault(each.approval.task_id, []).append(each)
    return {
        "groups": [(group, buttons_for_all(group)) for group in by_task.values()],
        "paging": paging,
        "only_task": task_id,
    }


def questions(request: PageRequest, waiting: Sequence[Approval]) -> list[Question]:
    views = {}
    for task_id in {each.task_id for each in waiting}:
        task = tasks.get(task_id)
        job = jobs.by_id(task.job_id)
        views[task_id] = TaskView(request, task, job, request.tr_for(job))
    files = [task_files.of_question(each) for each in waiting]
    on_disk = {each.file: each for each in task_files.with_sizes([file for own in files for file in own])}
    return [
        _question(each, views[each.task_id], [on_disk[file] for file in own])
        for each, own in zip(waiting, files, strict=True)
    ]


def _question(approval: Approval, view: TaskView, files: list[ShownFile]) -> Question:
    name = view.name_of(items.get(approval.item_id)) if approval.item else ""
    visitor = view.request.visitor
    if approval.who and not (visitor and visitor.sender in approval.who):
        names = people.names(approval.who)
        return Question(approval, view, name, files, [], [names.get(each, each) for each in approval.who])
    buttons = _answers(view.tr, view.task.label, str(approval.number))
    if approval.reason:
        buttons.append(button(view.tr, "normal", view.task.label, label="unusual.thats_normal"))
    return Question(approval, view, name, files, buttons, [])


def buttons_for_all(shown: Sequence[Question]) -> list[Button]:
    """Return the buttons that answer all the waiting questions of one task, of which these are some.

    They name the numbers that wait now, so they cannot answer a question that is asked later.
    """
    if not any(each.buttons for each in shown):
        return []
    view = shown[0].view
    count = approvals.count_waiting(view.task.id)
    if count < 2:
        return []
    first, last = task_pages.waiting_numbers(view.task.id)
    return _answers(view.tr, view.task.label, f"{first}-{last}", view.tr("approval.all", count=count))


def _answers(tr: Translator, task: str, numbers: str, about: str = "") -> list[Button]:
    return [button(tr, verb, task, numbers, about=about) for verb in ("approve", "reject")]
