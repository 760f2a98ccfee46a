"""A job or a task in words, with its buttons. Verbs, the progress card and the dashboard share it."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from bot import views
from bot.commands import permissions
from bot.commands.context import Context, button
from bot.locales import Translator
from bot.reply import Button, Reply, Section, Tone, cut
from scheduler import jobs
from scheduler.config import Catalog
from scheduler.config.options import ONLY_IN_THE_FILE
from scheduler.reasons import Refusal, make_reason
from storage import jobs as stored
from storage.models import Item, Job, Task
from storage.queries import progress
from storage.states import NEVER, ItemStatus

TROUBLED, RUNNING = 15, 6  # items that a task's card lists
TONES: dict[str, Tone] = {"succeeded": "good", "failed": "bad", "stuck": "bad"}
TONES |= dict.fromkeys(("partial", "skipped", "missed"), "warn")


def schedule(job: Job, catalog: Catalog, tr: Translator) -> str:
    with suppress(Refusal):
        return jobs.schedule_of(job, catalog).describe(tr.lang)
    return job.schedule


def definition(ctx: Context, job: Job) -> Iterator[str]:
    def pairs(values: dict[str, object]) -> str:
        return " ".join(f"{key}={cut(str(value), 300)}" for key, value in values.items())

    params = pairs(job.params) if permissions.shows_values(ctx, job) else ctx.tr("job.hidden")
    yield ctx.tr("job.skill", skill=job.skill, params=params).rstrip()
    if options := {key: value for key, value in job.options.items() if key not in ONLY_IN_THE_FILE}:
        yield ctx.tr("job.options", options=pairs(options))


def state(job: Job, catalog: Catalog, tr: Translator) -> Iterator[str]:
    """What keeps it from running, or from being heard."""
    if not catalog.find(job.skill):
        yield tr("job.warning", text=make_reason("job.unbound", name=job.name, skill=job.skill))
    if until := job.pause_ends(tr.now):
        yield tr("job.is_paused" if until >= NEVER else "job.is_paused_until", at=until)
    if job.muted_until > tr.now:
        yield tr("job.is_muted", at=job.muted_until)


def next_run(job: Job, catalog: Catalog, tr: Translator) -> Iterator[str]:
    if at := jobs.next_run(job, catalog, tr.now):
        yield tr("job.next", at=at)


def job_buttons(ctx: Context, job: Job) -> list[Button]:
    verbs = ["run"] * (not job.is_monitor) + ["resume" if job.pause_ends(ctx.now) else "pause"]
    return [ctx.button(verb, job.name) for verb in verbs]


def task_line(task: Task, tr: Translator, job: str = "") -> str:
    facts = [" ".join(filter(None, [task.label, job, tr(f"status.{task.status}")]))]
    if task.more_firings:
        facts.append(tr("task.firings", count=task.more_firings + 1))
    if task.total > 1:
        facts.append(f"{task.done + task.skipped}/{task.total}")
    return " · ".join([*facts, tr("task.at", at=task.started_at or task.scheduled_at)])


def item_name(item: Item, tr: Translator) -> str:
    if item.stage != "steps" or not item.value:
        return tr(f"task.stage_{item.stage}")
    return cut(os.path.basename(item.value) if item.value[0] == "/" else item.value, 120)


def task_card(task: Task, catalog: Catalog, tr: Translator) -> Reply:
    """`words` has the job's zone."""
    job, is_open = stored.by_id(task.job_id), task.finished_at is None
    troubled = (
        progress.failed_or_retrying(task.id, TROUBLED + 1) if task.last_failure_number or task.failed else []
    )
    running = progress.with_status(task.id, ItemStatus.RUNNING, RUNNING) if is_open else []
    thinned = task.degraded and progress.degraded(task.id, 1)
    parts = [
        "\n".join(_trouble(task, tr, explained=bool(troubled))),
        tr("task.degraded" if thinned else "task.past_window", task=task.label) if task.degraded else "",
        *_failed_items(troubled, tr, is_open=is_open),
        "\n".join(_progress(task, tr)),
        "\n".join(
            tr("task.running_item", item=item_name(item, tr), **_about(item)).rstrip() for item in running
        ),
    ]
    ours = not job.is_monitor
    unfinished = task.status in ("failed", "partial", "cancelled") or (thinned and not is_open)
    offered = {
        "task": is_open,
        "logs": task.started_at,
        "retry": ours and (troubled or unfinished),
        "ignore": any(item.fingerprint and not item.ignored for item in troubled),
        "cancel": is_open,
        "why": not is_open and not task.started_at,
    }
    buttons = [
        button(tr, verb, task.label, label="task.refresh" if verb == "task" else "")
        for verb, fits in offered.items()
        if fits
    ]
    return Reply(
        tr("task.title", task=task.label, job=job.name, status=make_reason(f"status.{task.status}")),
        [*map(Section, filter(None, parts)), *[Section(buttons=buttons)] * bool(buttons)],
        TONES.get(task.status, "info"),
        views.task(task, catalog, tr),
        lang=tr.lang,
    )


def waiting(task: Task, tr: Translator) -> Iterator[str]:
    if task.waiting_why:
        until = tr("task.until", at=task.waiting_until) if task.waiting_until else ""
        yield tr(f"task.waits_{task.waiting_why}") + until


def _trouble(task: Task, tr: Translator, *, explained: bool) -> Iterator[str]:
    if task.cancel_reason and task.finished_at is None:
        yield tr("task.being_stopped")
    elif task.reason and (
        not explained or task.status == "cancelled" or task.reason["code"] == "reason.deadline"
    ):
        yield tr("task.reason" if task.finished_at else "task.last_anomaly", reason=task.reason).strip()
    yield from waiting(task, tr)


def _failed_items(troubled: list[Item], tr: Translator, *, is_open: bool) -> Iterator[str]:
    """Grouped by cause. Last lines of output differ, so only those of a group's first item are shown."""
    by_cause: dict[str, list[Item]] = defaultdict(list)
    for item in troubled[:TROUBLED]:
        by_cause[tr.of(item.reason).partition("\n")[0] if item.reason else ""].append(item)
    for alike in by_cause.values():
        lines = (
            [tr("task.reason", reason=cut(tr.of(alike[0].reason).strip(), 600))] if alike[0].reason else []
        )
        for item in alike:
            code = "task.to_retry" if is_open and item.status != "failed" else "task.given_up"
            code = "task.was_ignored" if item.ignored else code
            lines.append(tr(code, item=item_name(item, tr), **_about(item)))
        yield "\n".join(lines)
    if len(troubled) > TROUBLED:
        yield tr("task.more_failed")


def _progress(task: Task, tr: Translator) -> Iterator[str]:
    if task.total > 1 or task.skipped or (task.finished_at and task.started_at and not task.total):
        yield tr("task.counts", **task.counts, left=task.left)
    if task.more_firings:
        yield tr("task.stretch", count=task.more_firings + 1, first=task.scheduled_at, last=task.last_firing)
    elif not task.started_at:
        yield tr("task.due", at=task.scheduled_at)
    if not task.started_at:
        return
    spent = max((task.finished_at or tr.now) - task.started_at, 0)
    yield tr("task.took" if task.finished_at else "task.started", at=task.started_at, seconds=spent)
    yield tr(
        "task.pulse", batch=task.batch or "-", at=task.last_heartbeat or task.started_at, n=task.anomalies
    )
    if task.finished_at is None and task.done and task.left and not task.waiting_why:
        at_once = max(progress.count_running(task.id), 1)
        yield tr("task.estimate", at=tr.now + task.left * task.work_seconds / task.done / at_once)


def _about(item: Item) -> dict[str, object]:
    """Return what a line about an item may show."""
    shown = ("attempt", "heartbeat", "progress", "not_before")
    return {"place": item.failure_number} | {name: getattr(item, name) for name in shown}
