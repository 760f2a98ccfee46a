"""Skills, once read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from scheduler.config.interpreters import names_in_code
from scheduler.config.options import Options
from scheduler.reasons import Refusal

Stage = Literal["before", "source", "steps", "after"]
MESSAGE_KINDS = ("say", "send", "ask")  # steps that only talk to people, and so take no resource


@dataclass(frozen=True)
class Step:
    """One step of a skill, as written."""

    kind: str  # a key of `steps.STEP_KEYS`, or the name of a built-in check
    value: str | tuple[str, ...]  # what the kind's own key holds; a tuple is an argv
    optional: bool = False
    extra: Mapping[str, Any] = field(default_factory=dict)  # the kind's other keys, as plain JSON
    name: str | None = None
    checkpoint: bool = False
    uses: str | None = None  # a resource
    # These replace the task's options of the same names, for this step.
    timeout: float | None = None
    heartbeat_timeout: float | None = None
    retries: int | None = None
    backoff: tuple[float, ...] | None = None

    @property
    def names_work_folder(self) -> bool:
        text = repr((self.value, self.extra))
        return "{work}" in text or "CRONBEAT_WORK" in text


@dataclass(frozen=True)
class Source:
    """Where a skill's items come from: the files in a folder, or the lines that a command prints."""

    dir: str | None = None  # absolute
    glob: str = "*"
    settle: float = 10
    command: str | tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    archive: str | None = None  # absolute


@dataclass(frozen=True)
class Skill:
    """A named list of steps, with its source, parameters and environment."""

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
    uses: str | None = None  # a resource, of which each item takes a slot while its steps run
    admin_only: bool = False
    builtin: bool = False
    choices: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)  # by parameter
    patterns: Mapping[str, str] = field(default_factory=dict)  # by parameter; matched against the whole value

    @property
    def every_step(self) -> tuple[Step, ...]:
        return (*self.before, *self.steps, *self.after)

    @property
    def resources(self) -> set[str]:
        """The resources that the skill or any of its steps uses."""
        return {name for name in (self.uses, *(step.uses for step in self.every_step)) if name}

    @property
    def is_digest(self) -> bool:
        """Whether this is the built-in `digest`, whose text is made from the history when it is posted."""
        return self.builtin and self.name == "digest"

    def folder_source(self) -> Source:
        """Return the source for `on new files` to watch, or refuse if it is no folder."""
        if not self.source or not self.source.dir:
            raise Refusal("arrival.needs_folder", skill=self.name)
        return self.source

    def restricts(self, param: str) -> bool:
        """Tell whether a type, choices or a pattern keep this parameter from taking any text at all."""
        typed = isinstance(self.params[param], int | float)
        return typed or param in self.choices or param in self.patterns

    @property
    def params_in_code(self) -> tuple[str, ...]:
        """The parameters that take any text and end up where a program runs them as code.

        Whoever sets one can run anything, so only admins may, and never a webhook.
        """
        if self.builtin:
            return ()
        commands = [step.value for step in self.every_step if step.kind == "run"]
        printed = {"stdout"}  # placeholders filled by a program, which may pass any parameter on
        if self.source and self.source.command:
            commands.append(self.source.command)
            printed |= {"item", "name", "stem"}
        in_code = {name for command in commands for name in names_in_code(command)}
        all_reach_code = not in_code.isdisjoint(printed - self.params.keys())
        free = [name for name in self.params if not self.restricts(name)]
        return tuple(name for name in free if all_reach_code or name.lower() in in_code)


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
