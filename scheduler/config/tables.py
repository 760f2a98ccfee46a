"""The keys that each kind of table in `cronbeat.toml` may have, with the reader of each key."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, Any, cast

from scheduler import fields as f
from scheduler.config import steps
from scheduler.config.model import Source
from scheduler.config.options import Options, check_written
from scheduler.config.params import Param, as_text, read_param
from scheduler.reasons import Refusal


def _path(value: Any) -> str:
    """Read a folder's path, in which only `~` is expanded."""
    if re.search(r"^[A-Za-z]:[\\/]|[\\\x00-\x1f]", steps.not_blank(value)):
        raise Refusal("skill.windows_path")
    if re.search(r"\{\w+\}|\$\w", value):
        raise Refusal("skill.fixed_path")
    return os.path.expanduser(f.text(value))


def _glob(value: Any) -> str:
    if steps.not_blank(value).startswith("/") or ".." in value.split("/") or "\\" in value:
        raise Refusal("skill.glob", value=value)
    return f.text(value)


def _exclude(value: Any) -> tuple[str, ...]:
    """Read a list of patterns. A lone one is never split, since a folder's name may have spaces."""
    if not isinstance(value, list) and re.search("[,，]", re.sub(r"\{.*?\}", "", f.text(value))):
        raise Refusal("arrival.one_pattern_each", value=value)
    patterns = tuple(map(_glob, value if isinstance(value, list) else [value]))
    for pattern in patterns:
        if pattern.startswith("!"):
            raise Refusal("arrival.negated", value=pattern)
        if set(pattern.split("/")) <= {"", ".", "**"} or pattern in ("*", "**/*"):
            raise Refusal("arrival.excludes_all", value=pattern)
    return patterns


def _day(value: Any) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise Refusal("skill.date", value=str(value)) from None


def _unchecked(value: Any) -> Any:
    """Pass a value through, for a key that can only be read once the rest of its table is known."""
    return value


@dataclass(frozen=True)
class SourceTable:
    """The keys of a skill's `source`."""

    dir: Annotated[str | None, _path] = None
    glob: Annotated[str, _glob] = Source.glob
    settle: Annotated[float, f.duration] = Source.settle
    exclude: Annotated[tuple[str, ...], _exclude] = ()
    archive: Annotated[str | None, _path] = None
    command: Annotated[str | tuple[str, ...] | None, steps.command] = None


@dataclass(frozen=True)
class SkillTable:
    """The keys of `[skills.NAME]`, beside options."""

    description: Annotated[str, f.text] = ""
    params: Annotated[Mapping[str, Param], f.table_of(read_param)] = field(default_factory=dict)
    source: Annotated[Any, _unchecked] = None
    accept: Annotated[str | None, f.pattern] = None
    output: Annotated[str | None, _path] = None
    cwd: Annotated[str, _path] = ""
    env: Annotated[Mapping[str, str], f.table_of(as_text)] = field(default_factory=dict)
    interpreter: Annotated[str | None, steps.not_blank] = None
    uses: Annotated[str | None, steps.resource_name] = None
    admin_only: Annotated[bool, f.flag] = False
    before: Annotated[Any, _unchecked] = field(default_factory=list)
    steps: Annotated[Any, _unchecked] = field(default_factory=list)
    after: Annotated[Any, _unchecked] = field(default_factory=list)


@dataclass(frozen=True)
class JobTable:
    """The keys of `[jobs.NAME]`, beside options."""

    schedule: Annotated[str, steps.not_blank]
    skill: Annotated[str, steps.not_blank]
    params: Annotated[Mapping[str, Any], f.mapping] = field(default_factory=dict)


@dataclass(frozen=True)
class CalendarTable:
    """The keys of `[calendar]`."""

    workdays: Annotated[tuple[date, ...], f.several(_day)] = ()
    holidays: Annotated[tuple[date, ...], f.several(_day)] = ()


def read_with_options(cls: type[f.T], table: Mapping[str, Any]) -> tuple[f.T, dict[str, Any]]:
    """Read a table into `cls`, and return that with the options that stand among its keys."""
    own_keys = f.readers(cast(type, cls))
    for key in table:
        if key not in own_keys and key not in f.readers(Options):
            _refuse_if_misplaced(key)
    options = check_written(table, beside=own_keys)
    return f.read(cls, {key: value for key, value in table.items() if key not in options}), options


def _refuse_if_misplaced(key: str) -> None:
    """Refuse a key that belongs in another table, and say in which. The nearest spelling would mislead."""
    if key in f.readers(SkillTable):
        raise Refusal("skill.key_of_skill", key=key)
    if key in f.readers(SourceTable):
        raise Refusal("skill.key_of_source", key=key)
    if key in steps.COMMON_KEYS or steps.kind_with_key(key):
        raise Refusal("skill.key_of_step", key=key)
