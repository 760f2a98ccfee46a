"""What a digest says about successes: those that looked unusual, held output, and what `keep` removed."""

from collections.abc import Mapping

from scheduler.reasons import Reason, make_reason
from storage import approvals, measurements, retention
from storage.models import Job
from storage.queries import watching


def notes(covered: Mapping[int, Job], since: float) -> list[Reason]:
    """Return at most one line of each kind for each of these jobs, with what needs a human first."""
    held = {
        each.job_id: make_reason(
            "unusual.is_held", task=f"T{each.task_id}", why=each.reason, until=each.expires_at
        )
        for each in approvals.waiting()
        if each.reason
    }
    unusual = {
        each.job_id: make_reason("unusual.looked", task=f"T{each.task_id}", why=each.reason)
        for each in measurements.unusual_since(since)
    }
    silent = {each.job_id or 0: each.data["reason"] for each in watching.silence_alerts(since)}
    removed = {
        job_id: make_reason("unusual.removed", files=files, size=size)
        for job_id, (files, size) in retention.removed_since(since).items()
    }
    return [
        make_reason("alert.line", title=covered[job_id].name, why=note)
        for kind in (held, unusual, silent, removed)
        for job_id, note in kind.items()
        if job_id in covered
    ]
