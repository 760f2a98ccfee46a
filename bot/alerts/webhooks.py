"""Sends to the group webhooks of Feishu, WeCom and DingTalk, and to any URL that takes JSON."""

import hmac
import json
import re
from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from bot.channels.base import Undelivered
from bot.reply import Reply
from scheduler.reasons import make_reason

TIMEOUT = 10
_SECRET = re.compile(r"(?:(?<=[?&])|#)secret=([^&#]*)&?")
Json = dict[str, Any]
Remedy = Literal["retry", "shorten", "give_up"]


class Answer(NamedTuple):
    status: int
    body: bytes
    retry_after: float | None

    def field(self, *names: str) -> Any:
        with suppress(ValueError, TypeError, RecursionError):
            found = json.loads(self.body)
            return next((found[name] for name in names if name in found), None)
        return None


def _feishu(url: str, secret: str, reply: Reply, now: float) -> tuple[str, Json]:
    from bot.channels.feishu.cards import draw

    body: Json = {"msg_type": "interactive", "card": draw(reply, buttons=False)}
    if secret:
        body |= {"timestamp": str(int(now)), "sign": _signature(f"{int(now)}\n{secret}", "")}
    return url, body


def _wecom(url: str, secret: str, reply: Reply, now: float) -> tuple[str, Json]:
    from bot.channels.wecom.drawing import markdown

    return url, {"msgtype": "markdown", "markdown": {"content": markdown(reply, limit=4096)}}


def _dingtalk(url: str, secret: str, reply: Reply, now: float) -> tuple[str, Json]:
    """As plain text, which mentions only those whom the request lists."""
    if secret:
        stamp = int(now * 1000)
        signature = _signature(secret, f"{stamp}\n{secret}")
        url += f"&timestamp={stamp}&sign={quote(signature, safe='')}"
    return url, {"msgtype": "text", "text": {"content": plain(reply, 4000).text}}


def _signature(key: str, text: str) -> str:
    return b64encode(hmac.digest(key.encode(), text.encode(), "sha256")).decode()


class Robot(NamedTuple):
    path: str
    request: Callable[[str, str, Reply, float], tuple[str, Json]]
    gap: float  # seconds from one message to the next, which keeps within its limit for a minute
    errors: Mapping[str, tuple[int, ...]]  # any other code is retried


ROBOTS = {
    "feishu": Robot(
        r"/open-apis/bot/v2/hook/[^/]+/?$",
        _feishu,
        0.65,
        {"alert.bad_key": (19001,), "alert.security": (19021, 19022, 19024), "alert.content": (9499, 11246)},
    ),
    "wecom": Robot(
        r"/cgi-bin/webhook/send/?$",
        _wecom,
        3.1,
        {"alert.bad_key": (93000,), "alert.content": (40058,), "alert.too_fast": (45009,)},
    ),
    "dingtalk": Robot(
        r"/robot/send/?$",
        _dingtalk,
        3.1,
        {
            "alert.bad_key": (300001, 300005, 400101, 400102),
            "alert.security": (310000,),
            "alert.content": (460101, 430101, 430102, 430103, 430104),
            "alert.too_fast": (130101, 410100),
        },
    ),
}
_REMEDIES: dict[str, Remedy] = {
    "alert.bad_key": "give_up",
    "alert.security": "give_up",
    "alert.content": "shorten",
}


def robot_of(url: str) -> str | None:
    """By the path alone, so that a private deployment or a relay is known too."""
    return next((name for name, robot in ROBOTS.items() if re.search(robot.path, urlsplit(url).path)), None)


def plain(reply: Reply, limit: int) -> Reply:
    """Cut to a number of bytes, for a target that takes plain text."""
    from bot.channels.sending import fit

    return fit(reply, lambda shorter: len(shorter.text.encode()), limit)


async def to_robot(robot: Robot, url: str, reply: Reply, now: float) -> None:
    """They refuse with HTTP 200, so only the code 0 means delivered."""
    found = _SECRET.search(url)
    bare = _SECRET.sub("", url).rstrip("?&")
    answer = await request("POST", *robot.request(bare, unquote(found[1]) if found else "", reply, now))
    number = answer.field("errcode", "code", "StatusCode")
    if not isinstance(number, int) or (number == 0 and answer.status >= 300):
        raise refusal(answer) if answer.status >= 300 else Undelivered(make_reason("alert.not_the_robot"))
    if number:
        code = next((code for code, numbers in robot.errors.items() if number in numbers), "alert.refused")
        if re.search("too many|frequen", str(answer.field("msg")), re.IGNORECASE):  # Feishu's 9499 is both
            code = "alert.refused"
        wait = 60 if code == "alert.too_fast" else answer.retry_after
        raise Undelivered(make_reason(code, number=number), _REMEDIES.get(code, "retry"), wait)


async def to_machine(url: str, alert: Json) -> None:
    answer = await request("POST", url, alert)
    if answer.status >= 300:
        raise refusal(answer)
    if isinstance(number := answer.field("errcode"), int) and number:  # a relay to one of the robots
        raise Undelivered(make_reason("alert.refused", number=number))


def refusal(answer: Answer) -> Undelivered:
    status = answer.status
    if status in (400, 413, 422):
        return Undelivered(make_reason("alert.content", number=status), "shorten")
    if status in (408, 409, 423, 425, 429) or not 300 <= status < 500:
        return Undelivered(make_reason("alert.status", status=status), "retry", answer.retry_after)
    return Undelivered(
        make_reason("alert.moved" if status < 400 else "alert.denied", status=status), "give_up"
    )


async def request(method: str, url: str, body: Json | None = None, *, follow: bool = False) -> Answer:
    """Does not `follow` a redirect unasked: that turns a POST into a GET, which would pass for delivered."""
    import aiohttp

    data = None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace")
    headers = {"User-Agent": "cronbeat"} | ({"Content-Type": "application/json"} if data else {})
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT), trust_env=True) as session,
            session.request(method, url, data=data, headers=headers, allow_redirects=follow) as response,
        ):
            read = b""
            while len(read) < 65536 and (more := await response.content.read(65536)):
                read += more
    except (aiohttp.ClientError, OSError) as error:  # only its kind is told, because its text holds the URL
        if isinstance(error, aiohttp.InvalidURL):
            raise Undelivered(make_reason("alert.bad_url"), "give_up") from None
        raise Undelivered(make_reason("channel.unreachable", error=type(error).__name__)) from None
    except ValueError:
        raise Undelivered(make_reason("alert.bad_url"), "give_up") from None
    wait = response.headers.get("Retry-After", "")
    return Answer(response.status, read, min(float(wait), 3600) if wait.isdecimal() else None)
