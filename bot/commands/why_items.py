"""The part of `why` that is about one file: why it was skipped, or processed again."""

import os
from collections.abc import Iterator

from bot.commands.context import Context
from bot.rendering.items import item_name
from scheduler.config import Options
from scheduler.lifecycle import snapshots
from scheduler.reasons import Reason, make_reason
from storage import approvals, fingerprints, jobs, people, tasks
from storage.approvals import Approval
from storage.models import Item, Job, Task
from storage.queries import history
from storage.states import ContentState, ItemStatus, WaitReason


def about_an_item(ctx: Context, job: Job, among: list[Task], name: str) -> Iterator[Reason]:
    """Yield what these tasks did with the item of this name, and what the job remembers of its content."""
    tr, found = ctx.tr_for(job), history.items_called([task.id for task in among], name)
    for item, before in list(zip(found, [*found[1:], None], strict=False))[:3]:
        about = {"task": f"T{item.task_id}", "item": item_name(item, tr)}
        if item.status is ItemStatus.SKIPPED and (rejection := _rejection_of(job, item)):
            yield why_rejected(rejection)
        elif item.waiting_why is WaitReason.APPROVAL:
            yield make_reason("approval.why_item_waits", **about)
        elif item.status is ItemStatus.SKIPPED:
            yield _why_skipped(ctx, item.fingerprint, about)
        elif before and before.value == item.value and item.fingerprint and before.fingerprint:
            yield why_processed_again(ctx, item, before, options_in_force(ctx, job, tasks.get(item.task_id)))
        else:
            yield make_reason(f"why.item_{item.status}", **about, n=item.attempt, why=item.reason)
    # A file that the scan knows to be processed takes no row, so only its fingerprint can tell.
    skill = ctx.catalog.skills.get(job.skill)
    path = os.path.normpath(os.path.join(skill.source.dir or "", name)) if skill and skill.source else ""
    known = fingerprints.of_files([found[0].value if found else path]).values()
    content = next((fingerprints.get(fingerprint, job.id) for _, fingerprint in known), None)
    if content and content.state is ContentState.SET_ASIDE:
        yield make_reason("why.aside", item=name, task=f"T{content.task_id}")
    elif content and content.state is ContentState.DONE:
        yield make_reason("why.known", item=name, task=f"T{content.task_id}", name=job.name)
    elif not found and content and (rejection := approvals.last_rejection(job.id, path)):
        yield why_rejected(rejection)
    elif not found:
        yield make_reason("why.no_such_item", item=name[:100])


def why_rejected(rejection: Approval) -> Reason:
    by = rejection.decided_by or ""
    return make_reason(
        "approval.why_rejected",
        item=os.path.basename(rejection.item) if rejection.item.startswith("/") else rejection.item,
        who=people.names([by]).get(by, by),
        task=f"T{rejection.task_id}",
        at=rejection.closed_at,
    )


def _rejection_of(job: Job, item: Item) -> Approval | None:
    """Return the rejection for which an item was skipped: its own, or that of the same content before."""
    rejection = approvals.last_rejection(job.id, item.value)
    if rejection and rejection.item_id != item.id:
        content = fingerprints.get(item.fingerprint, job.id) if item.fingerprint else None
        return rejection if content and content.state is ContentState.REJECTED else None
    return rejection


def _why_skipped(ctx: Context, fingerprint: str | None, about: dict[str, str]) -> Reason:
    if not fingerprint:
        return make_reason("why.vanished", **about)
    first = history.original(fingerprint)
    if first and ctx.sees(jobs.by_id(tasks.get(first.task_id).job_id)):
        return make_reason("why.copy", **about, of=item_name(first, ctx.tr), by=f"T{first.task_id}")
    return make_reason("why.seen", **about)


def why_processed_again(ctx: Context, item: Item, before: Item, options: Options) -> Reason:
    if item.fingerprint != before.fingerprint:
        cause = "changed"
    elif before.status is not ItemStatus.DONE:
        cause = "failed"
    else:
        cause = "forgotten" if options.dedupe else "no_dedupe"
    about = {
        "item": item_name(item, ctx.tr),
        "task": f"T{item.task_id}",
        "before": f"T{before.task_id}",
    }
    return make_reason("why.again", **about, why=make_reason(f"why.again_{cause}"))


def options_in_force(ctx: Context, job: Job, task: Task | None = None) -> Options:
    """Return the options of a running task's snapshot, or else those that the job and the task have now."""
    if task and (snapshot := snapshots.find(task.id)):
        return snapshot.options
    return ctx.catalog.options(job.skill, job.options, (task and task.options) or {})
