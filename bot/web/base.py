"""What every route shares: the runtime, JSON answers, refusals, and finding what a path names."""

import json
import re
from collections.abc import Mapping
from typing import Any

from aiohttp import web

from bot.runtime import Runtime
from scheduler.reasons import Refusal
from storage import jobs
from storage.models import Job

RUNTIME = web.AppKey("runtime", Runtime)


class HttpRefusal(Refusal):
    """A refusal with an HTTP status of its own. Any other refusal is answered with 422."""

    def __init__(self, status: int, code: str, /, **data: Any) -> None:
        super().__init__(code, **data)
        self.status = status


def json_response(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    body = json.dumps(value, ensure_ascii=False).encode(errors="replace")
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")


def job_named(name: str) -> Job:
    """Return the job that has this name or had it before a rename, or refuse with 404."""
    if name.isprintable() and (job := jobs.by_address(name)):
        return job
    raise HttpRefusal(404, "job.unknown", name=name[:100], hint=None)


def parse_number(text: str) -> int:
    """Return the number in `T42`, `t42` or `42`. Anything else gives 0, which no task, item or page has."""
    found = re.fullmatch(r"[Tt]?([0-9]{1,18})", text)
    return int(found[1]) if found else 0
