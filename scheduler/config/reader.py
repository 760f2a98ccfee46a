"""Reads `cronbeat.toml` into a Catalog. The first mistake refuses the whole file."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from scheduler import fields as f
from scheduler.config import builtin, steps
from scheduler.config.catalog import Catalog
from scheduler.config.files import FILE
from scheduler.config.model import Declared, Skill
from scheduler.config.names import check_name, check_word
from scheduler.config.options import Options, check_written
from scheduler.config.skills import read_skill
from scheduler.config.tables import CalendarTable, JobTable, read_with_options
from scheduler.config.toml import read_toml
from scheduler.reasons import Refusal, make_reason
from scheduler.schedules import Calendar, may_have_been_accepted, parse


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
        skills[name], options[name] = f.at_key(f"skills.{name}", partial(read_skill, name, home), table)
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
    job, options = read_with_options(JobTable, table)
    f.at_key("schedule", partial(_check_schedule, catalog, options, named), job.schedule)
    skill = f.at_key("skill", catalog.skill, job.skill)
    snapshot = f.at_key("params", partial(catalog.snapshot, skill.name), job.params)
    written = [builtin.chinese_params(skill).get(key, key) for key in job.params]
    return Declared(name, job.schedule, skill.name, {key: snapshot.params[key] for key in written}, options)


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
