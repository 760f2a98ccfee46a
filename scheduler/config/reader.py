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
from scheduler.config.files import FILE
from scheduler.config.model import Declared, Skill, Source, Step
from scheduler.config.names import check_name, check_word
from scheduler.config.options import Options, check_written
from scheduler.config.params import Param, as_text, convert, read_param
from scheduler.config.sent_paths import check_sent_paths
from scheduler.config.toml import read_toml
from scheduler.placeholders import EVERYWHERE, IN_AFTER
from scheduler.reasons import Refusal, make_reason
from scheduler.schedules import Calendar, may_have_been_accepted, parse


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


def read_catalog(text: str, *, home: Path, tz: str) -> Catalog:
    """Parse and check the file's text. Relative paths start from `home`, and `tz` is the default zone."""
    document = read_toml(text, FILE)
    try:
        return _catalog(document, home, tz)
    except Refusal as refusal:
        raise Refusal("skill.in_file", file=FILE, why=refusal.reason) from None
    except RecursionError:
        raise Refusal("skill.in_file", file=FILE, why=make_reason("skill.too_deep")) from None


def _catalog(document: Mapping[str, Any], home: Path, tz: str) -> Catalog:
    for key in document:
        f.check_key(key, ("defaults", "skills", "jobs", "calendar", "resources"))
    defaults = f.at_key("defaults", lambda t: check_written(f.mapping(t)), document.get("defaults", {}))
    calendar = f.at_key("calendar", _calendar, document.get("calendar", {}))
    skills, options = builtin.builtins(home), dict(builtin.OPTIONS)
    for name, table in _named_tables(document, "skills", check_word):
        skills.pop(name.casefold(), None)
        skills[name], options[name] = f.at_key(f"skills.{name}", partial(_skill, name, home), table)
    catalog = Catalog(home, tz, skills, {}, calendar, defaults, options)
    jobs = {
        name: f.at_key(f"jobs.{name}", partial(_job, name, catalog), table)
        for name, table in _named_tables(document, "jobs", check_name)
    }
    resources = f.at_key("resources", read_resources, document.get("resources", {}))
    return replace(catalog, resources=resources, jobs=jobs)


def read_resources(table: Any) -> dict[str, int]:
    """Read resources: for each name, its number of slots."""
    resources: dict[str, int] = {}
    for written, slots in f.table_of(f.whole(0, 1000))(table).items():
        name = f.at_key(written, steps.resource_name, written)
        if name in resources:
            raise Refusal("skill.same_name", key=written)
        resources[name] = slots
    return resources


def _named_tables(
    document: Mapping[str, Any], section: str, check: f.Reader[str]
) -> Iterator[tuple[str, Any]]:
    """Yield (checked name, table) for each entry of a section. Names must differ in more than case."""
    seen = set()
    for written, table in f.at_key(section, f.mapping, document.get(section, {})).items():
        name = f.at_key(section, check, written)
        if name.casefold() in seen:
            raise Refusal("skill.same_name", key=f"{section}.{name}")
        if not isinstance(table, dict):
            raise Refusal("skill.needs_name", section=section, key=name)
        seen.add(name.casefold())
        yield name, table


def _split_options(cls: type[f.T], table: Mapping[str, Any]) -> tuple[f.T, dict[str, Any]]:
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


def _calendar(table: Any) -> Calendar:
    days = f.read(CalendarTable, table)
    if both := set(days.workdays) & set(days.holidays):
        raise Refusal("skill.both_days", day=min(both).isoformat())
    return Calendar(workdays=frozenset(days.workdays), holidays=frozenset(days.holidays))


def _job(name: str, catalog: Catalog, table: Any) -> Declared:
    """Read one `[jobs.NAME]` table, and check that its skill takes its parameters."""
    named = catalog.find(str(table.get("skill")))
    for key in table.keys() - f.readers(Options) - f.readers(JobTable).keys():
        if named and key in named.params:
            raise Refusal("skill.in_params", key=key)
    job, options = _split_options(JobTable, table)
    f.at_key("schedule", partial(_check_schedule, catalog, options, named), job.schedule)
    skill = f.at_key("skill", catalog.skill, job.skill)
    snapshot = f.at_key("params", partial(catalog.snapshot, skill.name), job.params)
    return Declared(
        name, job.schedule, skill.name, {key: snapshot.params[key] for key in job.params}, options
    )


def _check_schedule(catalog: Catalog, options: Mapping[str, Any], skill: Skill | None, text: str) -> None:
    """Refuse a schedule that cannot be read, or that watches a folder which the skill does not have.

    One that will never fire is let through: a file must not turn bad because a time in it has passed.
    So is an unclear phrase that an earlier release may have accepted, about which the clock alerts.
    """
    try:
        tz = catalog.options("", options).tz
        if parse(text, tz=tz, anchor=time.time(), calendar=catalog.calendar).on_new_files and skill:
            skill.folder_source()
    except Refusal as refusal:
        if refusal.code not in ("schedule.never", "schedule.past") and not may_have_been_accepted(refusal):
            raise


def _skill(name: str, home: Path, table: Any) -> tuple[Skill, dict[str, Any]]:
    """Read one `[skills.NAME]` table into the skill and its options as written."""
    if name.casefold() in builtin.RESERVED:
        raise Refusal("skill.reserved_skill", name=name)
    own, options = _split_options(SkillTable, table)
    _check_names(own)
    cwd, known = home / own.cwd, EVERYWHERE.union(own.params)

    def stage(key: str, *more: str) -> tuple[Step, ...]:
        found = steps.read_steps(key, getattr(own, key), known.union(more))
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
        output=str(cwd / own.output) if own.output else None,
        before=stage("before"),
        steps=stage("steps"),
        after=stage("after", *IN_AFTER),
        env=own.env,
        concurrency=f.optional(f.whole(1))(options.get("concurrency")),
        uses=own.uses,
        admin_only=own.admin_only,
    )
    _check_skill(skill)
    return skill, options


def _check_skill(skill: Skill) -> None:
    """Refuse a skill whose keys are each valid, but do not fit together."""
    if not skill.steps:
        raise Refusal("skill.no_steps")
    for number, step in enumerate(skill.after, 1):
        if step.kind == "ask":
            raise Refusal("field.at", key=f"after[{number}].ask", why=make_reason("skill.ask_in_after"))
    for number, step in enumerate(skill.steps, 1):
        if skill.uses and step.uses not in (None, skill.uses):
            why = make_reason("skill.two_resources", resource=skill.uses)
            raise Refusal("field.at", key=f"steps[{number}].uses", why=why)
    check_sent_paths(skill)
    argvs = [step.value for step in skill.every_step if isinstance(step.value, tuple)]
    if not skill.output and any(re.search(r"(?<![{$])\{out\}/", word) for argv in argvs for word in argv):
        raise Refusal("skill.no_output")
    if skill.source and skill.source.dir and skill.output:
        folder = Path(os.path.normpath(skill.source.dir))
        if folder.is_relative_to(os.path.normpath(skill.output)):
            raise Refusal("skill.source_in_output")
    if skill.source and skill.source.archive:
        f.at_key(
            "source.archive", partial(_check_archive, skill.source.dir, skill.output), skill.source.archive
        )
    for key, default in skill.params.items():
        if default is not None:
            f.at_key("params", partial(convert, skill, key), default)


def _check_archive(folder: str | None, output: str | None, archive: str) -> None:
    archive = os.path.normpath(archive)
    if folder and Path(os.path.normpath(folder)).is_relative_to(archive):
        raise Refusal("arrival.source_in_archive")
    if output and os.path.normpath(output) == archive:
        raise Refusal("arrival.archive_is_output")


def _check_names(own: SkillTable) -> None:
    """Refuse names of parameters and variables that a step could not be given."""
    for name in own.params:
        if not name.isidentifier() or name in ("item", "out"):
            raise Refusal("skill.param_name", name=name)
    for name in own.env:
        if not re.fullmatch(r"[^=\s\0]+", name):
            raise Refusal("skill.variable_name", name=name)


def _source(cwd: Path, known: frozenset[str], table: Any) -> Source:
    """Read a source, which is either a folder or a command. `known` are the allowed placeholders."""
    source = f.read(SourceTable, table)
    if source.command and len(table) == 1:
        f.at_key("command", partial(steps.check_command, known), source.command)
        return Source(command=source.command)
    for key in ("exclude", "archive"):
        if source.command and not source.dir and key in table:
            raise Refusal("field.at", key=key, why=make_reason("arrival.only_for_dir"))
    if source.command or not source.dir:
        raise Refusal("skill.source_kind")
    archive = str(cwd / source.archive) if source.archive else None
    return Source(str(cwd / source.dir), source.glob, source.settle, exclude=source.exclude, archive=archive)
