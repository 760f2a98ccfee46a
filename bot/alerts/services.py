"""The services whose webhooks cronbeat calls itself: the request that each takes, and its error codes.

They refuse with a code in the body, often under HTTP 200, which Apprise would take for success or misread.
"""

import hmac
import re
from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from bot.channels.base import Json
from bot.reply import Reply

KEYWORD = "cronbeat"  # in the title of every message to a group robot, which may demand a keyword
BACKOFF = (2, 5, 15, 30, 60, 120, 300)  # seconds before each next try; the last repeats
SERVERCHAN_URL = "https://sctapi.ftqq.com/{key}.send"
PUSHPLUS_URL = "https://www.pushplus.plus/send"
_SECRET = re.compile(r"(?:(?<=[?&])|#)secret=([^&#]*)&?")


class Fault(StrEnum):
    """What a service's error code means. The values are the codes of the texts that say so."""

    BAD_KEY = "alert.bad_key"
    BAD_TOKEN = "alert.bad_token"
    SECURITY = "alert.security"
    BARRED = "alert.barred"
    UNVERIFIED = "alert.unverified"
    DAY_LIMIT = "alert.day_limit"
    SERVERCHAN_LIMIT = "alert.serverchan_limit"
    CONTENT = "alert.content"
    TOO_FAST = "alert.too_fast"
    OTHER = "alert.refused"


@dataclass(frozen=True)
class PushService:
    build_request: Callable[[str, Reply, float], tuple[str, Json]]  # from the written URL, to URL and body
    faults: Mapping[Fault, tuple[int, ...]]  # any other code is retried
    gap: float  # seconds from one message to the next, which keeps within its limit for a minute
    success: int = 0
    penalty: float = 60  # seconds for which it stays shut once its rate limit was passed
    backoff: tuple[float, ...] = BACKOFF


def as_plain_text(reply: Reply, limit: int) -> Reply:
    """Shorten a reply to a number of bytes, for a target that takes plain text."""
    from bot.channels.sending import fit  # it loads asyncio, which the verbs do without

    return fit(reply, lambda shorter: len(shorter.text.encode()), limit)


def _feishu(written: str, reply: Reply, now: float) -> tuple[str, Json]:
    from bot.channels.feishu.cards import draw  # loaded only where Feishu is used

    url, secret = _split_secret(written)
    body: Json = {"msg_type": "interactive", "card": draw(_with_keyword(reply), buttons=False)}
    if secret:
        body |= {"timestamp": str(int(now)), "sign": _signature(f"{int(now)}\n{secret}", "")}
    return url, body


def _wecom(written: str, reply: Reply, now: float) -> tuple[str, Json]:
    from bot.channels.wecom.drawing import markdown  # loaded only where WeCom is used

    content = markdown(_with_keyword(reply), limit=4096)
    return _split_secret(written)[0], {"msgtype": "markdown", "markdown": {"content": content}}


def _dingtalk(written: str, reply: Reply, now: float) -> tuple[str, Json]:
    """Send plain text, in which nothing mentions anyone."""
    url, secret = _split_secret(written)
    if secret:
        stamp = int(now * 1000)
        signature = _signature(secret, f"{stamp}\n{secret}")
        url += f"&timestamp={stamp}&sign={quote(signature, safe='')}"
    return url, {"msgtype": "text", "text": {"content": as_plain_text(_with_keyword(reply), 4000).text}}


def _serverchan(written: str, reply: Reply, now: float) -> tuple[str, Json]:
    """Return the URL and the body of a request to ServerChan.

    Its title holds 32 characters and its body is Markdown, so the body has the whole text, escaped.
    """
    lines = as_plain_text(reply, 3000).text.splitlines()
    title = lines[0] if len(lines[0]) <= 32 else lines[0][:31] + "…"
    escaped = (re.sub(r"[\\`*_\[\]<>#|~]", r"\\\g<0>", line) for line in lines)
    return SERVERCHAN_URL.format(key=urlsplit(written).netloc), {"title": title, "desp": "\n\n".join(escaped)}


def _pushplus(written: str, reply: Reply, now: float) -> tuple[str, Json]:
    title, _, content = as_plain_text(reply, 3000).text.partition("\n")
    parts = urlsplit(written)
    body = {"token": parts.netloc, "title": title[:100], "content": content or title, "template": "txt"}
    return PUSHPLUS_URL, body | dict(parse_qsl(parts.query))


def _with_keyword(reply: Reply) -> Reply:
    return reply if KEYWORD in reply.title else replace(reply, title=f"{KEYWORD} · {reply.title}")


def _split_secret(written: str) -> tuple[str, str]:
    """Return the URL without its `secret=`, and that secret."""
    found = _SECRET.search(written)
    return _SECRET.sub("", written).rstrip("?&"), unquote(found[1]) if found else ""


def _signature(key: str, text: str) -> str:
    return b64encode(hmac.digest(key.encode(), text.encode(), "sha256")).decode()


FEISHU_ROBOT = PushService(
    _feishu,
    {
        Fault.BAD_KEY: (19001,),
        Fault.SECURITY: (19021, 19022, 19024),
        Fault.CONTENT: (9499, 11246, 230022, 230025, 230028),
    },
    gap=0.65,
)
WECOM_ROBOT = PushService(
    _wecom,
    {
        Fault.BAD_KEY: (93000,),
        Fault.BARRED: (93001, 93004, 93008),
        Fault.CONTENT: (40058,),
        Fault.TOO_FAST: (45009,),
    },
    gap=3.1,
)
DINGTALK_ROBOT = PushService(
    _dingtalk,
    {
        Fault.BAD_KEY: (300001, 300005, 400101, 400102),
        Fault.SECURITY: (310000,),
        Fault.CONTENT: (460101, 430101, 430102, 430103, 430104),
        Fault.TOO_FAST: (130101, 410100),
    },
    gap=3.1,
    penalty=600,
)
SERVERCHAN = PushService(_serverchan, {Fault.SERVERCHAN_LIMIT: (40001,)}, gap=1.3, backoff=(15, 60, 1200))
# PushPlus takes 5 requests a minute, 3 equal ones an hour, and 200 a day, failed ones included.
PUSHPLUS = PushService(
    _pushplus,
    {Fault.DAY_LIMIT: (900,), Fault.BAD_TOKEN: (903,), Fault.UNVERIFIED: (905,)},
    gap=12.5,
    success=200,
    backoff=(15, 60, 1800),
)
