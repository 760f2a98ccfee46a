"""`/files/TOKEN`: downloads one file that a message has linked to. The token is the only credential."""

import asyncio
import os
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar
from urllib.parse import quote

from aiohttp import web
from aiohttp.abc import AbstractStreamWriter

from bot.alerts.files import DISK_TIMEOUT, holds_the_file
from bot.concurrency import start_daemon_thread
from bot.locales import printable
from bot.web.base import RUNTIME, HttpRefusal
from storage.outbox import attachments

T = TypeVar("T")
_disk_checks = threading.BoundedSemaphore(32)  # so that a share which hangs cannot collect threads for ever
# A browser shows these and runs nothing in them. All else, such as HTML, SVG and PDF, is only downloaded.
_SHOWN = {
    ".mp4": "video/mp4",
    ".mov": "video/quicktime",
    ".webm": "video/webm",
    ".mp3": "audio/mpeg",
    ".m4a": "audio/mp4",
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": (
        "default-src 'none'; media-src 'self'; img-src 'self'; sandbox allow-same-origin"
    ),
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private, no-cache",
    "X-Robots-Tag": "noindex",
}


async def download(request: web.Request) -> web.StreamResponse:
    """Serve the file, or the range of it that a player asks for."""
    runtime, token = request.app[RUNTIME], request.match_info["token"]
    file = None
    if re.fullmatch(r"[0-9a-f]{32}", token):
        file = await runtime.store.read(lambda: attachments.by_token(token, runtime.now()))
    if not file or not await check_disk(lambda: holds_the_file(file.path, file)):
        raise HttpRefusal(404, "files.link_expired")
    return file_response(file.path)


async def check_disk(check: Callable[[], T]) -> T:
    """Return the result of a check of files, or refuse with 503 if their disk does not answer in time."""
    try:
        return await asyncio.wait_for(asyncio.wrap_future(start_disk_check(check)), DISK_TIMEOUT)
    except TimeoutError:
        raise HttpRefusal(503, "files.disk_silent") from None


def start_disk_check(check: Callable[[], T]) -> Future[T]:
    """Start a check of files in a thread of its own. It raises TimeoutError if too many others hang."""

    def run() -> T:
        if not _disk_checks.acquire(blocking=False):
            raise TimeoutError
        try:
            return check()
        finally:
            _disk_checks.release()

    return start_daemon_thread("disk check", run)


def media_type(path: str) -> str | None:
    """Return the type under which a browser may show this file, or None if it is only downloaded."""
    return _SHOWN.get(os.path.splitext(path)[1].lower())


def file_response(path: str) -> web.StreamResponse:
    """Answer with a file that a step made, in such a way that no browser runs anything in it."""
    kind = media_type(path)
    name = quote(printable(os.path.basename(path)), safe="")
    headers = {
        "Content-Type": kind or "application/octet-stream",
        "Content-Disposition": f"{'inline' if kind else 'attachment'}; filename*=UTF-8''{name}",
    }
    return _ExactFile(path, headers=_HEADERS | headers)


class _ExactFile(web.FileResponse):
    """Serves the very file that was checked. aiohttp would prefer a `NAME.gz` or `NAME.br` beside it."""

    async def prepare(self, request: web.BaseRequest) -> AbstractStreamWriter | None:
        headers = request.headers.copy()
        headers["Accept-Encoding"] = "identity"
        return await super().prepare(request.clone(headers=headers))
