"""The part of `why` that is about files: why one was skipped, failed or was processed again."""

import os
from collections.abc import Iterator

from bot.commands import item_lookup
from bot.commands.context import Context
from bot.rendering.items import names_by_value
from scheduler.config import Options, Skill
from scheduler.lifecycle import snapshots
from scheduler.reasons import Reason, make_reason
from storage import approvals, fingerprints, jobs, people, tasks
from storage.approvals import Approval
from storage.models import Content, Item, Job, Task
from storage.queries import history, progress
from storage.states import ContentState, ItemStatus, WaitReason

_LISTED = 3  # items, and files of one name


def about_an_item(
    ctx: Context, job: Job, among: list[Task], name: str, task: Task | None
) -> Iterator[Reason]:
    """Yield what these tasks did with the items of this name, and what the job remembers of their content.

    If the question names a `task`, the name may also be a number on its card.
    """
    skill = ctx.catalog.find(job.skill)
    found = item_lookup.by_name([each.id for each in among], name, skill)
    if not found and task and (numbered := item_lookup.by_number(task.id, name)) and numbered.value:
        found = [numbered]
    if not found:
        yield _about_a_file_without_an_item(ctx, job, name)
        return
    names = names_by_value((item.value for item in found), skill)
    for index, item in enumerate(found[:_LISTED]):
        before = next((each for each in found[index + 1 :] if each.value == item.value), None)
        yield _what_became_of(ctx, job, item, before, names[item.value])
    for path in list(names)[:_LISTED]:
        if finding := _why_not_again(job, _content_of(job, path), names[path]):
            yield finding


def _what_became_of(ctx: Context, job: Job, item: Item, before: Item | None, name: str) -> Reason:
    """Say what a task did with an item. `before` is the same file in an earlier task."""
    about = {"task": f"T{item.task_id}", "item": name}
    if item.status is ItemStatus.SKIPPED and (rejection := _rejection_of(job, item)):
        return why_rejected(rejection, name)
    if item.waiting_why is WaitReason.APPROVAL:
        return make_reason("approval.why_item_waits", **about)
    if item.status is ItemStatus.SKIPPED:
        return _why_skipped(ctx, job, item, about)
    if before and item.fingerprint and before.fingerprint:
        return why_processed_again(item, before, options_in_force(ctx, job, tasks.get(item.task_id)), name)
    return make_reason(f"why.item_{item.status}", **about, n=item.attempt, why=item.reason)


def _about_a_file_without_an_item(ctx: Context, job: Job, name: str) -> Reason:
    """Explain a file by its fingerprint, since one that the scan knows to be processed gets no item."""
    skill = ctx.catalog.skills.get(job.skill)
    path = os.path.normpath(os.path.join(skill.source.dir or "", name)) if skill and skill.source else ""
    content = _content_of(job, path)
    if finding := _why_not_again(job, content, name):
        return finding
    if content and (rejection := approvals.last_rejection(job.id, path)):
        return why_rejected(rejection, name)
    return make_reason("why.no_such_item", item=name[:100])


def _content_of(job: Job, path: str) -> Content | None:
    """Return what the job remembers of the content that a file last had."""
    known = fingerprints.of_files([path]).values()
    return next((fingerprints.get(fingerprint, job.id) for _, fingerprint in known), None)


def _why_not_again(job: Job, content: Content | None, name: str) -> Reason | None:
    """Say that later tasks skip a file, if its content was processed or set aside."""
    if content and content.state is ContentState.SET_ASIDE:
        # `retry` with no number leaves ignored items alone.
        failed = [item for item in history.items_named([content.task_id], name) if item.failure_number]
        numbers = (f" {item.failure_number}" for item in failed if item.fingerprint == content.fingerprint)
        return make_reason("why.aside", item=name, task=f"T{content.task_id}", number=next(numbers, ""))
    if content and content.state is ContentState.DONE:
        return make_reason("why.known", item=name, task=f"T{content.task_id}", name=job.name)
    return None


def which_items_failed(task: Task, skill: Skill | None) -> Iterator[Reason]:
    """Yield a finding that names the first of a task's failed items, if its items have names."""
    first = progress.first_failed(task.id, _LISTED) if task.failed else []
    if names := list(names_by_value((item.value for item in first if item.value), skill).values()):
        more = make_reason("why.and_more", count=task.failed - len(first)) if task.failed > len(first) else ""
        yield make_reason("why.failed_items", task=task.label, items=names, more=more)


def why_rejected(rejection: Approval, name: str) -> Reason:
    who = people.name_of(rejection.decided_by or "")
    task = f"T{rejection.task_id}"
    return make_reason("approval.why_rejected", item=name, who=who, task=task, at=rejection.closed_at)


def _rejection_of(job: Job, item: Item) -> Approval | None:
    """Return the rejection for which an item was skipped: its own, or that of the same content before."""
    rejection = approvals.last_rejection(job.id, item.value)
    if rejection and rejection.item_id != item.id:
        content = fingerprints.get(item.fingerprint, job.id) if item.fingerprint else None
        return rejection if content and content.state is ContentState.REJECTED else None
    return rejection


def _why_skipped(ctx: Context, job: Job, item: Item, about: dict[str, str]) -> Reason:
    if not item.fingerprint:
        return make_reason("why.vanished", **about)
    first = history.last_item_done_with(item.fingerprint)
    if first and ctx.sees(jobs.by_id(tasks.get(first.task_id).job_id)):
        original = names_by_value([item.value, first.value], ctx.catalog.find(job.skill))[first.value]
        return make_reason("why.copy", **about, of=original, by=f"T{first.task_id}")
    return make_reason("why.seen", **about)


def why_processed_again(item: Item, before: Item, options: Options, name: str) -> Reason:
    if item.fingerprint != before.fingerprint:
        cause = "changed"
    elif before.status is not ItemStatus.DONE:
        cause = "failed"
    else:
        cause = "forgotten" if options.dedupe else "no_dedupe"
    about = {"item": name, "task": f"T{item.task_id}", "before": f"T{before.task_id}"}
    return make_reason("why.again", **about, why=make_reason(f"why.again_{cause}"))


def options_in_force(ctx: Context, job: Job, task: Task | None = None) -> Options:
    """Return the options of a running task's snapshot, or else those that the job and the task have now."""
    if task and (snapshot := snapshots.find(task.id)):
        return snapshot.options
    own = task.options if task else None
    return ctx.catalog.options(job.skill, job.options, own or {})
