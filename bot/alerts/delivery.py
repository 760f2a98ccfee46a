"""What a target gets next, and what its answer means for the rows."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.alerts import services, targets
from bot.alerts.addresses import Address
from bot.alerts.render import Rendered, Renderer
from bot.alerts.transport import Outcome
from bot.channel_registry import channel_of
from bot.channels.base import Undelivered
from bot.settings import Settings
from scheduler.log import log
from scheduler.reasons import make_reason
from storage import people
from storage.messages import ServiceAlert
from storage.outbox import deliveries, lines, messages
from storage.outbox.models import NOTICES, PAID_BUZZES, Delivery, DeliveryForm, Target, Topic

DAY = 86400
LIFE = DAY  # a delivery is tried for this long
HELD_LIFE = 7 * DAY  # one that is held waits this long for an answer, and then has a last try
DOWN_AFTER = 600  # a target that has failed for this long is reported


@dataclass(frozen=True)
class DeliveryRequest:
    """What one call to a target carries."""

    rendered: Rendered
    address: Address | None  # None for a chat


def choose(target: str, now: float) -> list[Delivery]:
    """Return the deliveries for the target's next request: one, a summary's, or none if nothing is due.

    Test alerts go first, since someone waits, and one request answers them all. Otherwise each job's alerts
    keep their order, and so do its notices. Of the oldest in each such line, the one that was tried least
    goes next, so a message that keeps failing holds up no other job.
    """
    candidates = lines.first_in_line(target, now)
    if not candidates:
        return []
    first = min(
        candidates, key=lambda each: (each.topic is not Topic.TEST, each.tries, _is_notice(each), each.id)
    )
    if first.topic is Topic.TEST:
        return lines.due_with(first, now)
    if first.form is DeliveryForm.WHOLE:
        return [first]
    return lines.due_with(first, now, DeliveryForm.SUMMARY)


def prepare(chosen: Sequence[Delivery], renderer: Renderer) -> DeliveryRequest:
    """Word the chosen deliveries as one message, and find their target's URL."""
    first = chosen[0]
    found = [message for each in chosen if (message := messages.get(each.message_id))]
    if _is_summary(chosen):
        rendered = renderer.summary(first.topic, found, minimal=first.minimal)
    else:
        rendered = renderer.render(found[0], minimal=first.minimal, again=first.topic is Topic.REMIND)
    urls = targets.urls_for(messages.job_of(first), renderer.settings, renderer.catalog)
    return DeliveryRequest(replace(rendered, key=f"{rendered.key}-{first.id}"), urls.get(first.target))


def record(chosen: Sequence[Delivery], outcome: Outcome, address: Address | None, now: float) -> None:
    """Store a try's outcome, with the time before which its target must not be tried again."""
    first, service = chosen[0], address.service if address else None
    target, gap = deliveries.target(first.target), service.gap if service else 0
    about = {"target": target.name, "messages": [each.message_id for each in chosen], "topic": first.topic}
    if not isinstance(outcome, Undelivered):
        form = DeliveryForm.SUMMARY if _is_summary(chosen) else DeliveryForm.WHOLE
        deliveries.pace(target, gap, now)
        deliveries.mark_delivered(chosen, form, outcome, now)
        deliveries.note_acceptance(target)
        log("delivered", **about)
        return

    deliveries.pace(target, max(gap, outcome.retry_after or 0), now)
    if outcome.why["code"] == "channel.paced":  # the channel held it back itself, so that was no try
        return
    log("not delivered", "warning", **about, why=outcome.why)
    is_test, given_up = first.topic is Topic.TEST, False
    if outcome.remedy == "hold":  # the chat is not broken, so its target does not count as failing
        if is_test or first.held:
            deliveries.give_up(chosen, outcome.why, now)
        else:
            deliveries.hold(chosen, outcome.why, now + HELD_LIFE)
        return
    if outcome.remedy == "shorten" and not first.minimal:
        deliveries.keep_pending(chosen, outcome.why, minimal=True)
    elif outcome.remedy == "retry" and not is_test:
        backoff = service.backoff if service else services.BACKOFF
        wait = backoff[min(target.failures, len(backoff) - 1)]
        wait *= random.uniform(0.75, 1.25)  # many installations fail on the hour together
        deliveries.keep_pending(chosen, outcome.why, minimal=first.minimal)
        deliveries.note_failure(target, outcome.why, now, retry_at=now + wait)
    else:
        given_up = True
        deliveries.give_up(chosen, outcome.why, now)
        deliveries.note_failure(target, outcome.why, now)
    if not is_test:  # whoever asked for a test gets the answer
        _report_failing(target, outcome, first.job_id, now, for_good=given_up)


def begin_buzz(buzz: Delivery, settings: Settings, now: float) -> list[str]:
    """Return the admins to buzz, if any. It stands as failed until `end_buzz`, so it cannot ring twice."""
    admins = [each for each in people.admins(settings.admins) if channel_of(each) == channel_of(buzz.target)]
    why = make_reason("alert.buzz_unknown" if admins else "alert.buzz_nobody")
    if buzz.topic in PAID_BUZZES and deliveries.count_paid_buzzes(now - DAY) >= settings.buzz_per_day:
        admins, why = [], make_reason("alert.buzz_cap", count=settings.buzz_per_day)
    return admins if deliveries.begin_buzz(buzz, why, now, calls=bool(admins)) else []


def end_buzz(buzz: Delivery, outcome: Outcome) -> None:
    why = outcome.why if isinstance(outcome, Undelivered) else None
    deliveries.end_buzz(buzz, why)
    log("not buzzed" if why else "buzzed", "warning" if why else "info", how=buzz.topic, why=why)


def _report_failing(
    target: Target, refusal: Undelivered, job_id: int | None, now: float, *, for_good: bool
) -> None:
    """Alert about a target that is down, at most once a day, so targets cannot report each other for ever."""
    is_down = for_good or now - (target.failing_since or now) >= DOWN_AFTER
    if is_down and now - (target.reported_at or 0) >= DAY:
        deliveries.note_reported(target, now)
        code = "alert.target_refuses" if for_good else "alert.target_down"
        reason = make_reason(code, target=target.name, why=refusal.why, since=target.failing_since)
        messages.post(ServiceAlert(reason, about=target.name), now, job_id)


def _is_notice(delivery: Delivery) -> bool:
    return delivery.topic in NOTICES


def _is_summary(chosen: Sequence[Delivery]) -> bool:
    return len(chosen) > 1 and chosen[0].form is DeliveryForm.SUMMARY
