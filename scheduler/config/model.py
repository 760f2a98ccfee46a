"""Skills, once read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from scheduler.config.options import Options

Stage = Literal["before", "source", "steps", "after"]


@dataclass(frozen=True)
class Step:
    kind: str  # run, python, http, openclaw or say
    value: str | tuple[str, ...]  # what the kind's own key holds; a tuple is an argv
    optional: bool = False
    extra: Mapping[str, Any] = field(default_factory=dict)  # the kind's other keys, as plain JSON


@dataclass(frozen=True)
class Source:
    dir: str | None = None  # absolute
    glob: str = "*"
    settle: float = 10
    command: str | tuple[str, ...] | None = None


@dataclass(frozen=True)
class Skill:
    name: str
    cwd: str  # absolute
    description: str = ""
    params: Mapping[str, Any] = field(default_factory=dict)  # name to default; None must be given
    source: Source | None = None
    accept: str | None = None
    output: str | None = None  # absolute
    before: tuple[Step, ...] = ()
    steps: tuple[Step, ...] = ()
    after: tuple[Step, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)  # as written: `${KEY}` is filled at the last moment
    inherit_env: bool = True  # False for imported crontab lines, which get only `env`
    concurrency: int | None = None  # the ceiling across all its jobs
    admin_only: bool = False
    builtin: bool = False
    choices: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)  # by parameter
    patterns: Mapping[str, str] = field(default_factory=dict)  # by parameter; matched against the whole value

    @property
    def every_step(self) -> tuple[Step, ...]:
        return (*self.before, *self.steps, *self.after)

    def restricts(self, param: str) -> bool:
        """False where the parameter takes any text at all."""
        typed = isinstance(self.params[param], int | float)
        return typed or param in self.choices or param in self.patterns


@dataclass(frozen=True)
class Declared:
    """A job kept in the file. Its parameters and options are only those written there, as plain JSON."""

    name: str
    schedule: str
    skill: str
    params: Mapping[str, Any]
    options: Mapping[str, Any]


@dataclass(frozen=True)
class TaskSnapshot:
    """All that a task needs to run. The task stores it, and so keeps the version that it started with."""

    skill: Skill
    params: Mapping[str, Any]
    options: Options
