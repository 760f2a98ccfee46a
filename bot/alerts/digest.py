"""The last day in one message: what was done, what was not, and what needs a human."""

from collections import Counter
from typing import Any

from bot import views
from bot.locales import Translator
from scheduler.config import Catalog
from storage import jobs, key_values, outbox, people
from storage.models import Job

DAY = 86400
LISTED = 20
_COUNTED = {
    "succeeded": "done",
    "partial": "failed",
    "failed": "failed",
    "skipped": "skipped",
    "missed": "missed",
}


def gather(digest: Job, catalog: Catalog, now: float) -> dict[str, Any]:
    """Stored with the message, so that every try says the same."""
    covered = {job.id: job for job in _covered(digest, catalog) if job.skill != "digest"}
    counts: dict[int, Counter[str]] = {job_id: Counter() for job_id in covered}
    for job_id, status, firings, items in outbox.day_of_tasks(now - DAY):
        if job_id in covered and status in _COUNTED:
            counts[job_id].update({_COUNTED[status]: firings, "items": items})
    rows: list[dict[str, Any]]
    rows = [{"job": covered[job_id].name, **count} for job_id, count in counts.items() if count]
    rows.sort(key=lambda row: (-row.get("failed", 0), -row.get("missed", 0), row["job"]))
    incidents = [each for each in outbox.open_incidents() if each.job_id in covered]
    return {
        "until": now,
        "total": sum(counts.values(), Counter[str]()),
        "jobs": rows[:LISTED],
        "more": max(len(rows) - LISTED, 0),
        "open": [(covered[each.job_id].name, each.alert_id, each.opened_at) for each in incidents],
        "paused": [job.name for job in covered.values() if job.pause_ends(now)],
    }


def lines(data: dict[str, Any], tr: Translator) -> list[str]:
    def tally(counts: dict[str, Any]) -> str:
        return tr("alert.tally", **dict.fromkeys(_COUNTED.values(), 0) | counts)

    needs = [tr("alert.needs", job=job, id=f"A{n}", since=at) for job, n, at in data["open"][:LISTED]]
    if len(data["open"]) > LISTED:
        needs.append(tr("alert.and_more", count=len(data["open"]) - LISTED))
    rows = [tr("alert.line", title=row["job"], why=tally(row)) for row in data["jobs"]]
    return [
        tr("alert.day", until=data["until"], tally=tally(data["total"])),
        "\n".join([tr("alert.needs_human" if needs else "alert.needs_nobody"), *needs]),
        "\n".join([*rows, *([tr("alert.and_more", count=data["more"])] if data["more"] else [])]),
        tr("alert.paused", jobs=data["paused"][:LISTED]) if data["paused"] else "",
    ]


def _covered(digest: Job, catalog: Catalog) -> list[Job]:
    """One that a member added covers only that chat's jobs. That is kept, since the audit trail is pruned."""
    if (chats := key_values.get(key := f"digest.{digest.id}")) is None:
        added = next((each for each in people.changes_of(digest.id, 10_000) if each.verb == "add"), None)
        by_admin = digest.origin != "chat" or (added is not None and added.by_admin)
        key_values.put(key, chats := [] if by_admin else digest.chats[:1])
    return [job for job in jobs.live() if not chats or chats[0] in views.chats_of(job, catalog)]
