"""A skill's parameters: how they are declared, and which values they take."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from scheduler import fields as f
from scheduler.config import patterns
from scheduler.config.builtin import check_builtin
from scheduler.config.model import Skill
from scheduler.reasons import Refusal

MAX_VALUE = 16_000  # characters; far below what one argument of a program may hold


def scalar(value: Any) -> Any:
    """Read text, a finite number, or true or false."""
    if not isinstance(value, str | int | float) or (isinstance(value, float) and not math.isfinite(value)):
        raise Refusal("skill.not_scalar", value=str(value))
    return value


def as_text(value: Any) -> str:
    """Return a scalar as a step sees it."""
    return str(value).lower() if isinstance(value, bool) else f.text(str(scalar(value)))


@dataclass(frozen=True)
class Param:
    """The declaration of one parameter."""

    default: Annotated[Any, scalar] = None
    choices: Annotated[tuple[Any, ...], f.several(scalar)] = ()
    pattern: Annotated[str, f.pattern] = ""


def read_param(value: Any) -> Param:
    """Read a declaration, which is a table or just a default."""
    return f.read(Param, value) if isinstance(value, dict) else Param(scalar(value))


def convert(skill: Skill, name: str, value: Any) -> Any:
    """Return the value in the type of the parameter's default, if the skill allows it."""
    return f.at_key(name, partial(_convert, skill, name), value)


def text_to_match(skill: Skill, name: str, value: Any) -> str | None:
    """Return the text that `convert` matches against the parameter's pattern, or None if it matches none."""
    if name not in skill.patterns or skill.choices.get(name) or isinstance(skill.params[name], bool):
        return None
    return str(_to_type(skill, name, value))


def _convert(skill: Skill, name: str, value: Any) -> Any:
    result = _to_type(skill, name, value)
    text = text_to_match(skill, name, value)
    if text is not None and not patterns.matches(skill.patterns[name], text):
        raise Refusal("skill.no_match", value=as_text(value), pattern=skill.patterns[name])
    if skill.builtin:
        check_builtin(skill.name, name, result)
    return result


def _to_type(skill: Skill, name: str, value: Any) -> Any:
    """Return the value as one of the parameter's choices, or else in the type of its default."""
    text, default = as_text(value), skill.params[name]
    if len(text) > MAX_VALUE:
        raise Refusal("skill.too_long", limit=MAX_VALUE)
    typed = unicodedata.normalize("NFKC", text).strip()
    if choices := skill.choices.get(name):
        loose = {as_text(each).casefold(): each for each in choices}
        if value not in choices and typed.casefold() not in loose:
            raise Refusal("field.choice", value=text, choices=[as_text(each) for each in choices])
        return choices[choices.index(value)] if value in choices else loose[typed.casefold()]
    if isinstance(default, bool):
        return f.flag(typed)
    result: Any = text
    if isinstance(default, int):
        if not re.fullmatch(r"[+-]?[0-9]{1,19}", typed):
            raise Refusal("skill.not_whole", value=text, example=default)
        result = int(typed)
    elif isinstance(default, float):
        if not re.fullmatch(r"[+-]?([0-9]{1,19}(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]{1,2})?", typed):
            raise Refusal("skill.not_number", value=text, example=default)
        result = float(typed)
    return result
