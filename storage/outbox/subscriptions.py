"""The chats that asked for alerts, and the jobs that each digest covers."""

from collections.abc import Sequence

from storage.db.signals import announce
from storage.db.table import update_row
from storage.models import Job
from storage.outbox.models import DigestScope, Subscription


def subscribe(chat: str, jobs: Sequence[Job], *, direct: bool = False) -> None:
    """Bring these jobs' alerts to a chat, or with no jobs every alert, in place of what it got before."""
    unsubscribe(chat)
    Subscription.create(chat=chat, job_keys=[job.name.casefold() for job in jobs], direct=direct)


def unsubscribe(chat: str) -> None:
    announce("outbox")  # the sender keeps the subscribers in memory, for when the database is down
    Subscription.delete().where(Subscription.chat == chat).execute()


def follow_rename(old_name: str, new_name: str) -> None:
    """Keep the chats that asked for a job's alerts subscribed to it under its new name."""
    old, new = old_name.casefold(), new_name.casefold()
    for row in list(Subscription.select()):
        if old in row.job_keys:
            update_row(row, job_keys=[new if key == old else key for key in row.job_keys])


def all_chats() -> list[str]:
    return [row.chat for row in Subscription.select().order_by(Subscription.chat)]


def direct_chats() -> list[str]:
    """Return those of the chats that are known to be an admin's direct chat."""
    return [row.chat for row in Subscription.select() if row.direct]


def chats_for(job: Job | None) -> list[str]:
    """Return the chats that asked for every alert, and those that asked for this job's."""
    key = job.name.casefold() if job else None
    rows = Subscription.select().order_by(Subscription.chat)
    return [row.chat for row in rows if not row.job_keys or key in row.job_keys]


def digest_scope(job_id: int) -> DigestScope | None:
    return DigestScope.fetch(job_id)


def keep_digest_scope(job_id: int, chat: str | None) -> None:
    """Record whose jobs a digest covers, unless that is known already."""
    DigestScope.insert(job_id=job_id, chat=chat).on_conflict_ignore().execute()
