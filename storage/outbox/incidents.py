"""What people have been told about each job's trouble. `bot/alerts/folding.py` has the rules."""

from collections.abc import Sequence
from typing import Any

from peewee import fn

from storage.db.signals import announce
from storage.db.table import update_row
from storage.models import Job
from storage.outbox.models import Incident, Message
from storage.states import NEVER

_NOTHING_DEFERRED = {"deferred_id": None, "release_at": None}


def of_job(job_id: int) -> Incident:
    """Return the job's row, and make it if there is none. Call it in a transaction."""
    return Incident.fetch(job_id) or Incident.create(job_id=job_id)


def all_open() -> list[Incident]:
    """Return the open incidents of the jobs that are not removed."""
    live = Job.select(Job.id).where(Job.key.is_null(False))
    return list(Incident.select().where(Incident.opened_at.is_null(False) & Incident.job_id.in_(live)))


def due(now: float) -> list[Incident]:
    """Return the incidents that have a deferred message to release, or an escalation step to take."""
    return list(Incident.select().where((Incident.release_at <= now) | (Incident.escalate_at <= now)))


def next_due() -> float:
    timers = (Incident.release_at, Incident.escalate_at)
    return float(min(Incident.select(fn.COALESCE(fn.MIN(timer), NEVER)).scalar() for timer in timers))


def set_alert(incident: Incident, alert: Message, now: float) -> None:
    """Make this the alert that asks for a human, whatever was acknowledged before."""
    _change(incident, now, alert_id=alert.id, acked=False)


def note_cause(incident: Incident, cause: str, now: float) -> None:
    _change(incident, now, causes=incident.causes | {cause: now})


def note_folded(incident: Incident, now: float) -> None:
    _change(incident, now, folded=incident.folded + 1)


def note_told(incident: Incident, cause: str, targets: Sequence[str], now: float) -> None:
    """Record that an alert goes to these targets. That opens the incident, and covers what was folded."""
    _change(
        incident,
        now,
        opened_at=incident.opened_at or now,
        told_at=now,
        causes={cause: now} | incident.causes,
        targets=list(dict.fromkeys([*incident.targets, *targets])),
        folded=0,
        **_NOTHING_DEFERRED,
    )


def note_recovery(incident: Incident, earlier: Sequence[float], now: float) -> None:
    """Record a success after trouble, beside the earlier ones that still count, and end the escalation."""
    _change(incident, now, recoveries=[*earlier, now], escalate_at=None)


def note_notice(incident: Incident, kind: str, now: float) -> None:
    _change(incident, now, noticed=incident.noticed | {kind: now})


def forget_notices(incident: Incident, now: float) -> None:
    _change(incident, now, noticed={})


def defer(incident: Incident, message: Message, until: float, now: float) -> None:
    """Keep a withheld message to send later, in place of any earlier one."""
    _change(incident, now, deferred_id=message.id, release_at=until)


def move_release(incident: Incident, until: float, now: float) -> None:
    announce("outbox")
    _change(incident, now, "release_at IS NOT NULL", release_at=until)


def clear_deferred(incident: Incident, now: float, *, unfold: bool = False) -> None:
    """Forget the deferred message. With `unfold` it goes out itself, so it no longer counts as folded."""
    folded = max(incident.folded - 1, 0) if unfold else incident.folded
    _change(incident, now, folded=folded, **_NOTHING_DEFERRED)


def schedule_escalation(incident: Incident, alert: Message, step: int, at: float | None, now: float) -> None:
    """Set the next step of an alert's escalation. `at` is None if there is no such step."""
    _change(incident, now, escalating_id=alert.id, escalation_step=step, escalate_at=at)


def end_escalation(incident: Incident, now: float) -> None:
    _change(incident, now, escalate_at=None)


def acknowledge(incident: Incident, now: float) -> None:
    _change(incident, now, escalate_at=None, acked=incident.opened_at is not None)


def close(incident: Incident, now: float) -> None:
    """Record that, as far as people know, the job is well again."""
    cleared = {"opened_at": None, "escalate_at": None, "acked": False, "folded": 0}
    _change(incident, now, causes={}, targets=[], **cleared, **_NOTHING_DEFERRED)


def _change(incident: Incident, now: float, guard: str = "TRUE", /, **values: Any) -> None:
    update_row(incident, guard, updated_at=now, **values)
