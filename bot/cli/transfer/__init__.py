"""`cronbeat import` and `cronbeat export`."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bot import envfile
from bot.cli import print_json
from bot.cli.home import declarations_of, open_home
from bot.cli.transfer import crontab, listing, report
from bot.cli.transfer.entry import Entry, Vault
from bot.cli.transfer.merge import merge
from bot.locales import Translator
from bot.settings import Settings, machine_zone
from scheduler import fields as f
from scheduler.config import Catalog
from scheduler.config.files import MAX_BYTES, decode, read_bytes
from scheduler.reasons import Refusal
from storage import jobs
from storage.db import database

REST = "crontab.rest"  # in the home


def _opened() -> tuple[Settings, Catalog]:
    declarations = declarations_of(settings := open_home())
    if declarations.problem:
        raise Refusal("common.text", text=declarations.problem)
    return settings, declarations.catalog


class _Preview(Exception):
    """Undoes the transaction: a preview is the real import, rolled back."""


def import_(
    file: Annotated[
        str | None, typer.Argument(help="A file, or - for standard input. Default: crontab -l.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Import, and do not just preview.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Leave running what was not paused.")] = False,
    tz: Annotated[str | None, typer.Option(help="The zone they ran in. Default: this machine's.")] = None,
    system: Annotated[
        bool | None, typer.Option("--system/--user", help="Whether lines have a user column.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Make paused jobs of a crontab, of OpenClaw's jobs, or of an export."""
    name, text = _input(file)
    settings, catalog = _opened()
    zone, now = f.zone(tz) if tz else machine_zone(), time.time()
    kept = {key: entry.value for key, entry in envfile.read(settings.home / ".env").items()}
    vault = Vault(dict(kept))
    is_list = text.lstrip().startswith(("{", "["))
    if is_list:
        found = listing.read(text, name, catalog, tz=zone, now=now, vault=vault)
    else:
        if system is None and re.search(r"/etc/crontab$|/cron\.d/", os.path.abspath(name)):
            system = True
        found = crontab.read(text, catalog, tz=zone, system=system, vault=vault)
    if not is_list and found and not any(entry.skill for entry in found):
        raise Refusal("transfer.not_a_crontab", file=name, line=found[0].at)

    def attempt(*, apply: bool) -> report.Outcome:
        entries = [replace(entry) for entry in found]
        outcome = report.Outcome(entries, applied=apply, resume=resume, is_list=is_list)
        with suppress(_Preview), database.transaction():
            merge(entries, catalog, now, resume=resume)
            outcome.secrets = sorted(set(_keys_in(outcome.added)) & vault.values.keys() - kept.keys())
            outcome.crontab = None if is_list else crontab.without(text, entries)
            if not apply:
                raise _Preview
            _keep(outcome, vault, settings.home)  # before the commit: no job without its secrets
        return outcome

    tr = Translator(settings.lang, settings.tz, now)
    outcome = attempt(apply=yes)
    if as_json:
        print_json(report.data(outcome, tr))
        return
    print(report.entries(outcome, tr, catalog))
    if outcome.added and not yes and sys.stdin.isatty() and typer.confirm(tr("transfer.ask")):
        outcome = attempt(apply=True)
    print(report.closing(outcome, tr, settings.home / ".env", settings.home / REST))


def _keys_in(entries: list[Entry]) -> Iterator[str]:
    for entry in entries:
        yield from re.findall(r"\$\{(\w+)\}", str(entry.params.get("env", "")))


def _keep(outcome: report.Outcome, vault: Vault, home: Path) -> None:
    if outcome.secrets:
        envfile.append(home / ".env", {key: vault.values[key] for key in outcome.secrets})
    if outcome.crontab and outcome.taken:
        try:
            (home / REST).touch(mode=0o600)
            (home / REST).write_text(outcome.crontab, encoding="utf-8")
        except OSError as error:
            raise Refusal("transfer.unwritable", file=str(home / REST), why=error.strerror) from None


def _input(file: str | None) -> tuple[str, str]:
    """What to call the input, and its text."""
    if file is None:
        file, raw = "crontab -l", _own_crontab()
    elif file == "-":
        file, raw = "stdin", sys.stdin.buffer.read(MAX_BYTES + 1)
    elif os.path.exists(file):
        raw = read_bytes(Path(file))
    else:
        raise Refusal("transfer.no_file", file=file)
    if raw.startswith(b"SQLite format 3"):
        raise Refusal("transfer.sqlite", file=file)
    return file, decode(raw, file)


def _own_crontab() -> bytes:
    try:
        done = subprocess.run(["crontab", "-l"], capture_output=True, stdin=subprocess.DEVNULL, check=False)
    except OSError as error:
        raise Refusal("transfer.no_crontab", why=error.strerror) from None
    if done.returncode:
        raise Refusal("transfer.no_crontab", why=done.stderr.decode(errors="replace").strip())
    return done.stdout


def export(
    as_json: Annotated[bool, typer.Option("--json", help="It is always JSON.")] = False,
) -> None:
    """Print every job as JSON that `import` reads back."""
    _, catalog = _opened()
    now = time.time()
    written = [listing.written(job, catalog, now) for job in database.read(jobs.live)]
    print_json({"cronbeat": listing.VERSION, "jobs": written})
