"""Reads request bodies, so that neither their size nor their number decides how much memory is used."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, ExitStack, suppress
from typing import BinaryIO, TypeVar

from aiohttp import web

from bot.settings import Settings
from bot.web.base import HttpRefusal
from scheduler.log import log

T = TypeVar("T")

SMALL = 1 << 16  # bytes. A larger body waits on disk while it arrives, and is worked on in a thread
MAX_ARRIVING = 64  # large bodies on disk, each in a temporary file
MAX_LOADED = 2  # large bodies in memory


async def chunks(request: web.Request, limit: int) -> AsyncIterator[bytes]:
    """Yield the body as it arrives. One that is too large is refused as soon as that is known."""
    size = 0
    while max(size, request.content_length or 0) <= limit:
        chunk = await request.content.read(SMALL)
        if not chunk:
            return
        size += len(chunk)
        yield chunk
    raise HttpRefusal(413, "http.too_large", limit=limit)


async def read_body(request: web.Request, limit: int = 1 << 20) -> bytes:
    """Return a body that has a low limit. A webhook's is read with `BodyReader`."""
    return b"".join([chunk async for chunk in chunks(request, limit)])


async def off_loop_if_large(body: bytes, work: Callable[[], T]) -> T:
    """Do some work on a body: in a thread if it is large, and else at once, which costs less than the hop."""
    if len(body) > SMALL:
        return await asyncio.to_thread(work)
    return work()


class BodyReader:
    """Reads webhooks' bodies. Anyone can send one, since a signature is checked only once it is whole."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._arriving = asyncio.Semaphore(MAX_ARRIVING)
        self._loaded = asyncio.Semaphore(MAX_LOADED)

    def read_if_at_hand(self, request: web.Request) -> bytes | None:
        """Return a small body that has come with the headers, as most do."""
        content = request.content
        is_at_hand = content.is_eof() and content.total_bytes <= min(SMALL, self._settings.hook_body)
        return content.read_nowait() if is_at_hand and not content.exception() else None

    async def read(self, request: web.Request, held: ExitStack) -> bytes:
        """Return the whole body. A large one counts against `MAX_LOADED` until `held` is closed.

        It takes that place only once it has arrived, so a slow sender holds none.
        """
        stream = chunks(request, self._settings.hook_body)
        pending = bytearray()
        async for chunk in stream:
            pending += chunk
            if len(pending) > SMALL:
                return await self._read_through_file(pending, stream, held)
        return bytes(pending)

    async def _read_through_file(
        self, pending: bytearray, rest: AsyncIterator[bytes], held: ExitStack
    ) -> bytes:
        async with AsyncExitStack() as arriving:
            await self._take(self._arriving, arriving)
            try:
                file = await asyncio.to_thread(self._temporary_file)
                arriving.push_async_callback(asyncio.to_thread, _discard, file)
                async for chunk in rest:
                    pending += chunk
                    if len(pending) > SMALL:
                        await asyncio.to_thread(file.write, pending)
                        pending.clear()
                await asyncio.to_thread(file.write, pending)
                await self._take(self._loaded, held)
                await asyncio.to_thread(file.seek, 0)
                return await asyncio.to_thread(file.read)
            except (ConnectionError, TimeoutError):  # the sender's doing, and not the disk's
                raise
            except OSError as error:
                log("a webhook's body could not be written to disk", "error", why=error.strerror)
                raise HttpRefusal(503, "http.no_disk") from None

    def _temporary_file(self) -> BinaryIO:
        """Open a nameless file in the home, because the system's folder for such files may be in memory."""
        return tempfile.TemporaryFile(dir=self._settings.home)

    async def _take(self, places: asyncio.Semaphore, held: ExitStack | AsyncExitStack) -> None:
        """Wait for one of the places, and keep it until `held` is closed."""
        try:
            async with asyncio.timeout(self._settings.http_timeout):
                await places.acquire()
        except TimeoutError:
            raise HttpRefusal(503, "http.busy") from None
        held.callback(places.release)


def _discard(file: BinaryIO) -> None:
    with suppress(OSError):  # closing writes what is buffered, which fails again on a full disk
        file.close()
