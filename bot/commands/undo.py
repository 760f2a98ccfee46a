"""`undo`: puts back what a command recorded as `before` in the audit trail."""

from collections.abc import Callable
from functools import partial

from bot import views
from bot.alerts import answers
from bot.commands import job_replies, permissions
from bot.commands.adding import check_name_is_unused
from bot.commands.context import Context
from bot.commands.editing import check_definition, store_definition, store_name
from bot.commands.model import Outcome, Stale, Write
from bot.commands.parser import Args
from bot.commands.registry import command
from bot.reply import Reply
from scheduler import jobs
from scheduler.reasons import Refusal
from storage import people
from storage.models import Job
from storage.people import Change
from storage.queries import history

UNDO_LIFE = 86400


@command("undo", writes=True, needs_skills=True)
def undo(ctx: Context, args: Args) -> Outcome:
    words = ctx.arguments(args, 0, 1, keys=["change"])
    named = ctx.job(words[0], removed_too=True) if words else None
    changes = _last_changes(ctx, named, args.pairs.get("change"))
    steps = [(change, job, _check_undo(ctx, job, change)) for change, job in changes]

    def change_back() -> None:
        for change, job, put_back in steps:
            ctx.unchanged(job)
            if not people.mark_undone(change):
                raise Stale
            put_back()
            ctx.record(job, change.verb)

    def reply(_: None) -> Reply:
        restored = [job for _, job in changes]
        if len(restored) == 1:
            return job_replies.saved(ctx, "job.undone", restored[0])
        data = views.jobs(restored, ctx.catalog, ctx.tr)
        return ctx.reply(ctx.tr("job.undone_all", count=len(restored)), tone="good", data=data)

    return Write(change_back, reply)


def _last_changes(ctx: Context, named: Job | None, act: str | None) -> list[tuple[Change, Job]]:
    """Return what the last command in this chat changed, or the last change to a named job from anywhere.

    An Undo button gives the `act` of its own command, so a late or second press undoes no other.
    """
    since = ctx.now - UNDO_LIFE
    changes = people.undoable_of_act(act, since) if act else _changes_of_last_act(ctx, named, since)
    owners = history.jobs_by_id([change.job_id for change in changes if change.job_id])
    chosen = [
        (each, owners[each.job_id]) for each in changes if each.job_id and ctx.sees(owners[each.job_id])
    ]
    if not chosen:
        raise Refusal("job.undone_already" if act else "job.nothing_to_undo")
    if chosen[0][0].by_admin and ctx.role != "admin":
        raise Refusal("people.admins_change")
    for change, job in chosen:
        if change != people.last_undoable_of_job(job.id, since):
            raise Refusal("job.changed_since", name=job.name)
    return chosen


def _changes_of_last_act(ctx: Context, named: Job | None, since: float) -> list[Change]:
    if named:
        last = people.last_undoable_of_job(named.id, since)
        return [last] if last else []
    for change in people.undoable_in_chat(ctx.chat, since):
        if change.job_id and ctx.sees(Job.load(change.job_id)):
            return people.undoable_of_act(change.act, since)
    return []


def _check_undo(ctx: Context, job: Job, change: Change) -> Callable[[], None]:
    """Check that a change may be taken back, as if it were typed anew, and return the function that does."""
    before = change.before
    if "removed_at" in before:
        permissions.check_may_change(ctx, job)
        permissions.check_job_limit(ctx)
        return partial(_restore, ctx, job)
    if job.is_removed:
        raise Refusal("job.nothing_to_undo")
    if "muted_until" in before:
        return partial(answers.mute, job, before["muted_until"], ctx.now)
    if "paused_until" in before:
        permissions.check_pause(ctx, job)
        return partial(_put_back_pause, ctx, job, before)
    permissions.check_may_change(ctx, job)
    if "skips_left" in before:
        return partial(jobs.skip, job, ctx.catalog, ctx.now, before["skips_left"])
    if "name" in before:
        check_name_is_unused(before["name"], by=job)
        return partial(store_name, ctx, job, before["name"])
    check_definition(ctx, job, before)
    return partial(store_definition, ctx, job, before)


def _restore(ctx: Context, job: Job) -> None:
    jobs.restore(job, ctx.catalog, ctx.now)
    permissions.check_followers(ctx, job)


def _put_back_pause(ctx: Context, job: Job, before: dict[str, float]) -> None:
    """Give a job the pauses that it had. Due times that were paused meanwhile are not caught up."""
    jobs.pause(job, ctx.catalog, ctx.now, max(before["paused_until"], min(job.paused_until, ctx.now)))
    if before.get("all_paused_until", 0) > ctx.now:
        jobs.pause(job, ctx.catalog, ctx.now, before["all_paused_until"], with_all=True)
