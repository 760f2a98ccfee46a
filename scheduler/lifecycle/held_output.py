"""`unusual = "hold"`: output that looks wrong stays in staging until someone approves or rejects it.

The item waits as it would at an `ask` step, with its result stored. Once approved, only publishing is left.
"""

from scheduler.executor.protocol import HeldReport
from scheduler.lifecycle import successes
from scheduler.lifecycle.approvals import DEFAULT_WAIT
from scheduler.lifecycle.history import History, is_comparable
from scheduler.lifecycle.stage_context import StageContext
from scheduler.log import log
from scheduler.reasons import Reason, make_reason
from scheduler.unusual import rule
from scheduler.unusual.samples import LEAST_HISTORY
from storage import approvals, item_claims, outbox, pipeline_items, tasks
from storage.item_claims import Claim
from storage.messages import UnusualAlert

_ALERT_GAP = 12 * 3600  # while a hold waits, the job's next ones alert only this often
_FILES_NAMED = 5


def reason_to_hold(
    context: StageContext, claim: Claim, size: int, replaced: int, now: float
) -> Reason | None:
    """Return why an item's staged files look wrong, if they do. It only reads.

    The one item of a job with no source is judged as its task would be. An item of a batch cannot wait for
    the task's totals, so it is compared with its own input, and with the `replaced` bytes that it overwrites.
    """
    task, skill = tasks.get(claim.task_id), context.snapshot.skill
    history = History(context.job, skill, context.snapshot.options.tz, context.calendar)
    if not is_comparable(task, context.job) or len(history.recent) < LEAST_HISTORY:
        return None
    if not skill.source and task.total == 1:
        seconds = task.work_seconds + now - claim.started_at
        verdict = history.judge(history.sample(task, seconds, None, claim.size, size))
        return successes.describe(verdict, skill) if verdict.unusual else None
    if rule.has_shrunk(size, replaced):
        return make_reason("unusual.would_replace", size=size, replaced=replaced)
    if usual := rule.judge_item(history.sample(task, None, 1, claim.size, size), history.recent):
        return make_reason("unusual.item_wrote", size=size, usual=round(usual), given=claim.size)
    return None


def hold(context: StageContext, claim: Claim, report: HeldReport, now: float) -> None:
    """Store an item's result without publishing it, ask for approval, and alert unless people know."""
    item = item_claims.claimed(claim)
    if not item:
        return
    task, job, reason, until = tasks.get(item.task_id), context.job, report["reason"], now + DEFAULT_WAIT
    is_known = approvals.has_alerted_hold(job.id, task.id, asked_since=now - _ALERT_GAP)
    pipeline_items.hold_result(task, item, context.item_folder(claim), report["result"], now, until)
    tasks.note_segment(task.id, now - claim.started_at, now)
    files = ", ".join(report["result"]["report"]["files"][:_FILES_NAMED])
    approval = approvals.ask(job.id, item, files, (), now, until)
    approvals.mark_as_hold(approval, reason, alerted=not is_known)
    log("output held", "warning", job=job.name, task=task.label, item=item.value or None, reason=reason)
    if not is_known:
        outbox.post(UnusualAlert(reason, item.value or None, until, approval.number), now, job.id, task.id)
