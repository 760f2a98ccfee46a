"""What an import did or would do, in words and as JSON."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bot.cli.transfer.entry import Entry
from bot.locales import Words, printable
from scheduler.skills import Catalog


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


def data(outcome: Outcome, words: Words) -> dict[str, Any]:
    def job(entry: Entry) -> dict[str, Any]:
        plain = {key: getattr(entry, key) for key in ("at", "name", "schedule", "skill", "params", "options")}
        return plain | {"warnings": [words.of(note) for note in entry.notes]}

    return {
        "applied": outcome.applied,
        "added": [job(entry) for entry in outcome.added],
        "already": [entry.name for entry in outcome.taken if entry.known],
        "left": [
            {"at": entry.at, "name": entry.name or None, "why": words.of(entry.why)}
            for entry in outcome.entries
            if entry.why
        ],
        "secrets": outcome.secrets,
        "crontab": outcome.crontab,
    }


def entries(outcome: Outcome, words: Words, catalog: Catalog) -> str:
    lines = []
    for entry in outcome.entries:
        if entry.why:
            code = "transfer.left_job" if outcome.is_list else "transfer.left_line"
            lines.append(words(code, at=entry.at, name=entry.name or "?", why=entry.why))
        elif entry.known:
            lines.append(words("transfer.known", name=entry.name))
        else:
            pairs = (f"{key}={value}" for key, value in entry.params.items())
            work = entry.params["command"] if entry.skill == "shell" else " ".join([entry.skill, *pairs])
            tz = catalog.options(entry.skill, entry.options).tz
            lines.append(words("transfer.new", name=entry.name, schedule=entry.schedule, tz=tz, work=work))
            lines += [f"    ! {words.of(note)}" for note in entry.notes]
    added, taken = len(outcome.added), len(outcome.taken)
    counts = words("transfer.counts", new=added, known=taken - added, left=len(outcome.entries) - taken)
    return "\n".join([*lines, counts])


def closing(outcome: Outcome, words: Words, env: Path, rest: Path) -> str:
    """The crontab that is left, and what to do next."""
    parts = []
    if outcome.crontab and outcome.taken:
        parts += ["", words("transfer.rest"), printable(outcome.crontab)]
    if not outcome.added:
        return "\n".join([*parts, words("transfer.nothing")])
    if outcome.secrets:
        parts.append(words("transfer.secrets", keys=outcome.secrets, file=str(env)))
    if not outcome.applied:
        return "\n".join([*parts, words("transfer.preview")])
    parts.append(words("transfer.done" if outcome.resume else "transfer.done_paused", n=len(outcome.added)))
    if outcome.crontab:
        parts.append(words("transfer.stop_cron", file=shlex.quote(str(rest))))
    else:
        parts.append(words("transfer.stop_other"))
    if not outcome.resume and (names := [entry.name for entry in outcome.added if entry.enabled]):
        loop = f"for job in {' '.join(names)}; do cronbeat resume $job; done"
        parts.append(words("transfer.resume", command=loop if names[1:] else f"cronbeat resume {names[0]}"))
    return "\n".join(parts)
