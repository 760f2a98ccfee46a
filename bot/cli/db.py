"""`cronbeat db backup|restore|copy`."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from bot.cli import print_json
from bot.cli.home import open_home
from bot.settings import Settings, load
from scheduler.reasons import Refusal
from storage.backup import back_up, copy_to
from storage.backup import restore as restore_backup
from storage.db import database
from storage.db.locks import LockName

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def backup(
    file: Annotated[
        Path | None, typer.Argument(help="A new file, or a folder. Default: backups/ in the home.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the whole database to one file, while the service runs."""
    settings = open_home()
    if file is None:
        (file := settings.home / "backups").mkdir(mode=0o700, exist_ok=True)
    if file.is_dir():
        file /= f"cronbeat-{time.strftime('%Y%m%d-%H%M%S')}.db"
    if file.exists():
        raise Refusal("database.exists", file=str(file))
    with _file_errors(file):
        _report(settings, "database.backed_up", back_up(file.absolute()), str(file), as_json)


def restore(
    file: Annotated[Path, typer.Argument(help="Written by db backup.")], as_json: AsJson = False
) -> None:
    """Put a backup in place of the database, and keep a copy of what it replaces."""
    settings = load()
    database.connect(settings.database, settings.lease)  # without reading it: it may be broken
    with _exclusive_use(), _file_errors(file):
        counts = restore_backup(file, settings.database, settings.home / "backups")
    _report(settings, "database.restored", counts, str(file), as_json)


def copy(
    url: Annotated[str, typer.Argument(help="An empty PostgreSQL database.")], as_json: AsJson = False
) -> None:
    """Copy the whole installation to PostgreSQL, and check the counts."""
    if not url.startswith(("postgresql://", "postgres://")):
        raise Refusal("database.url")
    settings = open_home()
    with _exclusive_use():  # what a service did after the copy would be done again
        _report(settings, "database.copied", copy_to(url), None, as_json)


@contextmanager
def _exclusive_use() -> Iterator[None]:
    """Refuse if any process runs tasks on this database, and keep such processes out during the block."""
    with ExitStack() as stack:
        for name in (LockName.IN_USE, LockName.SERVICE):  # a service of format 1 holds only the second
            lock = database.try_lock(name)
            if lock is None:
                raise Refusal("database.in_use")
            stack.callback(lock.release)
        yield


@contextmanager
def _file_errors(file: Path) -> Iterator[None]:
    """Turn an OSError into a refusal that names the file."""
    try:
        yield
    except OSError as error:
        raise Refusal("database.file", file=str(file), why=error.strerror) from None


def _report(settings: Settings, code: str, counts: dict[str, int], file: str | None, as_json: bool) -> None:
    if as_json:
        print_json({"file": file, "counts": counts})
    else:
        tr = settings.translator()
        print(tr(code, **counts | {"file": file, "rows": sum(counts.values())}))
