"""Feishu's HTTP API: the token, and what to do about each error code.

This is aiohttp rather than lark-oapi because commands that only send (`run --wait`, `doctor`) and HTTP
events, which must be answered in 3 s, cannot afford the 3 s that importing the SDK takes.
"""

import asyncio
import json
import time
from collections.abc import Callable
from typing import Any, Literal

import aiohttp

from bot.channels.base import Undelivered
from bot.channels.link import unreachable
from bot.reply import cut
from bot.settings import Settings
from scheduler.reasons import make_reason

DOMAINS = {"feishu": "https://open.feishu.cn", "lark": "https://open.larksuite.com"}
TIMEOUT = 10
RENEW_EARLY = 300
BAD_TOKEN = (99991663, 99991665)
ORIGINAL_GONE = (230011, 230019)  # the message that we reply to was recalled, or its topic deleted
ERRORS: tuple[tuple[str, Literal["retry", "shorten", "give_up"], tuple[int, ...]], ...] = (
    ("channel.too_fast", "retry", (99991400, 230020, 11232, 11233, 11247)),
    ("channel.busy", "retry", (230049, 1500, 2200, *BAD_TOKEN)),
    ("channel.content", "shorten", (230025, 230099, 230022, 230028)),
    ("channel.feishu_quota", "give_up", (99991403,)),
    ("channel.feishu_not_in_chat", "give_up", (230002, 232009)),
    ("channel.feishu_person", "give_up", (230013, 230029, 230053)),
    ("channel.feishu_muted", "give_up", (230018, 230035)),
    ("channel.feishu_no_bot", "give_up", (230006,)),
    ("channel.feishu_scope", "give_up", (230027, 99991672)),
    ("channel.feishu_ip", "give_up", (99991401,)),
    ("channel.feishu_buzz", "give_up", (230023, 230024, 230052)),
)


class Rejected(Undelivered):
    """Feishu answered with an error. The code decides, whatever the HTTP status: a rate limit may be 400."""

    def __init__(self, code: int, response: aiohttp.ClientResponse, detail: str) -> None:
        passing = response.status >= 500 or response.status == 429
        text, remedy = next(
            ((text, remedy) for text, remedy, codes in ERRORS if code in codes),
            ("channel.busy", "retry") if passing else ("channel.rejected", "give_up"),
        )
        reset = response.headers.get("x-ogw-ratelimit-reset", "")
        why = make_reason(text, number=code, detail=cut(detail, 200))
        super().__init__(why, remedy, float(reset) if reset.isdecimal() else None)
        self.code = code


class Api:
    def __init__(self, settings: Settings, count: Callable[[], None]) -> None:
        self.domain = DOMAINS.get(settings.feishu_domain.lower(), settings.feishu_domain.rstrip("/"))
        self._credentials = {"app_id": settings.feishu_app_id, "app_secret": settings.feishu_app_secret}
        self._count = count
        self._session: aiohttp.ClientSession | None = None
        self._token, self._renew_at = "", 0.0
        self._token_lock = asyncio.Lock()

    async def call(self, method: str, path: str, body: Any = None) -> dict[str, Any]:
        """Only calls that succeed count against the monthly quota, and token requests never do."""
        try:
            answer = await self._request(method, path, body, await self.token())
        except Rejected as error:
            if error.code not in BAD_TOKEN:
                raise
            answer = await self._request(method, path, body, await self.token(fresh=True))
        self._count()
        return answer

    async def token(self, *, fresh: bool = False) -> str:
        async with self._token_lock:
            if fresh or time.time() >= self._renew_at:  # the wall clock, which runs on during a suspend
                try:
                    answer = await self._request(
                        "POST", "auth/v3/tenant_access_token/internal", self._credentials
                    )
                except Rejected as error:
                    if error.why["code"] != "channel.rejected":
                        raise
                    why = make_reason("channel.feishu_credentials", number=error.code)
                    raise Undelivered(why, "give_up") from None
                self._token = answer["tenant_access_token"]
                self._renew_at = time.time() + answer["expire"] - RENEW_EARLY
            return self._token

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    async def _request(self, method: str, path: str, body: Any, token: str = "") -> dict[str, Any]:
        if not self._session:
            self._session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT), trust_env=True)
        headers = {"Content-Type": "application/json; charset=utf-8"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        data = None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace")
        url = f"{self.domain}/open-apis/{path}"
        try:
            async with self._session.request(method, url, data=data, headers=headers) as response:
                raw = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Undelivered(unreachable(error)) from None
        try:
            answer: dict[str, Any] = json.loads(raw)
            code = answer["code"]
        except (ValueError, KeyError, TypeError):  # a gateway's or a proxy's page
            raise Undelivered(make_reason("channel.not_the_api", status=response.status)) from None
        if code:
            raise Rejected(code, response, str(answer.get("msg", "")))
        return answer
