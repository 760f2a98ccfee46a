"""What every format is read into."""

import re
import shlex
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from scheduler.config import check_name
from scheduler.reasons import Reason, Refusal

# A value that matches is kept out of the job, which chats can show. `${` would be filled in as one of ours.
_SECRET_NAME = re.compile(r"(?i)pass|pwd|secret|token|key|auth|cred|cookie|session|private|sign|dsn|hook")
_SECRET_VALUE = re.compile(r"://|\$\{|^(?=.*\d)(?=.*[A-Za-z])[\w+=-]{20,}$")


@dataclass
class Vault:
    """Stands a `${KEY}` of `.env` in for each variable that looks secret."""

    values: dict[str, str]  # those of `.env`, and then the new ones

    def shown(self, name: str, value: str) -> str:
        if not value or not (_SECRET_NAME.search(name) or _SECRET_VALUE.search(value)):
            return value
        keys = numbered("IMPORTED_" + re.sub(r"[^A-Za-z0-9]", "_", name), "_")
        key = next(key for key in keys if self.values.setdefault(key, value) == value)
        return f"${{{key}}}"


def numbered(name: str, joint: str) -> Iterator[str]:
    yield name
    yield from (f"{name}{joint}{n}" for n in count(2))


def job_name(text: str) -> str:
    """The nearest thing to the text that can name a job, with room for a number."""
    name = re.sub(r"[^\w.]+", "-", unicodedata.normalize("NFKC", text))[:40].strip("-.") or "imported"
    try:
        return check_name(name)
    except Refusal:
        return f"{name}-job"


@dataclass
class Entry:
    """One job of the input. With `why`, it is one that we cannot take."""

    at: int  # its line in a crontab, or its place in a list
    name: str
    schedule: str = ""
    skill: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    chats: list[str] = field(default_factory=list)
    enabled: bool = True  # where it comes from
    named: bool = False  # its name is its identity, and not one that we made up
    notes: list[Reason] = field(default_factory=list)
    why: Reason | None = None
    known: bool = False  # an earlier import took it

    def runs(self, command: str, cwd: str, stdin: str, env: Mapping[str, str], vault: Vault) -> None:
        """Make it a `shell` job."""
        words = [shlex.quote(f"{name}={vault.shown(name, value)}") for name, value in env.items()]
        params = {"command": command, "cwd": cwd, "stdin": stdin, "env": " ".join(words)}
        self.skill, self.params = "shell", {key: value for key, value in params.items() if value}
