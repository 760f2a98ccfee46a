"""Moves a task through `before`, its source, its items and `after`, and says what it waits for."""

from scheduler.coded import Refusal, coded
from scheduler.log import log
from scheduler.pipeline import endings, monitors, recipes, rules
from scheduler.pipeline.work import Work
from scheduler.skills import Catalog, Recipe, dump_recipe
from scheduler.steps.plan import only_says, says
from storage import items, jobs, outbox, tasks
from storage.models import Job, Task
from storage.signals import announce
from storage.table import NEVER

_ORDER = (None, "before", "source", "steps", "after")
_SAYS_AT_ONCE = 50


def advance(task_id: int, catalog: Catalog, now: float, workers: int) -> None:
    """Take the task as far as it goes without a worker. It is safe to call at any time."""
    task = tasks.get(task_id)
    job = jobs.by_id(task.job_id)
    if task.finished_at is not None or (task.stop and items.outlook(task.id)[0]):
        task.change(wake_at=None, ready_at=None)
    elif task.stop:
        endings.close(task, catalog, now, "cancelled", task.stop)
    elif job.skill == monitors.SKILL:
        monitors.watch(task, job, catalog, now)
    elif recipe := recipes.of(task.id) if task.stage else _open(task, job, catalog, now):
        while not (task.stage and _has_work(task, job, recipe, now)):
            if task.stage_item and (gate := items.get(task.stage_item)).status == "failed":
                return endings.close(task, catalog, now, "failed", gate.reason)
            if not _enter_next(task, recipe, now, workers):
                return _finish(task, recipe, catalog, now)
    return None


def _open(task: Task, job: Job, catalog: Catalog, now: float) -> Recipe | None:
    try:
        recipe = recipes.fresh(task, job, catalog)
    except Refusal as refusal:
        endings.close(task, catalog, now, "failed", coded("reason.unbound", why=refusal.coded))
        return None
    tasks.keep_recipe(task.id, dump_recipe(recipe))
    if recipe.options.forget_mounts:
        job.change(mounts={})
    task.change(
        opened_at=max(now, task.scheduled_at),
        skill=recipe.skill.name,
        concurrency=recipe.options.concurrency,
        skill_concurrency=recipe.skill.concurrency,
    )
    log("task started", job=job.name, task=task.label, dispatch=task.dispatch, skill=recipe.skill.name)
    return recipe


def _enter_next(task: Task, recipe: Recipe, now: float, workers: int) -> bool:
    skill, real = recipe.skill, not recipe.options.mark_done
    listed = bool(skill.source) or tasks.input_of(task.id).items is not None
    wanted = {"before": skill.before and real, "source": listed, "steps": True, "after": skill.after and real}
    stage = next((each for each in _ORDER[_ORDER.index(task.stage) + 1 :] if each and wanted[each]), None)
    if stage == "steps":
        if not listed:
            items.add(task.id, 1, 1, [("", None, None)])
        task.change(stage=stage, stage_item=None, total=task.total if listed else 1, ready_at=None)
        task.change(degrade_at=recipes.degrade_at(task, recipe, task.opened_at or now, workers))
    elif stage:
        task.change(stage=stage, stage_item=items.add_stage(task.id, stage), ready_at=None, probe_at=None)
    return stage is not None


def _has_work(task: Task, job: Job, recipe: Recipe, now: float) -> bool:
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
        deadline = (task.opened_at or now) + (recipe.options.deadline or NEVER)
        if now >= deadline:
            earliest = None
        timers = [deadline, items.next_retry(task.id)]
    if not running and earliest is None:
        return False

    why, until = ("twin", None) if earliest == NEVER else ("backoff", earliest)
    hold_ends = (task.held_at or 0) + recipe.options.hold
    if task.probe_at and now >= hold_ends:
        task.change(probe_at=None)
    ready = earliest == 0
    if ready and task.probe_at and (running or now < task.probe_at):
        ready, why, until = False, "outage", task.probe_at
    if ready and _only_says(task, recipe):
        if now >= task.scheduled_at:
            return _say(task, job, recipe, now)
        ready, why, until = False, "exact", task.scheduled_at
    _degrade(task, recipe, now)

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


def _only_says(task: Task, recipe: Recipe) -> bool:
    needs_host = task.stage == "steps" and (recipe.options.dedupe or recipe.options.mark_done)
    return not needs_host and only_says(recipe, task.stage)  # type: ignore[arg-type]


def _say(task: Task, job: Job, recipe: Recipe, now: float) -> bool:
    """A stage of `say` steps takes no worker: its notices and its result are one commit."""
    work = Work.of(task, job, {}, {})
    task.change(ready_at=now)
    claims = items.claim(task.id, 1 if task.stage_item else _SAYS_AT_ONCE, "", now)
    for claim in claims:
        if recipe.skill.builtin and recipe.skill.name == "digest":
            outbox.post("digest", now, job.id, task.id)
            continue
        texts = says(work.plan, work.order(claim))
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


def _degrade(task: Task, recipe: Recipe, now: float) -> None:
    if task.degrade_at and now >= task.degrade_at and not task.degraded and task.stage == "steps":
        task.change(degraded=True)
        log("task degraded", "warning", task=task.label, dispatch=task.dispatch)
        if recipe.options.notify != "never" and any(step.optional for step in recipe.skill.steps):
            outbox.post("notice", now, task.job_id, task.id, reason=coded("reason.degraded", task=task.label))


def _finish(task: Task, recipe: Recipe, catalog: Catalog, now: float) -> None:
    reason = None
    if task.failed:
        reason = items.with_status(task.id, "failed", 1)[0].reason
    elif task.left:
        reason = coded("reason.deadline", left=task.left)
    endings.close(task, catalog, now, rules.final_status(recipe.options, task.failed, task.left), reason)
