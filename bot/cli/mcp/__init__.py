"""`cronbeat mcp`. The SDK is an extra and is slow to import, so only `server.py` imports it."""

from importlib.util import find_spec
from typing import Annotated

import typer

from scheduler.reasons import Refusal


def mcp(
    write: Annotated[bool, typer.Option("--write", help="Also offer the verbs that make changes.")] = False,
) -> None:
    """Serve the verbs to an AI agent, over MCP on standard input and output."""
    if not find_spec("mcp"):
        raise Refusal("mcp.no_sdk")
    from bot.cli.mcp.server import serve

    serve(write=write)
