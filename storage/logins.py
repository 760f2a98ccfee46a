"""The dashboard's login links and sessions. Each is a random code, of which only a digest is stored."""

import hashlib
import secrets
from enum import StrEnum

from peewee import DoubleField, TextField

from storage.db.table import Table, enum_column


class LoginKind(StrEnum):
    LINK = "login"  # opens one session
    SESSION = "session"


LIFETIME = {LoginKind.LINK: 600, LoginKind.SESSION: 7 * 86400}


class Login(Table):
    code_digest = TextField(primary_key=True)
    kind = enum_column(LoginKind)
    token_digest = TextField()  # of the API token or read token whose rights it has
    person = TextField(null=True)  # the admin who asked for the link; null if a token was used
    expires_at = DoubleField()


def issue(kind: LoginKind, token_digest: str, person: str | None, now: float) -> str:
    """Store a new link or session, and return its code. Those that have expired are deleted."""
    Login.delete().where(Login.expires_at <= now).execute()
    code = secrets.token_hex(20)
    Login.insert(
        code_digest=digest(code),
        kind=kind,
        token_digest=token_digest,
        person=person,
        expires_at=now + LIFETIME[kind],
    ).execute()
    return code


def find(kind: LoginKind, code: str, now: float) -> Login | None:
    """Return the link or session with this code, unless it has expired."""
    login = Login.fetch(digest(code))
    if login and login.kind is kind and now < login.expires_at:
        return login
    return None


def revoke(login_code: str) -> None:
    Login.delete().where(Login.code_digest == digest(login_code)).execute()


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
