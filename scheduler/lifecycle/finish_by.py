"""The option `finish_by`: warns once when a task's forecast misses it, and drops optional steps to meet it.

A task is reviewed on a timer, not for each item, so a commit costs no more for a long batch than a short one.
"""

from dataclasses import replace
from datetime import time, timedelta

from scheduler.config import Catalog, Options, TaskSnapshot
from scheduler.lifecycle import workload
from scheduler.lifecycle.forecast import Dropping, least_dropping
from scheduler.lifecycle.stage_context import StageContext
from scheduler.lifecycle.workload import Workload
from scheduler.log import log
from scheduler.reasons import Reason, make_reason
from scheduler.schedules import zones
from storage import finish_times, items, outbox, tasks
from storage.item_claims import Claim
from storage.messages import Notice
from storage.models import Task
from storage.states import Stage

_REVIEWS = 50  # in the time that is left, within the next two limits
_SHORTEST_GAP, _LONGEST_GAP = 0.25, 60
_LAST_COMMITS = 0.5  # seconds that are kept free for the commits at a task's end
_MOST_SUGGESTED = 64  # items at a time


def time_after(start: float, options: Options) -> float | None:
    """Return the first moment after `start` at which the job's clocks show `finish_by`."""
    if not options.finish_by:
        return None
    second = zones.second_of_day(time.fromisoformat(options.finish_by))
    day = zones.local(start, options.tz).date()
    today = zones.instant(day, second, options.tz)
    return today if today > start else zones.instant(day + timedelta(days=1), second, options.tz)


def review(task: Task, snapshot: TaskSnapshot, catalog: Catalog, now: float, slots: int) -> float | None:
    """Compare an open task's forecast with `finish_by` if that is due, and return when it next is."""
    target = _target_of(task, snapshot.options)
    if target != task.finish_by:
        finish_times.set_target(task, target, finish_times.early_warning(task.job_id, target))
    if target is None:
        return None
    if task.review_at and now < task.review_at <= now + _LONGEST_GAP:  # else the clock was set back
        return task.review_at

    load = workload.of_task(task, snapshot, catalog, now, slots)
    # What began too late can only be reported. Dropping its steps would save nothing that was asked for.
    may_drop = _has_optional_steps(snapshot) and (task.opened_at or now) < target
    if not task.late_warning:
        if load and load.finish(workload.dropping_of(task, now)).at > target:
            _warn(task, snapshot, warning(load, target, may_drop=may_drop, task=task.label), now)
        elif now >= target:
            _warn(task, snapshot, make_reason("forecast.passed", task=task.label, target=target), now)
    dropping = Dropping(*task.dropping) if task.dropping else None
    if load and may_drop and (dropping or load.finish().at > target):
        waiting = (item.number for item in load.work.listed if not item.is_running)
        first = dropping.first if dropping else next(waiting, 0)
        seconds = load.seconds_until(target) - _LAST_COMMITS
        dropping = least_dropping(load.speed, load.work, load.room, seconds, first)

    review_at = now + _LONGEST_GAP
    if now < target:
        review_at = now + min(max((target - now) / _REVIEWS, _SHORTEST_GAP), _LONGEST_GAP)
    finish_times.note_review(task, dropping, review_at)
    return review_at


def drop_optional_steps(context: StageContext, claim: Claim) -> bool:
    """Decide whether a claimed item runs without its optional steps. If so, it does until `retry`."""
    if context.stage is not Stage.STEPS or claim.publish:
        return False
    if not _has_optional_steps(context.snapshot, claim.resume["step"] if claim.resume else 0):
        return False
    task = tasks.get(claim.task_id)
    if not task.dropping:
        return False
    if not Dropping(*task.dropping).includes(claim.number):
        return bool(items.get(claim.id).degraded)
    items.mark_degraded(claim.id)
    if not task.degraded:
        tasks.mark_degraded(task)
    return True


def warning(load: Workload, target: float, *, may_drop: bool, task: str | None = None) -> Reason:
    """Return the forecast that misses `target`, with what would help. Without `task`, it has yet to begin."""
    finish, count = load.finish().rounded(load.start), len(load.work.listed) + load.work.more
    dropping = None
    if may_drop and load.speed.required_share is None:
        dropping = make_reason("forecast.drops")
    elif may_drop:
        lean = load.finish(Dropping(share=1)).rounded(load.start).at
        dropping = make_reason("forecast.drops" if lean <= target else "forecast.drops_all", at=lean)
    return make_reason(
        "forecast.late" if task else "forecast.late_ahead",
        task=task,
        due=load.start,
        target=target,
        count=count,
        **finish._asdict(),
        dropping=dropping,
        room=_slots_to_be_on_time(load, target),
        earlier=finish.at - target,
    )


def _slots_to_be_on_time(load: Workload, target: float) -> Reason | None:
    """Return how many items at a time would be on time, and which limit is in the way."""
    room, resource = load.room, load.forecast().limited_by
    present = room.resources[resource] if resource else room.at_once
    for slots in range(present + 1, min(4 * present, _MOST_SUGGESTED) + 1):
        wider = replace(room, at_once=max(slots, room.at_once), beside_others=None)
        if resource:
            wider = replace(wider, resources={**room.resources, resource: slots})
        if replace(load, room=wider).finish().at > target:
            continue
        if resource:
            return make_reason("forecast.more_slots", resource=resource, slots=slots, present=present)
        limits = (load.snapshot.options.concurrency, load.snapshot.skill.concurrency)
        code = "forecast.more_concurrency" if present in limits else "forecast.more_workers"
        return make_reason(code, slots=slots, present=present)
    return None


def _target_of(task: Task, options: Options) -> float | None:
    """Return when the task should be done. A trial and a backfill have no such time."""
    if task.has_own_report or options.mark_done:
        return None
    if task.times_retried or task.day:
        return time_after(task.opened_at or task.created_at, options)
    return time_after(task.scheduled_at, options)


def _has_optional_steps(snapshot: TaskSnapshot, first: int = 0) -> bool:
    return any(step.optional for step in snapshot.skill.steps[first:])


def _warn(task: Task, snapshot: TaskSnapshot, reason: Reason, now: float) -> None:
    finish_times.note_warning(task, reason)
    log("task will be late", "warning", task=task.label, dispatch=task.dispatch_id)
    if snapshot.options.notify != "never":
        outbox.post(Notice(reason), now, task.job_id, task.id)
