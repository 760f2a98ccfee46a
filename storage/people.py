"""People: their names, who may command, which messages were answered, and what they changed."""

import hashlib
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping
from enum import StrEnum
from typing import Any, Literal

from peewee import BigIntegerField, DoubleField, Expression, ModelSelect, TextField

from storage.db.table import Id, Json, Raw, Table, boolean_column, enum_column, update_row

CODE_LIFE = 1800
GUESSES_EACH, GUESSES_IN_ALL = 5, 100  # wrong guesses after which a pairing code no longer works
LONGEST_NAME = 100
_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # 32 signs, none that looks like another
_SEEN_LIFE = 7 * 86400


class Access(StrEnum):
    ADMIN = "admin"
    MEMBER = "member"
    DENIED = "denied"  # not a member, even in an allowed chat


class Person(Table):
    """The name that a chat service last gave for someone."""

    id = TextField(primary_key=True)  # `channel:id`
    name = Raw()


class Grant(Table):
    """What a person, or everyone in a chat, may do."""

    subject = TextField(primary_key=True)  # a person or a chat, as `channel:id`
    role = enum_column(Access)
    granted_by = TextField()
    at = DoubleField()


class Pairing(Table):
    """A code that makes whoever sends it an admin. Using one ends them all."""

    code_digest = TextField(primary_key=True)
    expires_at = DoubleField()
    wrong_guesses = Json(default=dict)  # how many, by sender


class Seen(Table):
    """A message that has been answered."""

    id = Raw(primary_key=True)
    at = DoubleField(index=True)


class Change(Table):
    """The audit trail. One command that changes several jobs leaves a row for each, with one `act`."""

    id = Id()
    act = TextField(index=True)
    at = DoubleField(index=True)
    job_id = BigIntegerField(null=True, index=True)
    sender = TextField()
    chat = TextField(null=True)
    by_admin = boolean_column()
    verb = TextField()
    detail = Json()  # what was typed after the verb
    before = Json(null=True)  # the columns that `undo` puts back; null where there is nothing to undo


Change.add_index(Change.chat, Change.id)


def names(ids: Collection[str]) -> dict[str, str]:
    """Return the names of those of these people whose names are known."""
    return {person.id: person.name for person in Person.select().where(Person.id.in_(list(ids)))}


def name_of(person: str) -> str:
    """Return a person's name or, if that is not known, their ID."""
    return names([person]).get(person, person)


def remember_names(given: Mapping[str, str]) -> None:
    """Store people's names, by their IDs. An empty name leaves the stored one."""
    for person, name in given.items():
        if name:
            insert = Person.insert(id=person, name=" ".join(name[:LONGEST_NAME].split()))
            insert.on_conflict(conflict_target=[Person.id], preserve=[Person.name]).execute()


def role_of(sender: str, chat: str | None) -> Literal["admin", "member", "anyone"]:
    """Return what a person may do in a chat. Their own grant wins over the chat's."""
    roles = {row.subject: row.role for row in Grant.select().where(Grant.subject.in_([sender, chat or ""]))}
    if roles.get(sender) is Access.ADMIN:
        return "admin"
    return "member" if roles.get(sender, roles.get(chat or "")) is Access.MEMBER else "anyone"


def grant(subject: str, role: str, by: str, now: float) -> None:
    """Give a person or a chat one `Access`, in place of the one that they had."""
    Grant.delete().where(Grant.subject == subject).execute()
    Grant.create(subject=subject, role=role, granted_by=by, at=now)


def grants() -> list[Grant]:
    return list(Grant.select().order_by(Grant.role, Grant.at))


def admins(settings_admins: Iterable[str]) -> list[str]:
    """Return the admins: those of the settings, then those who paired or were allowed."""
    granted = (row.subject for row in grants() if row.role is Access.ADMIN)
    return list(dict.fromkeys([*settings_admins, *granted]))


def new_pairing_code(now: float, *, keep_earlier: bool = False) -> str:
    """Return a new pairing code, which normally ends the earlier ones. Only its digest is stored."""
    code = "".join(secrets.choice(_ALPHABET) for _ in range(10))
    ended = Pairing.delete().where(Pairing.expires_at <= now) if keep_earlier else Pairing.delete()
    ended.execute()
    Pairing.insert(code_digest=_digest(code), expires_at=now + CODE_LIFE).execute()
    return f"{code[:5]}-{code[5:]}"


def pair(code: str, sender: str, now: float) -> bool:
    """Make the sender an admin if the code is right. A wrong guess is counted, so commit either way."""
    usable = [each for each in Pairing.select().where(Pairing.expires_at > now) if _may_guess(each, sender)]
    if _digest(code) not in [each.code_digest for each in usable]:
        for pairing in usable:
            guesses = pairing.wrong_guesses
            update_row(pairing, wrong_guesses=guesses | {sender: guesses.get(sender, 0) + 1})
        return False
    Pairing.delete().execute()
    grant(sender, Access.ADMIN, sender, now)
    return True


def _may_guess(pairing: Pairing, sender: str) -> bool:
    guesses = pairing.wrong_guesses
    return bool(guesses.get(sender, 0) < GUESSES_EACH and sum(guesses.values()) < GUESSES_IN_ALL)


def _digest(code: str) -> str:
    return hashlib.sha256("".join(filter(str.isalnum, code)).upper().encode()).hexdigest()


def mark_seen(message: str, now: float) -> bool:
    """Mark a message as seen, and tell whether this is the first time."""
    if Seen.select().where(Seen.id == message).exists():
        return False
    Seen.insert(id=message, at=now).execute()
    return True


def record(**change: Any) -> None:
    """Add a row to the audit trail."""
    Change.insert(**change).execute()


def changes_of(job_id: int, most: int, verbs: Collection[str] | None = None) -> list[Change]:
    """Return the job's last changes, newest first: all of them, or those made with these verbs."""
    query = Change.select().where(Change.job_id == job_id).order_by(Change.id.desc()).limit(most)
    return list(query.where(Change.verb.in_(list(verbs))) if verbs else query)


def last_change(chat: str | None, since: float, job_id: int | None = None) -> Change | None:
    """Return the newest change that was made in a chat since a time, to any job or to this one."""
    query = Change.select().where(_made_in(chat) & (Change.at >= since)).order_by(Change.id.desc())
    return (query.where(Change.job_id == job_id) if job_id else query).get_or_none()


def undoable_of_act(act: str, since: float) -> list[Change]:
    """Return those of one command's changes that `undo` can take back, newest first."""
    return list(_undoable(since).where(Change.act == act))


def last_undoable_of_job(job_id: int, since: float) -> Change | None:
    return _undoable(since).where(Change.job_id == job_id).get_or_none()


def undoable_in_chat(chat: str | None, since: float) -> Iterator[Change]:
    """Yield the changes made in a chat that `undo` can take back, newest first. Each is read when wanted."""
    query = _undoable(since).where(_made_in(chat))
    change = query.get_or_none()
    while change:
        yield change
        change = query.where(Change.id < change.id).get_or_none()


def _made_in(chat: str | None) -> Expression:
    return Change.chat.is_null() if chat is None else Change.chat == chat


def _undoable(since: float) -> "ModelSelect[Change]":
    is_undoable = (Change.at >= since) & Change.before.is_null(False) & Change.job_id.is_null(False)
    return Change.select().where(is_undoable).order_by(Change.id.desc())


def mark_undone(change: Change) -> bool:
    """Record that a change has been taken back. False means that someone else was first."""
    still_undoable = (Change.id == change.id) & Change.before.is_null(False)
    return bool(Change.update(before=None).where(still_undoable).execute())


def prune(before: float, now: float) -> None:
    """Drop what is older than the history that we keep. A day's changes stay, for `undo`."""
    Seen.delete().where(Seen.at < now - _SEEN_LIFE).execute()
    Change.delete().where(Change.at < min(before, now - 86400)).execute()
