"""Who may command, what they sent, and what they changed."""

import hashlib
import os
from collections.abc import Iterable
from typing import Any, Literal

from peewee import BigIntegerField, DoubleField, TextField

from storage import key_values
from storage.db.table import Id, Json, Raw, Table, boolean_column

CODE_LIFE = 1800
GUESSES_EACH, GUESSES_IN_ALL = 5, 100  # wrong ones that a code puts up with
_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # 32 signs, none that looks like another
_SEEN_LIFE = 7 * 86400


class Grant(Table):
    subject = TextField(primary_key=True)  # a person or a chat, as `channel:id`
    role = TextField()  # admin, member, or denied: not a member even in an allowed chat
    granted_by = TextField()
    at = DoubleField()


class Seen(Table):
    """A message that has been answered."""

    id = Raw(primary_key=True)
    at = DoubleField(index=True)


class Change(Table):
    """The audit trail. One command that changes several jobs leaves a row for each, with one `act`."""

    id = Id()
    act = TextField()
    at = DoubleField(index=True)
    job_id = BigIntegerField(null=True, index=True)
    sender = TextField()
    chat = TextField(null=True)
    by_admin = boolean_column()
    verb = TextField()
    detail = Json()  # what was typed after the verb
    before = Json(null=True)  # the columns that `undo` puts back; null where there is nothing to undo


def role_of(sender: str, chat: str | None) -> Literal["admin", "member", "anyone"]:
    """A person's own grant wins over their chat's."""
    roles = {row.subject: row.role for row in Grant.select().where(Grant.subject.in_([sender, chat or ""]))}
    if roles.get(sender) == "admin":
        return "admin"
    return "member" if roles.get(sender, roles.get(chat or "")) == "member" else "anyone"


def grant(subject: str, role: str, by: str, now: float) -> None:
    Grant.delete().where(Grant.subject == subject).execute()
    Grant.create(subject=subject, role=role, granted_by=by, at=now)


def grants() -> list[Grant]:
    return list(Grant.select().order_by(Grant.role, Grant.at))


def admins(settings_admins: Iterable[str]) -> list[str]:
    """Those of the settings, then those who paired."""
    paired = (row.subject for row in grants() if row.role == "admin")
    return list(dict.fromkeys([*settings_admins, *paired]))


def new_pairing_code(now: float) -> str:
    """Call it in a transaction. It ends any earlier code, and only its digest is kept."""
    code = "".join(_ALPHABET[byte % 32] for byte in os.urandom(10))
    key_values.put("pairing", {"digest": _digest(code), "until": now + CODE_LIFE, "misses": {}})
    return f"{code[:5]}-{code[5:]}"


def pair(code: str, sender: str, now: float) -> bool:
    """Make the sender an admin if the code is right. A wrong guess is counted, so commit either way."""
    pairing = key_values.get("pairing")
    if not pairing or pairing["until"] <= now:
        return False
    misses = pairing["misses"]
    if misses.get(sender, 0) >= GUESSES_EACH or sum(misses.values()) >= GUESSES_IN_ALL:
        return False
    if _digest(code) != pairing["digest"]:
        key_values.put("pairing", pairing | {"misses": misses | {sender: misses.get(sender, 0) + 1}})
        return False
    key_values.delete("pairing")
    grant(sender, "admin", sender, now)
    return True


def _digest(code: str) -> str:
    return hashlib.sha256("".join(filter(str.isalnum, code)).upper().encode()).hexdigest()


def is_new(message: str, now: float) -> bool:
    """True only the first time that it is asked about a message."""
    if Seen.select().where(Seen.id == message).exists():
        return False
    Seen.insert(id=message, at=now).execute()
    return True


def record(**change: Any) -> None:
    Change.insert(**change).execute()


def changes_of(job_id: int, most: int) -> list[Change]:
    """Newest first."""
    return list(Change.select().where(Change.job_id == job_id).order_by(Change.id.desc()).limit(most))


def undoable(since: float) -> list[Change]:
    """Newest first."""
    query = Change.select().where((Change.at >= since) & Change.before.is_null(False))
    return list(query.order_by(Change.id.desc()))


def prune(before: float, now: float) -> None:
    """Drop what is older than the history that we keep. A day's changes stay, for `undo`."""
    Seen.delete().where(Seen.at < now - _SEEN_LIFE).execute()
    Change.delete().where(Change.at < min(before, now - 86400)).execute()
