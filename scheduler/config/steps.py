"""Reads a skill's steps, and checks their placeholders."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any

from scheduler import fields as f
from scheduler import placeholders
from scheduler.config import dates
from scheduler.config.model import MESSAGE_KINDS, Skill, Step
from scheduler.config.names import MAX_NAME, check_word
from scheduler.config.options import Options
from scheduler.config.params import as_text, scalar
from scheduler.placeholders import EVERYWHERE, IN_AFTER, PREVIOUS_OUTPUT
from scheduler.reasons import Reason, Refusal, did_you_mean, make_reason

_SHELL = re.compile(r"(.*/)?(ba|da|z|k|a|fi|c|tc)?sh")
# The environment variable that a shell's code can read in place of a placeholder. Some have none.
_VARIABLES = {
    **{name: f"CRONBEAT_{name.upper()}" for name in ("out", "work", "job", "task", "batch", "payload")},
    **dict.fromkeys(("item", "name", "stem"), "CRONBEAT_ITEM"),
    "date": "CRONBEAT_SCHEDULED_AT",
}

KnownPlaceholders = Mapping[str, str | None]  # each name, with its environment variable


def known_placeholders(params: Collection[str], *, in_after: bool = False) -> KnownPlaceholders:
    """Return the placeholders that a stage may use. A parameter takes the place of one with its name."""
    names = EVERYWHERE | IN_AFTER if in_after else EVERYWHERE
    built_in = {name: _VARIABLES.get(name) for name in names}
    return built_in | {name: f"CRONBEAT_PARAM_{name.upper()}" for name in params}


def not_blank(value: Any) -> str:
    """Read text that has more than white space."""
    if not f.text(value).strip():
        raise Refusal("skill.empty")
    return f.text(value)


def command(value: Any) -> str | tuple[str, ...]:
    """Read a command: a line for the shell, or a list of arguments."""
    if not isinstance(value, list):
        return not_blank(value)
    not_blank(value[0] if value else "")
    return tuple(map(as_text, value))


def _function(value: Any) -> str:
    if not re.fullmatch(r"[\w.-]+:[\w.]+", f.text(value)):
        raise Refusal("skill.function", value=value)
    return f.text(value)


def _address(value: Any) -> str:
    """Read an `http` step's URL, whose host no placeholder may fill."""
    host = re.match(r"[^/]*(//[^/?#]*)?", f.text(value))
    if host and placeholders.names(host[0]):
        raise Refusal("skill.placeholder_in_host")
    if not value.startswith("${"):  # a secret address comes whole from the environment
        f.url("https", "http")(placeholders.VARIABLE.sub("1", value).replace(" ", "%20"))
    return f.text(value)


def _method(value: Any) -> str:
    return f.choice("get", "post", "put", "patch", "delete", "head", "options")(value).upper()


def _json(value: Any) -> Any:
    if isinstance(value, dict):
        return f.table_of(_json)(value)
    return [_json(each) for each in value] if isinstance(value, list) else scalar(value)


def _step_name(value: Any) -> str:
    name = " ".join(not_blank(value).split())
    if len(name) > MAX_NAME:
        raise Refusal("skill.too_long", limit=MAX_NAME)
    return name


def resource_name(value: Any) -> str:
    """Read the name of a resource. Letter case makes no difference."""
    if isinstance(value, list):
        raise Refusal("skill.one_resource")
    return check_word(f.text(value)).casefold()


def _person(value: Any) -> str:
    if not re.fullmatch(r"@?[a-z]+:\S+", f.text(value)):
        raise Refusal("skill.person", value=value)
    return f.text(value).removeprefix("@")


def _people(value: Any) -> tuple[str, ...]:
    """Read who may answer. An empty list is refused, since it would let every member do so."""
    people = f.several(_person)(value)
    if not people:
        raise Refusal("skill.no_people")
    return people


# For each kind of step: the reader of its own key, and of each key that may stand beside it.
STEP_KEYS: Mapping[str, Mapping[str, f.Reader[Any]]] = {
    "run": {"run": command, "shell": not_blank, "stdin": f.text},
    "python": {"python": _function, "interpreter": not_blank},
    "http": {"http": _address, "method": _method, "headers": f.table_of(as_text), "json": _json},
    "openclaw": {
        "openclaw": not_blank,
        "message": f.text,
        "agent": not_blank,
        "model": not_blank,
        "thinking": not_blank,
        "session": not_blank,
    },
    "say": {"say": not_blank},
    "send": {"send": not_blank, "text": f.text, "table": f.flag},
    "ask": {"ask": not_blank, "show": not_blank, "who": _people, "wait": f.positive_duration},
}
# The keys that a step of any kind may have, beside `expect`. Each is a field of `Step`.
COMMON_KEYS: Mapping[str, f.Reader[Any]] = {
    "name": _step_name,
    "optional": f.flag,
    "checkpoint": f.flag,
    "uses": resource_name,
    **{key: f.readers(Options)[key] for key in ("timeout", "heartbeat_timeout", "retries", "backoff")},
}
# The keys in whose values placeholders are filled, beside the argv of `run`.
_TEMPLATES = {"http", "headers", "json", "say", "send", "text", "ask", "show", *STEP_KEYS["openclaw"]}


def read_steps(key: str, value: Any, known: KnownPlaceholders) -> tuple[Step, ...]:
    """Read the steps under one key. `known` are the placeholders that they may use.

    Refusals count the steps from 1, as in `steps[2].run`.
    """
    tables = value if isinstance(value, list) else [value]
    return tuple(f.at_key(f"{key}[{n}]", partial(_step, known), each) for n, each in enumerate(tables, 1))


def _step(known: KnownPlaceholders, table: Any) -> Step:
    """Read one step, whose kind is the one key of `STEP_KEYS` that it has."""
    kinds = [key for key in table if key in STEP_KEYS] if isinstance(table, dict) else []
    if len(kinds) != 1:
        misspelled = table if isinstance(table, dict) and not kinds else ()
        hints = (did_you_mean(key, STEP_KEYS) for key in misspelled)
        raise Refusal("skill.step_kind", kinds=list(STEP_KEYS), hint=next(filter(None, hints), None))
    readers, values = {**STEP_KEYS[kinds[0]], **COMMON_KEYS, "expect": f.pattern}, {}
    for key, value in table.items():
        if key not in readers and (owner := kind_with_key(key)):
            raise Refusal("skill.key_of_kind", key=key, kind=owner)
        f.check_key(key, readers)
        values[key] = f.at_key(key, readers[key], value)
        if key == "run":
            f.at_key(key, partial(check_command, known), values[key])
        elif key in _TEMPLATES:
            f.at_key(key, partial(_check_placeholders, known), value)
    common = {key: values.pop(key) for key in COMMON_KEYS if key in values}
    step = Step(kinds[0], values.pop(kinds[0]), extra=values, **common)
    if step.kind == "ask" and step.optional:
        raise Refusal("skill.optional_ask")
    if step.kind == "ask" and "timeout" in table:
        raise Refusal("skill.ask_timeout")
    if step.uses and step.kind in MESSAGE_KINDS:
        raise Refusal("skill.message_uses", kind=step.kind)
    if isinstance(step.value, tuple) and "shell" in step.extra:
        raise Refusal("skill.needs_string", keys=["shell"])
    return step


def kind_with_key(key: str) -> str | None:
    """Return the kind of step that has this key, if only steps of one kind have it."""
    return next((kind for kind, keys in STEP_KEYS.items() if key in keys), None)


def check_command(known: KnownPlaceholders, value: str | tuple[str, ...]) -> None:
    """Refuse an argv with an unknown placeholder, or with one inside a shell's code."""
    if isinstance(value, str):
        return  # nothing is filled in a string
    _check_placeholders(known, value)
    for script in _scripts(value):
        for name in sorted(placeholders.names(script)):
            variable = known.get(name, _VARIABLES["date"])  # any other name is a form of `date`
            if variable:
                raise Refusal("skill.placeholder_in_shell", name=name, variable=variable)
            raise Refusal("skill.placeholder_as_argument", name=name)


def unfilled(skill: Skill) -> Iterator[Reason]:
    """Yield a warning for each placeholder that stands where nothing is filled in.

    It is no error, since a shell string or an input may mean its braces.
    """
    if skill.builtin:
        return
    yield from _unfilled_dates(skill)
    known = known_placeholders(skill.params)
    for step in skill.every_step:
        stdin = step.extra.get("stdin", "")
        if stdin.strip() != PREVIOUS_OUTPUT:
            for name in sorted(placeholders.names(stdin) & known.keys()):
                yield make_reason("skill.stdin_not_filled", skill=skill.name, name=name)
        if step.kind == "run" and isinstance(step.value, str):
            for name in sorted(placeholders.names(step.value) & {"item", "out", "work", *skill.params}):
                yield make_reason("skill.not_filled", skill=skill.name, name=name, variable=known[name])


def with_own_date_formats_kept(argv: tuple[str, ...]) -> list[str]:
    """Return a command in which the date formats that stand in a program's code are not filled."""
    return dates.kept_in_code(argv, list(_scripts(argv)))


def _unfilled_dates(skill: Skill) -> Iterator[Reason]:
    for stage in ("before", "steps", "after"):
        for number, step in enumerate(getattr(skill, stage), 1):
            key = f"skills.{skill.name}.{stage}[{number}]"
            in_shell = [step.value] if isinstance(step.value, str) else list(_scripts(step.value))
            for text in dates.texts_in([step.value, step.extra]):
                for name in dates.seeming_dates(text):
                    if step.kind == "run" and text in in_shell:
                        yield make_reason("timing.date_in_shell", key=key, name=name)
                    elif name not in skill.params and (
                        "date" in skill.params or not placeholders.is_date(name)
                    ):
                        yield make_reason("timing.date_as_text", key=key, name=name)


def _scripts(argv: tuple[str, ...]) -> Iterator[str]:
    """Yield the arguments that a shell would read as code, also behind `env`, `sudo` or `timeout`."""
    for at, word in enumerate(argv):
        if not _SHELL.fullmatch(word):
            continue
        rest, takes_code = (argv[index] for index in range(at + 1, len(argv))), False
        for argument in rest:
            if not re.fullmatch(r"[-+][\w-]*", argument):
                if takes_code:
                    yield argument
                break
            if re.fullmatch(r"-[abd-zA-Z]*c[a-zA-Z]*|--command", argument):
                takes_code = True
            if re.fullmatch(r"[-+][a-zA-Z]*[oO]", argument):
                next(rest, None)  # the value of `-o pipefail`


def _check_placeholders(known: KnownPlaceholders, value: Any) -> None:
    """Refuse a placeholder that is not `known`, in any string of the value."""
    for text in dates.texts_in(value):
        for name in sorted(placeholders.names(text)):
            if name in known or placeholders.is_date(name):
                continue
            if name in IN_AFTER:
                raise Refusal("skill.only_after", name=name)
            if dates.is_meant_as_date(name):
                raise Refusal("timing.date_form", name=name)
            raise Refusal("skill.unknown_placeholder", name=name, hint=did_you_mean(name, known))
