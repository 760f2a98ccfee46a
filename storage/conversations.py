"""What the bot remembers between messages: its open questions, and the job that a chat last spoke of."""

from typing import Any

from peewee import DoubleField, TextField

from storage.db.table import Json, Table


class OpenQuestion(Table):
    """A question that waits for one person's answer in one chat. Each person has at most one there."""

    id = TextField(primary_key=True)  # what its buttons call it
    chat = TextField()
    sender = TextField()
    expires_at = DoubleField()
    data = Json()


class KnownChat(Table):
    """A chat that has been welcomed or has written, and the job and task that it last spoke of."""

    id = TextField(primary_key=True)
    job = TextField(null=True)  # a name
    task = TextField(null=True)  # such as `T42`
    at = DoubleField()


def ask(question_id: str, chat: str, sender: str, data: dict[str, Any], now: float, life: float) -> None:
    """Store a question in place of this person's earlier one, and drop everyone's expired ones."""
    drop_question(chat, sender)
    OpenQuestion.delete().where(OpenQuestion.expires_at <= now).execute()
    OpenQuestion.insert(id=question_id, chat=chat, sender=sender, expires_at=now + life, data=data).execute()


def question_for(chat: str, sender: str, now: float) -> OpenQuestion | None:
    """Return the question that this person may still answer in this chat."""
    is_theirs = (OpenQuestion.chat == chat) & (OpenQuestion.sender == sender)
    return OpenQuestion.get_or_none(is_theirs & (OpenQuestion.expires_at > now))


def is_open(question_id: str, now: float) -> bool:
    """Tell whether anyone may still answer this question."""
    return (
        OpenQuestion.select()
        .where((OpenQuestion.id == question_id) & (OpenQuestion.expires_at > now))
        .exists()
    )


def take_question(question_id: str) -> bool:
    """Close a question in order to act on its answer. False means that another answer was first."""
    return bool(OpenQuestion.delete().where(OpenQuestion.id == question_id).execute())


def drop_question(chat: str, sender: str) -> None:
    """Close this person's question in this chat, if they have one."""
    OpenQuestion.delete().where((OpenQuestion.chat == chat) & (OpenQuestion.sender == sender)).execute()


def known_chat(chat: str) -> KnownChat | None:
    return KnownChat.get_or_none(KnownChat.id == chat)


def add_known_chat(chat: str, now: float) -> bool:
    """Record a chat as known, and tell whether it is new."""
    if known_chat(chat):
        return False
    KnownChat.insert(id=chat, at=now).execute()
    return True


def note_subject(chat: str, job: str, task: str | None, now: float) -> None:
    """Record the job, and perhaps the task, that a chat has just spoken of."""
    insert = KnownChat.insert(id=chat, job=job, task=task, at=now)
    replaced = [KnownChat.job, KnownChat.task, KnownChat.at]
    insert.on_conflict(conflict_target=[KnownChat.id], preserve=replaced).execute()
