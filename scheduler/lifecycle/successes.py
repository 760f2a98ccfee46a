"""What follows a success: `unusual` compares it with the job's others, and `keep` lets older results go."""

from scheduler.config import Catalog, Options, Skill
from scheduler.lifecycle.events import TaskEnded
from scheduler.lifecycle.history import History, is_comparable, is_regular
from scheduler.log import log
from scheduler.reasons import Reason, make_reason
from scheduler.unusual import silence
from scheduler.unusual.rule import Verdict
from scheduler.unusual.samples import LEAST_HISTORY, Measure, Sample
from storage import approvals, measurements, outbox, retention
from storage.messages import UnusualAlert
from storage.models import Job, Task
from storage.states import ApprovalState, TaskStatus, Trigger


def review(event: TaskEnded) -> None:
    """Judge a task that succeeded. Unless it looks unusual, have the results beyond `keep` removed."""
    task, job, options = event.task, event.job, event.options
    skill = event.catalog.find(job.skill)
    if task.status is not TaskStatus.SUCCEEDED or not skill or _only_posts_messages(skill):
        return
    holds = approvals.holds_of_task(task.id) if task.is_pipeline else []
    looks_unusual = bool(holds)
    if options.unusual != "off" and is_comparable(task, job):
        if task.done:
            looks_unusual |= _judge(event, skill, [hold.state for hold in holds])
        elif skill.source and not holds:
            report_silence(job, options, event.catalog, event.now, task)

    is_an_experiment = not is_regular(task) or (task.trigger is Trigger.RUN and bool(task.params))
    if options.keep and skill.output and task.done and not looks_unusual and not is_an_experiment:
        retention.request(task, options.keep, skill.output, is_batch=bool(skill.source))


def report_silence(
    job: Job, options: Options, catalog: Catalog, now: float, empty: Task | None = None
) -> None:
    """Alert once if the job's new files have stopped coming.

    `empty` is the task that has just found none. A job that waits for new files has no such tasks.
    """
    last, skill = measurements.last_of_job(job.id), catalog.find(job.skill)
    if not last or not skill or last.silence or last.items is None:
        return
    history = History(job, skill, options.tz, catalog.calendar)
    if len(history.recent) < LEAST_HISTORY:
        return
    arrivals = [*history.older(), *history.recent]

    def has_stopped(since: float, *, is_often_idle: bool) -> bool:
        return silence.has_stopped(
            arrivals,
            since,
            empty.scheduled_at if empty else now,
            is_often_idle=is_often_idle,
            is_weekend=history.is_weekend,
            is_day_off=history.is_day_off,
        )

    if not has_stopped(last.at, is_often_idle=not empty):  # the usual case, which spares the queries below
        return
    since = measurements.last_arrival(job.id, after=last.task_id) or last.at
    is_often_idle = not empty or measurements.has_idled(job.id, history.task_ids[0], last.task_id)
    if has_stopped(since, is_often_idle=is_often_idle):
        measurements.mark_silence_reported(last)
        why = make_reason(
            "unusual.silence", since=since, silence=now - since, usual=silence.usual_gap(arrivals)
        )
        outbox.post(UnusualAlert(why, silent_after=last.task_id), now, job.id, empty.id if empty else None)


def describe(verdict: Verdict, skill: Skill) -> Reason:
    """Return what was unusual about a task, with its own figures and the usual ones."""
    sample, usual = verdict.sample, verdict.usual
    measures = {finding.measure for finding in verdict.unusual}
    if measures == {Measure.ITEMS}:
        return make_reason("unusual.items", items=sample.items, usual=round(usual[Measure.ITEMS]))
    given = _input_of(sample)
    has_output = Measure.OUTPUT in usual and (skill.output or Measure.OUTPUT in measures)
    if not has_output:
        return make_reason("unusual.took", seconds=sample.seconds, usual=usual[Measure.SECONDS], given=given)
    has_time = Measure.SECONDS in usual
    return make_reason(
        "unusual.wrote" if skill.output else "unusual.printed",
        size=sample.bytes_out,
        usual=round(usual[Measure.OUTPUT]),
        took=make_reason("unusual.in", seconds=sample.seconds) if has_time else None,
        usual_took=make_reason("unusual.in", seconds=usual[Measure.SECONDS]) if has_time else None,
        given=given,
    )


def _input_of(sample: Sample) -> Reason | None:
    if sample.bytes_in:
        return make_reason("unusual.for_files", items=sample.items, size=sample.bytes_in)
    return make_reason("unusual.for_items", items=sample.items) if sample.items else None


def _only_posts_messages(skill: Skill) -> bool:
    return skill.builtin and skill.name in ("remind", "digest")


def _judge(event: TaskEnded, skill: Skill, holds: list[ApprovalState]) -> bool:
    """Remember the task's figures, alert if they are news, and tell whether they look unusual."""
    task, job = event.task, event.job
    history = History(job, skill, event.options.tz, event.catalog.calendar)
    if job.is_monitor and not event.seconds:  # it sent no `/start`
        return False
    if job.is_monitor:
        sample = history.sample(task, event.seconds, None, 0, None)
    else:
        # A trigger may hand any number of items to a skill with no source.
        items = task.done if skill.source or task.total > 1 else None
        sample = history.sample(task, task.work_seconds, items, task.bytes_in, task.bytes_out)
    verdict = history.judge(sample)
    reason = describe(verdict, skill) if verdict.unusual else None
    was_approved = bool(holds) and set(holds) == {ApprovalState.APPROVED}
    history.add(task, verdict.sample._replace(is_taught=was_approved), reason, event.now)
    if reason:
        log(
            "task unusual", "warning", job=job.name, task=task.label, dispatch=task.dispatch_id, reason=reason
        )
    if reason and verdict.is_news and not holds:  # a hold has had its alert
        outbox.post(UnusualAlert(reason), event.now, job.id, task.id)
    return reason is not None
