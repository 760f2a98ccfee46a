"""Closing a task, and all that follows: messages, strikes, the jobs after it, and the next in its queue."""

from scheduler.config import Catalog, Options
from scheduler.definitions import options_of, schedule_of
from scheduler.lifecycle import anomalies, rules, snapshots
from scheduler.lifecycle.admit import enqueue, room
from scheduler.log import log
from scheduler.reasons import Reason, Refusal, make_reason
from storage import fingerprints, items, jobs, outbox, tasks
from storage.models import Job, Task
from storage.tasks import New

_MOST_OUTPUT = 30_000
_LOOKED_AT = 1000
_FOLLOWS_ON = {"succeeded": "success", "partial": "failure", "failed": "failure"}


def close(
    task: Task, catalog: Catalog, now: float, status: str, reason: Reason | None, *, quietly: bool = False
) -> None:
    job = jobs.by_id(task.job_id)
    stored = task.stage and tasks.recipe_of(task.id)
    options = snapshots.of(task.id).options if stored else options_of(job, catalog)
    idle = dict.fromkeys(("wake_at", "ready_at", "waiting_why", "waiting_until", "probe_at"))
    task.change(status=status, reason=reason, finished_at=now, **idle)
    tasks.drop_recipe(task.id)
    seconds = now - (task.started_at or now)
    about = {"job": job.name, "task": task.label, "dispatch": task.dispatch, "seconds": round(seconds, 3)}
    log("task ended", **about, status=status, anomalies=task.anomalies, reason=reason, **task.counts)

    if status in _FOLLOWS_ON and not quietly:
        _tell(task, job, options, now, seconds)
        _strike(task, options, now)
        _start_followers(task, job, catalog, now)
    tasks.unblock_next(job.id)
    retire_if_over(job, catalog, now)


def retire_if_over(job: Job, catalog: Catalog, now: float) -> None:
    """A one-off job leaves the list once its time has come and its task has ended."""
    if job.origin != "chat" or job.key is None or tasks.open_span(job.id):
        return
    try:
        schedule = schedule_of(job, catalog)
    except Refusal:
        return
    if schedule.once and schedule.next(job.reload().cursor) is None:
        jobs.redefine(job, key=None, removed_at=now)


def _tell(task: Task, job: Job, options: Options, now: float, seconds: float) -> None:
    good = task.status == "succeeded"
    bad = not task.alerted and (task.status == "failed" or (task.failed and not task.done))
    failed = items.with_status(task.id, "failed", _LOOKED_AT) if bad else []
    culprit = [item for item in failed if not item.ignored][:1]
    if bad and (culprit or len(failed) in (0, _LOOKED_AT)):  # whoever ignored them all needs no alert
        task.change(alerted=["failed"])
        anomalies.alert("failed", task, now, culprit[0].reason if culprit else task.reason, *culprit)
        told = task.total <= 1  # that alert has said all there is to say
    else:
        told = False
    if good and job.alerting:
        job.change(alerting=False)
        outbox.post("recovered", now, job.id, task.id)
    if options.notify == "output" and (text := items.standard_output(task.id, _MOST_OUTPUT)):
        outbox.post("output", now, job.id, task.id, text=text)
    if options.notify == "always" or (options.notify != "never" and not good and not told):
        facts = {
            "status": task.status,
            "reason": task.reason,
            "seconds": seconds,
            "alerted": bool(task.alerted),
        }
        outbox.post("ended", now, job.id, task.id, **facts, **task.counts, pending=task.left)


def _strike(task: Task, options: Options, now: float) -> None:
    """A file that fails where others succeed is at fault itself. It does not get to fail for ever."""
    aside = []
    for item in items.with_status(task.id, "failed") if task.failed and (task.done or options.limit) else ():
        earlier = fingerprints.get(item.fingerprint, task.job_id) if item.fingerprint else None
        if not item.fingerprint or (earlier and (earlier.state != "failed" or earlier.task_id == task.id)):
            continue
        strikes = bool(task.done) + (earlier.strikes if earlier else 0)
        state = "aside" if strikes >= rules.STRIKES else "failed"
        fingerprints.record(item.fingerprint, task.job_id, "", task.id, state, strikes)
        if state == "aside":
            aside.append(item.value)
    if aside:
        reason = make_reason("reason.set_aside", count=len(aside), items=aside[:5], task=task.label)
        outbox.post("notice", now, task.job_id, task.id, reason=reason)


def _start_followers(task: Task, job: Job, catalog: Catalog, now: float) -> None:
    key = f"after:{task.id}"  # so that a task which is retried, and ends again, fires each of them once
    for follower in jobs.followers(job):
        options = options_of(follower, catalog)
        wanted = options.on in ("any", _FOLLOWS_ON[task.status])
        if not wanted or follower.pause_ends(now) or tasks.with_keys(follower.id, [key], 0):
            continue
        if not room(follower, options):
            full = make_reason("reason.backlog", backlog=options.backlog)
            tasks.record_unrun(follower.id, "skipped", full, now, now, 1, now)
        else:
            enqueue(follower, options, [New(follower.id, "after", now, key=key)], now)
