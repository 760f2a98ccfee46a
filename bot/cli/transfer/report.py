"""What an import did or would do, in words and as JSON."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bot.cli.transfer.imported import ImportedJob
from bot.locales import Translator, printable
from scheduler.config import Catalog
from scheduler.reasons import Reason


@dataclass
class ImportResult:
    """The jobs of one input, after an import or a preview."""

    jobs: list[ImportedJob]
    applied: bool
    resume: bool
    is_json: bool  # else a crontab
    warnings: list[Reason]  # about the input as a whole
    secrets: list[str] = field(default_factory=list)  # new keys of `.env`
    crontab: str | None = None  # with the taken lines commented out

    @property
    def taken(self) -> list[ImportedJob]:
        """The jobs that are here now, from this import or an earlier one."""
        return [job for job in self.jobs if not job.why]

    @property
    def added(self) -> list[ImportedJob]:
        return [job for job in self.taken if not job.exists]


def data(result: ImportResult, tr: Translator) -> dict[str, Any]:
    """Return what `--json` prints."""

    def as_json(job: ImportedJob) -> dict[str, Any]:
        keys = ("at", "name", "schedule", "skill", "params", "options", "chats")
        plain = {key: getattr(job, key) for key in keys}
        return plain | {"warnings": [tr.of(warning) for warning in job.warnings]}

    return {
        "applied": result.applied,
        "added": [as_json(job) for job in result.added],
        "already": [job.name for job in result.taken if job.exists],
        "left": [
            {"at": job.at, "name": job.name or None, "why": tr.of(job.why)} for job in result.jobs if job.why
        ],
        "warnings": [tr.of(warning) for warning in result.warnings],
        "secrets": result.secrets,
        "crontab": result.crontab,
    }


def overview(result: ImportResult, tr: Translator, catalog: Catalog) -> str:
    """Return what became of each job, with its warnings, and then the counts."""
    lines = [f"! {tr.of(warning)}" for warning in result.warnings]
    for job in result.jobs:
        if job.why:
            code = "transfer.left_job" if result.is_json else "transfer.left_line"
            lines.append(tr(code, at=job.at, name=job.name or "?", why=job.why))
        elif job.exists:
            lines.append(tr("transfer.known", name=job.name))
        else:
            pairs = (f"{key}={value}" for key, value in job.params.items())
            work = job.params["command"] if job.skill == "shell" else " ".join([job.skill, *pairs])
            tz = catalog.options(job.skill, job.options).tz
            lines.append(tr("transfer.new", name=job.name, schedule=job.schedule, tz=tz, work=work))
            if job.chats:
                lines.append("    " + tr("transfer.chats", chats=job.chats))
            lines += [f"    ! {tr.of(warning)}" for warning in job.warnings]
    added, taken = len(result.added), len(result.taken)
    counts = tr("transfer.counts", new=added, known=taken - added, left=len(result.jobs) - taken)
    return "\n".join([*lines, counts])


def closing(result: ImportResult, tr: Translator, env: Path, rest: Path) -> str:
    """Return the crontab that is left, and what to do next."""
    parts = []
    if result.crontab and result.taken:
        parts += ["", tr("transfer.rest"), printable(result.crontab)]
    if not result.added:
        return "\n".join([*parts, tr("transfer.nothing")])
    if result.secrets:
        parts.append(tr("transfer.secrets", keys=result.secrets, file=str(env)))
    if not result.applied:
        return "\n".join([*parts, tr("transfer.preview")])
    parts.append(tr("transfer.done" if result.resume else "transfer.done_paused", n=len(result.added)))
    if result.crontab:
        parts.append(tr("transfer.stop_cron", file=shlex.quote(str(rest))))
    else:
        parts.append(tr("transfer.stop_other"))
    if not result.resume and (names := [job.name for job in result.added if job.enabled]):
        loop = f"for job in {' '.join(names)}; do cronbeat resume $job; done"
        parts.append(tr("transfer.resume", command=loop if len(names) > 1 else f"cronbeat resume {names[0]}"))
    return "\n".join(parts)
