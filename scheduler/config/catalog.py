"""One good version of `cronbeat.toml`, and what jobs ask of it."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from scheduler import fields as f
from scheduler.config import patterns
from scheduler.config.builtin import IN_CHINESE, MONITOR, chinese_params, monitor, with_params_applied
from scheduler.config.model import Declared, Skill, TaskSnapshot
from scheduler.config.options import ONLY_IN_THE_FILE, Options, resolve
from scheduler.config.params import convert, text_to_match
from scheduler.reasons import Refusal, did_you_mean
from scheduler.schedules import Calendar

_MAX_CACHED = 20_000


@dataclass(frozen=True)
class Catalog:
    """The skills, jobs, calendar and default options of one valid version of the file."""

    home: Path
    tz: str
    skills: Mapping[str, Skill]  # the built-in ones too. `monitor` is none, though `find` knows it
    jobs: Mapping[str, Declared]
    calendar: Calendar
    defaults: Mapping[str, Any]  # options as written
    skill_options: Mapping[str, Mapping[str, Any]]  # the same, by skill
    resources: Mapping[str, int] = field(default_factory=dict)  # the slots of each, in the whole installation
    _resolved: dict[str, Options] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def job_keys(self) -> frozenset[str]:
        """The names of the file's jobs, in one letter case."""
        return frozenset(map(str.casefold, self.jobs))

    def skill(self, name: str) -> Skill:
        """Return what `find` does, or refuse an unknown name with the nearest known one."""
        if found := self.find(name):
            return found
        raise Refusal("skill.unknown", name=name, hint=did_you_mean(name, self.skills))

    def options(self, skill: str, *written: Mapping[str, Any]) -> Options:
        """Return the options that result from `[defaults]`, the skill's, and then each of `written`.

        The skill need not exist.
        """
        given = {key: value for layer in written for key, value in layer.items()}
        key = repr((skill, given))
        options = self._resolved.get(key)
        if options is None:
            found = self.find(skill)
            layers = {**self.defaults, **(self.skill_options.get(found.name, {}) if found else {}), **given}
            options = resolve(
                layers, tz=self.tz, reads_folder=bool(found and found.source and found.source.dir)
            )
            if len(self._resolved) >= _MAX_CACHED:
                self._resolved.clear()
            self._resolved[key] = options
        return options

    def gives_chat(self, chat: str) -> bool:
        """Tell whether `[defaults]` or a skill gives this chat to jobs that do not name it themselves."""
        return any(chat in self.options(skill).chat for skill in ("", *self.skill_options))

    def snapshot(self, skill: str, params: Mapping[str, Any], *written: Mapping[str, Any]) -> TaskSnapshot:
        """Bind a skill to parameters and options, as a task will run it. Refuses a bad or missing value."""
        found = self.skill(skill)
        values = dict(found.params)
        for key, value in params.items():
            key = param_named(found, key)
            values[key] = convert(found, key, value)
        for key, value in values.items():
            if value is None:
                raise Refusal("skill.missing_param", skill=found.name, key=key)
        return TaskSnapshot(with_params_applied(found, values), values, self.options(found.name, *written))

    def patterns_checked(self, skill: str, params: Mapping[str, Any]) -> bool:
        """Tell whether `snapshot(skill, params)` would run no pattern whose result is not yet remembered.

        Only then may it be called under the database's write lock.
        """
        found = self.find(skill)
        if not found or not found.patterns:
            return True
        for key, value in params.items():
            if key not in found.params:
                return True  # `snapshot` stops here with a refusal
            try:
                text = text_to_match(found, key, value)
            except Refusal:
                return True
            if text is not None:
                matched = patterns.remembered(found.patterns[key], text)
                if not matched:
                    return matched is not None  # a known mismatch stops `snapshot` too
        return True

    def split(self, skill: str, pairs: Mapping[str, str]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Check typed `key=value` pairs, and return them as (parameters, options).

        A job whose skill is gone can still be given options.
        """
        found, readers = self.find(skill), f.readers(Options)
        declared = {name.casefold(): name for name in found.params} if found else {}
        declared |= chinese_params(found)
        params, options = {}, {}
        for typed, value in pairs.items():
            key = typed.casefold()
            if found and key in declared:
                name = typed if typed in found.params else declared[key]
                params[name] = convert(found, name, value)
            elif key in ONLY_IN_THE_FILE:
                raise Refusal("skill.only_in_the_file", key=key)
            elif key in readers:
                f.at_key(key, readers[key], value)
                options[key] = value
            else:
                hint = did_you_mean(key, [*declared.values(), *readers])
                raise Refusal("skill.unknown_pair", skill=self.skill(skill).name, key=typed, hint=hint)
        return params, options

    def find(self, name: str) -> Skill | None:
        """Return the skill of this name, in any letter case or width, or None.

        `monitor` gives a skill with no steps, so that a monitor's `grace` is checked like any parameter.
        """
        if name in self.skills:
            return self.skills[name]
        wanted = _fold(name)
        if wanted == MONITOR:
            return monitor(self.home)
        for key, skill in self.skills.items():
            if _fold(key) == wanted:
                return skill
        return self.find(IN_CHINESE[name]) if name in IN_CHINESE else None


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def param_named(skill: Skill, key: str) -> str:
    """Return the skill's parameter of this name, which may be Chinese. Refuses one that it does not have."""
    key = chinese_params(skill).get(key, key)
    if key not in skill.params:
        raise Refusal("skill.unknown_param", skill=skill.name, key=key, hint=did_you_mean(key, skill.params))
    return key
