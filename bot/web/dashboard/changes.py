"""Words a job's audit trail, with each edited value as it was and as it became."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from bot.commands.undo import UNDO_LIFE
from bot.locales import Translator
from bot.rendering.buttons import undo_button
from bot.reply import Button
from bot.verb_names import CHINESE_NAMES, verb_name
from bot.web.dashboard.job_fields import typed
from storage import people
from storage.models import Job
from storage.people import Change
from storage.queries import job_lists

SHOWN = 20
# These act on tasks and alerts. They are listed apart, or a few busy days would crowd the changes out.
_ABOUT_TASKS = {
    *("run", "try", "backfill", "retry", "cancel", "ignore"),
    *("approve", "reject", "normal", "ack", "snooze"),
}
_ALWAYS_UNDOABLE = ("edit", "remove", "rename", "skip")
_DEFINITION = ("schedule", "skill", "params", "options", "chats")


class Difference(NamedTuple):
    name: str
    old: str
    new: str


class Entry(NamedTuple):
    id: int
    at: float
    who: str
    verb: str
    detail: str
    differences: list[Difference]
    is_undone: bool
    undo: Button | None


def of_the_job(job: Job, tr: Translator) -> list[Entry]:
    """Return the latest changes to a job itself. The newest one that can be taken back has a button."""
    changes = people.changes_of(job.id, SHOWN, CHINESE_NAMES.keys() - _ABOUT_TASKS)
    undoable = next((each for each in changes if each.before and each.at >= tr.now - UNDO_LIFE), None)
    after = {column: getattr(job, column) for column in _DEFINITION}
    entries = []
    for change, entry in zip(changes, _entries(changes, tr), strict=True):
        if change.verb == "edit" and change.before:
            # An edit stores only the old values. The new ones are what the next edit found, or the job's.
            entry = entry._replace(detail="", differences=list(_differences(change.before, after, tr)))
            after |= change.before
        if change is undoable:
            entry = entry._replace(undo=undo_of(change, tr))
        entries.append(entry)
    return entries


def of_its_tasks(job: Job, tr: Translator) -> list[Entry]:
    """Return who last ran, retried or answered something of a job's."""
    return _entries(people.changes_of(job.id, SHOWN, _ABOUT_TASKS), tr)


def undo_of(change: Change, tr: Translator) -> Button:
    """Return the button that takes back a change. It says so if that covers other jobs too."""
    undo = undo_button(tr, change.verb, change.act)
    count = job_lists.count_changed_by(change.act)
    if count == 1:
        return undo
    return Button(tr("web_job.undo_several", undo=undo.label, n=count), undo.command)


def _entries(changes: list[Change], tr: Translator) -> list[Entry]:
    names = people.names({change.sender for change in changes})
    return [
        Entry(
            change.id,
            change.at,
            names.get(change.sender) or _sender(change.sender, tr),
            _verb(change.verb, tr).capitalize(),
            _verb(change.detail, tr) if change.verb == "undo" else typed(change.detail),
            differences=[],
            is_undone=change.verb in _ALWAYS_UNDOABLE and change.before is None,
            undo=None,
        )
        for change in changes
    ]


def _verb(verb: str, tr: Translator) -> str:
    return verb_name(verb, tr.lang) if verb in CHINESE_NAMES else verb


def _sender(sender: str, tr: Translator) -> str:
    channel, _, name = sender.partition(":")
    if channel in ("cli", "terminal"):
        return tr(f"web_job.by_{channel}", name=name)
    return tr.person(sender)


def _differences(before: dict[str, Any], after: dict[str, Any], tr: Translator) -> Iterator[Difference]:
    pairs = []
    for column in _DEFINITION:
        if column not in before:
            continue
        old, new = before[column], after[column]
        if isinstance(old, dict):
            pairs += [(key, old.get(key), new.get(key)) for key in old | new]
        else:
            pairs.append((tr(f"web_job.{column}"), old, new))
    unset = tr("web_form.not_set")
    for name, old, new in pairs:
        if old != new:
            yield Difference(name, typed(old) or unset, typed(new) or unset)
