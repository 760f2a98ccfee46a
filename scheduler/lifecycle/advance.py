"""Moves a task through `before`, its source, its items and `after`, and says what it waits for."""

from scheduler.config import Catalog, TaskSnapshot, dump_snapshot
from scheduler.executor.service.specs import only_says, says
from scheduler.lifecycle import finish, monitors, rules, snapshots
from scheduler.log import log
from scheduler.reasons import Refusal, make_reason
from scheduler.worker.attempt import Work
from storage import items, jobs, outbox, tasks
from storage.db.signals import announce
from storage.db.table import NEVER
from storage.models import Job, Task

_ORDER = (None, "before", "source", "steps", "after")
_SAYS_AT_ONCE = 50


def advance(task_id: int, catalog: Catalog, now: float, workers: int) -> None:
    """Take the task as far as it goes without a worker. It is safe to call at any time."""
    task = tasks.get(task_id)
    job = jobs.by_id(task.job_id)
    if task.finished_at is not None or (task.stop and items.outlook(task.id)[0]):
        task.change(wake_at=None, ready_at=None)
    elif task.stop:
        finish.close(task, catalog, now, "cancelled", task.stop)
    elif job.skill == monitors.SKILL:
        monitors.watch(task, job, catalog, now)
    elif snapshot := snapshots.of(task.id) if task.stage else _open(task, job, catalog, now):
        while not (task.stage and _has_work(task, job, snapshot, now)):
            if task.stage_item and (gate := items.get(task.stage_item)).status == "failed":
                return finish.close(task, catalog, now, "failed", gate.reason)
            if not _enter_next(task, snapshot, now, workers):
                return _finish(task, snapshot, catalog, now)
    return None


def _open(task: Task, job: Job, catalog: Catalog, now: float) -> TaskSnapshot | None:
    try:
        snapshot = snapshots.fresh(task, job, catalog)
    except Refusal as refusal:
        finish.close(task, catalog, now, "failed", make_reason("reason.unbound", why=refusal.reason))
        return None
    tasks.keep_recipe(task.id, dump_snapshot(snapshot))
    if snapshot.options.forget_mounts:
        job.change(mounts={})
    task.change(
        opened_at=max(now, task.scheduled_at),
        skill=snapshot.skill.name,
        concurrency=snapshot.options.concurrency,
        skill_concurrency=snapshot.skill.concurrency,
    )
    log("task started", job=job.name, task=task.label, dispatch=task.dispatch, skill=snapshot.skill.name)
    return snapshot


def _enter_next(task: Task, snapshot: TaskSnapshot, now: float, workers: int) -> bool:
    skill, real = snapshot.skill, not snapshot.options.mark_done
    listed = bool(skill.source) or tasks.input_of(task.id).items is not None
    wanted = {"before": skill.before and real, "source": listed, "steps": True, "after": skill.after and real}
    stage = next((each for each in _ORDER[_ORDER.index(task.stage) + 1 :] if each and wanted[each]), None)
    if stage == "steps":
        if not listed:
            items.add(task.id, 1, 1, [("", None, None)])
        task.change(stage=stage, stage_item=None, total=task.total if listed else 1, ready_at=None)
        task.change(degrade_at=snapshots.degrade_at(task, snapshot, task.opened_at or now, workers))
    elif stage:
        task.change(stage=stage, stage_item=items.add_stage(task.id, stage), ready_at=None, probe_at=None)
    return stage is not None


def _has_work(task: Task, job: Job, snapshot: TaskSnapshot, now: float) -> bool:
    """If the stage is not over, store whether a worker can help, and when to look again."""
    items.end_waits(task.id, now)
    if task.stage_item:
        gate = items.get(task.stage_item)
        running, earliest = (
            int(gate.status == "running"),
            gate.not_before if gate.status == "pending" else None,
        )
        timers = []
    else:
        running, earliest = items.outlook(task.id)
        deadline = (task.opened_at or now) + (snapshot.options.deadline or NEVER)
        if now >= deadline:
            earliest = None
        timers = [deadline, items.next_retry(task.id)]
    if not running and earliest is None:
        return False

    why, until = ("twin", None) if earliest == NEVER else ("backoff", earliest)
    hold_ends = (task.held_at or 0) + snapshot.options.hold
    if task.probe_at and now >= hold_ends:
        task.change(probe_at=None)
    ready = earliest == 0
    if ready and task.probe_at and (running or now < task.probe_at):
        ready, why, until = False, "outage", task.probe_at
    if ready and _only_says(task, snapshot):
        if now >= task.scheduled_at:
            return _say(task, job, snapshot, now)
        ready, why, until = False, "exact", task.scheduled_at
    _degrade(task, snapshot, now)

    timers += [until, task.probe_at and hold_ends, task.degrade_at]
    waits = not ready and not running
    if ready and not task.ready_at:
        announce("work")
    task.change(
        ready_at=(task.ready_at or now) if ready else None,
        wake_at=min((at for at in timers if at and now < at < NEVER), default=None),
        waiting_why=why if waits else None,
        waiting_until=until if waits else None,
    )
    return True


def _only_says(task: Task, snapshot: TaskSnapshot) -> bool:
    needs_host = task.stage == "steps" and (snapshot.options.dedupe or snapshot.options.mark_done)
    return not needs_host and only_says(snapshot, task.stage)  # type: ignore[arg-type]


def _say(task: Task, job: Job, snapshot: TaskSnapshot, now: float) -> bool:
    """A stage of `say` steps takes no worker: its notices and its result are one commit."""
    work = Work.of(task, job, {}, {})
    task.change(ready_at=now)
    claims = items.claim(task.id, 1 if task.stage_item else _SAYS_AT_ONCE, "", now)
    for claim in claims:
        if snapshot.skill.builtin and snapshot.skill.name == "digest":
            outbox.post("digest", now, job.id, task.id)
            continue
        texts = says(work.spec, work.order(claim))
        for text in texts:
            outbox.post("say", now, job.id, task.id, text=text)
        items.log_attempts([(claim, "".join(f"{text}\n" for text in texts), None)], now)
    items.confirm(claims, now)
    task.change(
        status="running",
        started_at=task.started_at or now,
        last_heartbeat=now,
        batch=claims[-1].batch or task.batch,
        done=task.done + (0 if task.stage_item else len(claims)),
        wake_at=0,
        ready_at=None,
        waiting_why=None,
        waiting_until=None,
    )
    return not task.stage_item and task.left > 0


def _degrade(task: Task, snapshot: TaskSnapshot, now: float) -> None:
    if task.degrade_at and now >= task.degrade_at and not task.degraded and task.stage == "steps":
        task.change(degraded=True)
        log("task degraded", "warning", task=task.label, dispatch=task.dispatch)
        if snapshot.options.notify != "never" and any(step.optional for step in snapshot.skill.steps):
            outbox.post(
                "notice", now, task.job_id, task.id, reason=make_reason("reason.degraded", task=task.label)
            )


def _finish(task: Task, snapshot: TaskSnapshot, catalog: Catalog, now: float) -> None:
    reason = None
    if task.failed:
        reason = items.with_status(task.id, "failed", 1)[0].reason
    elif task.left:
        reason = make_reason("reason.deadline", left=task.left)
    finish.close(task, catalog, now, rules.final_status(snapshot.options, task.failed, task.left), reason)
