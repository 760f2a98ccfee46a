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
            Button(tr("alert.done"), tr("alert.do_ack", id=task)),
            Button(tr("alert.in_10m"), tr("alert.do_snooze", id=task, span="10m")),
            Button(tr("alert.in_1h"), tr("alert.do_snooze", id=task, span="1h")),
        ]
    if isinstance(body, BackfillReport | TrialReport):
        return reports.buttons(body, job, task, tr)
    if isinstance(body, JobAlert):
        buttons = _for_task(body, job, task, tr)
        buttons.append(Button(tr("alert.ack"), tr("alert.do_ack", id=message.label)))
        if not job.is_removed:
            buttons.append(Button(tr("alert.pause"), tr("alert.do_pause", job=job.name)))
        return buttons
    if isinstance(body, UnusualAlert):
        return _for_unusual(message, body, job, tr)
    if isinstance(body, TaskSummary) and body.status != TaskStatus.SUCCEEDED:
        return _for_task(body, job, task, tr)
    return []


def for_summary(topic: Topic, tr: Translator) -> list[Button]:
    buttons = []
    if topic is not Topic.NOTICE:
        buttons.append(Button(tr("alert.all"), tr("alert.do_list")))
    if topic in (Topic.TROUBLE, Topic.REMIND):
        buttons.append(Button(tr("alert.ack_all"), tr("alert.do_ack", id="all")))
    return buttons


def _for_task(body: JobAlert | TaskSummary, job: Job, task: str, tr: Translator) -> list[Button]:
    """Return the buttons that act on the task. Where an alert names an item, they act on that one alone."""
    if isinstance(body, SilentAlert):
        return [Button(tr("alert.why"), tr("alert.do_why", job=job.name))]
    logs = Button(tr("alert.logs"), tr("alert.do_logs", task=task))
    if job.is_monitor:
        return [logs]
    if isinstance(body, JobAlert) and body.item and body.failure_number:
        item = f"{task} {body.failure_number}"
        retry = Button(tr("alert.retry"), tr("alert.do_retry", task=item))
        return [logs, retry, Button(tr("alert.ignore"), tr("alert.do_ignore", task=item))]
    return [logs, Button(tr("alert.retry"), tr("alert.do_retry", task=task))]


def _for_unusual(message: Message, body: UnusualAlert, job: Job, tr: Translator) -> list[Button]:
    if body.silent_after:
        why = Button(tr("alert.why"), tr("alert.do_why", job=job.name))
        return [why, button(tr, "normal", message.label, label="unusual.thats_normal")]
    task = f"T{message.task_id}"
    if not body.held_until:
        logs = Button(tr("alert.logs"), tr("alert.do_logs", task=task))
        return [logs, button(tr, "normal", task, label="unusual.thats_normal")]
    # Later items of the task may be held too, and this button must not answer for those unseen.
    answers = [button(tr, verb, task, body.question) for verb in ("approve", "reject")]
    return [*answers, button(tr, "task", task)]
