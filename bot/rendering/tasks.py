"""A task in words: one line for a list, or a card with its failed items, progress and buttons."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice

from bot import views
from bot.locales import Translator
from bot.rendering import forecasts, resources
from bot.rendering.approvals import answer_lines, question_sections
from bot.rendering.buttons import button
from bot.rendering.items import distinct_names, item_name, with_position
from bot.reply import Button, Reply, Section, Tone, cut
from scheduler.config import Catalog, Skill
from scheduler.reasons import make_reason
from storage import approvals, jobs, pipeline_items
from storage.models import Item, Job, Task
from storage.queries import progress
from storage.states import ApprovalState, ItemStatus, Stage, TaskStatus, WaitReason

FAILED_LISTED = 15  # items on a card
RUNNING_LISTED = 6
TONES: dict[str, Tone] = {
    TaskStatus.SUCCEEDED: "good",
    TaskStatus.FAILED: "bad",
    TaskStatus.STUCK: "bad",
    TaskStatus.PARTIAL: "warn",
    TaskStatus.SKIPPED: "warn",
    TaskStatus.MISSED: "warn",
}
_UNFINISHED = (TaskStatus.FAILED, TaskStatus.PARTIAL, TaskStatus.CANCELLED)


def task_line(task: Task, tr: Translator, job_name: str = "") -> str:
    """Return a task's status, counts and time on one line."""
    facts = [" ".join(filter(None, [task.label, job_name, tr(f"status.{task.status}")]))]
    if task.more_firings:
        facts.append(tr("task.firings", count=task.more_firings + 1))
    if task.total > 1:
        facts.append(f"{task.done + task.skipped - task.set_aside}/{task.total}")
    if task.set_aside:
        facts.append(tr("task.count_set_aside", count=task.set_aside))
    return " · ".join([*facts, tr("task.at", at=task.started_at or task.scheduled_at)])


def counts_line(task: Task, tr: Translator) -> str:
    """Return how many of the task's items are in each state. Those set aside never count as processed."""
    counts = task.counts | {"skipped": task.skipped - task.set_aside}
    line = tr("task.counts", **counts, left=task.left)
    if task.set_aside:
        return f"{line} · {tr('task.count_set_aside', count=task.set_aside)}"
    return line


def waiting_lines(task: Task, tr: Translator) -> Iterator[str]:
    """Yield a line that says what the task waits for, if it waits."""
    if task.waiting_why:
        until = tr("task.until", at=task.waiting_until) if task.waiting_until else ""
        yield tr(f"task.waits_{task.waiting_why}") + until


def task_card(
    task: Task, catalog: Catalog, tr: Translator, sees: Callable[[Job], bool] | None = None
) -> Reply:
    """Return all that a person wants to know of a task. `tr` must be in the zone of its job.

    `sees` tells which other jobs may be named as the holders of a resource.
    """
    job = jobs.by_id(task.job_id)
    failed = []
    if task.last_failure_number or task.failed:
        failed = progress.failed_or_retrying(task.id, FAILED_LISTED + 1)
    running = [] if task.has_ended else progress.with_status(task.id, ItemStatus.RUNNING, RUNNING_LISTED)
    dropped_steps = task.degraded and bool(progress.degraded(task.id, 1))
    skill = catalog.find(job.skill)
    names = distinct_names([*failed, *running], tr, skill)

    paragraphs = ["\n".join(_reason_lines(task, tr, items_explain_it=bool(failed)))]
    if forecasts.dropped_for_target(task):
        paragraphs.append(tr("forecast.degraded", task=task.label, target=task.finish_by))
    elif task.degraded:
        paragraphs.append(tr("task.degraded" if dropped_steps else "task.past_window", task=task.label))
    paragraphs += _failed_paragraphs(task, failed, names, tr)
    paragraphs.append("\n".join(_progress_lines(task, catalog, tr)))
    paragraphs.append("\n".join(_running_line(item, names[item.id], tr) for item in running))
    if task.is_pipeline and not task.has_ended:
        paragraphs.append("\n".join(islice(_between_segments(task, skill, tr), RUNNING_LISTED)))
    if task.uses_resources and not task.has_ended:
        paragraphs += resources.of_task(task.id, catalog, tr, sees or (lambda other: other.id == job.id))

    sections = [Section(text) for text in paragraphs if text]
    if task.is_pipeline:
        sections += approval_sections(task, tr)
    if buttons := _buttons(task, job, failed, tr):
        sections.append(Section(buttons=buttons))
    title = tr("task.title", task=task.label, job=job.name, status=make_reason(f"status.{task.status}"))
    return Reply(title, sections, TONES.get(task.status, "info"), views.task(task, catalog, tr), lang=tr.lang)


def approval_sections(task: Task, tr: Translator) -> list[Section]:
    """Word the task's questions: who decided the closed ones, latest first, and then those that wait."""
    asked = approvals.of_task(task.id)
    closed = [each for each in asked if each.state is not ApprovalState.WAITING]
    closed.sort(key=lambda each: -(each.closed_at or 0))
    sections = [Section("\n".join(answer_lines(closed, tr)))] if closed else []
    if waiting := [each for each in asked if each.state is ApprovalState.WAITING]:
        sections += [Section(tr("approval.waiting", count=len(waiting))), *question_sections(waiting, tr)]
    return sections


def _between_segments(task: Task, skill: Skill | None, tr: Translator) -> Iterator[str]:
    """Yield the checkpoints of the first items that are listed neither as running, failed nor asked about."""
    for item in pipeline_items.with_progress(task.id, 100):
        is_listed = item.failure_number or item.waiting_why is WaitReason.APPROVAL
        if item.status is ItemStatus.PENDING and item.checkpoint and not is_listed:
            yield with_position(f"⏸ {item_name(item, tr, skill)}", item, tr)


def can_retry(task: Task, job: Job, *, has_failed_items: bool) -> bool:
    """Tell whether the task has work that failed, was left undone, or lost its optional steps."""
    if job.is_monitor:
        return False
    if has_failed_items or task.status in _UNFINISHED:
        return True
    return task.has_ended and task.degraded and bool(progress.degraded(task.id, 1))


def _buttons(task: Task, job: Job, failed: list[Item], tr: Translator) -> list[Button]:
    offered = {
        "task": not task.has_ended,
        "logs": bool(task.started_at),
        "retry": can_retry(task, job, has_failed_items=bool(failed)),
        "ignore": any(item.fingerprint and not item.ignored for item in failed),
        "cancel": not task.has_ended,
        "why": task.has_ended and not task.started_at,
    }
    return [
        button(tr, verb, task.label, label="task.refresh" if verb == "task" else "")
        for verb, is_offered in offered.items()
        if is_offered
    ]


def _reason_lines(task: Task, tr: Translator, *, items_explain_it: bool) -> Iterator[str]:
    if task.cancel_reason and not task.has_ended:
        yield tr("task.being_stopped")
    elif task.left_because:
        yield tr("task.stopped_because", reason=task.left_because)
    elif task.reason:
        was_stopped = task.status is TaskStatus.CANCELLED or task.reason["code"] == "reason.deadline"
        if was_stopped and items_explain_it:  # the items' reasons follow
            yield tr("task.stopped_because", reason=task.reason).strip()
        elif not items_explain_it:
            yield tr("task.reason" if task.has_ended else "task.last_anomaly", reason=task.reason).strip()
    yield from waiting_lines(task, tr)


def _failed_paragraphs(
    task: Task, failed: list[Item], names: dict[int, str], tr: Translator
) -> Iterator[str]:
    """Yield the failed items, grouped by cause. Their last lines of output differ, so a group shows one."""
    by_cause: dict[str, list[Item]] = defaultdict(list)
    for item in failed[:FAILED_LISTED]:
        by_cause[tr.of(item.reason).partition("\n")[0] if item.reason else ""].append(item)
    for group in by_cause.values():
        lines = []
        if group[0].reason:
            lines.append(tr("task.reason", reason=cut(tr.of(group[0].reason).strip(), 600)))
        worded = (with_position(_failed_line(task, item, names[item.id], tr), item, tr) for item in group)
        lines += filter(None, worded)
        yield "\n".join(lines)
    if len(failed) > FAILED_LISTED:
        yield tr("task.more_failed")


def _failed_line(task: Task, item: Item, name: str, tr: Translator) -> str:
    """Word a failed item. The one item of a job with no source has neither a name nor a number to show."""
    will_retry = not task.has_ended and item.status is not ItemStatus.FAILED
    if item.stage is Stage.STEPS and not item.value:
        if item.ignored:
            return tr("task.is_ignored")
        return tr("task.next_attempt", at=item.not_before) if will_retry else ""
    code = "task.to_retry" if will_retry else "task.given_up"
    if item.ignored:
        code = "task.was_ignored"
    return tr(code, item=name, place=item.failure_number, not_before=item.not_before)


def _running_line(item: Item, name: str, tr: Translator) -> str:
    state = {"attempt": item.attempt, "heartbeat": item.heartbeat, "progress": item.progress}
    return tr("task.running_item", item=with_position(name, item, tr), **state).rstrip()


def _progress_lines(task: Task, catalog: Catalog, tr: Translator) -> Iterator[str]:
    found_nothing = task.has_ended and task.started_at and not task.total
    if task.total > 1 or task.skipped or found_nothing:
        yield counts_line(task, tr)
    if task.more_firings:
        yield tr("task.stretch", count=task.more_firings + 1, first=task.scheduled_at, last=task.last_firing)
    elif not task.started_at:
        yield tr("task.due", at=task.scheduled_at)
    if not task.started_at:
        return
    spent = max((task.finished_at or tr.now) - task.started_at, 0)
    yield tr("task.took" if task.has_ended else "task.started", at=task.started_at, seconds=spent)
    last_heartbeat = task.last_heartbeat or task.started_at
    yield tr("task.pulse", batch=task.batch or "-", at=last_heartbeat, n=task.anomalies)
    if expected := forecasts.finish(task, catalog, tr.now):
        yield tr.of(expected)
    if task.finish_by and not task.has_ended:
        yield tr("forecast.target", target=task.finish_by)
