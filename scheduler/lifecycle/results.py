"""Stores what went well in an attempt: fingerprints and results. A claim that was lost changes nothing."""

from collections.abc import Sequence

from scheduler.executor.protocol import DoneReport, FingerprintReport
from scheduler.lifecycle.stage_context import StageContext
from scheduler.log import log
from storage import attempts, fingerprints, items, jobs, tasks
from storage.attempts import Printed
from storage.items import Claim
from storage.queries import progress
from storage.states import ContentState, Stage, Wait, WaitReason


def confirm(context: StageContext, results: Sequence[tuple[Claim, DoneReport]], now: float) -> int:
    """Mark attempts of one stage done, and return how many of their claims still held. A hot path."""
    options = context.snapshot.options
    keeps_stdout = options.notify == "output" and context.stage is not Stage.SOURCE
    held = items.mark_done([claim for claim, _ in results], now)
    seconds, printed = 0.0, []
    for (claim, report), holds in zip(results, held, strict=True):
        if not holds:
            log("late result refused", task=context.task.label, item=claim.value, attempt=claim.attempt)
            continue
        seconds += now - claim.started_at
        if "output" in report or "stdout" in report:
            printed.append(
                Printed(claim, report.get("output", ""), report.get("stdout") if keeps_stdout else None)
            )
        if claim.fingerprint:
            fingerprints.record(
                claim.fingerprint, context.job.id, claim.task_id, ContentState.DONE, context.skill_digest
            )
            items.wake_duplicates(claim.fingerprint)
        if "degraded" in report:
            items.mark_degraded(claim.id)
        if "mounts" in report and not report["mounts"].items() <= context.job.mounts.items():
            job = jobs.by_id(context.job.id)
            jobs.set_mounts(job, job.mounts | report["mounts"])
    attempts.record_successes(printed, now)
    count = sum(held)
    if count and context.stage is Stage.STEPS:
        tasks.note_done(context.task.id, count, 0 if options.mark_done else seconds, now)
    elif count:
        tasks.note_done(context.task.id, 0, 0, now)
    return count


def check_content(context: StageContext, claim: Claim, report: FingerprintReport, now: float) -> bool:
    """Store an item's fingerprint, and tell whether its steps may run.

    If not, the claim has ended: the content needs no work, or the item waits while a duplicate runs.
    """
    item = items.claimed(claim)
    if not item:
        return False
    stamp, fingerprint = report["stamp"] or None, report["sha256"]
    claim.fingerprint = fingerprint
    if (stamp, fingerprint) != (item.stamp, item.fingerprint):
        items.set_fingerprint(item, stamp, fingerprint)
        if stamp:
            fingerprints.remember_file(claim.value, stamp, fingerprint)
    if context.snapshot.options.dedupe:
        known = fingerprints.needing_no_work([fingerprint], context.job.id, context.skill_digest)
        if known:
            items.skip(
                tasks.get(item.task_id), item, now, set_aside=known[fingerprint] is ContentState.SET_ASIDE
            )
            return False
    if progress.is_duplicate_running(claim, fingerprint):
        items.release_until(item, Wait(WaitReason.DUPLICATE), now)
        return False
    return True


def skip_vanished(claim: Claim, now: float) -> None:
    """Skip an item whose file has gone since it was listed."""
    if item := items.claimed(claim):
        items.skip(tasks.get(item.task_id), item, now)
