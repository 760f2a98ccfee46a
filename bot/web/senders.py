"""How webhook senders prove themselves, and how they name a delivery and its event."""

import asyncio
import base64
import hmac
import re
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from aiohttp import web

from bot.runtime import Runtime
from bot.web.auth import header_bytes, matches_secret, role_of, token_of, unauthorized
from bot.web.bodies import chunks, read_body

TOLERANCE = 300  # seconds between a Standard Webhooks timestamp and our clock
LARGE = 1 << 16  # bytes past which a body is hashed and parsed off the event loop
_GITHUB = re.compile(r"sha256=([0-9a-fA-F]{64})")
_STANDARD = re.compile(r"(?<!\S)v1,([A-Za-z0-9+/]{43}=)")
# The first is signed, so a replay cannot pass as new by adding another. The last is shared by chained hooks.
_DELIVERY = ("webhook-id", "Idempotency-Key", "X-GitHub-Delivery", "X-Gitlab-Event-UUID")


@dataclass(slots=True)
class Delivery:
    """One request to a hook. Gitea and Forgejo also send all of GitHub's headers."""

    request: web.Request
    runtime: Runtime
    body: bytes | None = field(default=None, repr=False)
    admin: bool = False  # it came with the API token
    third_party: bool = False  # its headers say so

    async def authenticate(self, secret: str | None) -> None:
        """Raises the same refusal whether the secret is wrong or there is none."""
        headers, token = self.request.headers, token_of(self.request)
        marks = ("X-Hub-Signature-256", "webhook-signature", "X-Gitlab-Token")
        self.third_party = any(name in headers for name in marks) or bool(self.event())
        self.admin = bool(token) and role_of(self.runtime, token) == "admin"
        if self.admin or (
            (token := headers.get("X-Gitlab-Token") or token) and matches_secret(token, secret)
        ):
            return
        prefix, signatures, key = self._signed(secret or "")
        limit = self.runtime.settings.hook_body
        if not signatures:
            raise unauthorized()
        if not secret:  # take as long over the body as a real job would, and keep none of it
            async for _ in chunks(self.request, limit):
                pass
            raise unauthorized()
        signed = prefix + await self.read()
        if len(signed) > LARGE:
            expected = await asyncio.to_thread(hmac.digest, key, signed, "sha256")
        else:
            expected = hmac.new(key, signed, sha256).digest()  # unlike `digest`, it keeps the interpreter
        if not any(hmac.compare_digest(each, expected) for each in signatures):
            raise unauthorized()

    async def read(self) -> bytes:
        if self.body is None:
            self.body = await read_body(self.request, self.runtime.settings.hook_body)
        return self.body

    def _signed(self, secret: str) -> tuple[bytes, list[bytes], bytes]:
        """What is signed ahead of the body, the signatures that could be right, and the key."""
        headers = self.request.headers
        if found := _GITHUB.fullmatch(headers.get("X-Hub-Signature-256", "")):
            return b"", [bytes.fromhex(found[1])], secret.encode()
        name, stamp = headers.get("webhook-id"), headers.get("webhook-timestamp", "")
        if name and re.fullmatch(r"[0-9]{1,12}", stamp) and abs(int(stamp) - self.runtime.now()) <= TOLERANCE:
            signatures = map(base64.b64decode, _STANDARD.findall(headers.get("webhook-signature", "")))
            return (
                header_bytes(f"{name}.{stamp}."),
                list(signatures),
                base64.b64decode(secret.removeprefix("whsec_")),
            )
        return b"", [], b""

    def event(self, fields: Any = None) -> str:
        """In lower case, with GitLab's `Merge Request Hook` as `merge_request`."""
        headers = self.request.headers
        name = headers.get("X-GitHub-Event") or headers.get("X-Gitlab-Event")
        if not name and isinstance(fields, dict):
            name = str(fields.get("type") or fields.get("event") or fields.get("status") or "")
        return event_name(name) if name else ""

    def key(self, fields: Any = None) -> str | None:
        """The same for every copy of one delivery. Hashed, because a sender's text can be anything."""
        name = next(filter(None, map(self.request.headers.get, _DELIVERY)), None) or _alerts(fields)
        return f"hook:{sha256(header_bytes(name)).hexdigest()[:32]}" if name else None


def event_name(text: str) -> str:
    return text.lower().removesuffix(" hook").replace(" ", "_")


def _alerts(fields: Any) -> str | None:
    """Alertmanager and Grafana send no delivery ID, and repeat a notification while its alerts fire."""
    try:
        states = sorted(ascii((a["fingerprint"], a["startsAt"], a["status"])) for a in fields["alerts"])
    except (KeyError, TypeError):
        return None
    return "".join(states)
