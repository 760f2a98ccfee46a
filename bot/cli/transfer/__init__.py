"""`cronbeat import` and `cronbeat export`."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from bot import envfile
from bot.cli import print_json
from bot.cli.home import declarations_of, open_home
from bot.cli.setup.questions import confirm
from bot.cli.transfer import crontab, delivery, json_jobs, report
from bot.cli.transfer.imported import ImportedJob, SecretVariables
from bot.cli.transfer.merge import merge
from bot.setting_values import machine_zone
from bot.settings import Settings
from scheduler import fields as f
from scheduler.config import Catalog
from scheduler.config.files import MAX_BYTES, decode_file, encoding_warning, read_bytes
from scheduler.reasons import Reason, Refusal
from storage import jobs, scratch_jobs
from storage.db import database

REMAINING_CRONTAB = "crontab.rest"  # in the home


def _settings_and_catalog() -> tuple[Settings, Catalog]:
    settings = open_home()
    declarations = declarations_of(settings)
    if declarations.problem:
        raise Refusal("common.text", text=declarations.problem)
    return settings, declarations.catalog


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
    name, raw = _input(file)
    content = decode_file(raw, name)
    text = content.text
    settings, catalog = _settings_and_catalog()
    zone, now = f.zone(tz) if tz else machine_zone(), time.time()
    stored = {key: line.value for key, line in envfile.read(settings.env_file).items()}
    secrets = SecretVariables(stored)
    is_json = json_jobs.looks_like_json(text)
    warnings: list[Reason] = []
    if is_json:
        found, warnings = json_jobs.read(text, name, catalog, tz=zone, now=now, secrets=secrets)
    else:
        found = crontab.read(text, name, catalog, tz=zone, system=system, secrets=secrets)
        if found and not any(job.skill for job in found):
            raise Refusal("transfer.not_a_crontab", file=name, line=found[0].at)
    database.read(partial(delivery.choose_chats, found, settings))
    if warning := encoding_warning(name, content):
        warnings.append(warning)

    def merged(*, apply: bool) -> report.ImportResult:
        """Add copies of the jobs that were found to the open database."""
        copies = [replace(job) for job in found]
        result = report.ImportResult(copies, applied=apply, resume=resume, is_json=is_json, warnings=warnings)
        with database.transaction():
            merge(copies, catalog, now, resume=resume)
        new_keys = secrets.values.keys() - stored.keys()
        result.secrets = sorted(new_keys.intersection(_env_keys(result.added)))
        result.crontab = None if is_json else crontab.comment_out(text, copies)
        return result

    def run_import(*, apply: bool) -> report.ImportResult:
        """Import into a scratch database. With `apply`, store its new rows in one short transaction."""
        with scratch_jobs.on_a_copy(settings.database, settings.lease) as additions:
            result = merged(apply=apply)
        if apply:
            with database.transaction():
                if not scratch_jobs.store(additions):  # someone changed a job meanwhile
                    result = merged(apply=True)
                _write_files(result, secrets, settings.home)  # before the commit: no job without its secrets
        return result

    tr = settings.translator(now)
    result = run_import(apply=yes)
    if as_json:
        print_json(report.data(result, tr))
        return
    print(report.overview(result, tr, catalog))
    if result.added and not yes and sys.stdin.isatty() and confirm(tr, tr("transfer.ask")):
        result = run_import(apply=True)
    print(report.closing(result, tr, settings.env_file, settings.home / REMAINING_CRONTAB))


def _env_keys(imported: list[ImportedJob]) -> Iterator[str]:
    """Yield the keys of `.env` that these jobs refer to."""
    for job in imported:
        yield from re.findall(r"\$\{(\w+)\}", str(job.params.get("env", "")))


def _write_files(result: report.ImportResult, secrets: SecretVariables, home: Path) -> None:
    """Add the new secrets to `.env`, and save the crontab that is left."""
    if result.secrets:
        envfile.append(home / ".env", {key: secrets.values[key] for key in result.secrets})
    if result.crontab and result.taken:
        try:
            (home / REMAINING_CRONTAB).touch(mode=0o600)
            (home / REMAINING_CRONTAB).write_text(result.crontab, encoding="utf-8")
        except OSError as error:
            raise Refusal(
                "transfer.unwritable", file=str(home / REMAINING_CRONTAB), why=error.strerror
            ) from None


def _input(file: str | None) -> tuple[str, bytes]:
    """Return what to call the input, and its bytes."""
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
    return file, raw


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
    _, catalog = _settings_and_catalog()
    now = time.time()
    written = [json_jobs.exported(job, catalog, now) for job in database.read(jobs.live)]
    print_json({"cronbeat": json_jobs.VERSION, "jobs": written})
