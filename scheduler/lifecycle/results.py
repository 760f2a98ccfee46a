"""Stores what went well in an attempt: fingerprints and results. A claim that was lost changes nothing."""

from collections.abc import Sequence
from itertools import compress

from scheduler.executor.protocol import DoneReport, FingerprintReport
from scheduler.lifecycle import sending
from scheduler.lifecycle.stage_context import StageContext
from scheduler.log import log
from storage import attempts, fingerprints, item_claims, items, jobs, pipeline_items, tasks
from storage.attempts import Printed
from storage.item_claims import Claim
from storage.models import Item
from storage.queries import progress
from storage.states import ContentState, ItemStatus, Stage, WaitReason


def confirm(context: StageContext, results: Sequence[tuple[Claim, DoneReport]], now: float) -> list[Claim]:
    """Mark attempts of one stage done, and return those claims that still held. A hot path."""
    options = context.snapshot.options
    keeps_stdout = options.posts_output and context.stage is not Stage.SOURCE
    claims = [claim for claim, _ in results]
    held = tasks.complete_items(context.task.id, claims, _tally(context, results, now), now)
    if any(held) and not all(held):
        tasks.note_done(context.task.id, _tally(context, list(compress(results, held)), now), now)
    printed = []
    for (claim, report), holds in zip(results, held, strict=True):
        if not holds:
            log("late result refused", task=context.task.label, item=claim.value, attempt=claim.attempt)
            continue
        if "output" in report or "stdout" in report:
            printed.append(
                Printed(claim, report.get("output", ""), report.get("stdout") if keeps_stdout else None)
            )
        if claim.fingerprint:
            fingerprints.record(
                claim.fingerprint, context.job.id, claim.task_id, ContentState.DONE, context.skill_digest
            )
            items.wake_duplicates(claim.fingerprint)
        if context.is_pipeline or claim.resume or claim.publish:
            pipeline_items.clear_after_success(claim.id, context.item_folder(claim))
        if "degraded" in report:
            items.mark_degraded(claim.id)
        if "mounts" in report and not report["mounts"].items() <= context.job.mounts.items():
            job = jobs.by_id(context.job.id)
            jobs.set_mounts(job, job.mounts | report["mounts"])
    if printed:
        attempts.record_successes(printed, now)
    if context.sends_files:
        sending.release(context.job.id, now)
    return list(compress(claims, held))


def _tally(context: StageContext, results: Sequence[tuple[Claim, DoneReport]], now: float) -> tasks.Tally:
    """Add up successes. Only the stage `steps` counts."""
    if context.stage is not Stage.STEPS:
        return tasks.Tally(0, 0, 0, 0)
    seconds, bytes_in, bytes_out = 0.0, 0, 0
    for claim, report in results:
        seconds += (claim.replaced_at or now) - claim.started_at
        bytes_in += claim.size
        bytes_out += report.get("size", 0)
    return tasks.Tally(
        len(results), 0 if context.snapshot.options.mark_done else seconds, bytes_in, bytes_out
    )


def check_content(context: StageContext, claim: Claim, report: FingerprintReport, now: float) -> bool:
    """Store an item's fingerprint, and tell whether its steps may run.

    If not, the claim has ended: the content needs no work, or the item waits while a duplicate runs.
    """
    item = item_claims.claimed(claim)
    if not item:
        return False
    stamp, fingerprint = report["stamp"] or None, report["sha256"]
    claim.stamp, claim.fingerprint = stamp, fingerprint
    if (stamp, fingerprint) != (item.stamp, item.fingerprint):
        items.set_fingerprint(item, stamp, fingerprint)
        if stamp:
            fingerprints.remember_file(claim.value, stamp, fingerprint)
    state = _known_state(context, fingerprint)
    if state:
        items.skip(tasks.get(item.task_id), item, now, set_aside=state is ContentState.SET_ASIDE)
        return False
    under_way = _duplicates_under_way(context, item)
    if any(other.task_id != item.task_id for other in under_way):
        # An earlier task has this content, and waits for people.
        items.skip(tasks.get(item.task_id), item, now)
        return False
    if under_way or progress.is_duplicate_running(claim, fingerprint):
        items.undo_claim(item, WaitReason.DUPLICATE, now)
        return False
    return True


def is_content_cleared(context: StageContext, claim: Claim) -> bool:
    """Tell whether the steps may run on the content that a new claim's item had when it was listed.

    If so, its supervisor need not ask `check_content`, unless it finds that the file has changed.
    """
    if not claim.stamp or not claim.fingerprint or _may_pause_midway(context):
        return False
    if _known_state(context, claim.fingerprint):
        return False
    return not progress.is_duplicate_running(claim, claim.fingerprint)


def _known_state(context: StageContext, fingerprint: str) -> ContentState | None:
    """Return why this content needs no work, if it does not. A rejection holds even with `dedupe` off."""
    dedupe = context.snapshot.options.dedupe
    minds_rejections = context.asks and "dedupe" not in (context.task.options or {})
    if not (dedupe or minds_rejections):
        return None
    state = fingerprints.needing_no_work([fingerprint], context.job.id, context.skill_digest).get(fingerprint)
    return state if dedupe or state is ContentState.REJECTED else None


def _may_pause_midway(context: StageContext) -> bool:
    """Tell whether an item may be pending with work done, between two segments or with its output held."""
    return context.is_pipeline or context.snapshot.options.unusual == "hold"


def _duplicates_under_way(context: StageContext, item: Item) -> list[Item]:
    """Return the job's items with the same content that are between two segments, or held.

    An earlier item that has failed gives up its checkpoint here, since this one now takes its place.
    """
    if item.folder or not _may_pause_midway(context):
        return []
    under_way = []
    for other in pipeline_items.duplicates_with_progress(item, context.job.id):
        if other.status is ItemStatus.PENDING:
            under_way.append(other)
        elif other.status is ItemStatus.FAILED and other.task_id != item.task_id:
            items.forget_progress(other)
    return under_way


def skip_vanished(claim: Claim, now: float) -> None:
    """Skip an item whose file has gone since it was listed."""
    if item := item_claims.claimed(claim):
        items.skip(tasks.get(item.task_id), item, now)
