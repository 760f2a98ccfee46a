"""Login links and sessions: random codes, of which the database keeps only a digest."""

import secrets
from hashlib import sha256
from typing import Any, Literal

from storage import key_values

Kind = Literal["login", "session"]
LIFE = {"login": 600, "session": 7 * 86400}


def issue(kind: Kind, now: float, holder: dict[str, str]) -> str:
    for key, old in key_values.with_prefix("pass.").items():
        if old["until"] <= now:
            key_values.delete(f"pass.{key}")
    code = secrets.token_hex(20)
    key_values.put(_key(kind, code), {"until": now + LIFE[kind], "holder": holder})
    return code


def holder_of(kind: Kind, code: str, now: float) -> dict[str, Any] | None:
    found = key_values.get(_key(kind, code))
    return dict(found["holder"]) if found and now < found["until"] else None


def revoke(kind: Kind, code: str) -> None:
    key_values.delete(_key(kind, code))


def digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


def _key(kind: Kind, code: str) -> str:
    return f"pass.{kind}.{digest(code)}"
