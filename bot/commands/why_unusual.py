"""What `why` says about the options `unusual` and `keep`."""

from collections.abc import Iterator

from bot.commands.context import Context
from scheduler.config import Options
from scheduler.lifecycle.history import History
from scheduler.reasons import Reason, make_reason
from scheduler.unusual.samples import LEAST_HISTORY
from storage import approvals, measurements, retention
from storage.measurements import Silence
from storage.models import Job, Task
from storage.queries import watching
from storage.states import ApprovalState

_HOLDS_LISTED = 3


def about_a_success(task: Task, options: Options) -> Iterator[Reason]:
    """Yield why the task's output was held, or why it looked unusual."""
    holds = approvals.holds_of_task(task.id)
    for hold in holds[:_HOLDS_LISTED]:
        code = "unusual.is_held" if hold.state is ApprovalState.WAITING else "unusual.was_held"
        yield make_reason(code, task=task.label, why=hold.reason, until=hold.expires_at)
    measured = measurements.get(task.id)
    if measured and measured.reason and not holds:
        code = "unusual.looked_taught" if measured.is_taught else "unusual.looked"
        yield make_reason(code, task=task.label, why=measured.reason)
    if options.keep and task.has_ended and (holds or (measured and measured.reason)):
        yield make_reason("unusual.kept_all", task=task.label)


def about_a_job(ctx: Context, job: Job, options: Options, shown: Task | None) -> Iterator[Reason]:
    """Yield what these options have found and done lately. The task `shown` is explained elsewhere."""
    last = measurements.last_of_job(job.id)
    if last and last.silence is Silence.REPORTED:
        for alert in watching.silence_alerts(last.at, job.id)[-1:]:
            yield alert.data["reason"]
    earlier = measurements.last_unusual(job.id)
    if earlier and not earlier.is_taught and not (shown and shown.id == earlier.task_id):
        yield make_reason("unusual.looked", task=f"T{earlier.task_id}", why=earlier.reason)
    skill = ctx.catalog.find(job.skill)
    if skill and (options.unusual == "hold" or (options.keep and options.unusual != "off")):
        history = History(job, skill, options.tz, ctx.catalog.calendar)
        known = sum(each.in_baseline for each in history.recent)
        if known < LEAST_HISTORY:
            yield make_reason("unusual.learning", known=known, needed=LEAST_HISTORY)
    if options.keep and skill and not skill.output:
        yield make_reason("unusual.nothing_to_keep", keep=options.keep)
    elif removal := retention.last_removal(job.id):
        what = make_reason("unusual.removed", files=removal.files, size=removal.size)
        yield make_reason("unusual.removed_after", task=f"T{removal.task_id}", keep=removal.keep, what=what)
    if options.keep and (spared := retention.spared_task_id(job.id)):
        yield make_reason("unusual.spared", task=f"T{spared}", keep=options.keep)
