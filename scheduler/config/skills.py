"""Reads a `[skills.NAME]` table, and checks that its keys fit together."""

import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from scheduler import fields as f
from scheduler.config import builtin, steps
from scheduler.config.model import Skill, Source, Step
from scheduler.config.params import convert
from scheduler.config.sent_paths import check_sent_paths
from scheduler.config.tables import SkillTable, SourceTable, read_with_options
from scheduler.reasons import Refusal, make_reason


def read_skill(name: str, home: Path, table: Any) -> tuple[Skill, dict[str, Any]]:
    """Read one `[skills.NAME]` table into the skill and its options as written."""
    if name.casefold() in builtin.RESERVED:
        raise Refusal("skill.reserved_skill", name=name)
    own, options = read_with_options(SkillTable, table)
    _check_names(own)
    cwd, known = home / own.cwd, steps.known_placeholders(own.params)

    def stage(key: str) -> tuple[Step, ...]:
        allowed = steps.known_placeholders(own.params, in_after=key == "after")
        found = steps.read_steps(key, getattr(own, key), allowed)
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
        after=stage("after"),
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


def _source(cwd: Path, known: steps.KnownPlaceholders, table: Any) -> Source:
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
