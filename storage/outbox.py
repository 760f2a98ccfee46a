"""What people must be told. A row is written in the transaction that makes it true, and sent afterwards."""

from typing import Any

from peewee import BigIntegerField, DoubleField, TextField

from storage.signals import announce
from storage.table import Id, Json, Table, switch

ALERTS = ("anomalies", "failed", "silent", "recovered", "service")


class Message(Table):
    """An alert or a notice. Its data, by kind:

    anomalies, failed, silent   batch, item, last_heartbeat, reason, anomalies, and `known` if that file has
                                failed in an earlier task too
    recovered                   nothing: a job that had alerted has succeeded
    service                     reason
    ended                       status, reason, seconds, alerted, total, done, skipped, failed, pending
    say, output                 text
    notice                      reason
    digest                      nothing
    """

    id = Id()
    kind = TextField()
    job_id = BigIntegerField(null=True)
    task_id = BigIntegerField(null=True, index=True)
    data = Json()
    created_at = DoubleField()
    routed = switch()


def post(kind: str, now: float, job_id: int | None = None, task_id: int | None = None, **data: Any) -> Message:
    announce("outbox")
    return Message.create(kind=kind, job_id=job_id, task_id=task_id, data=data, created_at=now)


def prune(before: float) -> None:
    Message.delete().where(Message.created_at < before).execute()
