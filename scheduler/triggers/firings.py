"""Turns due times into tasks. Each gets one record, in the transaction that moves its job's cursor."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from scheduler.config import Catalog, Options
from scheduler.definitions import options_of, schedule_of
from scheduler.lifecycle import admit, anomalies, control, finish
from scheduler.log import log
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.schedules import Schedule
from storage import jobs, tasks
from storage.models import Job
from storage.tasks import New

LATE = 60  # a firing found later than this was missed, as when the machine slept
SILENT_AFTER = 3


class Entry(NamedTuple):
    """Jobs that fire together."""

    schedule: Schedule
    lead: float = 0  # seconds ahead of the due time, for `exact`


class Member(NamedTuple):
    """A job, as the clock remembers it."""

    name: str
    options: Options


@dataclass(frozen=True)
class Dues:
    """Due times since a cursor: `missed` of them, from `first` to `last_missed`, then `fresh` ones."""

    first: float
    missed: int
    last_missed: float
    fresh: list[float]


def fire(due: Mapping[Entry, Mapping[int, Member]], catalog: Catalog, now: float, *, up_since: float) -> None:
    """Account for the due times of these jobs. A hot path: plain firings share every statement."""
    missed_until, busy = max(up_since, now - LATE), tasks.jobs_with_open_tasks()
    cursors = jobs.cursors([job_id for members in due.values() for job_id in members])
    plain: list[New] = []
    names: list[str] = []
    moved: dict[float, list[int]] = defaultdict(list)
    for (schedule, lead), members in due.items():
        horizon, dues = now + (lead and lead + 0.001), None
        for start, job_id, unrun in sorted(filter(None, map(cursors.get, members))):
            # In this order, most jobs have the same due times as the one before.
            if dues is None or start >= dues.first:
                dues = _dues(schedule, start, missed_until, horizon)
                if dues is None:
                    break
            if dues.missed or len(dues.fresh) > 1 or job_id in busy:
                _account(jobs.by_id(job_id), members[job_id].options, schedule, dues, catalog, now, unrun)
            else:
                plain.append(New(job_id, "clock", dues.fresh[0]))
                names.append(members[job_id].name)
                moved[dues.fresh[0]].append(job_id)
    for at, ids in moved.items():
        jobs.move_cursors(ids, at, unrun=0)
    if plain:
        admit.log_firings(names, plain, tasks.queue(plain, now))


def settle(job: Job, catalog: Catalog, now: float) -> None:
    """Before a pause or an edit hides them, account for due times that no service has seen yet."""
    try:
        schedule = schedule_of(job, catalog)
    except Refusal:
        return
    fire({Entry(schedule): {job.id: Member(job.name, options_of(job, catalog))}}, catalog, now, up_since=0)
    job.cursor = job.reload().cursor


def _dues(schedule: Schedule, start: float, missed_until: float, horizon: float) -> Dues | None:
    first = schedule.next(start) if start < horizon else None
    if first is None or first > horizon:
        return None
    missed, last_missed = schedule.between(start, missed_until) if first <= missed_until else (0, None)
    fresh, due = [], first if last_missed is None else schedule.next(last_missed)
    while due is not None and due <= horizon:
        fresh.append(due)
        due = schedule.next(due)
    return Dues(first, missed, last_missed or first, fresh)


def _account(
    job: Job, options: Options, schedule: Schedule, dues: Dues, catalog: Catalog, now: float, unrun: int
) -> None:
    def leave(status: str, reason: Reason, first: float, last: float, count: int) -> None:
        nonlocal unrun
        task = tasks.record_unrun(job.id, status, reason, first, last, count, now)
        log(
            f"firing {status}",
            job=job.name,
            task=task.label,
            scheduled_at=first,
            firings=count,
            reason=reason,
        )
        # A monitor's firings only say when to expect a ping, and it has its own alert.
        if unrun < SILENT_AFTER <= unrun + count and job.skill != "monitor":
            why = make_reason("reason.silent", count=unrun + count, why=reason)
            anomalies.alert("silent", task, now, reason=why)
        unrun += count

    if dues.missed:
        room = max(options.backlog - tasks.count_queued(job.id), 0)
        kept = min({"none": 0, "latest": int(not dues.fresh), "all": room}[options.catchup], dues.missed)
        if options.catchup == "all":  # the oldest run, in order, as far as the backlog has room
            caught = schedule.upcoming(dues.first - 0.001, kept + 1)
            admit.enqueue(job, options, [New(job.id, "catchup", due) for due in caught[:kept]], now)
            unrun = 0 if kept else unrun
            if kept < dues.missed:
                full = make_reason("reason.backlog", backlog=options.backlog)
                leave("skipped", full, caught[kept], dues.last_missed, dues.missed - kept)
        elif count := dues.missed - kept:
            last = schedule.between(dues.first - 0.001, dues.last_missed - 0.001)[1] if kept else None
            leave("missed", make_reason("reason.missed"), dues.first, last or dues.last_missed, count)
        if kept and options.catchup == "latest":
            dues = Dues(dues.first, dues.missed, dues.last_missed, [dues.last_missed])
    for due in dues.fresh:
        trigger = "catchup" if dues.missed and due == dues.last_missed else "clock"
        if refused := _admit(job, options, New(job.id, trigger, due), catalog, now):
            leave("skipped", refused, due, due, 1)
        else:
            unrun = 0
    jobs.move_cursors([job.id], dues.fresh[-1] if dues.fresh else dues.last_missed, unrun)
    finish.retire_if_over(job, catalog, now)


def _admit(job: Job, options: Options, new: New, catalog: Catalog, now: float) -> Reason | None:
    """Queue one firing as `overlap` says, or return why it is skipped."""
    ahead = tasks.open_of(job.id, 2)
    handed_on = ahead[0] if len(ahead) == 1 and control.give_way(ahead[0], catalog, now) else None
    if ahead and not handed_on and options.overlap == "skip":
        return make_reason("reason.overlap", task=ahead[0].label)
    if options.overlap == "replace":
        for task in reversed(tasks.open_of(job.id)):
            control.cancel(task, catalog, now, make_reason("reason.replaced"))
    if not admit.room(job, options):
        return make_reason("reason.backlog", backlog=options.backlog)
    [task_id] = admit.enqueue(job, options, [new], now)
    if handed_on:
        tasks.get(task_id).change(anomalies=handed_on.anomalies, alerted=handed_on.alerted)
    return None
