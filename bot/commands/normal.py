"""`normal`: says that what looked unusual was all right, so that the like of it alerts no more."""

from bot.alerts import answers
from bot.commands.alerts import find_alert
from bot.commands.context import Context
from bot.commands.model import Outcome, Write
from bot.commands.parser import Args, bare
from bot.commands.registry import command
from bot.reply import Reply
from scheduler.lifecycle.approvals import decide
from scheduler.reasons import Refusal
from scheduler.unusual.samples import TAUGHT_MEMORY
from storage import approvals, jobs, measurements, tasks
from storage.messages import MessageKind
from storage.models import Job
from storage.outbox import Message, messages


@command("normal", writes=True, help="unusual.help_normal")
def normal(ctx: Context, args: Args) -> Outcome:
    [word] = ctx.arguments(args, 1, 1)
    job, task_id, alert = _named_by(ctx, word)
    silent_after = alert.data.get("silent_after") if alert else None
    measured = measurements.get(silent_after or task_id or 0)
    # Only those that wait now: one that is held after this check has been seen by nobody.
    held = [each for each in approvals.waiting(task_id) if each.reason] if task_id else []
    if not held and not (measured and (silent_after or measured.reason)):
        raise Refusal("unusual.nothing_unusual", what=bare(word)[:100])
    label = f"T{task_id}" if task_id else None

    def change() -> int:
        approved = decide(tasks.get(held[0].task_id), held, ctx.sender, ctx.now, approve=True) if held else []
        if held and not approved:
            raise Refusal("approval.too_late", task=label)
        if measured and silent_after:
            measurements.mark_silence_normal(measured, ctx.now + TAUGHT_MEMORY)
        elif measured:
            measurements.mark_taught(measured, ctx.now + TAUGHT_MEMORY)
        if alert:
            answers.acknowledge_message(alert, ctx.sender, ctx.now)
        ctx.record(job, args)
        return len(approved)

    def reply(approved: int) -> Reply:
        return ctx.reply(
            ctx.tr("unusual.taught_silence" if silent_after else "unusual.taught", job=job.name, task=label),
            ctx.tr("unusual.released") if approved else None,
            tone="good",
            data={
                "job": job.name,
                "task": label,
                "alert": alert.label if alert else None,
                "approved": approved,
            },
        )

    return Write(change, reply)


def _named_by(ctx: Context, word: str) -> tuple[Job, int | None, Message | None]:
    """Return the job, the task's ID and the alert that a word names. A job's name means its last alert."""
    if job := ctx.find_job(word):
        alert = messages.newest([MessageKind.UNUSUAL], job_id=job.id)
        return job, alert.task_id if alert else None, alert
    if alert := find_alert(ctx, word):
        if alert.kind != MessageKind.UNUSUAL or not alert.job_id:
            raise Refusal("unusual.nothing_unusual", what=alert.label)
        return jobs.by_id(alert.job_id), alert.task_id, alert
    task = ctx.task(word, or_job=True)
    return jobs.by_id(task.job_id), task.id, messages.newest([MessageKind.UNUSUAL], task_id=task.id)
