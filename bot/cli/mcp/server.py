"""Offers each verb of the command table as an MCP tool.

A reply goes to a model, and often to its vendor, so the caller counts as a group: it sees no secret.
"""

import asyncio
import signal
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bot.channels.terminal import user
from bot.cli.home import declarations_of, open_home
from bot.cli.verbs import local_call
from bot.commands import Caller, Refused, commands, parser, refused
from bot.commands.dispatch import LONGEST
from bot.commands.model import Command
from bot.locales import Translator
from bot.logs.processors import mask_secrets, masked
from bot.reply import Reply
from bot.settings import Settings
from scheduler.reasons import did_you_mean, make_reason

# These print a secret, or decide who may ask for one.
WITHHELD = ("hook", "login", "pair", "allow", "deny")
_NEEDS_WRITE = ("command.read_only", "command.admins_only")  # how the table refuses a reader
_ENGLISH = Translator("en", "UTC", 0)


class ToolInput(BaseModel):
    """What follows the verb."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    arguments: list[str] = Field(default=[], description=_ENGLISH("mcp.arguments"))


def serve(*, write: bool) -> None:
    """Answer one client until it closes standard input."""
    settings = open_home()
    mask_secrets(settings)
    caller = Caller(f"mcp:{user()}", "admin" if write else "reader", direct=False)

    async def list_tools(_context: ServerRequestContext[Any], _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_tool(row, write=write) for row in _offered(write=write)])

    async def call_tool(
        _context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        reply = await asyncio.to_thread(_answer, settings, caller, params.name, params.arguments or {})
        text = masked(reply.text)
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)],
            structured_content={"text": text, "data": _without_secrets(reply.data)},
            is_error=reply.refused,
        )

    server = Server(
        "cronbeat",
        version=version("cronbeat"),
        instructions=_ENGLISH("mcp.instructions"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    # As an exception, Ctrl-C would wait for the SDK's thread, which is blocked on standard input.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(run())


def _offered(*, write: bool) -> list[Command]:
    """Return the verbs to list. For a reader they include those that only sometimes write, like `approve`."""
    rows = [row for verb, row in sorted(commands().items()) if verb not in WITHHELD]
    if write:
        return rows
    return [row for row in rows if row.is_open_to("reader") and row.writes is not True]


def _tool(row: Command, *, write: bool) -> types.Tool:
    return types.Tool(
        name=row.verb,
        description=_ENGLISH(row.help),
        input_schema=ToolInput.model_json_schema(),
        annotations=types.ToolAnnotations(read_only_hint=not write or not row.writes),
    )


def _answer(settings: Settings, caller: Caller, verb: str, given: dict[str, Any]) -> Reply:
    """Carry out one call of a tool, as the command line would."""
    if verb in WITHHELD:
        return refused(_ENGLISH, make_reason("mcp.withheld", verb=verb))
    if verb not in commands():  # an alias or a typo could still lead the parser to a withheld verb
        hint = did_you_mean(verb[:40], commands().keys() - WITHHELD)
        return refused(_ENGLISH, make_reason("command.unknown", verb=verb[:40], hint=hint))
    try:
        arguments = ToolInput.model_validate(given).arguments
    except ValidationError:
        return refused(_ENGLISH, make_reason("mcp.bad_input"))
    if len(" ".join(arguments)) > LONGEST:
        return refused(_ENGLISH, make_reason("command.too_long", limit=LONGEST))

    args = parser.from_argv([verb, *arguments])
    reply = local_call(settings, declarations_of(settings), args, caller).run()
    if isinstance(reply, Refused) and reply.code in _NEEDS_WRITE:
        return refused(_ENGLISH, make_reason("mcp.read_only", verb=verb))
    return reply


def _without_secrets(data: Any) -> Any:
    """Return a reply's JSON with the settings' secrets masked, and without any shell job's command."""
    if isinstance(data, str):
        return masked(data)
    if isinstance(data, list | tuple):
        return [_without_secrets(each) for each in data]
    if not isinstance(data, dict):
        return data
    if data.get("skill") == "shell" and "params" in data:
        data = data | {"params": dict.fromkeys(data["params"], "***")}
    return {key: _without_secrets(value) for key, value in data.items()}
