"""Decides when a message reaches a person: after the quiet hours, and in a summary if many come at once."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from bot.alerts.targets import TargetKind, kind_of
from bot.settings import Settings
from storage.outbox import deliveries
from storage.outbox.models import DeliveryForm, Message, Topic

BURST_JOBS, BURST_SPAN = 5, 120  # a target hears of this many jobs one by one in this many seconds
GATHER_SPAN = 10  # a summary waits this long for more
SUMMARY_GAP = 60


def quiet_until(settings: Settings, now: float) -> float:
    """Return the end of the quiet hours, or `now` outside them."""
    if not settings.quiet_hours:
        return now
    start, end = map(time.fromisoformat, settings.quiet_hours.split("-"))
    local = datetime.fromtimestamp(now, ZoneInfo(settings.tz))
    after_start, before_end = start <= local.time(), local.time() < end
    spans_midnight = end <= start
    is_quiet = (after_start or before_end) if spans_midnight else (after_start and before_end)
    if not is_quiet:
        return now
    day = local.date() + timedelta(days=0 if before_end else 1)
    return datetime.combine(day, end, local.tzinfo).timestamp()


def enqueue(
    message: Message, target: str, topic: Topic, settings: Settings, now: float, *, urgent: bool
) -> None:
    """Queue a message for one target. A program gets every message at once and whole."""
    if kind_of(target) is TargetKind.PROGRAM:
        deliveries.add(message, target, topic, now)
        return
    due_at = now if urgent else quiet_until(settings, now)
    if message.job_id and topic is Topic.RECOVERED:  # never ahead of the alert that it ends
        for pending in deliveries.pending_of(message.job_id):
            if pending.target == target and pending.topic is Topic.TROUBLE and not pending.held:
                due_at = max(due_at, pending.due_at)
    if summary_at := _summary_time(message, target, topic, due_at, now):
        deliveries.add(message, target, topic, now, due_at=summary_at, form=DeliveryForm.SUMMARY)
    else:
        deliveries.add(message, target, topic, now, due_at=due_at)


def _summary_time(message: Message, target: str, topic: Topic, due_at: float, now: float) -> float | None:
    """Return when the summary that takes this message is due, or None if it goes out by itself."""
    if topic in (Topic.SERVICE, Topic.CONTENT):
        return None
    recent = deliveries.recent(target, topic, now - BURST_SPAN, due_at + SUMMARY_GAP)
    jobs_heard_of = {each.job_id for each in recent if each.form is DeliveryForm.WHOLE}
    last_summary = max((each.due_at for each in recent if each.form is DeliveryForm.SUMMARY), default=0)
    if message.job_id in jobs_heard_of:
        return None
    if last_summary > due_at:  # it is still gathering
        return last_summary
    if len(jobs_heard_of) >= BURST_JOBS:
        return max(due_at + GATHER_SPAN, last_summary + SUMMARY_GAP)
    return None
