"""The buttons under an alert, a notice or a reminder. Each types a command."""

from bot.alerts import reports
from bot.locales import Translator
from bot.rendering.buttons import button
from bot.reply import Button
from storage.messages import (
    BackfillReport,
    JobAlert,
    MessageBody,
    Said,
    SilentAlert,
    TaskSummary,
    TrialReport,
    UnusualAlert,
)
from storage.models import Job
from storage.outbox.models import Message, Topic
from storage.states import TaskStatus


def is_reminder(message: Message, job: Job | None) -> bool:
    """Tell whether the message is a reminder's, and not something that a skill's steps say."""
    return message.kind == Said.kind and job is not None and job.skill == "remind"


def for_message(message: Message, body: MessageBody, job: Job | None, tr: Translator) -> list[Button]:
    task = f"T{message.task_id}"
    if not job:
        return []
    if is_reminder(message, job):
        return [
            button(tr, "ack", task, label="alert.done"),
            button(tr, "snooze", task, "10m", label="alert.in_10m"),
            button(tr, "snooze", task, "1h", label="alert.in_1h"),
        ]
    if isinstance(body, BackfillReport | TrialReport):
        return reports.buttons(body, job, task, tr)
    if isinstance(body, JobAlert):
        buttons = _for_task(body, job, task, tr)
        buttons.append(button(tr, "ack", message.label, label="alert.ack"))
        if not job.is_removed:
            buttons.append(button(tr, "pause", job.name))
        return buttons
    if isinstance(body, UnusualAlert):
        return _for_unusual(message, body, job, tr)
    if isinstance(body, TaskSummary) and body.status != TaskStatus.SUCCEEDED:
        return _for_task(body, job, task, tr)
    return []


def for_summary(topic: Topic, tr: Translator) -> list[Button]:
    buttons = []
    if topic is not Topic.NOTICE:
        buttons.append(button(tr, "alerts", label="alert.all"))
    if topic in (Topic.TROUBLE, Topic.REMIND):
        buttons.append(button(tr, "ack", "all", label="alert.ack_all"))
    return buttons


def _for_task(body: JobAlert | TaskSummary, job: Job, task: str, tr: Translator) -> list[Button]:
    """Return the buttons that act on the task. Where an alert names an item, they act on that one alone."""
    if isinstance(body, SilentAlert):
        return [button(tr, "why", job.name)]
    logs = button(tr, "logs", task)
    if job.is_monitor:
        return [logs]
    if isinstance(body, JobAlert) and body.item and body.failure_number:
        return [logs, *(button(tr, verb, task, body.failure_number) for verb in ("retry", "ignore"))]
    return [logs, button(tr, "retry", task)]


def _for_unusual(message: Message, body: UnusualAlert, job: Job, tr: Translator) -> list[Button]:
    if body.silent_after:
        return [
            button(tr, "why", job.name),
            button(tr, "normal", message.label, label="unusual.thats_normal"),
        ]
    task = f"T{message.task_id}"
    if not body.held_until:
        return [button(tr, "logs", task), button(tr, "normal", task, label="unusual.thats_normal")]
    # Later items of the task may be held too, and this button must not answer for those unseen.
    answers = [button(tr, verb, task, body.question) for verb in ("approve", "reject")]
    return [*answers, button(tr, "task", task)]
