"""Turns due times into tasks. Each gets one record, in the transaction that moves its job's cursor."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from scheduler.config import Catalog, Options
from scheduler.definitions import options_of, schedule_of
from scheduler.lifecycle import anomalies, delays
from scheduler.lifecycle.admit import Rejection, admit, admit_to_idle_jobs, reason_to_skip
from scheduler.log import log
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.schedules import Schedule
from scheduler.schedules.schedule import JUST_BEFORE
from storage import jobs, task_queue
from storage.messages import SilentAlert
from storage.models import Job, Task
from storage.states import TaskStatus, Trigger
from storage.task_queue import NewTask, NotRun

LATE = 60  # a due time found later than this was missed, as when the machine slept
SILENT_AFTER = 3  # firings in a row that do not run, before an alert


class Timer:
    """What jobs have in common that fire together.

    It remembers the last two due times that it worked out. The clock asks for them in advance, so that a
    firing waits for no calendar arithmetic.
    """

    __slots__ = ("_known", "lead", "schedule")

    def __init__(self, schedule: Schedule, lead: float = 0) -> None:
        self.schedule = schedule
        self.lead = lead  # seconds ahead of the due time, for `exact`
        self._known: tuple[tuple[float, float | None], ...] = ()  # a time, and the first due time after it

    def next(self, after: float) -> float | None:
        """Return the first due time strictly after this one."""
        for since, due in self._known:
            if since <= after and (due is None or after < due):
                return due
        due = self.schedule.next(after)
        self._known = (*self._known[-1:], (after, due))
        return due


class TimedJob(NamedTuple):
    """As much of a job as the clock keeps in memory."""

    name: str
    options: Options


class DueTimes(NamedTuple):
    """The due times since a cursor: `missed` of them, from `first` to `last_missed`, and then `on_time`."""

    first: float
    missed: int
    last_missed: float
    on_time: list[float]


def fire(
    due: Mapping[Timer, Mapping[int, TimedJob]], catalog: Catalog, now: float, *, up_since: float
) -> None:
    """Account for all due times that these jobs have up to now. Those before `up_since` were missed.

    It is a hot path: jobs that are idle and have exactly one due time share every statement.
    """
    missed_until = max(up_since, now - LATE)
    job_ids = [job_id for timed in due.values() for job_id in timed]
    cursors, busy = jobs.cursors(job_ids), task_queue.jobs_with_open_tasks(job_ids)
    new: list[NewTask] = []
    names: list[str] = []
    fired_at: dict[float, list[int]] = defaultdict(list)
    for timer, timed in due.items():
        schedule = timer.schedule
        horizon = now + timer.lead + JUST_BEFORE if timer.lead else now
        times = None
        # In the order of their cursors, most jobs have the same due times as the one before.
        for start, job_id, skips_left in sorted(cursors[job_id] for job_id in timed if job_id in cursors):
            if times is None or start >= times.first:
                times = _due_times(timer, start, missed_until, horizon)
                if times is None:
                    break
            name, options = timed[job_id]
            if skips_left or times.missed or job_id in busy or options.avoid or len(times.on_time) > 1:
                job_firings = _JobFirings(jobs.by_id(job_id), options, catalog, now)
                rest: DueTimes | None = times
                if skips_left:
                    rest = _due_times(timer, job_firings.leave_out(schedule, times), missed_until, horizon)
                if rest:
                    job_firings.account_for(schedule, rest)
            else:
                new.append(NewTask(job_id, Trigger.CLOCK, times.on_time[0]))
                names.append(name)
                fired_at[times.on_time[0]].append(job_id)
    for at, ids in fired_at.items():
        jobs.move_cursors(ids, at, consecutive_skips=0)
    # A follower of a superseded task has no due times, so none of these jobs has got a task meanwhile.
    admit_to_idle_jobs(names, new, now)


def fire_overdue(job: Job, catalog: Catalog, now: float) -> None:
    """Account for the job's due times that no service has seen yet, before a pause or an edit hides them."""
    try:
        timer = Timer(schedule_of(job, catalog))
    except Refusal:
        return
    fire({timer: {job.id: TimedJob(job.name, options_of(job, catalog))}}, catalog, now, up_since=0)
    jobs.refresh(job)


def _due_times(timer: Timer, start: float, missed_until: float, horizon: float) -> DueTimes | None:
    first = timer.next(start) if start < horizon else None
    if first is None or first > horizon:
        return None
    missed, last_missed = timer.schedule.between(start, missed_until) if first <= missed_until else (0, None)
    on_time = []
    due = first if last_missed is None else timer.next(last_missed)
    while due is not None and due <= horizon:
        on_time.append(due)
        due = timer.next(due)
    return DueTimes(first, missed, last_missed or first, on_time)


class _JobFirings:
    """Accounts for the due times of one job that is busy, has missed some, or may skip or avoid some."""

    def __init__(self, job: Job, options: Options, catalog: Catalog, now: float) -> None:
        self._job, self._options, self._catalog, self._now = job, options, catalog, now
        self._skips = job.consecutive_skips

    def leave_out(self, schedule: Schedule, times: DueTimes) -> float:
        """Record the first due times as skipped, as `skip` has asked, and return the last of those.

        Someone chose this, so they do not count towards a `silent` alert.
        """
        job, reason = self._job, make_reason("reason.skipped")
        count = min(job.skips_left, times.missed + len(times.on_time))
        last = schedule.upcoming(times.first - JUST_BEFORE, count)[-1]
        self._store(NotRun(TaskStatus.SKIPPED, reason, times.first, last, count))
        jobs.set_skips_left(job, job.skips_left - count)
        jobs.move_cursors([job.id], last, self._skips)
        return last

    def account_for(self, schedule: Schedule, times: DueTimes) -> None:
        if times.missed and self._options.catchup == "all":
            self._catch_up_all(schedule, times)
        elif times.missed and self._options.catchup == "latest" and not times.on_time:
            self._catch_up_latest(schedule, times)
        elif times.missed:
            self._record_missed(times.first, times.last_missed, times.missed)
        for due in times.on_time:
            self._offer(Trigger.CLOCK, due)
        jobs.move_cursors(
            [self._job.id], times.on_time[-1] if times.on_time else times.last_missed, self._skips
        )

    def _catch_up_all(self, schedule: Schedule, times: DueTimes) -> None:
        """Queue the oldest missed due times, in order, as far as the backlog has room."""
        job, options = self._job, self._options
        if options.overlap != "allow":
            options = replace(options, overlap="queue")
        missed = schedule.upcoming(times.first - JUST_BEFORE, min(times.missed, options.backlog + 1))
        if options.avoid:
            admitted = len(missed)
            for due in missed:
                self._offer(Trigger.CATCHUP, due, options)
            missed.append(schedule.next(missed[-1]) or times.last_missed)
        else:
            new = [NewTask(job.id, Trigger.CATCHUP, due) for due in missed]
            results = admit(job, options, new, self._catalog, self._now)
            admitted = sum(isinstance(each, int) for each in results)
        if admitted:
            self._skips = 0
        if admitted < times.missed:
            reason = reason_to_skip(Rejection.BACKLOG, job, options)
            left_out = times.missed - admitted
            self._record(NotRun(TaskStatus.SKIPPED, reason, missed[admitted], times.last_missed, left_out))

    def _catch_up_latest(self, schedule: Schedule, times: DueTimes) -> None:
        if times.missed > 1:
            _, last = schedule.between(times.first - JUST_BEFORE, times.last_missed - JUST_BEFORE)
            self._record_missed(times.first, last or times.last_missed, times.missed - 1)
        self._offer(Trigger.CATCHUP, times.last_missed)

    def _offer(self, trigger: Trigger, due: float, options: Options | None = None) -> None:
        """Make a due time's task. All those in one window to avoid share the first one's."""
        job, options, key = self._job, options or self._options, None
        if end := delays.window_end(options, self._catalog, due):
            key = f"avoid:{end}"
            if reason := self._reason_to_avoid(key):
                self._store(NotRun(TaskStatus.SKIPPED, reason, due, due))
                return
            if options.overlap != "allow":  # the window may be all that keeps an earlier task from ending
                options = replace(options, overlap="queue")
        [result] = admit(job, options, [NewTask(job.id, trigger, due, key)], self._catalog, self._now)
        if isinstance(result, Rejection):
            self._record(NotRun(TaskStatus.SKIPPED, reason_to_skip(result, job, options), due, due))
        else:
            self._skips = 0

    def _reason_to_avoid(self, key: str) -> Reason | None:
        """Return why a due time in a window gets no task of its own, if it gets none."""
        if self._job.is_monitor:
            return make_reason("timing.not_expected")
        made = task_queue.with_keys(self._job.id, [key])
        return make_reason("timing.avoided", task=f"T{made[key]}") if made else None

    def _record_missed(self, first: float, last: float, count: int) -> None:
        self._record(NotRun(TaskStatus.MISSED, make_reason("reason.missed"), first, last, count))

    def _record(self, not_run: NotRun) -> None:
        """Store due times that do not run, and alert when too many have come in a row."""
        task = self._store(not_run)
        before, self._skips = self._skips, self._skips + not_run.firings
        # A monitor's firings only say when to expect a ping, and it has its own alert.
        if before < SILENT_AFTER <= self._skips and not self._job.is_monitor and not self._waits_for_disk():
            why = make_reason("reason.silent", count=self._skips, why=not_run.reason)
            anomalies.alert(SilentAlert, task, self._now, why)

    def _waits_for_disk(self) -> bool:
        """Tell whether the job's task is held up by `min_free`, which has raised an alert of its own."""
        task = task_queue.with_turn(self._job.id)
        return bool(task and task.disk_wait and task.disk_wait["until"] > self._now - LATE)

    def _store(self, not_run: NotRun) -> Task:
        task = task_queue.record_not_run(self._job.id, not_run, self._now)
        about = {"job": self._job.name, "task": task.label, "scheduled_at": not_run.first}
        log(f"firing {not_run.status}", **about, firings=not_run.firings, reason=not_run.reason)
        return task
