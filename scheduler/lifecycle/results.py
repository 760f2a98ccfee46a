"""Stores what went well: heartbeats, fingerprints and results. A claim that was lost changes nothing."""

from collections.abc import Sequence

from scheduler.executor.protocol import Report
from scheduler.log import log
from scheduler.worker.attempt import Running, Work
from storage import fingerprints, items, jobs, tasks
from storage.db.table import NEVER


def confirm(work: Work, ended: Sequence[tuple[Running, Report]], now: float) -> int:
    """Mark attempts of one task done, and return how many of their claims still held. A hot path."""
    held = {claim.id for claim in items.confirm([running.claim for running, _ in ended], now)}
    seconds, logs = 0.0, []
    for running, report in ended:
        claim = running.claim
        if claim.id not in held:
            log("late result refused", task=work.task.label, item=claim.value, attempt=claim.attempt)
            continue
        seconds += now - claim.started_at
        if "output" in report or "stdout" in report:
            stdout = report.get("stdout") if work.snapshot.options.notify == "output" else None
            logs.append((claim, report.get("output", ""), None if work.stage == "source" else stdout))
        if claim.fingerprint:
            fingerprints.record(claim.fingerprint, work.job.id, work.digest, claim.task_id, "done")
            items.free_copies(claim.fingerprint)
        if "degraded" in report:
            items.mark_degraded(claim)
        if "mounts" in report and not report["mounts"].items() <= work.job.mounts.items():
            job = jobs.by_id(work.job.id)
            job.change(mounts=job.mounts | report["mounts"])
        if work.stage == "source":
            stored, known = running.found
            tasks.get(claim.task_id).change(total=stored + known, skipped=known)
    items.log_attempts(logs, now)
    if held:
        counted = len(held) if work.stage == "steps" else 0
        worked = seconds if counted and not work.snapshot.options.mark_done else 0
        tasks.note_done(work.task.id, counted, worked, now)
    return len(held)


def may_proceed(running: Running, stamp: str, fingerprint: str, now: float) -> bool:
    """Decide on an item whose content is now known: run it, skip it, or let it wait for its twin."""
    work, claim = running.work, running.claim
    if not (item := items.held(claim)):
        return False
    claim.fingerprint = fingerprint
    if stamp and (stamp, fingerprint) != (item.stamp, item.fingerprint):
        fingerprints.remember_file(claim.value, stamp, fingerprint)
    item.change(stamp=stamp or None, fingerprint=fingerprint)
    if work.snapshot.options.dedupe and fingerprints.settled([fingerprint], work.job.id, work.digest):
        skip(running, now)
    elif items.has_twin(claim, fingerprint):
        items.release(item, "pending", not_before=NEVER, attempt=item.attempt - 1)
    else:
        return True
    return False


def skip(running: Running, now: float) -> None:
    if item := items.held(running.claim):
        items.release(item, "skipped", finished_at=now, reason=None)
        task = tasks.get(item.task_id)
        task.change(skipped=task.skipped + 1)


def beat(running: Running, now: float) -> None:
    claim, task, options = running.claim, running.work.task, running.work.snapshot.options
    if not items.update(claim, **running.unstored) or "heartbeat" not in running.unstored:
        return
    tasks.note_heartbeat(task.id, running.unstored["heartbeat"])
    if now - running.logged_at >= 0.9 * min(options.heartbeat_interval, options.heartbeat_timeout / 3):
        running.logged_at = now
        about = {
            "task": task.label,
            "dispatch": task.dispatch,
            "batch": claim.batch,
            "item": claim.value or None,
        }
        elapsed = round(now - claim.started_at, 1)
        log(
            "heartbeat",
            job=running.work.job.name,
            **about,
            elapsed=elapsed,
            progress=running.unstored.get("progress"),
        )
