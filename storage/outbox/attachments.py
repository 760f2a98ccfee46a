"""The files that go with the outbox's messages, and the record of which `send` steps have posted theirs.

Any message can have attachments. Each is a copy on disk, which the sender removes once `unneeded` lists it.
"""

import os
import secrets
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from peewee import BigIntegerField, DoubleField, Expression, TextField, fn

from storage.db.signals import announce
from storage.db.table import Id, Raw, Table, boolean_column, counter_column, enum_column, seconds_column
from storage.messages import MessageKind
from storage.models import Task
from storage.outbox.models import UNSETTLED, Delivery, DeliveryState, Message

MOST_UPLOADED = 10  # of one message's files. The next are links
MOST_NAMED = 25  # and those after these are only counted
_FILE_MESSAGES = (MessageKind.FILES, MessageKind.MORE_FILES)


class Showing(StrEnum):
    """How an attachment is to appear. A chat that cannot show it so gets a link."""

    UPLOAD = "upload"
    TABLE = "table"
    LINK = "link"
    DASHBOARD = "dashboard"  # a preview that its message has no room for, so only the dashboard shows it


class Copy(NamedTuple):
    """A file that was kept for sending."""

    path: str  # it is alone in its folder
    origin: str  # where the file itself is, or will be once it is published; empty if nowhere
    size: int
    modified: int  # in nanoseconds


class Attachment(Table):
    id = Id()
    message_id = BigIntegerField(index=True)
    job_id = BigIntegerField(null=True)
    task_id = BigIntegerField(null=True, index=True)
    folder_name = TextField(unique=True)
    path = Raw()  # these four as in `Copy`
    origin = Raw()
    size = BigIntegerField()
    modified = BigIntegerField()
    showing = enum_column(Showing)
    more = counter_column()  # further files of the message, which were not kept
    token = TextField(unique=True)  # the secret in its link
    kept_until = seconds_column()  # set for a preview, and once people have been given its link or its path
    withdrawn = boolean_column()

    @property
    def name(self) -> str:
        return os.path.basename(str(self.path))


class Sending(Table):
    """A `send` step has posted the files of an item, and must not do so again."""

    id = Id()
    job_id = BigIntegerField()
    task_id = BigIntegerField()
    item_id = BigIntegerField()
    step = TextField()
    version = TextField()  # of the item: another one is sent anew
    gathered = boolean_column()  # into a summary, with no message of its own
    sent_at = DoubleField()


Sending.add_index(Sending.item_id, Sending.step, Sending.version, unique=True)
Sending.add_index(Sending.job_id, Sending.step, Sending.gathered, Sending.id)


def attach(
    message: Message, task_id: int, copies: Sequence[Copy], more: int, showing: Showing, kept_until: float = 0
) -> list[Copy]:
    """Add files to a message that has not been routed, and return those that it has no room for.

    `more` counts files that were not kept at all. With `kept_until`, every copy stays for the dashboard
    until then, whether the message has room for it or not, and none is returned.
    """
    count = Attachment.select().where(_named_in(message.id)).count()
    room = max(MOST_NAMED - count, 0)
    surplus = list(copies[room:])
    for position, copy in enumerate(copies if kept_until else copies[:room], count):
        how = showing if position < MOST_UPLOADED else Showing.LINK
        Attachment.create(
            message_id=message.id,
            job_id=message.job_id,
            task_id=task_id,
            folder_name=os.path.basename(os.path.dirname(copy.path)),
            showing=how if position < MOST_NAMED else Showing.DASHBOARD,
            kept_until=kept_until,
            token=secrets.token_hex(16),
            **copy._asdict(),
        )
    if more or surplus:
        last = Attachment.select(fn.MAX(Attachment.id)).where(_named_in(message.id))
        Attachment.update(more=Attachment.more + more + len(surplus)).where(Attachment.id == last).execute()
    return [] if kept_until else surplus


def of_message(message_id: int) -> list[Attachment]:
    return list(Attachment.select().where(_named_in(message_id)).order_by(Attachment.id))


def in_folders(folder_names: Sequence[str]) -> list[Attachment]:
    wanted = _live() & Attachment.folder_name.in_(list(folder_names))
    return list(Attachment.select().where(wanted).order_by(Attachment.id))


def by_token(token: str, now: float) -> Attachment | None:
    """Return the attachment that a link names, while it is being kept."""
    return Attachment.get_or_none(_live() & (Attachment.token == token) & (Attachment.kept_until > now))


def is_kept(folder_name: str) -> bool:
    return bool(Attachment.select().where(Attachment.folder_name == folder_name).exists())


def keep_until(kept: Sequence[Attachment], until: float) -> None:
    shorter = Attachment.id.in_([each.id for each in kept]) & (Attachment.kept_until < until)
    Attachment.update(kept_until=until).where(shorter).execute()


def unneeded(now: float, most: int) -> list[Attachment]:
    """Return those that were withdrawn, and those that no delivery and no link needs any more."""
    unrouted = Message.select().where((Message.id == Attachment.message_id) & (Message.routed == False))  # noqa: E712
    pending = Delivery.select().where((Delivery.message_id == Attachment.message_id) & UNSETTLED)
    done = (Attachment.kept_until <= now) & ~fn.EXISTS(unrouted) & ~fn.EXISTS(pending)
    return list(Attachment.select().where(Attachment.withdrawn | done).limit(most))


def forget(removed: Sequence[Attachment]) -> None:
    """Delete the rows of attachments whose copies have been removed."""
    Attachment.delete().where(Attachment.id.in_([each.id for each in removed])).execute()


def withdraw_of_task(task_id: int, now: float) -> None:
    """End the links to a task's files, and drop those that have not gone out."""
    _withdraw(Attachment.task_id == task_id, now)


def withdraw_of_job(job_id: int, now: float) -> None:
    _withdraw(Attachment.job_id == job_id, now)


def withdraw_copies(folder_names: Sequence[str], now: float) -> None:
    _withdraw(Attachment.folder_name.in_(list(folder_names)), now)


def _withdraw(chosen: Expression, now: float) -> None:
    if not Attachment.update(withdrawn=True).where(chosen & _live()).execute():
        return
    touched = Message.id.in_(Attachment.select(Attachment.message_id).where(chosen))
    has_files = Message.id.in_(Attachment.select(Attachment.message_id).where(_live()))
    emptied = touched & ~has_files & Message.kind.in_(_FILE_MESSAGES)
    Message.update(routed=True).where(emptied).execute()
    unsent = Delivery.message_id.in_(Message.select(Message.id).where(emptied)) & UNSETTLED
    Delivery.update(state=DeliveryState.DROPPED, settled_at=now).where(unsent).execute()
    announce("outbox")


def prune() -> None:
    """Withdraw the attachments of messages that were pruned, and forget what pruned tasks have sent."""
    Attachment.update(withdrawn=True).where(
        ~fn.EXISTS(Message.select().where(Message.id == Attachment.message_id))
    ).execute()
    Sending.delete().where(~fn.EXISTS(Task.select().where(Task.id == Sending.task_id))).execute()


def was_sent(item_id: int, step: str, version: str) -> bool:
    same = (Sending.item_id == item_id) & (Sending.step == step) & (Sending.version == version)
    return bool(Sending.select().where(same).exists())


def note_sent(task: Task, item_id: int, step: str, version: str, now: float, *, gathered: bool) -> None:
    Sending.create(
        job_id=task.job_id,
        task_id=task.id,
        item_id=item_id,
        step=step,
        version=version,
        gathered=gathered,
        sent_at=now,
    )


def last_sent_singly(job_id: int, step: str, most: int) -> list[Sending]:
    """Return the step's latest sendings that had a message of their own, newest first."""
    single = (Sending.job_id == job_id) & (Sending.step == step) & (Sending.gathered == False)  # noqa: E712
    return list(Sending.select().where(single).order_by(Sending.id.desc()).limit(most))


def _named_in(message_id: int) -> Expression:
    return _live() & (Attachment.message_id == message_id) & (Attachment.showing != Showing.DASHBOARD)


def _live() -> Expression:
    return Attachment.withdrawn == False  # noqa: E712
