"""Makes a Reply of a message in the outbox: its words, buttons, link and mentions, and its JSON."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bot.alerts import buttons, questions, wording
from bot.links import task_url
from bot.locales import Translator, printable
from bot.reply import Button, Mention, Reply, Section, Tone
from bot.settings import Settings
from scheduler.config import Catalog
from scheduler.definitions import options_of
from scheduler.log import log_bug
from scheduler.reasons import make_reason
from storage import people
from storage.messages import (
    Files,
    JobAlert,
    MessageBody,
    Said,
    ServiceAlert,
    TaskOutput,
    UnreadableMessage,
    UnusualAlert,
)
from storage.models import Job
from storage.outbox import messages
from storage.outbox.models import ALERTS, QUESTIONS, Message, Topic

LISTED = 15  # lines of a summary
LONGEST_TITLE = 60  # characters; a reminder of one such line is its own title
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
        reason = wording.reason_text(body, tr, minimal=minimal)
        title, tone = wording.title_and_tone(message, body, job, tr)
        if again:
            title = tr("alert.reminder", title=title)
        skill = self.catalog.find(job.skill) if job else None
        texts = wording.paragraphs(message, body, reason, skill, tr, minimal=minimal)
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
        if not job or not isinstance(body, JobAlert | UnusualAlert):
            return []
        owners = options_of(job, self.catalog).owner
        names = people.names(owners) if owners else {}
        return [Mention(owner, names.get(owner, "")) for owner in owners]


def _fits_a_title(text: str) -> bool:
    return bool(text) and len(text) <= LONGEST_TITLE and "\n" not in text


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
        "task_id": wording.task_label(message),
        "job": job.name if job else None,
        "batch": trouble.batch,
        "item": printable(trouble.item) if trouble.item and not minimal else None,
        "last_heartbeat": tr.iso(trouble.last_heartbeat, "milliseconds"),
        "anomalies": trouble.anomalies,
    }
    if isinstance(body, ServiceAlert) and body.all_clear:
        fields["all_clear"] = True
    return fields
