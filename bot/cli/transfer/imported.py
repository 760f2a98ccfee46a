"""What every format is read into, and the helpers that the readers share."""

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


@dataclass(frozen=True)
class Recipient:
    """A chat as OpenClaw names it."""

    channel: str
    to: str
    account: str = ""
    thread: str = ""


@dataclass
class ImportedJob:
    """One job of the input. With `why`, it is one that we cannot take."""

    at: int  # its line in a crontab, or its place in a list
    name: str
    schedule: str = ""
    skill: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    chats: list[str] = field(default_factory=list)
    recipient: Recipient | None = None  # who got its answers from OpenClaw
    # The skills and parameters that earlier versions made of the same job, by which they are recognised.
    earlier_forms: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    enabled: bool = True  # where it comes from
    keeps_name: bool = False  # its name is its identity, and not one that we made up
    warnings: list[Reason] = field(default_factory=list)
    why: Reason | None = None
    exists: bool = False  # an earlier import took it

    def set_command(self, command: str, cwd: str, stdin: str, env: str) -> None:
        """Make it a `shell` job. `env` is words from `SecretVariables.assignment`."""
        params = {"command": command, "cwd": cwd, "stdin": stdin, "env": env}
        self.skill, self.params = "shell", {key: value for key, value in params.items() if value}


class SecretVariables:
    """Gives each variable that looks secret a key in `.env`, so that a job holds only `${KEY}`."""

    def __init__(self, stored: Mapping[str, str]) -> None:
        self.values = dict(stored)  # those of `.env`, and then the new ones
        self._keys: dict[tuple[str, str], str] = {}  # by the key's stem and its value
        self._unseen_keys: dict[str, Iterator[str]] = {}  # by stem

    def assignment(self, name: str, value: str) -> str:
        """Return `name=value` as a shell word, with a reference in place of a value that looks secret."""
        if value and (_SECRET_NAME.search(name) or _SECRET_VALUE.search(value)):
            value = "${" + self._key_for(name, value) + "}"
        return shlex.quote(f"{name}={value}")

    def _key_for(self, name: str, value: str) -> str:
        """Return the first of KEY, KEY_2, … that is free or already holds this value."""
        stem = "IMPORTED_" + re.sub(r"[^A-Za-z0-9]", "_", name)
        keys = self._unseen_keys.setdefault(stem, numbered(stem, "_"))
        while (stem, value) not in self._keys:
            key = next(keys)
            held = self.values.setdefault(key, value)
            self._keys.setdefault((stem, held), key)
        return self._keys[stem, value]


def numbered(name: str, separator: str) -> Iterator[str]:
    """Yield the name, and then the name with 2, 3 and so on after it."""
    yield name
    yield from (f"{name}{separator}{n}" for n in count(2))


def job_name(text: str) -> str:
    """Return the valid job name that is nearest to the text, with room for a number."""
    name = re.sub(r"[^\w.]+", "-", unicodedata.normalize("NFKC", text[:1000]))[:40].strip("-.") or "imported"
    try:
        return check_name(name)
    except Refusal:
        return f"{name}-job"
