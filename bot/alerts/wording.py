"""The title and the paragraphs of each kind of message. The first lines are what a lock screen shows."""

from bot.alerts import digest, reports
from bot.locales import Translator, printable
from bot.rendering.items import value_name
from bot.reply import Tone, cut
from scheduler.config import Skill
from scheduler.log import log_bug
from scheduler.reasons import Reason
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
    UnusualAlert,
)
from storage.models import Job
from storage.outbox.models import Message
from storage.states import TaskStatus

_WithReason = JobAlert | UnusualAlert | ServiceAlert | TaskSummary | Notice | BackfillReport | TrialReport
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


def reason_text(body: MessageBody, tr: Translator, *, minimal: bool) -> str | None:
    """Word the message's reason, if it has one. `minimal` gives its first line, without a step's output."""
    if not isinstance(body, _WithReason) or not body.reason:
        return None
    if minimal:
        first_line = _word_or_code(body.reason | {"tail": ""}, tr).partition("\n")[0]
        return cut(first_line, 300)
    return _word_or_code(body.reason, tr)


def _word_or_code(reason: Reason, tr: Translator) -> str:
    """Word a reason, or give its code: one from another release must not cost the alert."""
    try:
        return tr.of(reason).strip()
    except (LookupError, OSError, TypeError, ValueError):
        log_bug("a reason could not be worded")
        return str(reason.get("code", ""))


def task_label(message: Message) -> str | None:
    return f"T{message.task_id}" if message.task_id else None


def title_and_tone(message: Message, body: MessageBody, job: Job | None, tr: Translator) -> tuple[str, Tone]:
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
        return tr("pipeline.no_resource_title", job=name, task=task_label(message), resource=resource), tone
    return tr(code, **vars(body), job=job.name if job else None, task=task_label(message)), tone


def _missing_resource(body: MessageBody) -> str | None:
    """Return the resource that nobody offers, if that is what the message is about."""
    if isinstance(body, JobAlert) and body.reason and body.reason["code"] == "reason.no_resource":
        return str(body.reason["resource"])
    return None


def paragraphs(
    message: Message,
    body: MessageBody,
    reason: str | None,
    skill: Skill | None,
    tr: Translator,
    *,
    minimal: bool,
) -> list[str]:
    """Return what stands under the title. An empty paragraph is left out later."""
    match body:
        case Files():
            return ["" if minimal else printable(body.text).strip()]
        case Said() | TaskOutput() | DigestDue() if minimal:
            return [tr("alert.shortened", task=task_label(message))]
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
            lines = _trouble_lines(body, reason, skill, tr, minimal=minimal)
            lines.append(tr("alert.id", id=message.label))
        case UnusualAlert():
            lines = [reason or ""]
            if body.item and not minimal:
                lines.append(tr("alert.item", item=value_name(body.item, skill)))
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


def _trouble_lines(
    body: JobAlert, reason: str | None, skill: Skill | None, tr: Translator, *, minimal: bool
) -> list[str]:
    none = tr("alert.none")
    if _missing_resource(body):  # nothing has run, so there is no batch or heartbeat to speak of
        return [tr("alert.reason", reason=reason)]
    heartbeat = tr.time(body.last_heartbeat, seconds=True) if body.last_heartbeat else none
    lines = [
        tr("alert.where", batch=body.batch or none, heartbeat=heartbeat),
        tr("alert.reason", reason=reason or none),
    ]
    if body.item and not minimal:
        lines.append(tr("alert.item", item=value_name(body.item, skill)))
    if body.folded:
        lines.append(tr("alert.folded", count=body.folded))
    return lines


def _ending_lines(body: TaskSummary, reason: str | None, tr: Translator) -> list[str]:
    lines = []
    if body.total > 1 or body.skipped:
        counts = tr("alert.counts", done=body.done, skipped=body.skipped - body.set_aside, failed=body.failed)
        if body.set_aside:
            counts = tr("alert.with_set_aside", counts=counts, count=body.set_aside)
        lines.append(counts)
    if left := (body.reason or {}).get("left_because"):
        lines.append(tr("task.stopped_because", reason=left))
    elif body.pending:
        lines.append(tr("alert.left", count=body.pending))
    if reason and body.status != TaskStatus.SUCCEEDED:
        lines.append(tr("alert.reason", reason=reason))
    return lines
