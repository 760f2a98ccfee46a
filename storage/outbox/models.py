"""The tables of the outbox, and the states of their rows. The enums' values are stored."""

from enum import StrEnum

from peewee import SQL, BigIntegerField, DoubleField, TextField

from storage.db.table import (
    Id,
    Json,
    Table,
    boolean_column,
    counter_column,
    enum_column,
    optional_enum_column,
    seconds_column,
)
from storage.messages import MessageBody, MessageKind, read_body
from storage.states import NEVER

TROUBLE = (MessageKind.ANOMALIES, MessageKind.FAILED, MessageKind.SILENT)  # these open an incident
ALERTS = (*TROUBLE, MessageKind.RECOVERED, MessageKind.SERVICE, MessageKind.UNUSUAL)
QUESTIONS = (MessageKind.QUESTIONS, MessageKind.QUESTIONS_REMINDER)


class Withheld(StrEnum):
    """Why a message was not sent."""

    FOLDED = "folded"  # people know of it from another message
    MUTED = "muted"


class Topic(StrEnum):
    """What a delivery is for. Only deliveries of one topic share a summary."""

    TROUBLE = "trouble"
    RECOVERED = "recovered"
    SERVICE = "service"
    NOTICE = "notice"
    CONTENT = "words"  # what a job was set up to post: a reminder, its output, files or a digest
    TEST = "test"
    REMIND = "remind"  # an alert that nobody has acknowledged, sent again
    BUZZ_APP = "app"  # "buzz" is Feishu's word for calling attention to a message that was sent
    BUZZ_SMS = "sms"
    BUZZ_PHONE = "phone"


PAID_BUZZES = (Topic.BUZZ_SMS, Topic.BUZZ_PHONE)
BUZZES = (Topic.BUZZ_APP, *PAID_BUZZES)
ESCALATIONS = (Topic.REMIND, *BUZZES)
NOTICES = (Topic.NOTICE, Topic.CONTENT)  # these ask for nothing


class DeliveryForm(StrEnum):
    WHOLE = "whole"
    SUMMARY = "summary"  # one line in a message that stands for several


class DeliveryState(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"  # given up
    DROPPED = "dropped"  # it was no longer needed


class Message(Table):
    """An alert or a notice."""

    id = Id()
    kind = TextField()  # a MessageKind. It is plain text here, so that a row of an unknown kind still loads
    job_id = BigIntegerField(null=True, index=True)
    task_id = BigIntegerField(null=True, index=True)
    data = Json()
    created_at = DoubleField()
    held_until = seconds_column()  # it is not routed before then, so attachments can still be added
    routed = boolean_column()  # it has been given its deliveries, or withheld
    withheld = optional_enum_column(Withheld)
    acked_at = DoubleField(null=True)
    acked_by = TextField(null=True)

    @property
    def label(self) -> str:
        return f"A{self.id}"

    @property
    def body(self) -> MessageBody:
        """What the message holds. Raises UnreadableMessage."""
        return read_body(self.kind, self.data)


NOT_FOLDED = Message.withheld.is_null() | (Message.withheld != Withheld.FOLDED)
Message.add_index(Message.routed, Message.id)
Message.add_index(Message.kind, Message.id)
Message.add_index(Message.job_id, Message.kind, Message.routed)


class Incident(Table):
    """What people have been told about a job's trouble."""

    job_id = BigIntegerField(primary_key=True)
    opened_at = DoubleField(null=True)  # null while, as far as people know, the job is well
    told_at = seconds_column()
    alert_id = BigIntegerField(null=True)  # the last alert that was not a repeat
    causes = Json(default=dict)  # kind of cause, to when it last alerted
    targets = Json(default=list)  # where its alerts went
    acked = boolean_column()
    folded = counter_column()  # alerts that were not sent since `told_at`
    deferred_id = BigIntegerField(null=True)  # the newest withheld message, which goes out at `release_at`
    release_at = DoubleField(null=True, index=True)
    escalating_id = BigIntegerField(null=True)  # the alert that takes `escalation_step` at `escalate_at`
    escalation_step = counter_column()
    escalate_at = DoubleField(null=True, index=True)
    recoveries = Json(default=list)  # the last few times, which show flapping
    noticed = Json(default=dict)  # kind of notice, to when one last went out
    updated_at = seconds_column()


class Delivery(Table):
    """One message on its way to one target."""

    id = Id()
    message_id = BigIntegerField(index=True)
    job_id = BigIntegerField(null=True)
    target = TextField()  # a chat, or the name that stands for a URL
    topic = enum_column(Topic)
    form = enum_column(DeliveryForm, DeliveryForm.WHOLE)
    minimal = boolean_column()  # the target refused its content, so it goes without what a step wrote
    held = boolean_column()  # while pending, it waits for the chat's next answer, at most until `due_at`
    state = enum_column(DeliveryState, DeliveryState.PENDING)
    created_at = seconds_column()
    due_at = DoubleField()
    settled_at = DoubleField(default=NEVER, index=True)  # NEVER while it is pending
    tries = counter_column()
    why = Json(null=True)
    receipt = TextField(null=True, index=True)  # the chat service's ID of the message


UNSETTLED = Delivery.settled_at >= NEVER  # a pending delivery, found through the index on that column
IS_PENDING = "state = 'pending'"  # queries repeat this text so that they can use the indexes below
OF_JOB = "coalesce(job_id, 0)"
for _name, _columns in {
    "due": (Delivery.target, Delivery.due_at),
    "tries": (Delivery.target, Delivery.topic, Delivery.tries, Delivery.id),
    "line": (SQL(OF_JOB), Delivery.target, Delivery.topic, Delivery.id),
}.items():
    Delivery.add_index(*_columns, name=f"delivery_pending_{_name}", where=SQL(IS_PENDING))
Delivery.add_index(Delivery.target, Delivery.topic, Delivery.form, Delivery.settled_at, Delivery.id)


class Target(Table):
    """How a chat or a URL has been answering."""

    name = TextField(primary_key=True)
    failures = counter_column()  # in a row
    failing_since = DoubleField(null=True)
    why = Json(null=True)
    tried_at = seconds_column()
    retry_at = seconds_column()  # our backoff, which a new message or a start-up cuts short
    paced_until = seconds_column()  # its own rate limit, which nothing does
    reported_at = DoubleField(null=True)  # when people were last told that it fails


class Card(Table):
    """The progress card of a long task in one chat."""

    id = Id()
    task_id = BigIntegerField(index=True)
    chat = TextField()
    receipt = TextField(null=True)
    calls = counter_column()
    updated_at = seconds_column()
    due_at = DoubleField()


class Snooze(Table):
    """A reminder or an alert that someone asked to get again later."""

    id = Id()
    message_id = BigIntegerField(index=True)
    chat = TextField(null=True)  # null for wherever such a message goes
    created_at = DoubleField()
    due_at = DoubleField(index=True)


class Subscription(Table):
    """A chat in which an admin said `alerts here`."""

    chat = TextField(primary_key=True)
    job_keys = Json(default=list)  # names in one letter case; with none, it gets every alert
    direct = boolean_column()  # only that admin reads the chat


class DigestScope(Table):
    """The jobs that a digest may tell of. It is kept here because the audit trail is pruned."""

    job_id = BigIntegerField(primary_key=True)
    chat = TextField(null=True)  # only this chat's jobs; null for all
