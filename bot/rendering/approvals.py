"""The questions of `ask` steps in words, with the buttons that answer them."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

from bot.locales import Translator, printable
from bot.rendering.buttons import button
from bot.reply import Button, Section, cut
from storage import people
from storage.approvals import Approval
from storage.states import ApprovalState

LISTED = 15  # questions in one message
WITH_OWN_BUTTONS = 5  # up to so many, each question has its own pair of buttons
TASKS_LISTED = 5
MOST_RANGES = 20  # in one button, whose command must stay short
_LONGEST_ALONE, _LONGEST_IN_A_LIST = 2000, 200  # bytes of a question's text
_LONGEST_NAME = 120  # bytes of an item's name


def question_sections(
    waiting: Sequence[Approval], tr: Translator, *, job_names: Mapping[int, str] | None = None
) -> list[Section]:
    """Word waiting questions, task by task. Each button names its questions by number.

    Numbers are never used twice in a task, so a button cannot answer a question that came later.
    """
    ordered = sorted(waiting, key=lambda each: (each.task_id, each.number))
    by_task = [list(group) for _, group in groupby(ordered, lambda each: each.task_id)]
    shown, sections = by_task[:TASKS_LISTED], []
    item_names = _item_names(waiting)
    for questions in shown:
        label = f"T{questions[0].task_id}"
        if job_names:
            sections.append(Section(f"{label} {job_names[questions[0].job_id]}"))
        elif len(by_task) > 1:
            sections.append(Section(label))
        if len(waiting) <= WITH_OWN_BUTTONS:
            for each in questions:
                about = f"#{each.number}" if len(questions) > 1 else ""
                about = f"{label} {about}".strip() if len(by_task) > 1 else about
                line = _question_line(each, item_names, _LONGEST_ALONE // len(waiting))
                sections.append(Section(line, _buttons([each], tr, about)))
        else:
            sections.append(Section("\n".join(question_lines(questions, tr, LISTED // len(shown)))))
        if len(questions) > 1 or len(waiting) > WITH_OWN_BUTTONS:
            about = label if len(by_task) > 1 else tr("approval.all", count=len(questions))
            sections.append(Section(buttons=_buttons(questions, tr, about)))
    if len(by_task) > len(shown):
        labels = [f"T{questions[0].task_id}" for questions in by_task[len(shown) :]]
        sections.append(Section(tr("approval.more_tasks", count=len(labels), tasks=labels[:LISTED])))
    if len(waiting) > 2:  # WeCom has room for the buttons of two
        first = ordered[0]
        sections.append(Section(tr("approval.one_by_one", task=f"T{first.task_id}", n=first.number)))
    return sections


def question_lines(questions: Sequence[Approval], tr: Translator, most: int = LISTED) -> list[str]:
    item_names = _item_names(questions)
    lines = [_question_line(each, item_names, _LONGEST_IN_A_LIST) for each in questions[:most]]
    return _with_rest(lines, len(questions), tr)


def answer_lines(closed: Sequence[Approval], tr: Translator) -> list[str]:
    """Word who answered each of these questions and when, or why it can no longer be answered."""
    shown = closed[:LISTED]
    names = people.names([each.decided_by for each in shown if each.decided_by])
    item_names = _item_names(closed)
    lines = []
    for each in shown:
        # One that is past its time may not have been closed by a worker yet.
        state = ApprovalState.EXPIRED if each.state is ApprovalState.WAITING else each.state
        question, who = _question_line(each, item_names, _LONGEST_IN_A_LIST), each.decided_by or ""
        at = each.closed_at or each.expires_at
        lines.append(tr(f"approval.was_{state}", question=question, who=names.get(who, who), at=at))
    return _with_rest(lines, len(closed), tr)


def number_ranges(questions: Sequence[Approval]) -> list[str]:
    """Return the numbers of one task's questions, in order, as a command takes them: `1-3`, `7`."""
    runs: list[list[int]] = []
    for each in questions:
        if runs and runs[-1][1] + 1 == each.number:
            runs[-1][1] = each.number
        else:
            runs.append([each.number, each.number])
    return [str(first) if first == last else f"{first}-{last}" for first, last in runs]


def _buttons(questions: Sequence[Approval], tr: Translator, about: str) -> list[Button]:
    numbers = number_ranges(questions)
    if len(numbers) > MOST_RANGES:  # the gaps are questions that have been closed, and stay so
        numbers = [f"{questions[0].number}-{questions[-1].number}"]
    task = f"T{questions[0].task_id}"
    return [button(tr, verb, task, *numbers, about=about) for verb in ("approve", "reject")]


def _item_names(questions: Sequence[Approval]) -> dict[int, str]:
    """Return, by the question's ID, a name for each item that its question's words do not identify.

    That is so if they leave out its name, or are also asked of another item, such as a file of the same name
    in another folder. Files are then named from the folder that they share.
    """
    by_text = defaultdict(list)
    for each in questions:
        if each.item and not each.reason:
            by_text[each.text].append(each)
    names = {}
    for text, alike in by_text.items():
        values = {each.item for each in alike}
        folders = [os.path.dirname(value) for value in values if os.path.isabs(value)]
        shared = os.path.commonpath(folders) if folders else ""
        for each in alike:
            name = os.path.relpath(each.item, shared) if os.path.isabs(each.item) else each.item
            if len(values) > 1 or os.path.splitext(os.path.basename(name))[0] not in text:
                names[each.id] = name
    return names


def _question_line(question: Approval, item_names: Mapping[int, str], longest: int) -> str:
    line = f"#{question.number} {cut(printable(question.text).strip(), longest)}"
    if question.id in item_names:
        return f"{line} ({cut(printable(item_names[question.id]), _LONGEST_NAME)})"
    return line


def _with_rest(lines: list[str], total: int, tr: Translator) -> list[str]:
    if total > len(lines):
        return [*lines, tr("approval.and_more", count=total - len(lines))]
    return lines
