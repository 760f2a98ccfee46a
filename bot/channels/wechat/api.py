"""The HTTP calls of iLink, as Tencent's own plugin (`@tencent-weixin/openclaw-weixin`) makes them."""

import base64
import secrets
from collections.abc import Mapping
from importlib.metadata import version
from typing import TypeVar

import aiohttp
import msgspec

from bot.channels.base import Json, Undelivered
from bot.channels.link import unreachable
from bot.settings import Settings
from scheduler.reasons import make_reason

Id = int | str | None  # a 64-bit number, which comes in either form
TIMEOUT = 15
STALE_TOKEN = -14
STALE = make_reason("wechat.stale")
_BOT_MESSAGE, _FINISHED = 2, 2


class Answer(msgspec.Struct):
    """What every call returns. A failure comes as HTTP 200 too, with its code in either field."""

    ret: int | None = None
    errcode: int | None = None


class _Sent(Answer):
    message_id: Id = None


A = TypeVar("A", bound=Answer)


class Refused(Undelivered):
    """WeChat answered with an error code. Trying again can lengthen its penalty, so the remedy is `hold`."""

    def __init__(self, code: int) -> None:
        self.is_stale = code == STALE_TOKEN
        why = STALE if self.is_stale else make_reason("wechat.refused", number=code)
        super().__init__(why, "hold")


class NotTaken(Undelivered):
    """The request did not get as far as WeChat's own server, so it has used up nothing."""


class TimedOut(Undelivered):
    """The request was made, and no answer came in time."""


class Client:
    """Makes calls to one base URL, as the bot that has this token. The calls of a login have none."""

    def __init__(self, settings: Settings, url: str, token: str = "") -> None:
        self.url, self._token, self._follows = url, token, settings.wechat_version
        ours = version("cronbeat")
        self._base_info = {
            "channel_version": f"{self._follows}/cronbeat-{ours}",
            "bot_agent": f"cronbeat/{ours}",
        }
        self._http: aiohttp.ClientSession | None = None

    @classmethod
    def of_bot(cls, settings: Settings) -> "Client":
        return cls(settings, settings.wechat_api_url or settings.wechat_scan_url, settings.wechat_token)

    @property
    def http(self) -> aiohttp.ClientSession:
        """The connection pool. It holds no credentials, so uploads to other hosts can share it."""
        self._http = self._http or aiohttp.ClientSession(trust_env=True)
        return self._http

    async def close(self) -> None:
        if http := self._http:
            self._http = None
            await http.close()

    async def call(
        self,
        path: str,
        shape: type[A],
        body: Json | None = None,
        *,
        query: Mapping[str, str] | None = None,
        seconds: float = TIMEOUT,
    ) -> A:
        """POST the body or, with none, GET the path. Return the answer, or raise Undelivered."""
        if body is not None and self._token:
            body = body | {"base_info": self._base_info}
        try:
            async with self.http.request(
                "GET" if body is None else "POST",
                f"{self.url}/ilink/bot/{path}",
                params=query,
                json=body,
                headers=self._headers(is_post=body is not None),
                timeout=aiohttp.ClientTimeout(seconds, connect=min(seconds, TIMEOUT) / 2),
            ) as response:
                if response.status != 200:
                    raise NotTaken(make_reason("wechat.odd_answer", status=response.status))
                answer = msgspec.json.decode(await response.read(), type=shape)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise NotTaken(unreachable(error)) from None
        except TimeoutError as error:
            raise TimedOut(unreachable(error)) from None
        except aiohttp.ClientError as error:
            raise Undelivered(unreachable(error)) from None
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise Undelivered(make_reason("wechat.odd_answer", status=response.status)) from None
        if STALE_TOKEN in (answer.ret, answer.errcode):
            raise Refused(STALE_TOKEN)
        if code := answer.ret or answer.errcode:
            raise Refused(code)
        return answer

    async def send(self, user: str, context_token: str, item: Json, client_id: str) -> str:
        """Send one message, and return its ID. An answer without one means that it was probably dropped."""
        message = {
            "from_user_id": "",
            "to_user_id": user,
            "client_id": client_id,
            "message_type": _BOT_MESSAGE,
            "message_state": _FINISHED,
            "context_token": context_token,
            "item_list": [item],
        }
        sent = await self.call("sendmessage", _Sent, {"msg": message})
        if not (receipt := id_text(sent.message_id)):
            raise Undelivered(make_reason("wechat.unconfirmed"), "hold")
        return receipt

    def _headers(self, *, is_post: bool) -> dict[str, str]:
        major, minor, patch = map(int, self._follows.split("."))
        headers = {"iLink-App-Id": "bot", "iLink-App-ClientVersion": str(major << 16 | minor << 8 | patch)}
        if is_post:
            headers["AuthorizationType"] = "ilink_bot_token"
            headers["X-WECHAT-UIN"] = base64.b64encode(str(secrets.randbits(32)).encode()).decode()
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        return headers


def id_text(value: Id) -> str:
    """Return an ID as text. It is empty if there is none, which WeChat may also write as 0."""
    text = str(value or "").strip()
    return "" if text == "0" else text
