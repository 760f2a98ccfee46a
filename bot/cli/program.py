"""The commands that only the command line has, and the help and shell completion for all."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated

import typer

from bot.cli import db, demo, mcp, service, setup, transfer, verbs
from bot.cli.home import open_home
from bot.commands import commands
from bot.locales import Translator
from scheduler.reasons import Refusal
from storage import jobs

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
Quiet = Annotated[
    bool | None,
    typer.Option(
        "--quiet/--verbose", help="Print only warnings, or every log line. Default: none in a chat."
    ),
]


def run(arguments: Sequence[str]) -> int:
    try:
        return int(app(list(arguments) or ["--help"], prog_name="cronbeat", standalone_mode=False) or 0)
    except typer.Abort:
        raise KeyboardInterrupt from None
    except typer.TyperException as error:
        raise Refusal("command.arguments", why=error.format_message().rstrip(".")) from None


def _version(asked: bool) -> None:
    if asked:
        print(f"cronbeat {version('cronbeat')}")
        raise typer.Exit


@app.callback()
def _program(
    _: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Scheduled work that must finish. Every command takes --json; "cronbeat help VERB" has examples."""


def serve(quiet: Quiet = None) -> None:
    """Run the service: the clock, the workers, the chats and the HTTP server."""
    service.serve(quiet)


def worker(quiet: Quiet = None) -> None:
    """Run only workers, for a service on this or another machine."""
    service.worker(quiet)


def chat(
    text: Annotated[
        list[str] | None, typer.Argument(help="One message. Without it, one on each line.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> int:
    """Type exact commands with no quotes, as in a group. For sentences, use the terminal of serve."""
    return verbs.chat(" ".join(text or ()), as_json=as_json)


def _job_names(incomplete: str) -> list[str]:
    with suppress(Exception):  # nothing may be printed into the line being typed
        open_home()
        return [name for name in jobs.names() if name.startswith(incomplete)]
    return []


def _verb(
    context: typer.Context,
    words: Annotated[list[str] | None, typer.Argument(autocompletion=_job_names)] = None,
) -> int:
    return verbs.run([context.info_name or "", *(words or ())])


def _group(name: str, about: str, *members: Callable[..., None]) -> None:
    app.add_typer(group := typer.Typer(help=about), name=name, rich_help_panel="The service")
    for member in members:
        group.command()(member)


def _register() -> None:
    for command in (
        serve,
        worker,
        chat,
        setup.init,
        setup.connect,
        demo.demo,
        transfer.import_,
        transfer.export,
        mcp.mcp,
    ):
        app.command(command.__name__.rstrip("_"), rich_help_panel="The service")(command)
    _group("service", "Start at boot.", setup.install)
    _group("db", "Back up, restore or move the database.", db.backup, db.restore, db.copy)
    for verb, row in sorted(commands().items()):
        about = Translator("en", "UTC", 0)(row.help).splitlines()[1]
        app.command(verb, help=about, rich_help_panel="Jobs and tasks, as in a chat")(_verb)


_register()
