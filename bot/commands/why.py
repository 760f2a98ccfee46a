"""`why`: answers from the records. Each question that people ask is one function here."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

from bot.commands import warnings
from bot.commands.context import Context
from bot.commands.parser import Args, phrase
from bot.commands.registry import command
from bot.rendering.tasks import item_name, waiting_lines
from bot.reply import Reply, Section
from scheduler.config import Options
from scheduler.jobs import next_run, schedule_of
from scheduler.lifecycle import snapshots
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.worker import leases
from storage import dependencies, fingerprints, jobs, task_queue, tasks
from storage.models import Item, Job, Task
from storage.queries import history, progress, work
from storage.states import NEVER, ItemStatus

LOOKED_AT = 200  # tasks
RECENT = 10  # of those, for what is worth telling only while it is news
CLUSTER, CLUSTER_SHARE = 3, 0.6


@command("why", "诊断", "为什么")
def why(ctx: Context, args: Args) -> Reply:
    word, *item = ctx.arguments(args, 1, None)
    job, task = ctx.find_job(word, removed_too=True), None
    if not job and word.strip("#Tt").isdecimal():
        task = ctx.task(word)
        job = jobs.by_id(task.job_id)
    job = job or ctx.job(word)
    tr, past = ctx.tr_for(job), history.newest_tasks([job.id], LOOKED_AT)
    if item:
        found = list(_about_an_item(ctx, job, [task] if task else past[:RECENT], phrase(item)))
    elif task:
        found = [*_not_run([task]), *_about_a_task(ctx, job, task, past)]
    else:
        ran = [each for each in past if each.status not in ("skipped", "missed")]
        task = next(iter(task_queue.open_of(job.id, 1) or ran), None)
        found = [*_not_firing(ctx, job), *_not_run(past[:RECENT]), *_twice(ctx, job, past[:RECENT])]
        found += [*(_about_a_task(ctx, job, task, past) if task else ()), *_cluster(past, tr.tz, ctx.now)]
        found += _outlook(ctx, job, never_ran=not past)
    texts = [tr.of(each).strip() for each in found] or [tr("why.nothing")]
    return ctx.reply(
        tr("why.title", what=word if item or not task or ctx.find_job(word) else f"{task.label} {job.name}"),
        *(f"• {text}" for text in texts),
        Section(buttons=[ctx.button("task", task.label), ctx.button("logs", task.label)] if task else []),
        data={"job": job.name, "task": task and task.label, "findings": texts},
    )


def _not_firing(ctx: Context, job: Job) -> Iterator[Reason]:
    if job.key is None:
        yield make_reason("why.removed", at=job.removed_at)
    if not ctx.service_is_up:
        yield make_reason("status.start_the_service")
    if not ctx.catalog.find(job.skill):
        yield make_reason("job.unbound", name=job.name, skill=job.skill)
    if until := job.pause_ends(ctx.now):
        yield make_reason("why.paused" if until >= NEVER else "why.paused_until", name=job.name, at=until)
    elif (until := max(job.paused_until, job.all_paused_until)) > ctx.now - 7 * 86400:
        yield make_reason("why.was_paused", at=until)


def _outlook(ctx: Context, job: Job, *, never_ran: bool) -> Iterator[Reason]:
    try:
        schedule = schedule_of(job, ctx.catalog)
    except Refusal as refusal:
        yield make_reason("reason.broken_schedule", job=job.name, why=refusal.reason)
        return
    yield from warnings.about_zone(ctx, schedule, chosen="tz" in job.options)
    yield from schedule.warnings(ctx.now)
    if schedule.follows:
        on = make_reason(f"why.on_{_options(ctx, job).on}")
        leaders = [dependencies.leader_of(each) for each in dependencies.of(job)]
        is_there = any(leader and not leader.is_removed for leader in leaders)
        yield make_reason("why.follows" if is_there else "why.no_leader", job=schedule.follows, on=on)
    elif not schedule.rule:
        yield make_reason("why.manual", name=job.name)
    elif job.key and (at := next_run(job, ctx.catalog, ctx.now)):
        described = schedule.describe(ctx.tr.lang)
        yield make_reason(
            "why.not_due_yet" if never_ran else "why.next", schedule=described, tz=schedule.tz, at=at
        )


def _not_run(past: list[Task]) -> Iterator[Reason]:
    """The newest of each cause."""
    unrun = [task for task in reversed(past) if task.status in ("skipped", "missed") and task.reason]
    for cause, task in {task.reason["code"]: task for task in unrun}.items():
        fix = make_reason(f"why.fix_{cause.partition('.')[2]}")
        yield make_reason(
            "why.unrun",
            task=task.label,
            at=task.scheduled_at,
            count=task.more_firings + 1,
            why=task.reason,
            fix=fix,
        )


def _twice(ctx: Context, job: Job, past: list[Task]) -> Iterator[Reason]:
    with suppress(Refusal):
        if twins := [twin.name for twin in warnings.duplicates_of(ctx, job, schedule_of(job, ctx.catalog))]:
            yield make_reason("job.twins", jobs=twins[:5], skill=job.skill)
    ran = [task for task in past if task.started_at]
    for later, earlier in pairwise(ran):
        if later.trigger != earlier.trigger and later.created_at < (earlier.finished_at or ctx.now) + 60:
            by = [make_reason(f"why.by_{task.trigger}") for task in (earlier, later)]
            yield make_reason(
                "why.two_triggers", one=earlier.label, other=later.label, by_one=by[0], by_other=by[1]
            )
            break


def _about_a_task(ctx: Context, job: Job, task: Task, past: list[Task]) -> Iterator[Reason]:
    options, tr = _options(ctx, job, task), ctx.tr_for(job)
    if task.finished_at is None:
        yield from _looks_stuck(ctx, job, task, options)
    elif task.reason and task.status not in ("succeeded", "skipped", "missed"):
        yield make_reason(
            "why.ended", task=task.label, status=make_reason(f"status.{task.status}"), why=task.reason
        )
    anomalies = [each for each in history.attempts(task.id, None, 50) if each[0].reason]
    if any(attempt.reason["code"] == "step.timeout" for attempt, _ in anomalies):
        shorter = options.heartbeat_timeout < options.timeout
        yield make_reason(
            "why.not_caught" if shorter else "why.timeout_first", **vars(options), life=_life(options)
        )
    reasons = {attempt.item_id: attempt.reason for attempt, _ in anomalies}
    for item in [each for each in history.repeated(task.id, 50) if each.status != "failed"][:3]:
        why = tr.of(reasons.get(item.id) or make_reason("why.handed_back")).partition("\n")[0].strip()
        yield make_reason("why.retried", task=task.label, item=item_name(item, tr), n=item.attempt, why=why)
    if task.skipped:
        yield make_reason("why.skipped", task=task.label, count=task.skipped)
    earlier = [each.id for each in past if each.id < task.id][:RECENT]
    for item, before in history.redone(task.id, earlier)[:3]:
        yield _again(ctx, item, before, options)


def _looks_stuck(ctx: Context, job: Job, task: Task, options: Options) -> Iterator[Reason]:
    tr, alive = ctx.tr_for(job), {worker.id for worker in leases.alive()}
    for text in waiting_lines(task, tr):
        last = task.reason if task.waiting_why in ("backoff", "outage") else None
        yield make_reason(
            "why.waits",
            task=task.label,
            what=text,
            why=last and make_reason("task.last_anomaly", reason=last),
        )
    running = sorted(
        progress.with_status(task.id, ItemStatus.RUNNING, 50), key=lambda item: item.heartbeat or 0
    )
    if not alive or any(item.worker not in alive for item in running):
        yield make_reason("why.no_worker", task=task.label)
    elif not running and not task.waiting_why:
        yield make_reason("why.no_turn", task=task.label, busy=len(work.claimed_items()))
    for item in [each for each in running if each.worker in alive][:2]:
        beat, start = item.heartbeat or ctx.now, item.started_at or ctx.now
        quiet = ctx.now - beat > min(options.heartbeat_timeout / 3, 10)
        yield make_reason(
            "why.quiet" if quiet else "why.alive",
            task=task.label,
            item=item_name(item, tr),
            seconds=ctx.now - start,
            beat=beat,
            stuck_at=beat + options.heartbeat_timeout,
            life=_life(options),
            limit=make_reason("why.limit", at=start + options.timeout + options.overtime)
            if options.timeout
            else None,
        )


def _about_an_item(ctx: Context, job: Job, among: list[Task], name: str) -> Iterator[Reason]:
    tr, found = ctx.tr_for(job), history.items_called([task.id for task in among], name)
    for item, before in list(zip(found, [*found[1:], None], strict=False))[:3]:
        about = {"task": f"T{item.task_id}", "item": item_name(item, tr)}
        if item.status == "skipped":
            yield _copy(ctx, item.fingerprint, about)
        elif before and before.value == item.value and item.fingerprint and before.fingerprint:
            yield _again(ctx, item, before, _options(ctx, job, tasks.get(item.task_id)))
        else:
            yield make_reason(f"why.item_{item.status}", **about, n=item.attempt, why=item.reason)
    # A file that the scan knows to be processed takes no row, so only its fingerprint can tell.
    skill = ctx.catalog.skills.get(job.skill)
    path = os.path.normpath(os.path.join(skill.source.dir or "", name)) if skill and skill.source else ""
    known = fingerprints.of_files([found[0].value if found else path]).values()
    content = next((fingerprints.get(fingerprint, job.id) for _, fingerprint in known), None)
    if content and content.state == "aside":
        yield make_reason("why.aside", item=name, task=f"T{content.task_id}")
    elif content and content.state == "done":
        yield make_reason("why.known", item=name, task=f"T{content.task_id}", name=job.name)
    elif not found:
        yield make_reason("why.no_such_item", item=name[:100])


def _copy(ctx: Context, fingerprint: str | None, about: dict[str, str]) -> Reason:
    if not fingerprint:
        return make_reason("why.vanished", **about)
    first = history.original(fingerprint)
    if first and ctx.sees(jobs.by_id(tasks.get(first.task_id).job_id)):
        return make_reason("why.copy", **about, of=item_name(first, ctx.tr), by=f"T{first.task_id}")
    return make_reason("why.seen", **about)


def _again(ctx: Context, item: Item, before: Item, options: Options) -> Reason:
    changed, failed = item.fingerprint != before.fingerprint, before.status != "done"
    cause = "changed" if changed else "failed" if failed else "forgotten" if options.dedupe else "no_dedupe"
    about = {
        "item": item_name(item, ctx.tr),
        "task": f"T{item.task_id}",
        "before": f"T{before.task_id}",
    }
    return make_reason("why.again", **about, why=make_reason(f"why.again_{cause}"))


def _cluster(past: list[Task], tz: str, now: float) -> Iterator[Reason]:
    """Failures at one hour of several days, in a job that also runs at other hours."""

    def local(at: float) -> datetime:
        return datetime.fromtimestamp(at, ZoneInfo(tz))

    times = list(map(local, history.anomaly_times([task.id for task in past if task.anomalies])))
    if len(times) < CLUSTER:
        return
    [(hour, count)] = Counter(at.hour for at in times).most_common(1)
    days = len({at.date() for at in times if at.hour == hour})
    at_work = {
        local(at).hour
        for task in past
        if task.started_at
        for at in (task.started_at, task.finished_at or now)
    }
    if count >= max(CLUSTER, CLUSTER_SHARE * len(times)) and days > 1 and at_work - {hour}:
        yield make_reason(
            "why.cluster", count=count, total=len(times), hour=hour, end=(hour + 1) % 24, days=days, tz=tz
        )


def _options(ctx: Context, job: Job, task: Task | None = None) -> Options:
    if task and (snapshot := snapshots.find(task.id)):
        return snapshot.options
    return ctx.catalog.options(job.skill, job.options, (task and task.options) or {})


def _life(options: Options) -> Reason:
    return make_reason(f"why.life_{options.heartbeat or 'default'}")
