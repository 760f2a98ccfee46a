"""Posts to a known service or to a program, and reads the answer."""

import asyncio
import json
import re
from typing import Any, NamedTuple

from bot.alerts.services import Fault, PushService
from bot.channels.base import Json, Remedy, Undelivered
from bot.channels.link import unreachable
from bot.reply import Reply
from scheduler.reasons import make_reason

TIMEOUT = 10
MOST_READ = 65536  # bytes of an answer
_REMEDIES: dict[Fault, Remedy] = {Fault.CONTENT: "shorten", Fault.TOO_FAST: "retry", Fault.OTHER: "retry"}


class HttpResponse(NamedTuple):
    status: int
    body: bytes
    retry_after: float | None

    def field(self, *names: str) -> Any:
        """Return the first of these fields that the body has, if that is a JSON object."""
        try:
            found = json.loads(self.body)
            return next((found[name] for name in names if name in found), None)
        except (ValueError, TypeError, RecursionError):
            return None


async def to_service(service: PushService, url: str, reply: Reply, now: float) -> None:
    """Post a message, and raise Undelivered unless the answer has the service's code for success."""
    request_url, body = await asyncio.to_thread(service.build_request, url, reply, now)
    answer = await request("POST", request_url, body)
    number = answer.field("errcode", "code", "StatusCode")
    if isinstance(number, int) and number != service.success:
        raise _service_refusal(service, number, answer)
    if answer.status >= 300:
        raise status_refusal(answer.status, answer.retry_after)
    if not isinstance(number, int):
        raise Undelivered(make_reason("alert.not_the_robot"))


async def to_program(url: str, alert: Json) -> None:
    answer = await request("POST", url, alert)
    if answer.status >= 300:
        raise status_refusal(answer.status, answer.retry_after)
    number = answer.field("errcode")  # the program may be a relay to one of the robots
    if isinstance(number, int) and number:
        raise Undelivered(make_reason("alert.refused", number=number))


def status_refusal(status: int, retry_after: float | None = None) -> Undelivered:
    """Return what an HTTP status that is no success means for the message."""
    if status in (400, 413, 422):
        return Undelivered(make_reason("alert.content", number=status), "shorten")
    if status in (408, 409, 423, 425, 429) or not 300 <= status < 500:
        return Undelivered(make_reason("alert.status", status=status), "retry", retry_after)
    if status < 400:
        return Undelivered(make_reason("alert.moved", status=status), "give_up")
    return Undelivered(make_reason("alert.denied", status=status), "give_up")


def _service_refusal(service: PushService, number: int, answer: HttpResponse) -> Undelivered:
    fault = next((fault for fault, numbers in service.faults.items() if number in numbers), Fault.OTHER)
    says_too_many = re.search("too many|frequen", str(answer.field("msg")), re.IGNORECASE)
    if fault is Fault.CONTENT and says_too_many:  # Feishu's 9499 means either
        fault = Fault.OTHER
    wait = service.penalty if fault is Fault.TOO_FAST else answer.retry_after
    return Undelivered(make_reason(fault.value, number=number), _REMEDIES.get(fault, "give_up"), wait)


async def request(method: str, url: str, body: Json | None = None, *, follow: bool = False) -> HttpResponse:
    """Make one request, and raise Undelivered if no answer comes.

    A redirect is followed only if asked for: it turns a POST into a GET, which would pass for delivered.
    """
    import aiohttp  # slow to load

    headers, data = {"User-Agent": "cronbeat"}, None
    if body is not None:
        headers["Content-Type"] = "application/json"
        data = json.dumps(body, ensure_ascii=False).encode(errors="replace")
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT), trust_env=True) as session,
            session.request(method, url, data=data, headers=headers, allow_redirects=follow) as response,
        ):
            read = b""
            while len(read) < MOST_READ and (more := await response.content.read(MOST_READ)):
                read += more
    except (aiohttp.ClientError, OSError) as error:
        if isinstance(error, aiohttp.InvalidURL):
            raise Undelivered(make_reason("alert.bad_url"), "give_up") from None
        raise Undelivered(unreachable(error)) from None
    except ValueError:
        raise Undelivered(make_reason("alert.bad_url"), "give_up") from None
    wait = response.headers.get("Retry-After", "")
    return HttpResponse(response.status, read, min(float(wait), 3600) if wait.isdecimal() else None)
