"""Serves HTTP on a socket, within limits on the number of connections and on how long one may be silent.

Every connection is an open file, and workers need those too: without a limit, idle sockets fail attempts.
"""

import asyncio
import logging
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from bot.runtime import Runtime
from bot.web.app import make_app, with_webhook_shortcut
from bot.web.bodies import SMALL
from scheduler.log import log

_WAITING_IN_KERNEL = 1024  # connections that are not yet accepted, and cost us no file
_ACCEPTED_AT_ONCE = 16  # asyncio opens this many before it asks for their protocols
_WARN_EVERY = 60
_BUSY = (
    b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 5\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
)


@asynccontextmanager
async def listening(runtime: Runtime, listener: socket.socket) -> AsyncIterator[None]:
    """Answer requests on this socket for as long as the block lasts."""
    limit = _ConnectionLimit(runtime.settings.http_connections)
    app = make_app(runtime)
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    runner = web.AppRunner(
        app,
        access_log=None,
        shutdown_timeout=1,
        keepalive_timeout=runtime.settings.http_timeout,
        read_bufsize=SMALL,
    )
    await runner.setup()
    try:
        handlers = runner.server
        assert handlers
        dispatch = with_webhook_shortcut(app, handlers.request_handler)
        handlers.request_handler = partial(limit.handle, dispatch)
        server = await asyncio.get_running_loop().create_server(
            lambda: limit.protocol_for_new_connection(handlers), sock=listener, backlog=_ACCEPTED_AT_ONCE
        )
        listener.listen(_WAITING_IN_KERNEL)  # asyncio uses one number for both
        try:
            yield
        finally:
            server.close()
    finally:
        await runner.cleanup()


class _ConnectionLimit:
    """Makes room for a new connection by closing the oldest that has no request under way."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._busy: set[web.RequestHandler] = set()
        self._warned_at = -float(_WARN_EVERY)

    async def handle(self, handler: Handler, request: web.Request) -> web.StreamResponse:
        """Handle a request, and keep its connection from being closed meanwhile."""
        connection = request.protocol
        self._busy.add(connection)
        try:
            return await handler(request)
        finally:
            self._busy.discard(connection)

    def protocol_for_new_connection(self, handlers: web.Server) -> asyncio.Protocol:
        connections = handlers.connections
        if len(connections) < self._most:
            return handlers()
        self._warn()
        excess = len(connections) + 1 - self._most
        for connection in connections:
            transport = connection.transport
            if transport and connection in self._busy and not transport.is_closing():
                continue
            if transport:
                transport.abort()
            excess -= 1
            if not excess:
                return handlers()
        return _Refuse()

    def _warn(self) -> None:
        if time.monotonic() - self._warned_at >= _WARN_EVERY:
            self._warned_at = time.monotonic()
            log("too many HTTP connections", "warning", limit=self._most, setting="CRONBEAT_HTTP_CONNECTIONS")


class _Refuse(asyncio.Protocol):
    """Answers 503 without reading the request, and hangs up."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.WriteTransport)
        transport.write(_BUSY)
        transport.close()


def _is_our_fault(record: logging.LogRecord) -> bool:
    """Tell whether to keep a line of aiohttp's log. It writes a traceback for every malformed request."""
    return not (
        record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError)
    )
