"""Reads request bodies, within a limit on their size."""

from collections.abc import AsyncIterator

from aiohttp import web

from bot.web.base import HttpRefusal


async def chunks(request: web.Request, limit: int) -> AsyncIterator[bytes]:
    """Yield the body as it arrives. One that is too large is refused as soon as that is known."""
    size = 0
    while max(size, request.content_length or 0) <= limit:
        chunk = await request.content.readany()
        if not chunk:
            return
        size += len(chunk)
        yield chunk
    raise HttpRefusal(413, "http.too_large", limit=limit)


async def read_body(request: web.Request, limit: int = 1 << 20) -> bytes:
    return b"".join([chunk async for chunk in chunks(request, limit)])
