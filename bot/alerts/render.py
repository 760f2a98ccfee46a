"""Turns the outbox's messages into words. The first lines are what a lock screen shows."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bot.alerts import buttons, digest, questions, reports
from bot.links import task_url
from bot.locales import Translator, printable
from bot.reply import Button, Mention, Reply, Section, Tone, cut
from bot.settings import Settings
from scheduler.config import Catalog
from scheduler.definitions import options_of
from scheduler.log import log_bug
from scheduler.reasons import Reason, make_reason
from storage import people
from storage.messages import (
    BackfillReport,
    DigestDue,
    Files,
    JobAlert,
    MessageBody,
    MessageKind,
    Notice,
    Recovered,
    Said,
    ServiceAlert,
    TaskOutput,
    TaskSummary,
    TrialReport,
    UnreadableMessage,
    UnusualAlert,
)
from storage.models import Job
from storage.outbox import messages
from storage.outbox.models import ALERTS, QUESTIONS, Message, Topic
from storage.states import TaskStatus

LISTED = 15  # lines of a summary
LONGEST_TITLE = 60  # characters; a reminder of one such line is its own title
_TITLES: dict[MessageKind, tuple[str, Tone]] = {
    MessageKind.ANOMALIES: ("alert.anomalies", "bad"),
    MessageKind.FAILED: ("alert.failed", "bad"),
    MessageKind.SILENT: ("alert.silent", "bad"),
    MessageKind.UNUSUAL: ("unusual.title", "warn"),
    MessageKind.RECOVERED: ("alert.recovered", "good"),
    MessageKind.SERVICE: ("alert.service", "warn"),
    MessageKind.ENDED: ("alert.ended_badly", "bad"),
    MessageKind.NOTICE: ("alert.notice", "warn"),
    MessageKind.OUTPUT: ("alert.notice", "info"),
    MessageKind.BACKFILL: ("timing.backfill_title", "good"),
    MessageKind.TRIAL: ("timing.trial_title", "good"),
    MessageKind.SAY: ("alert.say", "info"),
    MessageKind.FILES: ("files.title", "info"),
    MessageKind.MORE_FILES: ("files.more_title", "info"),
    MessageKind.QUESTIONS: ("alert.notice", "info"),  # these two only once their job has been pruned
    MessageKind.QUESTIONS_REMINDER: ("alert.notice", "info"),
    MessageKind.DIGEST: ("alert.digest", "info"),
}
_ENDINGS: dict[str, tuple[str, Tone]] = {
    TaskStatus.SUCCEEDED: ("alert.ended_well", "good"),
    TaskStatus.PARTIAL: ("alert.ended_partly", "warn"),
}
_SUMMARIES: dict[Topic, tuple[str, Tone]] = {
    Topic.TROUBLE: ("alert.many_alerts", "bad"),
    Topic.REMIND: ("alert.many_reminders", "bad"),
    Topic.RECOVERED: ("alert.many_recovered", "good"),
    Topic.NOTICE: ("alert.many_notices", "info"),
}


@dataclass(frozen=True)
class Rendered:
    """A message in words, ready for any kind of target."""

    reply: Reply
    key: str  # the same on every try
    commands: str = ""  # a line with what its buttons type

    @property
    def json(self) -> dict[str, Any]:
        return dict(self.reply.data)

    @property
    def read_only(self) -> Reply:
        """The reply for a target that has neither buttons nor mentions, with both as text."""
        reply = self.reply.flattened()
        return replace(reply, sections=[*reply.sections, Section(self.commands)]) if self.commands else reply


@dataclass(frozen=True)
class Renderer:
    """Words messages. It reads the database only for a message that has a job."""

    settings: Settings
    catalog: Catalog
    tr: Translator

    def render(self, message: Message, *, minimal: bool = False, again: bool = False) -> Rendered:
        """Word one message. A row that cannot be read gives a line that says so.

        `minimal` leaves out all that a step wrote, whose size or content is what gets a message refused.
        `again` marks an alert as still not acknowledged.
        """
        try:
            body = message.body
        except UnreadableMessage:
            log_bug("a message could not be read", message=message.id)
            body = ServiceAlert(make_reason("alert.unreadable", id=message.label, kind=message.kind))
        job = messages.job_of(message)
        tr = self.tr.in_zone(options_of(job, self.catalog).tz) if job else self.tr
        if job and job.lang and buttons.is_reminder(message, job):
            tr = replace(tr, lang="zh" if job.lang == "zh" else "en")
        key = f"{message.id}-{message.created_at}-{minimal:d}{again:d}"
        if job and message.kind in QUESTIONS:
            reply = questions.word(message, job, tr, minimal=minimal)
            data = _json(message, body, job, tr, minimal=minimal) | {"reason": None, "text": reply.text}
            return Rendered(replace(reply, data=data), key)
        reason = _reason_text(body, tr, minimal=minimal)
        title, tone = _title(message, body, job, tr)
        if again:
            title = tr("alert.reminder", title=title)
        texts = _paragraphs(message, body, reason, tr, minimal=minimal)
        if isinstance(body, Said | Files) and not minimal and _fits_a_title(texts[0]):
            title, texts = texts[0], []

        sections = [Section(text, output=isinstance(body, TaskOutput)) for text in texts if text]
        data = _json(message, body, job, tr, minimal=minimal)
        data |= {"reason": reason, "text": Reply(title, sections).text}
        offered = [] if minimal else buttons.for_message(message, body, job, tr)
        if offered:
            sections.append(Section(buttons=offered))
        link = self._link(message, tr) if offered and not isinstance(body, Said) else None
        mentions = self._mentions(message, body, job)
        reply = Reply(title, sections, tone, data, lang=tr.lang, link=link, mentions=mentions)
        return Rendered(reply, key, _commands_line(offered, tr))

    def summary(self, topic: Topic, found: Sequence[Message], *, minimal: bool = False) -> Rendered:
        """Word several messages of one topic as one, with a line for each."""
        tr, (code, tone) = self.tr, _SUMMARIES[topic]
        replies = [self.render(message, minimal=True).reply for message in found]
        lines = []
        for reply in replies[:LISTED]:
            why = None if minimal else reply.data["reason"]
            lines.append(tr("alert.line", title=reply.title, why=why) if why else reply.title)
        if len(found) > LISTED:
            lines.append(tr("alert.and_more", count=len(found) - LISTED))
        offered = buttons.for_summary(topic, tr)
        mentions = list(dict.fromkeys(mention for reply in replies for mention in reply.mentions))
        title, sections = tr(code, count=len(found)), [Section("\n".join(lines), offered)]
        reply = Reply(title, sections, tone, {}, lang=tr.lang, mentions=mentions)
        key = f"{topic}-{found[0].id}-{found[-1].id}-{found[0].created_at}"
        return Rendered(reply, key, _commands_line(offered, tr))

    def _link(self, message: Message, tr: Translator) -> Button | None:
        url = task_url(self.settings, message.task_id, tr.now) if message.task_id else None
        return Button(tr("alert.open"), url) if url else None

    def _mentions(self, message: Message, body: MessageBody, job: Job | None) -> list[Mention]:
        """Return whom to notify: a reminder's stored mentions, or the owners of a job in trouble."""
        if job and buttons.is_reminder(message, job):
            return [Mention(each["id"], each.get("name") or "") for each in job.mentions or ()]
        if (
            job
            and isinstance(body, JobAlert | UnusualAlert)
            and (owners := options_of(job, self.catalog).owner)
        ):
            names = people.names(owners)
            return [Mention(owner, names.get(owner, "")) for owner in owners]
        return []


def _reason_text(body: MessageBody, tr: Translator, *, minimal: bool) -> str | None:
    if (
        not isinstance(
            body, JobAlert | UnusualAlert | ServiceAlert | TaskSummary | Notice | BackfillReport | TrialReport
        )
        or not body.reason
    ):
        return None
    if minimal:
        first_line = _word(body.reason | {"tail": ""}, tr).partition("\n")[0]
        return cut(first_line, 300)
    return _word(body.reason, tr)


def _word(reason: Reason, tr: Translator) -> str:
    """Word a reason, or give its code: one from another release must not cost the alert."""
    try:
        return tr.of(reason).strip()
    except (LookupError, OSError, TypeError, ValueError):
        log_bug("a reason could not be worded")
        return str(reason.get("code", ""))


def _task_label(message: Message) -> str | None:
    return f"T{message.task_id}" if message.task_id else None


def _title(message: Message, body: MessageBody, job: Job | None, tr: Translator) -> tuple[str, Tone]:
    code, tone = _TITLES[body.kind]
    if isinstance(body, TaskSummary):
        code, tone = _ENDINGS.get(body.status, (code, tone))
    elif isinstance(body, BackfillReport | TrialReport) and body.reason:
        tone = "bad"
    elif isinstance(body, UnusualAlert) and body.silent_after:
        code = "unusual.title_silence"
    elif isinstance(body, UnusualAlert) and body.held_until:
        code = "unusual.title_held"
    elif isinstance(body, ServiceAlert) and body.test:
        code, tone = "alert.test_title", "info"
    elif isinstance(body, ServiceAlert) and body.all_clear:
        code, tone = "reason.all_clear_title", "good"
    elif resource := _missing_resource(body):
        name = job.name if job else None
        return tr("pipeline.no_resource_title", job=name, task=_task_label(message), resource=resource), tone
    return tr(code, **vars(body), job=job.name if job else None, task=_task_label(message)), tone


def _missing_resource(body: MessageBody) -> str | None:
    """Return the resource that nobody offers, if that is what the message is about."""
    if isinstance(body, JobAlert) and body.reason and body.reason["code"] == "reason.no_resource":
        return str(body.reason["resource"])
    return None


def _fits_a_title(text: str) -> bool:
    return bool(text) and len(text) <= LONGEST_TITLE and "\n" not in text


def _paragraphs(
    message: Message, body: MessageBody, reason: str | None, tr: Translator, *, minimal: bool
) -> list[str]:
    """Return what stands under the title. An empty paragraph is left out later."""
    match body:
        case Files():
            return ["" if minimal else printable(body.text).strip()]
        case Said() | TaskOutput() | DigestDue() if minimal:
            return [tr("alert.shortened", task=_task_label(message))]
        case TaskOutput(text=""):
            return [tr("guard.no_output")]
        case Said() | TaskOutput():
            return [printable(body.text).strip()]
        case DigestDue():
            return digest.paragraphs(body, tr)
        case BackfillReport():
            return reports.backfill_paragraphs(body, reason, tr)
        case TrialReport():
            return reports.trial_paragraphs(body, reason, tr, minimal=minimal)
        case JobAlert():
            lines = _trouble_lines(body, reason, tr, minimal=minimal)
            lines.append(tr("alert.id", id=message.label))
        case UnusualAlert():
            lines = [reason or ""]
            if body.item and not minimal:
                lines.append(_item_line(body.item, tr))
            if body.held_until:
                lines.append(tr("unusual.held_until", until=body.held_until))
            lines.append(tr("alert.id", id=message.label))
        case TaskSummary():
            lines = _ending_lines(body, reason, tr)
        case Recovered():
            lines = [tr("alert.still_set_aside", count=body.set_aside)] if body.set_aside else []
            if body.folded:
                lines.append(tr("alert.folded", count=body.folded))
        case _:
            lines = [reason or ""]
    return ["\n".join(lines)]


def _trouble_lines(body: JobAlert, reason: str | None, tr: Translator, *, minimal: bool) -> list[str]:
    none = tr("alert.none")
    if _missing_resource(body):  # nothing has run, so there is no batch or heartbeat to speak of
        return [tr("alert.reason", reason=reason)]
    heartbeat = tr.time(body.last_heartbeat, seconds=True) if body.last_heartbeat else none
    lines = [
        tr("alert.where", batch=body.batch or none, heartbeat=heartbeat),
        tr("alert.reason", reason=reason or none),
    ]
    if body.item and not minimal:
        lines.append(_item_line(body.item, tr))
    if body.folded:
        lines.append(tr("alert.folded", count=body.folded))
    return lines


def _item_line(item: str, tr: Translator) -> str:
    return tr("alert.item", item=cut(os.path.basename(item) if item.startswith("/") else item, 200))


def _ending_lines(body: TaskSummary, reason: str | None, tr: Translator) -> list[str]:
    lines = []
    if body.total > 1 or body.skipped:
        counts = tr("alert.counts", done=body.done, skipped=body.skipped - body.set_aside, failed=body.failed)
        if body.set_aside:
            counts = tr("alert.with_set_aside", counts=counts, count=body.set_aside)
        lines.append(counts)
    if body.pending:
        lines.append(tr("alert.left", count=body.pending))
    if reason and body.status != TaskStatus.SUCCEEDED:
        lines.append(tr("alert.reason", reason=reason))
    return lines


def _commands_line(offered: Sequence[Button], tr: Translator) -> str:
    return tr("alert.typed", commands=" · ".join(each.command for each in offered)) if offered else ""


def _json(
    message: Message, body: MessageBody, job: Job | None, tr: Translator, *, minimal: bool
) -> dict[str, Any]:
    """Return the fields that a program and the log get, but for the reason and the text."""
    trouble = body if isinstance(body, JobAlert) else JobAlert(None)
    if isinstance(body, UnusualAlert):
        trouble = JobAlert(None, item=body.item)
    fields: dict[str, Any] = {
        "id": message.label if message.id and message.kind in ALERTS else None,
        "kind": message.kind,
        "task_id": _task_label(message),
        "job": job.name if job else None,
        "batch": trouble.batch,
        "item": printable(trouble.item) if trouble.item and not minimal else None,
        "last_heartbeat": tr.iso(trouble.last_heartbeat, "milliseconds"),
        "anomalies": trouble.anomalies,
    }
    if isinstance(body, ServiceAlert) and body.all_clear:
        fields["all_clear"] = True
    return fields
