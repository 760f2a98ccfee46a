"""Feishu's HTTP API: the token, and what to do about each error code.

This is aiohttp rather than lark-oapi because commands that only send (`run --wait`, `doctor`) and HTTP
events, which must be answered in 3 s, cannot afford the 3 s that importing the SDK takes.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from typing import Any

import aiohttp

from bot.channels.base import Json, Remedy, Undelivered
from bot.channels.link import unreachable
from bot.channels.uploads import time_allowed
from bot.reply import File, cut
from bot.settings import Settings
from scheduler.reasons import make_reason

DOMAINS = {"feishu": "https://open.feishu.cn", "lark": "https://open.larksuite.com"}
TIMEOUT = 10
RENEW_EARLY = 300
BAD_TOKEN = (99991663, 99991665)
BAD_CREDENTIALS = (10003, 10005, 10014, 10015, 20002)
BAD_CARD, NO_CARDS = 230099, 230054
MISSING_SCOPE = 99991672
OPEN_ID_REFUSED = 230101  # some tenants take a message only by its chat's ID
UNKNOWN_UPLOAD = (230017, 230055)  # a message names a key that is not ours, or of another kind
BAD_FILE = (234001, 234006, 234010, 234011, 234039)  # its name, size, format or number of pixels
WRONG_DOMAIN = 1000040351  # the handshake's answer to a Lark app at Feishu, or the reverse
# The message that we reply to was recalled, deleted, hidden or set to delete itself, or its topic is gone.
ORIGINAL_GONE = (230011, 230019, 230050, 230110, 230111, 231003)
ERRORS: tuple[tuple[str, Remedy, tuple[int, ...]], ...] = (
    ("channel.too_fast", "retry", (99991400, 230020, 11232, 11233, 11247)),
    ("channel.busy", "retry", (230049, 1500, 2200, 10012, 10013, 232096, *BAD_TOKEN)),
    ("channel.content", "shorten", (230025, BAD_CARD, 230022, 230028)),
    ("channel.file_refused", "give_up", (*BAD_FILE, *UNKNOWN_UPLOAD)),
    ("channel.feishu_quota", "give_up", (99991403,)),
    ("channel.feishu_not_in_chat", "give_up", (230002, 232009)),
    ("channel.feishu_person", "give_up", (230013, 230029, 230053)),
    ("channel.feishu_muted", "give_up", (230018, 230035)),
    ("channel.feishu_no_bot", "give_up", (230006, 11205, 234007)),
    ("channel.feishu_scope", "give_up", (MISSING_SCOPE,)),
    ("channel.feishu_scope_or_external", "give_up", (230027,)),
    ("channel.feishu_open_id", "give_up", (OPEN_ID_REFUSED,)),
    ("channel.feishu_ip", "give_up", (99991401,)),
    ("channel.feishu_buzz", "give_up", (230023, 230024, 230052)),
)


class FeishuError(Undelivered):
    """Feishu answered with an error. The code decides, whatever the HTTP status: a rate limit may be 400."""

    def __init__(self, code: int, response: aiohttp.ClientResponse, detail: str) -> None:
        text, remedy = _classify(code, response.status)
        reset = response.headers.get("x-ogw-ratelimit-reset", "")
        why = make_reason(text, number=code, detail=cut(detail, 200))
        super().__init__(why, remedy, float(reset) if reset.isdecimal() else None)
        self.code = code


def other_domain(domain: str) -> str | None:
    """Return Lark's base URL for Feishu's and the reverse, or None for a private deployment's."""
    return {DOMAINS["feishu"]: DOMAINS["lark"], DOMAINS["lark"]: DOMAINS["feishu"]}.get(domain)


class Api:
    """An HTTP client that holds the app's token. It calls `count` for each call that spends quota."""

    def __init__(self, settings: Settings, count: Callable[[], None]) -> None:
        self.domain = DOMAINS.get(settings.feishu_domain.lower(), settings.feishu_domain.rstrip("/"))
        self._credentials = {"app_id": settings.feishu_app_id, "app_secret": settings.feishu_app_secret}
        self._count = count
        self._session: aiohttp.ClientSession | None = None
        self._token, self._renew_at = "", 0.0
        self._token_lock = asyncio.Lock()

    def use_domain(self, domain: str) -> None:
        """Send later calls to another base URL, with a token from there."""
        self.domain, self._renew_at = domain, 0.0

    async def call(self, method: str, path: str, body: Any = None) -> Json:
        """Make one call and return its answer, or raise Undelivered. A rejected token is replaced once.

        Only calls that succeed count against the monthly quota, and token requests never do.
        """
        return await self._with_token(lambda token: self._request(method, path, body, token))

    async def upload(self, path: str, fields: dict[str, str], file_field: str, file: File) -> Json:
        """Post a file as a form, in pieces straight from the disk. Otherwise it is like `call`."""

        async def post(token: str) -> Json:
            with await asyncio.to_thread(open, file.path, "rb") as content:
                form = aiohttp.FormData(fields)
                form.add_field(
                    file_field, content, filename=file.name, content_type="application/octet-stream"
                )
                return await self._request("POST", path, form, token, time_allowed(file.size))

        return await self._with_token(post)

    async def _with_token(self, request: Callable[[str], Awaitable[Json]]) -> Json:
        """Make a request with the token, again with a fresh one if that is rejected, and count the call."""
        try:
            answer = await request(await self.token())
        except FeishuError as error:
            if error.code not in BAD_TOKEN:
                raise
            answer = await request(await self.token(fresh=True))
        self._count()
        return answer

    async def token(self, *, fresh: bool = False) -> str:
        """Return the tenant token, and fetch one if it is about to expire or `fresh` is set."""
        async with self._token_lock:
            if fresh or time.time() >= self._renew_at:  # the wall clock, which runs on during a suspend
                try:
                    answer = await self._request(
                        "POST", "auth/v3/tenant_access_token/internal", self._credentials
                    )
                except FeishuError as error:
                    raise _token_failure(error) from None
                self._token = answer["tenant_access_token"]
                self._renew_at = time.time() + answer["expire"] - RENEW_EARLY
            return self._token

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    async def _request(self, method: str, path: str, body: Any, token: str = "", seconds: float = 0) -> Json:
        if not self._session:
            self._session = aiohttp.ClientSession(trust_env=True)
        headers, data = {}, body
        if not isinstance(body, aiohttp.FormData):
            headers["Content-Type"] = "application/json; charset=utf-8"
            data = None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace")
        if token:
            headers["Authorization"] = f"Bearer {token}"
        url, timeout = f"{self.domain}/open-apis/{path}", aiohttp.ClientTimeout(seconds or TIMEOUT)
        try:
            async with self._session.request(
                method, url, data=data, headers=headers, timeout=timeout
            ) as response:
                raw = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Undelivered(unreachable(error)) from None
        try:
            answer: Json = json.loads(raw)
            code = answer["code"]
        except (ValueError, KeyError, TypeError):  # a gateway's or a proxy's page
            raise Undelivered(make_reason("channel.not_the_api", status=response.status)) from None
        if code:
            raise FeishuError(code, response, str(answer.get("msg", "")))
        return answer


def _classify(code: int, status: int) -> tuple[str, Remedy]:
    """Return the locale code and the remedy for an error. The HTTP status decides for an unknown one."""
    for text, remedy, codes in ERRORS:
        if code in codes:
            return text, remedy
    if status >= 500 or status == 429:
        return "channel.busy", "retry"
    return "channel.rejected", "give_up"


def _token_failure(error: FeishuError) -> Undelivered:
    """Decide what a refused token request means. An unknown code is no reason to give an alert up."""
    if error.code in BAD_CREDENTIALS:
        return Undelivered(make_reason("channel.feishu_credentials", number=error.code), "give_up")
    if error.why["code"] == "channel.rejected":
        return Undelivered(error.why, "retry")
    return Undelivered(error.why, error.remedy, error.retry_after)
