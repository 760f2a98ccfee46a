"""The only way in which a task becomes runnable. Pause, overlap and backlog are judged only here."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from scheduler.config import Catalog, Options
from scheduler.definitions import options_of
from scheduler.lifecycle import cancel
from scheduler.lifecycle.events import TaskEnded
from scheduler.log import log_each
from scheduler.reasons import Reason, make_reason
from storage import task_queue, tasks
from storage.models import Job, Task
from storage.queries import days
from storage.states import Trigger, WaitReason
from storage.task_queue import NewTask

MOST_BACKFILLED = 1000  # open tasks of one job, beside its `backlog`


class Rejection(Enum):
    """Why a task was not admitted. Its trigger decides who is told, and how."""

    PAUSED = auto()
    OVERLAP = auto()
    BACKLOG = auto()


class Policy(NamedTuple):
    """How the tasks of one trigger are admitted."""

    obeys_pause: bool = True
    # The next one would do the same work. So `overlap` may skip it, or let it replace the open tasks.
    repeats: bool = False
    # It needs a worker. So it waits for the job's open tasks, and only queued tasks fill the backlog.
    takes_turns: bool = True


POLICIES = {
    Trigger.CLOCK: Policy(repeats=True),
    Trigger.CATCHUP: Policy(repeats=True),
    Trigger.RUN: Policy(obeys_pause=False),
    Trigger.BACKFILL: Policy(obeys_pause=False),
    Trigger.TRIAL: Policy(obeys_pause=False),
    Trigger.WEBHOOK: Policy(),
    Trigger.AFTER: Policy(),
    Trigger.NEW_FILES: Policy(),
    Trigger.PING: Policy(takes_turns=False),
}


class _Verdict(NamedTuple):
    admitted: int  # the first so many of those that were offered
    rejection: Rejection  # of the rest
    may_start: int = 0  # of the admitted; the others wait for their turn
    backfill_ahead: Task | None = None  # the task that they wait for, if it is a backfill's


def admit(
    job: Job, options: Options, new: Sequence[NewTask], catalog: Catalog, now: float
) -> list[int | Rejection]:
    """Queue new tasks of one job and one trigger, and return for each its ID or why it has none."""
    if not new:
        return []
    policy = POLICIES[new[0].trigger]
    # A follower's due time is its leaders', which may lie in a pause that is over.
    if policy.obeys_pause and job.pause_ends(now if new[0].trigger is Trigger.AFTER else new[0].scheduled_at):
        return [Rejection.PAUSED] * len(new)
    superseded = _make_way(job, options, catalog, now) if policy.repeats else None
    if new[0].backfill_id:
        verdict = _judge_backfill(job, options, len(new))
    else:
        verdict = _judge(job, options, policy, len(new))
    admitted = new[: verdict.admitted]
    ids = _store([job.name] * len(admitted), admitted, verdict.may_start, now)
    if verdict.backfill_ahead:
        tasks.note_held_up(ids)
        tasks.wake(verdict.backfill_ahead)  # so that it gives way
    if superseded and (successor := task_queue.with_turn(job.id)):
        tasks.inherit_anomalies(successor, superseded)
    rejections = [verdict.rejection] * (len(new) - len(ids))
    return [*ids, *rejections]


def admit_to_idle_jobs(names: Sequence[str], new: Sequence[NewTask], now: float) -> None:
    """Queue one task each for jobs that are not paused and have no open task, where `admit` never refuses.

    It is the clock's hot path: a thousand jobs that are due together share every statement.
    """
    _store(names, new, len(new), now)


def readmit(task: Task, job: Job, options: Options) -> Rejection | None:
    """Queue a task again that has ended, on the same terms as a new one from `run`."""
    if task.backfill_id:
        verdict = _judge_backfill(job, options, 1)
    else:
        verdict = _judge(job, options, POLICIES[Trigger.RUN], 1)
    if not verdict.admitted:
        return verdict.rejection
    tasks.reopen(task, waits_for_turn=not verdict.may_start)
    if verdict.backfill_ahead:
        tasks.wake(verdict.backfill_ahead)
    return None


def start_next_in_queue(event: TaskEnded) -> None:
    pass_turn_on(event.job, event.catalog)


def pass_turn_on(job: Job, catalog: Catalog) -> None:
    """Give the turn to the job's next task in line, unless another of its tasks still has it."""
    waiting = task_queue.next_in_line(job.id)
    if not waiting:
        return
    may_overlap = options_of(job, catalog).overlap == "allow"
    if (may_overlap and not waiting.backfill_id) or not task_queue.turn_of(job.id, of_backfill=may_overlap):
        tasks.give_turn(waiting)


def reason_to_skip(rejection: Rejection, job: Job, options: Options) -> Reason:
    """Return the reason for the record of a firing that overlap or the backlog has kept out."""
    if rejection is Rejection.OVERLAP:
        ahead = task_queue.with_turn(job.id) or task_queue.open_of(job.id, 1)[0]
        return make_reason("reason.overlap", task=ahead.label)
    return make_reason("reason.backlog", backlog=options.backlog)


def _make_way(job: Job, options: Options, catalog: Catalog, now: float) -> Task | None:
    """End the open tasks that a new firing takes the place of. Returns the one that it supersedes, if any."""
    current = task_queue.with_turn(job.id)
    superseded = current if current and cancel.supersede(current, catalog, now) else None
    if options.overlap == "replace":
        for task in reversed(task_queue.open_of(job.id)):  # newest first, so that none gets a turn in between
            if task.waiting_why is not WaitReason.APPROVAL and not task.backfill_id:
                cancel.cancel(task, catalog, now, make_reason("reason.replaced"))
    return superseded


def _judge(job: Job, options: Options, policy: Policy, offered: int) -> _Verdict:
    """Decide how many of the offered tasks overlap and the backlog let in, and how many start at once."""
    most_open = task_queue.open_upper_bound(job.id)
    # A task that waits only for people has given up its turn, and so holds up no other.
    ahead = task_queue.turn_of(job.id) if most_open else None
    backfill_ahead = Task.load(ahead.task_id) if ahead and ahead.backfill_id else None
    # A firing is not skipped for a backfill's task, nor for a live one that a backfill has made late.
    if ahead and not (backfill_ahead or ahead.held_up) and policy.repeats and options.overlap == "skip":
        return _Verdict(0, Rejection.OVERLAP)
    admitted = offered
    if most_open + offered > options.backlog:  # else there is surely room, which saves counting
        room = options.backlog - task_queue.count_open(job.id, only_queued=policy.takes_turns)
        admitted = min(offered, max(room, 0))
    if options.overlap == "allow" or not policy.takes_turns:
        return _Verdict(admitted, Rejection.BACKLOG, may_start=admitted)
    return _Verdict(admitted, Rejection.BACKLOG, may_start=0 if ahead else 1, backfill_ahead=backfill_ahead)


def _judge_backfill(job: Job, options: Options, offered: int) -> _Verdict:
    """Let a backfill's tasks in up to their own limit. They run one at a time, when no live task does."""
    room = MOST_BACKFILLED - days.count_open_backfill_tasks(job.id)
    ahead = task_queue.turn_of(job.id, of_backfill=options.overlap == "allow")
    return _Verdict(min(offered, max(room, 0)), Rejection.BACKLOG, may_start=0 if ahead else 1)


def _store(names: Sequence[str], new: Sequence[NewTask], may_start: int, now: float) -> list[int]:
    if not new:
        return []
    made = task_queue.insert(new, now, may_start=may_start)
    lines = (  # a generator, so that the log's thread builds them and no firing waits
        {
            "job": name,
            "task": f"T{task_id}",
            "dispatch": dispatch_id,
            "trigger": str(task.trigger),
            "scheduled_at": task.scheduled_at,
        }
        for name, task, (task_id, dispatch_id) in zip(names, new, made, strict=True)
    )
    log_each("firing", lines)
    return [task_id for task_id, _ in made]
