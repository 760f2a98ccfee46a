"""Turns outbox rows into words. The first lines are what a lock screen shows."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bot.alerts import digest
from bot.links import task_url
from bot.locales import Translator, printable
from bot.reply import Button, Reply, Section, Tone, cut
from bot.settings import Settings
from scheduler.config import Catalog
from scheduler.definitions import options_of
from scheduler.log import log_bug
from scheduler.reasons import Reason, make_reason
from storage import outbox
from storage.models import Job
from storage.outbox import ALERTS, TROUBLE, Message

LISTED = 15  # lines of a summary
_TITLES: dict[str, tuple[str, Tone]] = {
    "anomalies": ("alert.anomalies", "bad"),
    "failed": ("alert.failed", "bad"),
    "silent": ("alert.silent", "bad"),
    "recovered": ("alert.recovered", "good"),
    "service": ("alert.service", "warn"),
    "ended succeeded": ("alert.ended_well", "good"),
    "ended partial": ("alert.ended_partly", "warn"),
    "ended": ("alert.ended_badly", "bad"),
    "notice": ("alert.notice", "warn"),
    "output": ("alert.notice", "info"),
    "say": ("alert.say", "info"),
    "digest": ("alert.digest", "info"),
}
_SUMMARIES: dict[str, tuple[str, Tone]] = {
    "trouble": ("alert.many_alerts", "bad"),
    "remind": ("alert.many_reminders", "bad"),
    "recovered": ("alert.many_recovered", "good"),
    "notice": ("alert.many_notices", "info"),
}


@dataclass(frozen=True)
class Letter:
    """A message, ready for any kind of target."""

    reply: Reply
    key: str  # the same on every try
    typed: str = ""  # the buttons' commands

    @property
    def json(self) -> dict[str, Any]:
        return dict(self.reply.data)

    @property
    def without_buttons(self) -> Reply:
        return replace(
            self.reply, sections=[*self.reply.sections, *([Section(self.typed)] if self.typed else [])]
        )


@dataclass(frozen=True)
class Writer:
    """Reads the database only for a message that has a job."""

    settings: Settings
    catalog: Catalog
    tr: Translator

    def letter(self, message: Message, *, minimal: bool = False, reminder: bool = False) -> Letter:
        job = outbox.job_of(message)
        tr = self.tr.in_zone(options_of(job, self.catalog).tz) if job else self.tr
        data = _facts(message, job, tr, minimal)
        code, tone = _TITLES.get(f"{message.kind} {message.data.get('status')}", _TITLES[message.kind])
        if data.get("test"):
            code, tone = "alert.test_title", "info"
        title = tr(code, **data)
        if reminder:
            title = tr("alert.reminder", title=title)
        texts = _body(message, data, tr, minimal)
        if message.kind == "say" and not minimal and "\n" not in texts[0] and 0 < len(texts[0]) <= 60:
            title, texts = texts[0], []
        sections = [Section(text, output=message.kind == "output") for text in texts if text]
        text = Reply(title, sections).text
        buttons = [] if minimal else _buttons(message, job, tr)
        url = not minimal and message.task_id and task_url(self.settings, message.task_id, tr.now)
        reply = Reply(
            title,
            [*sections, *([Section(buttons=buttons)] if buttons else [])],
            tone,
            _json(message, data, tr, text),
            lang=tr.lang,
            link=Button(tr("alert.open"), url) if url and buttons else None,
        )
        typed = tr("alert.typed", commands=" · ".join(b.command for b in buttons)) if buttons else ""
        return Letter(reply, f"{message.id}-{message.created_at}-{minimal:d}{reminder:d}", typed)

    def summary(self, topic: str, messages: Sequence[Message], *, minimal: bool = False) -> Letter:
        tr, (code, tone) = self.tr, _SUMMARIES[topic]
        lines = []
        for message in messages[:LISTED]:
            reply = self.letter(message, minimal=True).reply
            why = None if minimal else reply.data["reason"]
            lines.append(tr("alert.line", title=reply.title, why=why) if why else reply.title)
        if len(messages) > LISTED:
            lines.append(tr("alert.and_more", count=len(messages) - LISTED))
        buttons = [Button(tr("alert.all"), tr("alert.do_list"))] if topic != "notice" else []
        if tone == "bad":
            buttons.append(Button(tr("alert.ack_all"), tr("alert.do_ack", id="all")))
        title = tr(code, count=len(messages))
        reply = Reply(title, [Section("\n".join(lines), buttons)], tone, {}, lang=tr.lang)
        typed = tr("alert.typed", commands=" · ".join(b.command for b in buttons)) if buttons else ""
        return Letter(reply, f"{topic}-{messages[0].id}-{messages[-1].id}-{messages[0].created_at}", typed)


def worded(reason: Reason | None, tr: Translator) -> str | None:
    """A reason that cannot be worded, as one from another release, must not cost the alert."""
    try:
        return tr.of(reason).strip() if reason else None
    except (LookupError, OSError, TypeError, ValueError):
        log_bug("a reason could not be worded")
        return reason.get("code") if reason else None


def _facts(message: Message, job: Job | None, tr: Translator, minimal: bool) -> dict[str, Any]:
    data: dict[str, Any] = (
        dict.fromkeys(("reason", "batch", "item", "last_heartbeat", "anomalies")) | message.data
    )
    if minimal:  # nothing that a step wrote: its size or its content is what gets a message refused
        reason = worded(data["reason"] and data["reason"] | {"tail": ""}, tr)
        data |= {"item": None, "reason": reason and cut(reason.partition("\n")[0], 300)}
    else:
        data["reason"] = worded(data["reason"], tr)
    return data | {
        "id": message.id and message.label,
        "job": job and job.name,
        "task": message.task_id and f"T{message.task_id}",
    }


def _body(message: Message, data: dict[str, Any], tr: Translator, minimal: bool) -> list[str]:
    if message.kind in ("say", "output", "digest"):
        if minimal:
            return [tr("alert.shortened", **data)]
        return digest.lines(data, tr) if message.kind == "digest" else [printable(data["text"]).strip()]
    folded = tr("alert.folded", count=data["folded"]) if data.get("folded") else ""
    if message.kind in TROUBLE:
        none = make_reason("alert.none")
        beat = data["last_heartbeat"] and tr.time(data["last_heartbeat"], seconds=True)
        item = data["item"] and cut(
            os.path.basename(data["item"]) if data["item"][0] == "/" else data["item"], 200
        )
        lines = [
            tr("alert.where", batch=data["batch"] or none, heartbeat=beat or none),
            tr("alert.reason", reason=data["reason"] or none),
            tr("alert.item", item=item) if item else "",
            folded,
            tr("alert.id", id=data["id"]),
        ]
    elif message.kind == "ended":
        left = tr("alert.left", count=data["pending"]) if data["pending"] else ""
        counts = tr("alert.counts", **data) if data["total"] > 1 or data["skipped"] else ""
        why = data["status"] != "succeeded" and data["reason"]
        lines = [counts, left, tr("alert.reason", reason=why) if why else ""]
    else:
        lines = [data["reason"] or "", folded]
    return ["\n".join(filter(None, lines))]


def _buttons(message: Message, job: Job | None, tr: Translator) -> list[Button]:
    bad_end = message.kind == "ended" and message.data["status"] != "succeeded"
    if not job or not (message.kind in TROUBLE or bad_end):
        return []
    ran, ours = message.kind != "silent", not job.is_monitor
    offered = (
        ("alert.logs", "alert.do_logs", ran),
        ("alert.why", "alert.do_why", not ran),
        ("alert.retry", "alert.do_retry", ran and ours),
        ("alert.ignore", "alert.do_ignore", ours and message.data.get("item")),
        ("alert.ack", "alert.do_ack", not bad_end),
        ("alert.pause", "alert.do_pause", job.key and not bad_end),
    )
    names = {"task": f"T{message.task_id}", "id": message.label, "job": job.name}
    return [Button(tr(label), tr(command, **names)) for label, command, fits in offered if fits]


def _json(message: Message, data: dict[str, Any], tr: Translator, text: str) -> dict[str, Any]:
    return {
        "id": data["id"] if message.kind in ALERTS else None,
        "kind": message.kind,
        "task_id": data["task"],
        "job": data["job"],
        "batch": data["batch"],
        "item": data["item"] and printable(data["item"]),
        "last_heartbeat": tr.iso(data["last_heartbeat"], "milliseconds"),
        "reason": data["reason"],
        "anomalies": data["anomalies"],
        "text": text,
    }
