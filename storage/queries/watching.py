"""What `digest` and `why` read about `unusual` alerts."""

from storage.messages import MessageKind
from storage.outbox.models import Message


def silence_alerts(since: float, job_id: int | None = None) -> list[Message]:
    """Return the alerts that new files have stopped coming, oldest first."""
    query = Message.select().where((Message.kind == MessageKind.UNUSUAL) & (Message.created_at >= since))
    if job_id:
        query = query.where(Message.job_id == job_id)
    return [message for message in query.order_by(Message.id) if message.data.get("silent_after")]
