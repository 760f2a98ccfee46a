"""Login links and sessions: random codes, of which the database keeps only a digest."""

import secrets
from hashlib import sha256
from typing import Any, Literal

from storage import facts

Kind = Literal["login", "session"]
LIFE = {"login": 600, "session": 7 * 86400}


def issue(kind: Kind, now: float, holder: dict[str, str]) -> str:
    for key, old in facts.recall_all("pass.").items():
        if old["until"] <= now:
            facts.forget(f"pass.{key}")
    code = secrets.token_hex(20)
    facts.remember(_key(kind, code), {"until": now + LIFE[kind], "holder": holder})
    return code


def holder_of(kind: Kind, code: str, now: float) -> dict[str, Any] | None:
    found = facts.recall(_key(kind, code))
    return dict(found["holder"]) if found and now < found["until"] else None


def revoke(kind: Kind, code: str) -> None:
    facts.forget(_key(kind, code))


def digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


def _key(kind: Kind, code: str) -> str:
    return f"pass.{kind}.{digest(code)}"
