"""`alerts`, `ack` and `mute`. They import `bot.alerts` only when they run, because it is slow to load."""

import re
from dataclasses import replace
from typing import Any

from bot.commands.context import Context
from bot.commands.parser import Args, bare
from bot.commands.registry import command
from bot.reply import Reply, Section, cut
from scheduler.fields import duration
from scheduler.reasons import Refusal, make_reason
from storage import jobs, key_values, outbox
from storage.db.signals import announce
from storage.outbox import TROUBLE, Delivery, Message

SHOWN, IN_JSON = 5, 200
_MODES = {"here": "here", "这里": "here", "本群": "here", "off": "off", "关闭": "off", "取消": "off"}
_MODES |= {"test": "test", "测试": "test"}
_STATES = {
    "pending": "alert.pending",
    "delivered": "alert.delivered",
    "failed": "alert.undelivered",
    "dropped": "alert.dropped",
}
_RUNGS = {
    "remind": "alert.by_remind",
    "app": "alert.by_app",
    "sms": "alert.by_sms",
    "phone": "alert.by_phone",
}


def _mode(args: Args) -> str | None:
    return _MODES.get(bare(args.words[0]).casefold()) if args.words else None


@command("alerts", "告警", writes=lambda args: _mode(args) in ("here", "off"), help="alert.help_alerts")
def alerts(ctx: Context, args: Args) -> Reply:
    from bot.alerts.targets import failing_targets

    match _mode(args):
        case "here":
            return _here(ctx, args)
        case "off":
            return _off(ctx, args)
        case "test":
            return _test(ctx, args)
    most, named = IN_JSON if ctx.json else SHOWN, ctx.arguments(args, 0, 1)
    if not named:
        found = outbox.alerts(most, None if ctx.sees_all else [brief.id for brief in ctx.briefs()])
    elif alert := _alert(ctx, named[0]):
        found = [alert]
    elif re.fullmatch(r"[Tt]?[0-9]+", bare(named[0])):
        found = outbox.alerts(most, task_id=ctx.task(named[0]).id)
    else:
        found = outbox.alerts(most, [ctx.job(named[0], removed_too=True).id])
    shown = [_shown(ctx, alert, whole=len(found) == 1) for alert in found]
    failing = failing_targets(ctx.settings, ctx.catalog) if ctx.sees_all and not named else []
    return ctx.reply(
        ctx.tr("alert.latest" if found else "alert.no_alerts"),
        "\n".join(ctx.tr("alert.failing", target=t.name, since=t.failing_since, why=t.why) for t in failing),
        *(section for section, _ in shown[:SHOWN]),
        data=[data for _, data in shown],
    )


@command("ack", "确认", writes=True, help="alert.help_ack")
def ack(ctx: Context, args: Args) -> Reply:
    from bot.alerts.incidents import acknowledge

    [word] = ctx.arguments(args, 1, 1)
    troubled = {incident.job_id for incident in outbox.open_incidents()}
    if ctx.means_all(word):
        meant = [brief.id for brief in ctx.briefs() if brief.id in troubled]
    elif job := ctx.find_job(word):
        meant = [job.id] if job.id in troubled else []
    elif alert := _alert(ctx, word) or next(iter(outbox.alerts(1, task_id=ctx.task(word).id)), None):
        if not (alert.job_id and outbox.is_current(alert)):  # an old card must not end newer reminders
            alert.change(acked_at=alert.acked_at or ctx.now, acked_by=alert.acked_by or ctx.sender)
            return ctx.reply(ctx.tr("alert.acked_over", id=alert.label), tone="good")
        meant = [alert.job_id]
    else:
        meant = list(troubled & {ctx.task(word).job_id})
    if not meant:
        raise Refusal("alert.nothing_to_ack", what=bare(word)[:100])
    owners = [jobs.by_id(job_id) for job_id in meant]
    for job in owners:
        acknowledge(job.id, ctx.sender, ctx.now)
        ctx.record(job, args)
    return ctx.reply(ctx.tr("alert.acked", jobs=[job.name for job in owners]), tone="good")


@command("mute", "静音", writes=True, help="alert.help_mute")
def mute(ctx: Context, args: Args) -> Reply:
    name, *rest = ctx.arguments(args, 2, None)
    job, typed = ctx.job(name), "".join(map(bare, rest))
    seconds = 0 if _MODES.get(typed.casefold()) == "off" else duration(typed)
    before, until = job.muted_until, ctx.now + seconds if seconds else 0
    jobs.mute(job, until)
    if (incident := outbox.incident(job.id)).release_at == before:  # what the mute held back follows it
        incident.change(release_at=until)
        announce("outbox")
    ctx.record(job, args)
    tr = ctx.tr_for(job)
    text = tr("alert.muted" if until else "alert.unmuted", name=job.name, until=until)
    return ctx.reply(text, tone="good", data={"name": job.name, "muted_until": tr.iso(until or None)})


def _here(ctx: Context, args: Args) -> Reply:
    from bot.alerts.targets import SUBSCRIBED

    ctx.require_admin()
    named = [word for word in ctx.arguments(args, 1, None)[1:] if bare(word) and not ctx.means_all(word)]
    names = [ctx.job(word).name for word in named]
    key_values.put(SUBSCRIBED + ctx.here(), [name.casefold() for name in names])
    announce("outbox")
    ctx.record(None, args)
    return ctx.reply(ctx.tr("alert.here_some" if names else "alert.here", jobs=names), tone="good")


def _off(ctx: Context, args: Args) -> Reply:
    from bot.alerts.targets import SUBSCRIBED

    ctx.require_admin()
    ctx.arguments(args, 1, 1)
    key_values.delete(SUBSCRIBED + ctx.here())
    announce("outbox")
    ctx.record(None, args)
    return ctx.reply(ctx.tr("alert.off"), tone="good")


def _test(ctx: Context, args: Args) -> Reply:
    """A member tries only their own chat."""
    from bot.alerts import targets, trial

    if ctx.role == "reader":
        raise Refusal("command.read_only", verb=ctx.command.name(ctx.tr.lang))
    named = [ctx.job(word) for word in ctx.arguments(args, 1, None)[1:]]
    wanted = targets.every_target(ctx.settings, ctx.catalog, named) if ctx.sees_all else {ctx.here(): None}
    if not wanted:
        raise Refusal("alert.no_targets")
    tried = trial.run(wanted, ctx.settings, ctx.catalog, ctx.now, service_is_up=ctx.service_is_up)
    good = sum(each.state == "delivered" for each in tried)
    return ctx.reply(
        ctx.tr("alert.tested", good=good, count=len(tried)),
        "\n".join(_line(ctx, each) for each in tried),
        tone="good" if good == len(tried) else "bad",
        data=[_delivery(ctx, each) for each in tried],
    )


def _alert(ctx: Context, word: str) -> Message | None:
    """None unless the word reads as an alert's ID. Another chat's alert is unknown."""
    if not (number := re.fullmatch(r"#?[Aa]([0-9]{1,18})", bare(word))):
        return None
    alert = outbox.message(int(number[1]))
    job = outbox.job_of(alert) if alert else None
    if not (alert and alert.kind in outbox.ALERTS and (ctx.sees_all or (job and ctx.sees(job)))):
        raise Refusal("alert.unknown", id=bare(word))
    return alert


def _shown(ctx: Context, alert: Message, *, whole: bool) -> tuple[Section, dict[str, Any]]:
    from bot.alerts.wording import Writer

    letter = Writer(ctx.settings, ctx.catalog, ctx.tr).letter(alert)
    job = outbox.job_of(alert)
    ctx = replace(ctx, tr=ctx.tr_for(job)) if job else ctx
    tr, sent = ctx.tr, [e for e in outbox.deliveries(alert.id) if ctx.sees_all or e.target == ctx.chat]
    reason = (letter.json["reason"] or "").partition("\n")[0]
    lines = [
        tr("alert.entry", id=alert.label, title=letter.reply.title, at=alert.created_at),
        letter.json["text"].partition("\n")[2] if whole else cut(reason, 300),
        *(_line(ctx, each) for each in sent),
    ]
    if alert.withheld:
        lines.append(tr("alert.was_muted" if alert.withheld == "muted" else "alert.was_folded"))
    elif not sent:
        lines.append(tr("alert.only_logged" if alert.routed else "alert.unrouted"))
    if alert.acked_at:
        lines.append(tr("alert.was_acked", by=alert.acked_by, at=alert.acked_at))
    waits = alert.kind in TROUBLE and not alert.acked_at and outbox.is_current(alert)
    return Section("\n".join(filter(None, lines)), [ctx.button("ack", alert.label)] * waits), letter.json | {
        "created_at": tr.iso(alert.created_at),
        "acknowledged_at": tr.iso(alert.acked_at),
        "withheld": alert.withheld,
        "deliveries": [_delivery(ctx, each) for each in sent],
    }


def _line(ctx: Context, sent: Delivery) -> str:
    held = sent.state == "pending" and sent.due_at > ctx.now and not sent.tries
    form = "alert.as_summary" if sent.form == "summary" else "alert.as_minimal" if sent.minimal else None
    return ctx.tr(
        "alert.held" if held else _STATES[sent.state],
        target=sent.target,
        how=[make_reason(code) for code in (_RUNGS.get(sent.topic), form) if code][:1],
        tries=sent.tries,
        why=sent.why,
        until=sent.due_at,
    ).rstrip()


def _delivery(ctx: Context, sent: Delivery) -> dict[str, Any]:
    return {
        "target": sent.target,
        "state": sent.state,
        "rung": sent.topic if sent.topic in _RUNGS else None,
        "form": "minimal" if sent.minimal else sent.form,
        "tries": sent.tries,
        "delivered_at": ctx.tr.iso(sent.settled_at) if sent.state == "delivered" else None,
        "error": ctx.tr.of(sent.why) if sent.why else None,
    }
