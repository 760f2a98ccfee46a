"""`alerts`: seeing alerts, choosing where they go, and testing that they arrive."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bot.alerts import targets
from bot.alerts.render import Renderer
from bot.commands.context import Context
from bot.commands.model import Deferred, Outcome, Write
from bot.commands.parser import HERE_WORDS, OFF_WORDS, Args, bare
from bot.commands.registry import command
from bot.reply import Reply, Section, cut
from scheduler.reasons import Refusal, make_reason
from storage import people
from storage.outbox import deliveries, messages, snoozes, subscriptions
from storage.outbox.models import (
    ALERTS,
    TROUBLE,
    Delivery,
    DeliveryForm,
    DeliveryState,
    Message,
    Topic,
    Withheld,
)

SHOWN, IN_JSON = 5, 200
_MODES = {
    **dict.fromkeys(HERE_WORDS, "here"),
    **dict.fromkeys(OFF_WORDS, "off"),
    **dict.fromkeys(("test", "测试"), "test"),
}
_STATE_TEXTS = {
    DeliveryState.PENDING: "alert.pending",
    DeliveryState.DELIVERED: "alert.delivered",
    DeliveryState.FAILED: "alert.undelivered",
    DeliveryState.DROPPED: "alert.dropped",
}
_ESCALATION_TEXTS = {
    Topic.REMIND: "alert.by_remind",
    Topic.BUZZ_APP: "alert.by_app",
    Topic.BUZZ_SMS: "alert.by_sms",
    Topic.BUZZ_PHONE: "alert.by_phone",
}


def _mode(args: Args) -> str | None:
    return _MODES.get(bare(args.words[0]).casefold()) if args.words else None


@command("alerts", writes=lambda args: _mode(args) in ("here", "off"), help="alert.help_alerts")
def alerts(ctx: Context, args: Args) -> Outcome:
    match _mode(args):
        case "here":
            return _subscribe(ctx, args)
        case "off":
            return _unsubscribe(ctx, args)
        case "test":
            return _test(ctx, args)
    return _list(ctx, args)


def find_alert(ctx: Context, word: str) -> Message | None:
    """Return the alert `A7`, or None for a word of another form. Another chat's alert is refused."""
    number = re.fullmatch(r"#?[Aa]([0-9]{1,18})", bare(word))
    if not number:
        return None
    alert = messages.get(int(number[1]))
    if not alert or alert.kind not in ALERTS or not may_see(ctx, alert):
        raise Refusal("alert.unknown", id=bare(word))
    return alert


def may_see(ctx: Context, message: Message) -> bool:
    job = messages.job_of(message)
    return ctx.sees(job) if job else ctx.sees_all


def _list(ctx: Context, args: Args) -> Reply:
    named = ctx.arguments(args, 0, 1)
    most = IN_JSON if ctx.json else SHOWN
    if not named:
        found = messages.alerts(
            most, None if ctx.sees_all else [summary.id for summary in ctx.job_summaries()]
        )
    elif alert := find_alert(ctx, named[0]):
        found = [alert]
    elif re.fullmatch(r"[Tt]?[0-9]+", bare(named[0])):
        found = messages.alerts(most, task_id=ctx.task(named[0]).id)
    else:
        found = messages.alerts(most, [ctx.job(named[0], removed_too=True).id])
    entries = [_entry(ctx, alert, whole=len(found) == 1) for alert in found]
    failing = targets.failing_targets(ctx.settings, ctx.catalog) if ctx.sees_all and not named else []
    return ctx.reply(
        ctx.tr("alert.latest" if found else "alert.no_alerts"),
        "\n".join(ctx.tr("alert.failing", target=t.name, since=t.failing_since, why=t.why) for t in failing),
        *(section for section, _ in entries[:SHOWN]),
        data=[data for _, data in entries],
    )


def _subscribe(ctx: Context, args: Args) -> Outcome:
    ctx.require_admin()
    words, chat = ctx.arguments(args, 1, None)[1:], ctx.here()
    named = [ctx.job(word) for word in words if bare(word) and not ctx.means_all(word)]

    def change() -> None:
        subscriptions.subscribe(chat, named, direct=ctx.direct)
        ctx.record(None, args)

    text = ctx.tr("alert.here_some" if named else "alert.here", jobs=[job.name for job in named])
    return Write(change, lambda _: ctx.reply(text, tone="good"))


def _unsubscribe(ctx: Context, args: Args) -> Outcome:
    ctx.require_admin()
    ctx.arguments(args, 1, 1)
    chat = ctx.here()

    def change() -> None:
        subscriptions.unsubscribe(chat)
        ctx.record(None, args)

    return Write(change, lambda _: ctx.reply(ctx.tr("alert.off"), tone="good"))


def _test(ctx: Context, args: Args) -> Deferred:
    """Send a test alert to every target, to one, or to the named jobs'. A member tries only their chat."""
    from bot.alerts import probe  # it loads asyncio and the sender, which the other verbs do without

    if ctx.role == "reader":
        raise Refusal("command.read_only", verb=ctx.verb_name)
    wanted = _targets_to_test(ctx, ctx.arguments(args, 1, None)[1:])
    if not wanted:
        raise Refusal("alert.no_targets")
    service_is_up = ctx.service_is_up

    async def finish() -> Reply:
        if ctx.runtime:
            tried = await probe.through_service(wanted, ctx.runtime.store, ctx.now)
        else:
            tried = await probe.from_command_line(
                wanted, ctx.settings, ctx.catalog, ctx.now, service_is_up=service_is_up
            )
        good = sum(each.state is DeliveryState.DELIVERED for each in tried)
        return ctx.reply(
            ctx.tr("alert.tested", good=good, count=len(tried)),
            "\n".join(_delivery_line(ctx, each) for each in tried),
            tone="good" if good == len(tried) else "bad",
            data=[_delivery_json(ctx, each) for each in tried],
        )

    return Deferred(finish)


def _targets_to_test(ctx: Context, words: Sequence[str]) -> dict[str, int | None]:
    if ctx.sees_all and len(words) == 1 and not ctx.find_job(words[0]):
        every = targets.every_target(ctx.settings, ctx.catalog, ())
        if words[0] in every:
            return {words[0]: every[words[0]]}
    named = [ctx.job(word) for word in words]
    return targets.every_target(ctx.settings, ctx.catalog, named) if ctx.sees_all else {ctx.here(): None}


def _entry(ctx: Context, alert: Message, *, whole: bool) -> tuple[Section, dict[str, Any]]:
    """Return an alert and what became of it, in words and as JSON. A member sees only this chat's copy."""
    rendered = Renderer(ctx.settings, ctx.catalog, ctx.tr).render(alert)
    if job := messages.job_of(alert):
        ctx = replace(ctx, tr=ctx.tr_for(job))
    tr = ctx.tr
    sent = [each for each in deliveries.deliveries_of(alert.id) if ctx.sees_all or each.target == ctx.chat]
    reason = (rendered.json["reason"] or "").partition("\n")[0]
    lines = [
        tr("alert.entry", id=alert.label, title=rendered.reply.title, at=alert.created_at),
        rendered.json["text"].partition("\n")[2] if whole else cut(reason, 300),
        *(_delivery_line(ctx, each) for each in sent),
    ]
    if alert.withheld:
        lines.append(tr("alert.was_muted" if alert.withheld is Withheld.MUTED else "alert.was_folded"))
    elif not sent:
        lines.append(tr("alert.only_logged" if alert.routed else "alert.unrouted"))

    buttons = []
    if alert.acked_by:
        lines.append(tr("alert.was_acked", by=people.name_of(alert.acked_by), at=alert.acked_at))
    elif alert.kind in TROUBLE and messages.is_current(alert):
        buttons.append(ctx.button("ack", alert.label))
        if back_at := snoozes.end_of(alert.id):
            lines.append(tr("alert.is_snoozed", until=back_at))
    data = rendered.json | {
        "created_at": tr.iso(alert.created_at),
        "acknowledged_at": tr.iso(alert.acked_at),
        "withheld": alert.withheld,
        "deliveries": [_delivery_json(ctx, each) for each in sent],
    }
    return Section("\n".join(filter(None, lines)), buttons), data


def _delivery_line(ctx: Context, sent: Delivery) -> str:
    how = _ESCALATION_TEXTS.get(sent.topic)
    if not how and sent.form is DeliveryForm.SUMMARY:
        how = "alert.as_summary"
    if not how and sent.minimal:
        how = "alert.as_minimal"
    not_due_yet = sent.state is DeliveryState.PENDING and sent.due_at > ctx.now and not sent.tries
    return ctx.tr(
        "alert.held" if not_due_yet else _STATE_TEXTS[sent.state],
        target=sent.target,
        how=make_reason(how) if how else None,
        tries=sent.tries,
        why=sent.why,
        until=sent.due_at,
    ).rstrip()


def _delivery_json(ctx: Context, sent: Delivery) -> dict[str, Any]:
    return {
        "target": sent.target,
        "state": sent.state,
        "rung": sent.topic if sent.topic in _ESCALATION_TEXTS else None,
        "form": "minimal" if sent.minimal else sent.form,
        "tries": sent.tries,
        "delivered_at": ctx.tr.iso(sent.settled_at) if sent.state is DeliveryState.DELIVERED else None,
        "error": ctx.tr.of(sent.why) if sent.why else None,
    }
