"""The `cronbeat` program. A verb of the command table goes straight there, which keeps a cold start short."""

import json
import os
import sys
import time
from contextlib import suppress
from typing import Any

from bot.locales import Translator
from bot.settings import lang_of
from scheduler.reasons import Reason, Refusal
from storage.db import database
from storage.db.errors import Unavailable, Unusable

PROGRAM_COMMANDS = (
    "serve",
    "worker",
    "chat",
    "init",
    "connect",
    "demo",
    "import",
    "export",
    "mcp",
    "service",
    "db",
)
REFUSED = 2


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    arguments = sorted(sys.argv[1:], key=lambda argument: argument == "--json")
    try:
        with database.guarded():
            status = _run(arguments)
        sys.stdout.flush()
    except (Refusal, Unavailable, Unusable) as error:
        status = _refuse(error.reason, as_json="--json" in arguments)
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:  # as in `cronbeat tasks | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        status = 0
    sys.exit(status)


def _run(arguments: list[str]) -> int:
    """Run a command line, and load Typer only if it has something to parse."""
    if arguments in (["serve"], ["worker"]):  # Typer and its pydantic would stay in memory for good
        from bot.cli import service

        {"serve": service.serve, "worker": service.worker}[arguments[0]]()
        return 0
    first = arguments[0] if arguments else "--help"
    if first in PROGRAM_COMMANDS or first.startswith("-") or "_CRONBEAT_COMPLETE" in os.environ:
        from bot.cli.program import run
    else:
        from bot.cli.verbs import run
    return run(arguments)


def print_json(value: Any) -> None:
    """Print a value as JSON, escaping what the terminal's encoding cannot hold."""
    text = json.dumps(value, ensure_ascii=False, indent=2)
    try:
        text.encode(sys.stdout.encoding)
    except UnicodeEncodeError:
        text = json.dumps(value, indent=2)
    print(text)


def _refuse(why: Reason, *, as_json: bool) -> int:
    from bot.settings import load

    tr = Translator(lang_of(os.environ), "UTC", time.time())
    with suppress(Refusal):
        settings = load()
        tr = settings.translator()
    if as_json:
        print_json({"error": tr.of(why)})
    else:
        print(tr.of(why), file=sys.stderr)
    return REFUSED
