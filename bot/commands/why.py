"""`why`: answers from the records. Each question that people ask is one function here."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise, takewhile

from bot.commands import warnings, why_unusual
from bot.commands.context import Context
from bot.commands.parser import Args, phrase
from bot.commands.registry import command
from bot.commands.why_items import (
    about_an_item,
    options_in_force,
    which_items_failed,
    why_processed_again,
    why_rejected,
)
from bot.rendering import arrivals, forecasts, resources
from bot.rendering.items import distinct_names, item_name, names_by_value, with_position
from bot.rendering.tasks import waiting_lines
from bot.reply import Reply, Section
from scheduler.config import Options
from scheduler.definitions import schedule_of
from scheduler.jobs import next_run
from scheduler.lifecycle import delays, followers, one_offs
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.schedules.zones import local
from scheduler.worker import leases
from storage import approvals, dependencies, finish_times, jobs, task_queue
from storage.models import Job, Task
from storage.queries import history, progress, work
from storage.states import NEVER, ApprovalState, ItemStatus, TaskStatus, WaitReason

LOOKED_AT = 200  # tasks
RECENT = 10  # of those, for what is worth telling only while it is news
CLUSTER, CLUSTER_SHARE = 3, 0.6  # the number and the share of failures in one hour that are worth telling
_NOT_RUN = (TaskStatus.SKIPPED, TaskStatus.MISSED)
_FAILED = (TaskStatus.FAILED, TaskStatus.PARTIAL)


@command("why", "为什么")
def why(ctx: Context, args: Args) -> Reply:
    word, *item = ctx.arguments(args, 1, None)
    job, task = ctx.find_job(word, removed_too=True), None
    if not job and word.strip("#Tt").isdecimal():
        task = ctx.task(word)
        job = jobs.by_id(task.job_id)
    job = job or ctx.job(word)
    tr, past = ctx.tr_for(job), history.newest_tasks([job.id], LOOKED_AT)
    if name := phrase(item):
        found = list(about_an_item(ctx, job, [task] if task else past[:RECENT], name, task))
    elif task:
        found = [*_firings_not_run([task]), *_about_a_task(ctx, job, task, past)]
    else:
        ran = [each for each in past if each.status not in _NOT_RUN]
        task = next(iter(task_queue.open_of(job.id, 1) or ran), None)
        found = list(_about_a_job(ctx, job, task, past))
    texts = [tr.of(each).strip() for each in found] or [tr("why.nothing")]
    return ctx.reply(
        tr("why.title", what=word if item or not task or ctx.find_job(word) else f"{task.label} {job.name}"),
        *(f"• {text}" for text in texts),
        Section(buttons=[ctx.button("task", task.label), ctx.button("logs", task.label)] if task else []),
        data={"job": job.name, "task": task.label if task else None, "findings": texts},
    )


def _about_a_job(ctx: Context, job: Job, task: Task | None, past: list[Task]) -> Iterator[Reason]:
    """Yield all findings about a job, most urgent first. `task` is its open task, or the last that ran."""
    yield from _why_not_firing(ctx, job)
    yield from _firings_not_run(past[:RECENT])
    yield from _why_twice(ctx, job, past[:RECENT])
    if task:
        yield from _about_a_task(ctx, job, task, past)
    yield from _failures_by_hour(past, ctx.tr_for(job).tz, ctx.now)
    yield from why_unusual.about_a_job(ctx, job, options_in_force(ctx, job), task)
    yield from _about_the_schedule(ctx, job, never_ran=not past)


def _why_not_firing(ctx: Context, job: Job) -> Iterator[Reason]:
    """Yield what keeps, or lately kept, the job from firing or from being heard."""
    if job.is_removed:
        yield make_reason("why.removed", at=job.removed_at)
    if not ctx.service_is_up:
        yield make_reason("status.start_the_service")
    if not ctx.catalog.find(job.skill):
        yield make_reason("job.unbound", name=job.name, skill=job.skill)
    if not ctx.at_the_machine and warnings.reaches_nobody(job, ctx.catalog):
        yield make_reason("job.reaches_nobody", name=job.name)
    if until := job.pause_ends(ctx.now):
        yield make_reason("why.paused" if until >= NEVER else "why.paused_until", name=job.name, at=until)
    elif (until := max(job.paused_until, job.all_paused_until)) > ctx.now - 7 * 86400:
        yield make_reason("why.was_paused", at=until)
    if job.skips_left:
        yield make_reason("why.skipping", name=job.name, runs=job.skips_left)
    if job.origin == "chat" and not job.is_removed and one_offs.is_over(job, ctx.catalog, ctx.now):
        yield make_reason("job.one_off_over", name=job.name)


def _about_the_schedule(ctx: Context, job: Job, *, never_ran: bool) -> Iterator[Reason]:
    """Yield the schedule's warnings, and what will start the job next."""
    try:
        schedule = schedule_of(job, ctx.catalog)
    except Refusal as refusal:
        yield make_reason("reason.broken_schedule", job=job.name, why=refusal.reason)
        return
    yield from warnings.about_zone(ctx, schedule, chosen="tz" in job.options)
    yield from schedule.warnings(ctx.now)
    yield from _about_windows(ctx, job)
    if warning := finish_times.early_warnings(ctx.now).get(job.id):
        yield warning
    if schedule.follows:
        yield from _about_what_it_follows(ctx, job)
        yield from _about_leaders(ctx, job)
    elif schedule.on_new_files:
        yield from arrivals.diagnosis(job, ctx.catalog)
    elif not schedule.rule:
        yield make_reason("why.manual", name=job.name)
    elif job.key and ctx.catalog.find(job.skill) and (at := next_run(job, ctx.catalog, ctx.now)):
        at = delays.window_end(options_in_force(ctx, job), ctx.catalog, at) or at
        described = schedule.describe(ctx.tr.lang)
        yield make_reason(
            "why.not_due_yet" if never_ran else "why.next", schedule=described, tz=schedule.tz, at=at
        )


def _about_windows(ctx: Context, job: Job) -> Iterator[Reason]:
    options = options_in_force(ctx, job)
    if options.avoid:
        yield make_reason("timing.avoids", windows=options.avoid)
    if end := delays.window_end(options, ctx.catalog, ctx.now):
        yield make_reason("timing.avoids_now", at=end)


def _about_what_it_follows(ctx: Context, job: Job) -> Iterator[Reason]:
    """Yield which jobs this one follows and, if they are several, which of them it is waiting for."""
    options, ties = options_in_force(ctx, job), dependencies.of(job)
    on, names = make_reason(f"why.on_{options.on}"), [dependencies.name_of(tie) for tie in ties]
    leaders = zip(names, map(dependencies.leader_of, ties), strict=True)
    if gone := [name for name, leader in leaders if leader is None or leader.is_removed]:
        yield make_reason("why.no_leader", job=gone)
    elif len(ties) == 1:
        yield make_reason("why.follows", job=names, on=on)
    elif ties:
        missing = [dependencies.name_of(tie) for tie in followers.awaited(ties, options.tz, ctx.catalog)]
        yield make_reason("timing.follows_all", jobs=names, on=on)
        yield make_reason("timing.waits_for", jobs=missing)
        if finished := [name for name in names if name not in missing]:
            yield make_reason("timing.has_come", jobs=finished)


def _about_leaders(ctx: Context, job: Job) -> Iterator[Reason]:
    """Yield what keeps the jobs that this one follows from starting it: a pause, or failures."""
    for leader in map(dependencies.leader_of, dependencies.of(job)):
        if leader is None or leader.is_removed or not ctx.sees(leader):
            continue
        if leader.pause_ends(ctx.now):
            yield make_reason("why.leader_paused", job=leader.name)
        newest = history.newest_tasks([leader.id], LOOKED_AT, statuses=(TaskStatus.SUCCEEDED, *_FAILED))
        failures = list(takewhile(lambda task: task.status in _FAILED, newest))
        if failures and options_in_force(ctx, job).on == "success":
            yield make_reason(
                "why.leader_failing", job=leader.name, count=len(failures), task=failures[0].label
            )


def _firings_not_run(past: list[Task]) -> Iterator[Reason]:
    """Yield the newest skipped or missed firing of each cause, with what would help."""
    not_run = [task for task in reversed(past) if task.status in _NOT_RUN and task.reason]
    for cause, task in {task.reason["code"]: task for task in not_run}.items():
        fix = make_reason(f"why.fix_{cause.partition('.')[2]}")
        yield make_reason(
            "why.unrun",
            task=task.label,
            at=task.scheduled_at,
            count=task.more_firings + 1,
            why=task.reason,
            fix=fix,
        )


def _why_twice(ctx: Context, job: Job, past: list[Task]) -> Iterator[Reason]:
    """Yield what may have done the work twice: a duplicate job, or two triggers close together."""
    with suppress(Refusal):
        if duplicates := warnings.duplicates_of(ctx, job, schedule_of(job, ctx.catalog)):
            yield make_reason("job.twins", jobs=[other.name for other in duplicates[:5]], skill=job.skill)
    # A task for another day, or a trial, does other work than its neighbour.
    ran = [task for task in past if task.started_at and not task.day and not task.is_trial]
    for later, earlier in pairwise(ran):
        if later.trigger != earlier.trigger and later.created_at < (earlier.finished_at or ctx.now) + 60:
            by = [make_reason(f"why.by_{task.trigger}") for task in (earlier, later)]
            yield make_reason(
                "why.two_triggers", one=earlier.label, other=later.label, by_one=by[0], by_other=by[1]
            )
            break


def _about_a_task(ctx: Context, job: Job, task: Task, past: list[Task]) -> Iterator[Reason]:
    """Yield how a task ended or what it waits for, and which items it retried, skipped or did again."""
    options, tr = options_in_force(ctx, job, task), ctx.tr_for(job)
    if not task.has_ended:
        yield from _why_still_open(ctx, job, task, options)
    elif task.reason and task.status not in (TaskStatus.SUCCEEDED, *_NOT_RUN):
        yield make_reason(
            "why.ended", task=task.label, status=make_reason(f"status.{task.status}"), why=task.reason
        )
    if task.left_because:
        yield make_reason("task.stopped_because", reason=task.left_because)
    skill = ctx.catalog.find(job.skill)
    yield from which_items_failed(task, skill)
    if options.notify == "change":
        yield make_reason("guard.why_change")
    yield from forecasts.findings(task, ctx.catalog, ctx.now)
    yield from why_unusual.about_a_success(task, options)
    anomalies = [each for each in history.attempts(task.id, None, 50) if each[0].reason]
    if any(attempt.reason["code"] == "step.timeout" for attempt, _ in anomalies):
        shorter = options.heartbeat_timeout < options.timeout
        yield make_reason(
            "why.not_caught" if shorter else "why.timeout_first",
            **vars(options),
            life=_heartbeat_sign(options),
        )
    reasons = {attempt.item_id: attempt.reason for attempt, _ in anomalies}
    repeated = history.items_with_several_attempts(task.id, 50)
    names = distinct_names(repeated, tr, skill)
    for item in [each for each in repeated if each.status is not ItemStatus.FAILED][:3]:
        why = tr.of(reasons.get(item.id) or make_reason("why.handed_back")).partition("\n")[0].strip()
        yield make_reason("why.retried", task=task.label, item=names[item.id], n=item.attempt, why=why)
    asked = approvals.of_task(task.id) if task.is_pipeline else []
    rejected = [each for each in asked if each.state is ApprovalState.REJECTED and each.item]
    asked_about = names_by_value(each.item for each in asked)
    for each in rejected[:3]:
        yield why_rejected(each, asked_about[each.item])
    if (seen_before := task.skipped - task.set_aside - len(rejected)) > 0:
        yield make_reason("why.skipped", task=task.label, count=seen_before, name=job.name)
    if task.set_aside:
        yield make_reason("why.set_aside", task=task.label, count=task.set_aside)
    earlier = [each.id for each in past if each.id < task.id][:RECENT]
    redone = history.files_also_in(task.id, earlier)
    names = distinct_names([item for item, _ in redone], tr, skill)
    for item, before in redone[:3]:
        yield why_processed_again(item, before, options, names[item.id])


def _why_still_open(ctx: Context, job: Job, task: Task, options: Options) -> Iterator[Reason]:
    """Yield what an open task waits for, and whether its running items still show a heartbeat."""
    tr, alive = ctx.tr_for(job), {worker.id for worker in leases.alive()}
    if task.disk_wait and (
        task.waiting_why is WaitReason.DISK_SPACE or ctx.now < task.disk_wait["until"] + 2
    ):
        yield task.disk_wait["reason"]  # also in the moment in which the disk is measured again
    for text in waiting_lines(task, tr):
        last = task.reason if task.waiting_why in (WaitReason.BACKOFF, WaitReason.OUTAGE) else None
        yield make_reason(
            "why.waits",
            task=task.label,
            what=text,
            why=make_reason("task.last_anomaly", reason=last) if last else None,
        )
    if task.uses_resources:
        for text in resources.of_task(task.id, ctx.catalog, tr, ctx.sees):
            yield make_reason("pipeline.finding", text=text)
    if task.is_pipeline and (waiting := approvals.waiting(task.id)):
        yield make_reason("approval.why_waits", task=task.label, count=len(waiting), at=waiting[0].asked_at)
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
            item=with_position(item_name(item, tr, ctx.catalog.find(job.skill)), item, tr),
            seconds=ctx.now - start,
            beat=beat,
            stuck_at=beat + options.heartbeat_timeout,
            life=_heartbeat_sign(options),
            limit=make_reason("why.limit", at=start + options.timeout + options.overtime)
            if options.timeout
            else None,
        )


def _failures_by_hour(past: list[Task], tz: str, now: float) -> Iterator[Reason]:
    """Yield a finding if failures gather at one hour of several days, though the job runs at others too."""

    times = [local(at, tz) for at in history.anomaly_times([task.id for task in past if task.anomalies])]
    if len(times) < CLUSTER:
        return
    [(hour, count)] = Counter(at.hour for at in times).most_common(1)
    days = len({at.date() for at in times if at.hour == hour})
    at_work = {
        local(at, tz).hour
        for task in past
        if task.started_at
        for at in (task.started_at, task.finished_at or now)
    }
    if count >= max(CLUSTER, CLUSTER_SHARE * len(times)) and days > 1 and at_work - {hour}:
        yield make_reason(
            "why.cluster", count=count, total=len(times), hour=hour, end=(hour + 1) % 24, days=days, tz=tz
        )


def _heartbeat_sign(options: Options) -> Reason:
    return make_reason(f"why.life_{options.heartbeat or 'default'}")
