"""One try at one target: what to send next, and what its answer means for the rows."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bot.alerts import targets
from bot.alerts.targets import Address
from bot.alerts.wording import Letter, Writer
from bot.channels.base import Undelivered
from bot.settings import Settings
from scheduler.log import log
from scheduler.reasons import make_reason
from storage import outbox, people
from storage.messages import ServiceAlert
from storage.outbox import Delivery, Target

DAY = 86400
BACKOFF = (2, 5, 15, 30, 60, 120, 300)
DEAD_AFTER = 600  # a target that has failed for this long is reported


@dataclass(frozen=True)
class Parcel:
    """What goes in one request: one delivery, or all those of a summary."""

    deliveries: Sequence[Delivery]
    letter: Letter
    urls: Mapping[str, Address]


def choose(target: str, now: float) -> list[Delivery]:
    """A job's alerts keep their order, and so do its notices. One that keeps failing holds up no others."""
    due = outbox.due(target, now, 1000)
    if tests := [each for each in due if each.topic == "test"]:  # someone waits for its answer
        return tests[:1]
    heads = {(each.job_id, each.topic in ("notice", "words")): each for each in reversed(due)}
    first = min(heads.items(), key=lambda head: (head[1].tries, head[0][1], head[1].id), default=None)
    if not first or first[1].form != "summary":
        return [first[1]] if first else []
    return [each for each in due if (each.form, each.topic) == ("summary", first[1].topic)]


def pack(chosen: Sequence[Delivery], writer: Writer) -> Parcel:
    first = chosen[0]
    messages = [message for each in chosen if (message := outbox.message(each.message_id))]
    if len(messages) > 1:
        letter = writer.summary(first.topic, messages, minimal=first.minimal)
    else:
        letter = writer.letter(messages[0], minimal=first.minimal, reminder=first.topic == "remind")
    urls = targets.addresses(writer.settings, writer.catalog, outbox.job_of(first))
    return Parcel(chosen, Letter(letter.reply, f"{letter.key}-{first.id}", letter.typed), urls)


def record(chosen: Sequence[Delivery], outcome: Undelivered | str | None, gap: float, now: float) -> None:
    """`outcome` is the refusal, or else the receipt. The target then rests for `gap` seconds at least."""
    first = chosen[0]
    target = outbox.target(first.target)
    target.change(paced_until=now + gap if gap else 0)
    about = {"target": target.name, "messages": [each.message_id for each in chosen], "topic": first.topic}
    changes: dict[str, object]
    if not isinstance(outcome, Undelivered):
        form = first.form if len(chosen) > 1 else "whole"
        changes = {"state": "delivered", "settled_at": now, "receipt": outcome, "why": None, "form": form}
        note_answer(target, None, now)
        log("delivered", **about)
    else:
        target.change(paced_until=now + max(gap, outcome.retry_after or 0))
        if outcome.why["code"] == "channel.paced":
            return
        log("not delivered", "warning", **about, why=outcome.why)
        changes = {"why": outcome.why}
        if outcome.remedy == "shorten" and not first.minimal:
            changes["minimal"] = True
        elif outcome.remedy == "retry" and first.topic != "test":
            wait = BACKOFF[min(target.failures, len(BACKOFF) - 1)]
            target.change(retry_at=now + wait * random.uniform(0.75, 1.25))  # many fail on the hour together
            note_answer(target, outcome, now)
        else:
            changes |= {"state": "failed", "settled_at": now}
            note_answer(target, outcome, now)
        if first.topic != "test":  # whoever asked for it gets the answer
            _report(target, outcome, changes.get("state") == "failed", first.job_id, now)
    for each in chosen:
        each.change(tries=each.tries + 1, **changes)


def note_answer(target: Target, refusal: Undelivered | None, now: float) -> None:
    if refusal:
        target.change(
            failures=target.failures + 1, failing_since=target.failing_since or now, why=refusal.why
        )
    else:
        target.change(failures=0, failing_since=None, why=None, retry_at=0)


def _report(target: Target, refusal: Undelivered, for_good: bool, job_id: int | None, now: float) -> None:
    """At most once a day for each target, so that targets which report each other come to rest."""
    dead = for_good or now - (target.failing_since or now) >= DEAD_AFTER
    if dead and now - (target.reported_at or 0) >= DAY:
        target.change(reported_at=now)
        code = "alert.target_refuses" if for_good else "alert.target_down"
        reason = make_reason(code, target=target.name, why=refusal.why, since=target.failing_since)
        outbox.post(ServiceAlert(reason, about=target.name), now, job_id)


def begin_buzz(buzz: Delivery, settings: Settings, now: float) -> list[str]:
    """Whom to buzz. It stands as failed until `end_buzz`, so that a crash cannot make it ring twice."""
    admins = [admin for admin in people.admins(settings.admins) if admin.startswith("feishu:")]
    why = make_reason("alert.buzz_unknown" if admins else "alert.buzz_nobody")
    if buzz.reload().state != "pending":
        return []
    if buzz.topic != "app" and outbox.paid_buzzes(now - DAY) >= settings.buzz_per_day:
        admins, why = [], make_reason("alert.buzz_cap", count=settings.buzz_per_day)
    buzz.change(state="failed", settled_at=now, why=why, tries=int(bool(admins)))
    return admins


def end_buzz(buzz: Delivery, outcome: Undelivered | str | None) -> None:
    why = outcome.why if isinstance(outcome, Undelivered) else None
    buzz.change(state="failed" if why else "delivered", why=why)
    log("not buzzed" if why else "buzzed", "warning" if why else "info", how=buzz.topic, why=why)
