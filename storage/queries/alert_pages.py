"""The dashboard's list of alerts, read a page at a time."""

from collections.abc import Collection
from typing import Any, NamedTuple

from storage.messages import MessageKind
from storage.outbox.models import NOT_FOLDED, Message
from storage.queries.task_pages import Window


class AlertSearch(NamedTuple):
    """Which alerts are wanted. With no field set, all are."""

    job_ids: Collection[int] | None = None
    task_id: int | None = None
    alert_id: int | None = None

    def fits(self, alert: Message) -> bool:
        in_jobs = self.job_ids is None or alert.job_id in self.job_ids
        return in_jobs and self.task_id in (None, alert.task_id) and self.alert_id in (None, alert.id)


def count(kinds: Collection[MessageKind], search: AlertSearch) -> int:
    return int(_query(kinds, search).count())


def newest(kinds: Collection[MessageKind], search: AlertSearch, window: Window) -> list[Message]:
    return list(_query(kinds, search).order_by(Message.id.desc()).offset(window.skip).limit(window.most))


def _query(kinds: Collection[MessageKind], search: AlertSearch) -> Any:
    """Select the alerts that fit. One that was folded into another is found only by its ID or its task's."""
    query = Message.select().where(Message.kind.in_(list(kinds)))
    if search.alert_id is not None:
        return query.where(Message.id == search.alert_id)
    if search.task_id is not None:
        return query.where(Message.task_id == search.task_id)
    if search.job_ids is not None:
        query = query.where(Message.job_id.in_(list(search.job_ids)))
    return query.where(NOT_FOLDED)
