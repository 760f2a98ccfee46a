"""How webhook senders prove who they are, and how their headers name a delivery and its event.

Gitea and Forgejo send all of GitHub's headers. Svix sends those of Standard Webhooks under its own name.
"""

import base64
import hashlib
import hmac
import re
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import repeat
from urllib.parse import unquote

from aiohttp import web

from bot.runtime import Runtime
from bot.web.auth import header_bytes, matches_secret, role_of, token_of, unauthorized
from bot.web.bodies import BodyReader, off_loop_if_large
from bot.web.parsing import parse_form

FORM = "application/x-www-form-urlencoded"
STANDARD_TOLERANCE = 300  # seconds between a signed timestamp and our clock
GITEE_TOLERANCE = 3600
_GITHUB_SIGNATURE = re.compile(r"sha256=([0-9a-fA-F]{64})")
_STANDARD_SIGNATURE = re.compile(r"(?<!\S)v1,([A-Za-z0-9+/]{43}=)")
_TIMESTAMP = re.compile(r"[0-9]{1,15}")
_TOKEN_HEADERS = ("X-Gitlab-Token", "X-Gitee-Token")
_CREDENTIAL_HEADERS = ("X-Hub-Signature-256", "webhook-signature", "svix-signature", *_TOKEN_HEADERS)
_EVENT_HEADERS = ("X-GitHub-Event", "X-Gitlab-Event", "X-Gitee-Event")
# Signed IDs come first, so a replay cannot pass as new by adding another. Chained hooks share the last.
_ID_HEADERS = ("webhook-id", "svix-id", "Idempotency-Key", "X-GitHub-Delivery", "X-Gitlab-Event-UUID")


@dataclass(slots=True)
class _Signatures:
    """The HMACs that a request offers for its body. One right one is enough."""

    offered: list[bytes]
    key: bytes
    prefix: bytes = b""  # what is signed ahead of the body
    may_cover_form_field: bool = False

    def match(self, body: bytes, http: web.Request) -> bool:
        if self._match(body):
            return True
        if not self.may_cover_form_field or http.content_type != FORM:
            return False
        # Gitea signs the JSON, and not the form around it. Any other field would be unsigned.
        if not body.startswith(b"payload=") or b"&" in body:
            return False
        form = parse_form(body)
        return bool(form and self._match(form["payload"]))

    def _match(self, signed: bytes) -> bool:
        mac = _keyed_hmac(self.key).copy()
        mac.update(self.prefix)
        mac.update(signed)
        return any(map(hmac.compare_digest, self.offered, repeat(mac.digest())))


@lru_cache(256)
def _keyed_hmac(key: bytes) -> hmac.HMAC:
    """Return an HMAC of nothing yet, to be copied, which is quicker than making one."""
    return hmac.new(key, digestmod=hashlib.sha256)


class WebhookRequest:
    """One request to `/hooks/JOB`. A large body is read only when it is needed, and kept until `close`."""

    def __init__(self, request: web.Request, runtime: Runtime, bodies: BodyReader) -> None:
        self.http, self._runtime, self._bodies = request, runtime, bodies
        self._headers = request.headers
        self._held: ExitStack | None = None
        self.body = bodies.read_if_at_hand(request)
        self.lost_body = False  # reading it failed part of the way, and cannot be tried again
        self._token = token_of(request) if "Authorization" in self._headers else ""
        self.is_admin = bool(self._token) and role_of(runtime, self._token) == "admin"
        self.header_event = self._first_header(_EVENT_HEADERS)
        self.is_third_party = bool(self.header_event) or any(
            name in self._headers for name in _CREDENTIAL_HEADERS
        )

    @property
    def delivery_id(self) -> str:
        return self._first_header(_ID_HEADERS)

    @property
    def is_ping(self) -> bool:
        """True for the sender's test of the address, which should start nothing."""
        return self._headers.get("X-GitHub-Event") == "ping" or self._headers.get("X-Gitee-Ping") == "true"

    @property
    def is_from_gitlab(self) -> bool:
        return "X-Gitlab-Event" in self._headers or "X-Gitlab-Token" in self._headers

    async def read_body(self) -> bytes:
        if self.body is None:
            self._held, self.lost_body = ExitStack(), True
            self.body = await self._bodies.read(self.http, self._held)
            self.lost_body = False
        return self.body

    def close(self) -> None:
        self.body = None
        if self._held:
            self._held.close()

    async def authenticate(self, secret: str | None) -> None:
        """Refuse the request unless it proves that it knows the secret, or has the API token.

        With no secret it does the same work and gives the same refusal, so nobody learns which jobs exist.
        """
        token = self._first_header(_TOKEN_HEADERS) or self._token
        if self.is_admin or (token and matches_secret(token, secret)):
            return
        if token and self._has_gitee_signature(secret or "") and secret:
            return
        signatures = self._body_signatures(secret or "")
        if not signatures:
            raise unauthorized()
        body = self.body or await self.read_body()
        if not await off_loop_if_large(body, partial(signatures.match, body, self.http)) or not secret:
            raise unauthorized()

    def _has_gitee_signature(self, secret: str) -> bool:
        """Check Gitee's signature, which covers a time in milliseconds and the secret, but not the body."""
        stamp = self._headers.get("X-Gitee-Timestamp", "")
        if not _TIMESTAMP.fullmatch(stamp) or abs(int(stamp) / 1000 - self._runtime.now()) > GITEE_TOLERANCE:
            return False
        expected = hmac.new(secret.encode(), f"{stamp}\n{secret}".encode(), hashlib.sha256).digest()
        given = unquote(self._headers.get("X-Gitee-Token", ""))
        return matches_secret(given, base64.b64encode(expected).decode())

    def _body_signatures(self, secret: str) -> _Signatures | None:
        """Return the signatures in the headers that could be right, or None if there are none."""
        if found := _GITHUB_SIGNATURE.fullmatch(self._headers.get("X-Hub-Signature-256", "")):
            return _Signatures([bytes.fromhex(found[1])], secret.encode(), may_cover_form_field=True)
        family = "webhook" if "webhook-id" in self._headers else "svix"
        delivery_id = self._headers.get(f"{family}-id")
        stamp = self._headers.get(f"{family}-timestamp", "")
        offered = _STANDARD_SIGNATURE.findall(self._headers.get(f"{family}-signature", ""))
        if not (delivery_id and offered and _TIMESTAMP.fullmatch(stamp)):
            return None
        if abs(int(stamp) - self._runtime.now()) > STANDARD_TOLERANCE:
            return None
        key = base64.b64decode(secret.removeprefix("whsec_"))
        prefix = header_bytes(f"{delivery_id}.{stamp}.")
        return _Signatures([base64.b64decode(each) for each in offered], key, prefix)

    def _first_header(self, names: tuple[str, ...]) -> str:
        for name in names:
            if value := self._headers.get(name):
                return value
        return ""
