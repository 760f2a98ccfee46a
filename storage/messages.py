"""The kinds of message in the outbox, and what each of them holds. The field names are stored."""

from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, ClassVar

Reason = dict[str, Any]


class MessageKind(StrEnum):
    ANOMALIES = "anomalies"
    FAILED = "failed"
    SILENT = "silent"
    RECOVERED = "recovered"
    SERVICE = "service"
    UNUSUAL = "unusual"
    ENDED = "ended"
    SAY = "say"
    OUTPUT = "output"
    NOTICE = "notice"
    BACKFILL = "backfill"
    TRIAL = "trial"
    DIGEST = "digest"
    FILES = "files"
    MORE_FILES = "more_files"
    QUESTIONS = "questions"
    QUESTIONS_REMINDER = "questions_reminder"


@dataclass(frozen=True)
class MessageBody:
    kind: ClassVar[MessageKind]


@dataclass(frozen=True)
class JobAlert(MessageBody):
    """A job is in trouble, and asks for a human."""

    reason: Reason | None
    anomalies: int | None = None
    batch: int | None = None
    item: str | None = None
    last_heartbeat: float | None = None
    known: bool = False  # that file has failed in an earlier task too
    failure_number: int | None = None  # the N by which `retry ID N` and `ignore ID N` name that item
    folded: int = 0  # the alerts that this one also stands for; routing sets it


class AnomaliesAlert(JobAlert):
    """A running task has had more anomalies than `alert_after`."""

    kind = MessageKind.ANOMALIES


class FailedAlert(JobAlert):
    """A task failed without having alerted before."""

    kind = MessageKind.FAILED


class SilentAlert(JobAlert):
    """A job keeps not running, or a monitored job did not report."""

    kind = MessageKind.SILENT


@dataclass(frozen=True)
class UnusualAlert(MessageBody):
    """A success looks wrong, or new files have stopped coming. It opens no incident, and never escalates."""

    kind = MessageKind.UNUSUAL
    reason: Reason
    item: str | None = None
    held_until: float | None = None  # if the output waits for approval
    question: int | None = None  # and the N of `approve ID N` for it
    silent_after: int | None = None  # if files have stopped: the ID of the last task that had any


@dataclass(frozen=True)
class Recovered(MessageBody):
    """A job that had alerted has succeeded."""

    kind = MessageKind.RECOVERED
    set_aside: int = 0  # files that this task left out, because they were ignored or given up
    folded: int = 0


@dataclass(frozen=True)
class ServiceAlert(MessageBody):
    """Something is wrong with cronbeat itself."""

    kind = MessageKind.SERVICE
    reason: Reason
    about: str | None = None  # a failing target, which must not get this message
    test: bool = False
    all_clear: bool = False  # an outage that was alerted is over


@dataclass(frozen=True)
class TaskSummary(MessageBody):
    """A task has ended, and `notify` asks to hear of it."""

    kind = MessageKind.ENDED
    status: str
    reason: Reason | None
    seconds: float
    alerted: bool
    total: int
    done: int
    skipped: int
    failed: int
    pending: int
    set_aside: int = 0  # among the skipped


@dataclass(frozen=True)
class Said(MessageBody):
    """The text of a `say` step, such as a reminder."""

    kind = MessageKind.SAY
    text: str


@dataclass(frozen=True)
class Files(MessageBody):
    """The text of a `send` step. Its files are the message's attachments."""

    kind = MessageKind.FILES
    text: str


@dataclass(frozen=True)
class MoreFiles(MessageBody):
    """A list of a job's files that were too many for a message each. They are its attachments."""

    kind = MessageKind.MORE_FILES


@dataclass(frozen=True)
class Questions(MessageBody):
    """Items wait for approval. Their `Approval` rows name this message, and their previews are attached."""

    kind = MessageKind.QUESTIONS


@dataclass(frozen=True)
class QuestionsReminder(MessageBody):
    """Some of a job's questions are still unanswered."""

    kind = MessageKind.QUESTIONS_REMINDER
    number: int = 1


@dataclass(frozen=True)
class TaskOutput(MessageBody):
    """What a task printed, for `notify=output`."""

    kind = MessageKind.OUTPUT
    text: str


@dataclass(frozen=True)
class Notice(MessageBody):
    """Something about a job that is worth knowing, and asks for nothing."""

    kind = MessageKind.NOTICE
    reason: Reason


@dataclass(frozen=True)
class BackfillReport(MessageBody):
    """All of a backfill's tasks have ended."""

    kind = MessageKind.BACKFILL
    first: str  # days
    last: str
    succeeded: int
    failed: int
    cancelled: int
    failures: list[tuple[str, str]]  # the first few: the task's label, and its day
    reason: Reason | None  # of the first failure


@dataclass(frozen=True)
class TrialReport(MessageBody):
    """A task from `try` has ended."""

    kind = MessageKind.TRIAL
    status: str = ""
    reason: Reason | None = None
    done: int = 0
    failed: int = 0
    seconds: float = 0
    output: str = ""
    files: list[str] = field(default_factory=list)  # that it published
    rest: int = 0  # items that a full run would have
    repeats: bool = False  # those include the trial's
    rest_seconds: float | None = None
    rest_range: tuple[float, float] | None = None  # the least and the most seconds
    rest_bytes: int | None = None
    params: dict[str, Any] = field(default_factory=dict)  # of the trial alone, which the rest gets too


@dataclass(frozen=True)
class DigestDue(MessageBody):
    """It is time for a digest. Its figures are gathered when it is routed."""

    kind = MessageKind.DIGEST
    until: float = 0
    total: dict[str, int] = field(default_factory=dict)  # done, failed, skipped, missed, items, set_aside
    jobs: list[dict[str, Any]] = field(default_factory=list)  # the same counts, and the name as `job`
    more: int = 0  # jobs that did not fit in the list
    open: list[tuple[str, int, float]] = field(default_factory=list)  # job, alert's ID, in trouble since
    causes: dict[str, Reason] = field(default_factory=dict)  # by job, where a guard or a check alerted
    paused: list[str] = field(default_factory=list)
    watching: list[Reason] = field(default_factory=list)  # unusual successes, held output, removed results


BODIES: dict[MessageKind, type[MessageBody]] = {
    body.kind: body
    for body in (
        AnomaliesAlert,
        FailedAlert,
        SilentAlert,
        UnusualAlert,
        Recovered,
        ServiceAlert,
        TaskSummary,
        Said,
        Files,
        MoreFiles,
        Questions,
        QuestionsReminder,
        TaskOutput,
        Notice,
        BackfillReport,
        TrialReport,
        DigestDue,
    )
}


class UnreadableMessage(ValueError):
    """A stored message is of an unknown kind, or lacks a field that its kind needs."""


def read_body(kind: str, data: dict[str, Any]) -> MessageBody:
    """Return a stored message's body. Fields that this release does not know are left out."""
    try:
        body = BODIES[MessageKind(kind)]
        return body(**{each.name: data[each.name] for each in fields(body) if each.name in data})
    except (TypeError, ValueError) as error:
        raise UnreadableMessage(kind) from error
