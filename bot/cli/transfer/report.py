"""What an import did or would do, in words and as JSON."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bot.cli.transfer.entry import Entry
from bot.locales import Translator, printable
from scheduler.config import Catalog


@dataclass
class Outcome:
    entries: list[Entry]
    applied: bool
    resume: bool
    is_list: bool  # else a crontab
    secrets: list[str] = field(default_factory=list)  # new keys of `.env`
    crontab: str | None = None  # with the taken lines commented out

    @property
    def taken(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.why]

    @property
    def added(self) -> list[Entry]:
        return [entry for entry in self.taken if not entry.known]


def data(outcome: Outcome, tr: Translator) -> dict[str, Any]:
    def job(entry: Entry) -> dict[str, Any]:
        plain = {key: getattr(entry, key) for key in ("at", "name", "schedule", "skill", "params", "options")}
        return plain | {"warnings": [tr.of(note) for note in entry.notes]}

    return {
        "applied": outcome.applied,
        "added": [job(entry) for entry in outcome.added],
        "already": [entry.name for entry in outcome.taken if entry.known],
        "left": [
            {"at": entry.at, "name": entry.name or None, "why": tr.of(entry.why)}
            for entry in outcome.entries
            if entry.why
        ],
        "secrets": outcome.secrets,
        "crontab": outcome.crontab,
    }


def entries(outcome: Outcome, tr: Translator, catalog: Catalog) -> str:
    lines = []
    for entry in outcome.entries:
        if entry.why:
            code = "transfer.left_job" if outcome.is_list else "transfer.left_line"
            lines.append(tr(code, at=entry.at, name=entry.name or "?", why=entry.why))
        elif entry.known:
            lines.append(tr("transfer.known", name=entry.name))
        else:
            pairs = (f"{key}={value}" for key, value in entry.params.items())
            work = entry.params["command"] if entry.skill == "shell" else " ".join([entry.skill, *pairs])
            tz = catalog.options(entry.skill, entry.options).tz
            lines.append(tr("transfer.new", name=entry.name, schedule=entry.schedule, tz=tz, work=work))
            lines += [f"    ! {tr.of(note)}" for note in entry.notes]
    added, taken = len(outcome.added), len(outcome.taken)
    counts = tr("transfer.counts", new=added, known=taken - added, left=len(outcome.entries) - taken)
    return "\n".join([*lines, counts])


def closing(outcome: Outcome, tr: Translator, env: Path, rest: Path) -> str:
    """The crontab that is left, and what to do next."""
    parts = []
    if outcome.crontab and outcome.taken:
        parts += ["", tr("transfer.rest"), printable(outcome.crontab)]
    if not outcome.added:
        return "\n".join([*parts, tr("transfer.nothing")])
    if outcome.secrets:
        parts.append(tr("transfer.secrets", keys=outcome.secrets, file=str(env)))
    if not outcome.applied:
        return "\n".join([*parts, tr("transfer.preview")])
    parts.append(tr("transfer.done" if outcome.resume else "transfer.done_paused", n=len(outcome.added)))
    if outcome.crontab:
        parts.append(tr("transfer.stop_cron", file=shlex.quote(str(rest))))
    else:
        parts.append(tr("transfer.stop_other"))
    if not outcome.resume and (names := [entry.name for entry in outcome.added if entry.enabled]):
        loop = f"for job in {' '.join(names)}; do cronbeat resume $job; done"
        parts.append(tr("transfer.resume", command=loop if names[1:] else f"cronbeat resume {names[0]}"))
    return "\n".join(parts)
