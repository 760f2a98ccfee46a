"""Reads `cronbeat.toml` into a Catalog. The first mistake refuses the whole file."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast

from scheduler import fields as f
from scheduler.config import builtin, steps
from scheduler.config.catalog import Catalog
from scheduler.config.files import read_toml
from scheduler.config.model import Declared, Skill, Source, Step
from scheduler.config.names import check_name, check_word
from scheduler.config.options import Options, check_written
from scheduler.config.params import Param, as_text, convert, read_param
from scheduler.placeholders import EVERYWHERE, IN_AFTER
from scheduler.reasons import Refusal
from scheduler.schedules import Calendar, parse

FILE = "cronbeat.toml"


def _path(value: Any) -> str:
    if re.search(r"^[A-Za-z]:[\\/]|[\\\x00-\x1f]", steps.filled(value)):
        raise Refusal("skill.windows_path")
    if re.search(r"\{\w+\}|\$\w", value):
        raise Refusal("skill.fixed_path")
    return os.path.expanduser(f.text(value))


def _glob(value: Any) -> str:
    if steps.filled(value).startswith("/") or ".." in value.split("/") or "\\" in value:
        raise Refusal("skill.glob", value=value)
    return f.text(value)


def _day(value: Any) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise Refusal("skill.date", value=str(value)) from None


def _later(value: Any) -> Any:
    """For keys whose reading needs the rest of their table."""
    return value


@dataclass(frozen=True)
class SourceTable:
    dir: Annotated[str | None, _path] = None
    glob: Annotated[str, _glob] = Source.glob
    settle: Annotated[float, f.duration] = Source.settle
    command: Annotated[str | tuple[str, ...] | None, steps.command] = None


@dataclass(frozen=True)
class SkillTable:
    description: Annotated[str, f.text] = ""
    params: Annotated[Mapping[str, Param], f.table_of(read_param)] = field(default_factory=dict)
    source: Annotated[Any, _later] = None
    accept: Annotated[str | None, f.pattern] = None
    output: Annotated[str | None, _path] = None
    cwd: Annotated[str, _path] = ""
    env: Annotated[Mapping[str, str], f.table_of(as_text)] = field(default_factory=dict)
    interpreter: Annotated[str | None, steps.filled] = None
    admin_only: Annotated[bool, f.flag] = False
    before: Annotated[Any, _later] = field(default_factory=list)
    steps: Annotated[Any, _later] = field(default_factory=list)
    after: Annotated[Any, _later] = field(default_factory=list)


@dataclass(frozen=True)
class JobTable:
    schedule: Annotated[str, steps.filled]
    skill: Annotated[str, steps.filled]
    params: Annotated[Mapping[str, Any], f.mapping] = field(default_factory=dict)


@dataclass(frozen=True)
class CalendarTable:
    workdays: Annotated[tuple[date, ...], f.several(_day)] = ()
    holidays: Annotated[tuple[date, ...], f.several(_day)] = ()


def read_catalog(text: str, *, home: Path, tz: str) -> Catalog:
    document = read_toml(text, FILE)
    try:
        return _catalog(document, home, tz)
    except Refusal as refusal:
        raise Refusal("skill.in_file", file=FILE, why=refusal.reason) from None


def _catalog(document: Mapping[str, Any], home: Path, tz: str) -> Catalog:
    for key in document:
        f.check_key(key, ("defaults", "skills", "jobs", "calendar"))
    defaults = f.at_key("defaults", lambda t: check_written(f.mapping(t)), document.get("defaults", {}))
    calendar = f.at_key("calendar", _calendar, document.get("calendar", {}))
    skills, options = builtin.builtins(home), dict(builtin.OPTIONS)
    for name, table in _named(document, "skills", check_word):
        skills.pop(name.casefold(), None)
        skills[name], options[name] = f.at_key(f"skills.{name}", partial(_skill, name, home), table)
    catalog = Catalog(home, tz, skills, {}, calendar, defaults, options)
    jobs = {
        name: f.at_key(f"jobs.{name}", partial(_job, name, catalog), table)
        for name, table in _named(document, "jobs", check_name)
    }
    return replace(catalog, jobs=jobs)


def _named(document: Mapping[str, Any], section: str, check: f.Reader[str]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for written, table in f.at_key(section, f.mapping, document.get(section, {})).items():
        name = f.at_key(section, check, written)
        if name.casefold() in seen:
            raise Refusal("skill.same_name", key=f"{section}.{name}")
        if not isinstance(table, dict):
            raise Refusal("skill.needs_name", section=section, key=name)
        seen.add(name.casefold())
        yield name, table


def _own_and_options(cls: type[f.T], table: Mapping[str, Any]) -> tuple[f.T, dict[str, Any]]:
    options = check_written(table, beside=f.readers(cast(type, cls)))
    return f.read(cls, {key: value for key, value in table.items() if key not in options}), options


def _calendar(table: Any) -> Calendar:
    days = f.read(CalendarTable, table)
    if both := set(days.workdays) & set(days.holidays):
        raise Refusal("skill.both_days", day=min(both).isoformat())
    return Calendar(workdays=frozenset(days.workdays), holidays=frozenset(days.holidays))


def _job(name: str, catalog: Catalog, table: Any) -> Declared:
    named = catalog.skills.get(str(table.get("skill")))
    for key in table.keys() - f.readers(Options) - f.readers(JobTable).keys():
        if named and key in named.params:
            raise Refusal("skill.in_params", key=key)
    job, options = _own_and_options(JobTable, table)
    f.at_key("schedule", partial(_check_schedule, catalog, options), job.schedule)
    skill = f.at_key("skill", catalog.skill, job.skill)
    snapshot = f.at_key("params", partial(catalog.snapshot, skill.name), job.params)
    return Declared(
        name, job.schedule, skill.name, {key: snapshot.params[key] for key in job.params}, options
    )


def _check_schedule(catalog: Catalog, options: Mapping[str, Any], text: str) -> None:
    """Only that it can be read: a file must not turn bad because a one-off time in it has passed."""
    try:
        parse(text, tz=catalog.options("", options).tz, anchor=time.time(), calendar=catalog.calendar)
    except Refusal as refusal:
        if refusal.code not in ("schedule.never", "schedule.past"):
            raise


def _skill(name: str, home: Path, table: Any) -> tuple[Skill, dict[str, Any]]:
    if name.casefold() in builtin.RESERVED:
        raise Refusal("skill.reserved_skill", name=name)
    own, options = _own_and_options(SkillTable, table)
    _check_names(own)
    cwd, known = home / own.cwd, (*EVERYWHERE, *own.params)

    def stage(key: str, *more: str) -> tuple[Step, ...]:
        found = steps.read_steps(key, getattr(own, key), (*known, *more))
        shared = {"interpreter": own.interpreter} if own.interpreter else {}
        return tuple(replace(s, extra={**shared, **s.extra}) if s.kind == "python" else s for s in found)

    skill = Skill(
        name=name,
        cwd=str(cwd),
        description=own.description,
        params={key: param.default for key, param in own.params.items()},
        choices={key: param.choices for key, param in own.params.items() if param.choices},
        patterns={key: param.pattern for key, param in own.params.items() if param.pattern},
        source=None if own.source is None else f.at_key("source", partial(_source, cwd, known), own.source),
        accept=own.accept,
        output=own.output and str(cwd / own.output),
        before=stage("before"),
        steps=stage("steps"),
        after=stage("after", *IN_AFTER),
        env=own.env,
        concurrency=f.optional(f.whole(1))(options.get("concurrency")),
        admin_only=own.admin_only,
    )
    if not skill.steps:
        raise Refusal("skill.no_steps")
    argvs = [step.value for step in skill.every_step if isinstance(step.value, tuple)]
    if not skill.output and any(re.search(r"(?<![{$])\{out\}/", word) for argv in argvs for word in argv):
        raise Refusal("skill.no_output")
    folder = skill.source and skill.source.dir
    if (
        folder
        and skill.output
        and Path(os.path.normpath(folder)).is_relative_to(os.path.normpath(skill.output))
    ):
        raise Refusal("skill.source_in_output")
    for key, default in skill.params.items():
        if default is not None:
            f.at_key("params", partial(convert, skill, key), default)
    return skill, options


def _check_names(own: SkillTable) -> None:
    for name in own.params:
        if not name.isidentifier() or name in ("item", "out"):
            raise Refusal("skill.param_name", name=name)
    for name in own.env:
        if not re.fullmatch(r"[^=\s\0]+", name):
            raise Refusal("skill.variable_name", name=name)


def _source(cwd: Path, known: tuple[str, ...], table: Any) -> Source:
    source = f.read(SourceTable, table)
    if source.command and len(table) == 1:
        f.at_key("command", partial(steps.check_command, known), source.command)
        return Source(command=source.command)
    if source.command or not source.dir:
        raise Refusal("skill.source_kind")
    return Source(str(cwd / source.dir), source.glob, source.settle)
