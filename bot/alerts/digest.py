"""The last day in one message: what was done, what was not, and what needs a human."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from bot import views
from bot.locales import Translator
from bot.rendering import forecasts
from scheduler.config import Catalog
from scheduler.reasons import Reason, make_reason
from storage import approvals, jobs, measurements, people, retention
from storage.messages import DigestDue
from storage.models import Job
from storage.outbox import incidents, messages, subscriptions
from storage.queries import digest as queries
from storage.queries import watching
from storage.states import TaskStatus

DAY = 86400
LISTED = 20
_COUNTED_AS = {
    TaskStatus.SUCCEEDED: "done",
    TaskStatus.PARTIAL: "failed",
    TaskStatus.FAILED: "failed",
    TaskStatus.SKIPPED: "skipped",
    TaskStatus.MISSED: "missed",
}


def gather(visible: Sequence[Job], now: float) -> DigestDue:
    """Count the last day's tasks of these jobs, with the jobs in most trouble first."""
    covered = {job.id: job for job in visible if job.skill != "digest"}
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for each in queries.endings(now - DAY):
        if each.job_id in covered and each.status in _COUNTED_AS:
            counts[each.job_id].update({_COUNTED_AS[each.status]: each.firings, "items": each.items_done})
    for job_id, files in queries.set_aside(now - DAY).items():
        if job_id in counts:
            counts[job_id]["set_aside"] = files
    rows: list[dict[str, Any]] = [{"job": covered[job_id].name, **count} for job_id, count in counts.items()]
    rows.sort(key=lambda row: (-row.get("failed", 0), -row.get("missed", 0), row["job"]))
    return DigestDue(
        until=now,
        total=dict(sum(counts.values(), Counter[str]())),
        jobs=rows[:LISTED],
        more=max(len(rows) - LISTED, 0),
        open=[
            (covered[each.job_id].name, each.alert_id, each.opened_at)
            for each in incidents.all_open()
            if each.job_id in covered and each.alert_id and each.opened_at
        ],
        causes=_causes_from_guards(covered),
        paused=[job.name for job in covered.values() if job.pause_ends(now)],
        watching=[
            *_notes_on_successes(covered, now - DAY)[:LISTED],
            *forecasts.for_digest(covered, now - DAY, now)[:LISTED],
        ],
    )


def paragraphs(figures: DigestDue, tr: Translator) -> list[str]:
    """Word a digest: the totals, what needs a human, a line for each job, and what is paused."""
    needs = []
    for job, n, at in figures.open[:LISTED]:
        needs.append(tr("alert.needs", job=job, id=f"A{n}", since=at))
        if job in figures.causes:
            needs.append(tr.of(figures.causes[job]).strip())
    if len(figures.open) > LISTED:
        needs.append(tr("alert.and_more", count=len(figures.open) - LISTED))
    rows = [tr("alert.line", title=row["job"], why=_tally(row, tr)) for row in figures.jobs]
    if figures.more:
        rows.append(tr("alert.and_more", count=figures.more))
    return [
        tr("alert.day", until=figures.until, tally=_tally(figures.total, tr)),
        "\n".join([tr("alert.needs_human"), *needs]) if needs else _nothing_needed(figures, tr),
        "\n".join(map(tr.of, figures.watching)),
        "\n".join(rows),
        tr("alert.paused", jobs=figures.paused[:LISTED]) if figures.paused else "",
    ]


def _nothing_needed(figures: DigestDue, tr: Translator) -> str:
    """Say that nobody is needed, unless a line about an unusual success follows."""
    is_routine = all(note["why"]["code"] == "unusual.removed" for note in figures.watching)
    return tr("alert.needs_nobody") if is_routine else ""


def covered_by(digest: Job, catalog: Catalog) -> list[Job]:
    """Return the jobs that a scheduled digest tells of."""
    chat = scope_of(digest)
    return [job for job in jobs.live() if chat is None or chat in views.chats_of(job, catalog)]


def scope_of(digest: Job) -> str | None:
    """Return the one chat whose jobs a member's digest covers, or None for a digest of all jobs."""
    if kept := subscriptions.digest_scope(digest.id):
        return kept.chat
    if digest.origin != "chat" or not digest.chats:
        return None
    added = next((each for each in people.changes_of(digest.id, 10_000) if each.verb == "add"), None)
    return None if added and added.by_admin else str(digest.chats[0])


def _notes_on_successes(covered: Mapping[int, Job], since: float) -> list[Reason]:
    """Return the lines about held output, unusual successes, missing new files, and what `keep` removed.

    A job gets at most one of each kind.
    """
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


def _causes_from_guards(covered: Mapping[int, Job]) -> dict[str, Reason]:
    """Return, by job, the reason of each open alert that a guard or a check raised, without step output."""
    causes = {}
    for incident in incidents.all_open():
        alert = messages.get(incident.alert_id) if incident.job_id in covered else None
        reason = alert.data.get("reason") if alert else None
        if reason and reason["code"].startswith("guard."):
            causes[covered[incident.job_id].name] = reason | {"tail": ""}
    return causes


def _tally(counts: Mapping[str, Any], tr: Translator) -> str:
    tasks = tr("alert.tally", **{name: counts.get(name, 0) for name in _COUNTED_AS.values()})
    if files := counts.get("set_aside"):
        return tr("alert.with_set_aside", counts=tasks, count=files)
    return tasks
