"""What people and other tools can do to tasks. Call these in a transaction; a Refusal undoes it."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from scheduler.config import Catalog, Skill, dump_snapshot
from scheduler.lifecycle import finish, snapshots
from scheduler.lifecycle.admit import enqueue, room
from scheduler.reasons import Reason, Refusal, make_reason
from storage import fingerprints, items, jobs, tasks
from storage.models import Item, Job, Task
from storage.tasks import New

KEY_LIFE = 7 * 86400
LONGEST_ITEM = 8192


class Asked(NamedTuple):
    """A task, as `run` or a webhook asks for it."""

    params: dict[str, Any] | None = None
    given: Sequence[str] | None = None  # items that have been through `check_items`
    payload: bytes | None = None
    key: str | None = None


def start(
    job: Job,
    catalog: Catalog,
    now: float,
    trigger: str,
    *,
    options: dict[str, Any] | None = None,
    **asked: Any,
) -> int:
    """Queue one task, and return its ID."""
    [made] = start_all(job, catalog, now, trigger, [Asked(**asked)], options=options)
    if isinstance(made, Refusal):
        raise made
    return made


def start_all(
    job: Job,
    catalog: Catalog,
    now: float,
    trigger: str,
    asked: Sequence[Asked],
    *,
    options: dict[str, Any] | None = None,
    admit: Callable[[], None] = lambda: None,
) -> list[int | Refusal]:
    """For each, its task's ID or why it has none. `admit` may refuse a task that is new. A hot path."""
    names: list[str | int] = [each.key or place for place, each in enumerate(asked)]
    known = tasks.with_keys(job.id, [each.key for each in asked if each.key], now - KEY_LIFE)
    answers: dict[str | int, int | Refusal] = dict(known.items())
    limits = catalog.options(job.skill, job.options, options or {})
    free, taken, checked = room(job, limits, len(asked)), dict[str | int, Asked](), False
    for name, each in zip(names, asked, strict=True):
        if name in known or name in taken:
            continue
        try:
            if each.params or not checked:
                catalog.snapshot(job.skill, job.params | (each.params or {}))
                checked = checked or not each.params
            if len(taken) >= free:
                raise Refusal("task.backlog", job=job.name, backlog=limits.backlog)
            admit()
            taken[name] = each
        except Refusal as refusal:
            answers[name] = refusal
    new = [New(job.id, trigger, now, False, each.key, each.params, options) for each in taken.values()]
    made = dict(zip(taken, enqueue(job, limits, new, now), strict=True))
    tasks.attach([(made[name], each.given, each.payload) for name, each in taken.items()])
    return [made.get(name) or answers[name] for name in names]


def check_items(skill: Skill, given: Sequence[str]) -> list[str]:
    """A trigger's items as the task will see them, if the skill takes them. Reads the disk: call it first."""
    from scheduler.executor.io_child.sources import matches

    checked = []
    for text in given:
        taken = None
        if 0 < len(text) <= LONGEST_ITEM and "\0" not in text:
            if skill.source and skill.source.dir:
                taken = matches(skill.source, skill.output, text)
            if not taken and skill.accept and text[0] != "-" and re.fullmatch(skill.accept, text):
                taken = text
        if not taken:
            raise Refusal("task.item_refused", item=text[:200], skill=skill.name)
        checked.append(taken)
    return list(dict.fromkeys(checked))


def cancel(task: Task, catalog: Catalog, now: float, why: Reason | None = None) -> None:
    """A task with running attempts is closed once they are dead; any other at once."""
    if task.finished_at is not None:
        raise Refusal("task.ended", task=task.label, status=make_reason(f"status.{task.status}"))
    why = why or make_reason("reason.cancelled")
    tasks.wake(task, stop=why, ready_at=None)
    if not items.outlook(task.id)[0]:
        finish.close(task, catalog, now, "cancelled", why)


def give_way(task: Task, catalog: Catalog, now: float) -> bool:
    """End a task with no source that only waits out a backoff, because its job fires again."""
    if task.waiting_why != "backoff" or task.stage != "steps" or task.stop:
        return False
    if snapshots.of(task.id).skill.source or tasks.input_of(task.id).items is not None:
        return False
    if task.trigger not in ("clock", "catchup"):  # a webhook's payload or a run's values would be lost
        return False
    for item in items.with_status(task.id, "pending"):
        item.change(status="failed", not_before=0, finished_at=now)
    task.change(failed=task.total)
    finish.close(task, catalog, now, "failed", task.reason, quietly=True)
    return True


def retry(
    task: Task,
    catalog: Catalog,
    now: float,
    picked: Sequence[Item] | None = None,
    params: Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
) -> int:
    """Reopen the task at once, with today's version of its skill, and return how many items are to run.

    `picked` is from `storage.items.troubled`. Without it, items done in degraded mode are redone too.
    """
    job = jobs.by_id(task.job_id)
    if job.skill == "monitor" or (task.status in ("succeeded", "queued") and not task.degraded):
        raise Refusal("task.nothing_to_retry", task=task.label)
    if task.stop and task.finished_at is None:
        raise Refusal("task.stopping", task=task.label)
    again = [*items.troubled(task.id), *items.degraded(task.id)] if picked is None else picked
    if not again and task.status in ("running", "stuck", "succeeded"):
        raise Refusal("task.nothing_to_retry", task=task.label)
    task.change(
        params={**(task.params or {}), **(params or {})}, options={**(task.options or {}), **(options or {})}
    )
    snapshot = snapshots.fresh(task, job, catalog)
    for item in again:
        if item.number:
            task.change(
                failed=task.failed - (item.status == "failed"), done=task.done - (item.status == "done")
            )
        if item.fingerprint:
            fingerprints.forget(item.fingerprint, job.id)
        item.change(status="pending", not_before=0, failures=0, losses=0, degraded=False, finished_at=None)
    if task.stage == "after" and task.left:
        items.discard(task.id, "after")
        task.change(stage="steps", stage_item=None)
    if task.stage:
        tasks.keep_recipe(task.id, dump_snapshot(snapshot))
    tasks.wake(
        task,
        status="running" if task.stage else "queued",
        opened_at=now,
        degrade_at=snapshots.degrade_at(task, snapshot, now),
        degraded=bool(items.degraded(task.id)),
        anomalies=0,
        streak=0,
        **dict.fromkeys(("finished_at", "stop", "reason", "alerted", "held_at", "probe_at", "waiting_why")),
    )
    return task.left


def ignore(task: Task, catalog: Catalog, now: float, picked: Sequence[Item] | None = None) -> int:
    """Give items up, and set their content aside until it changes. Returns how many."""
    chosen = [item for item in (items.troubled(task.id) if picked is None else picked) if item.number]
    if not chosen:
        raise Refusal("task.nothing_to_ignore", task=task.label)
    for item in chosen:
        task.change(failed=task.failed + (item.status == "pending"))
        reason = item.reason and item.reason | {"ignored": True}
        item.change(status="failed", not_before=0, finished_at=item.finished_at or now, reason=reason)
        if item.fingerprint:
            fingerprints.record(item.fingerprint, task.job_id, "", task.id, "aside")
    if task.finished_at is None:
        tasks.wake(task)
    return len(chosen)
