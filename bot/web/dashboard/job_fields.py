"""The fields in which a job's parameters and options are typed."""

from collections.abc import Mapping, Sequence
from typing import Any

from bot.locales import Translator, hide_url_passwords
from bot.reply import Field
from scheduler import fields
from scheduler.config import Catalog, Options
from scheduler.config.model import Skill
from scheduler.config.options import ONLY_FOR_A_RUN, ONLY_IN_THE_FILE
from scheduler.config.params import as_text

YES_OR_NO = ("true", "false")
_READERS = fields.readers(Options)
_ELSEWHERE = {"tz", "chat", *ONLY_FOR_A_RUN, *ONLY_IN_THE_FILE}
_GROUPS = {
    "told": ("notify", "urgent", "alert_after", "owner", "unusual"),
    "timing": ("overlap", "catchup", "avoid", "jitter", "exact", "on", "backlog"),
    "failing": ("retries", "backoff", "policy", "no_retry", "hold"),
    "load": ("window", "finish_by", "deadline", "limit", "concurrency", "batch_size", "dedupe", "keep"),
    "stuck": ("timeout", "overtime", "heartbeat", "heartbeat_timeout", "heartbeat_interval", "kill_grace"),
}
_DURATIONS = {"heartbeat_interval", "heartbeat_timeout", "timeout", "overtime", "backoff", "hold"}


def param_fields(skill: Skill, values: Mapping[str, Any]) -> list[Field]:
    """Return a field for each of a skill's parameters. Its hint is the value that an empty one gets."""
    found = []
    for key, default in skill.params.items():
        choices: Sequence[str] = [as_text(each) for each in skill.choices.get(key, ())]
        if not choices and isinstance(default, bool):
            choices = YES_OR_NO
        value, hint = typed(values.get(key)), typed(default)
        found.append(Field(key, key, choices=choices, default=value, hint=hint, required=default is None))
    return found


def option_groups(values: Mapping[str, Any], tr: Translator) -> dict[str, list[Field]]:
    """Return a field for each option that a job can have, under its group's heading."""
    grouped = {key for keys in _GROUPS.values() for key in keys}
    rest = tuple(key for key in _READERS if key not in grouped | _ELSEWHERE)
    return {
        tr(f"web_options.group_{group}"): [_option_field(key, values.get(key), tr) for key in keys]
        for group, keys in (_GROUPS | {"rest": rest}).items()
    }


def _option_field(key: str, value: Any, tr: Translator) -> Field:
    reader, text = _READERS[key], typed(value)
    choices: Sequence[str] = ()
    if isinstance(reader, fields.Choice):
        choices = reader.choices
    elif reader is fields.flag:
        choices = YES_OR_NO
    if choices and text:  # it was stored as typed, such as `Yes` or `ALWAYS`
        text = typed(reader(value))
    return Field(key, tr(f"web_options.{key}"), choices=choices, default=text)


def option_defaults(catalog: Catalog, skill: str, tr: Translator) -> dict[str, str]:
    """Return, in words, what each option is for a job of this skill that does not set it."""
    options = catalog.options(skill)
    written = {**catalog.defaults, **catalog.skill_options.get(skill, {})}
    found = {}
    for key in _READERS.keys() - ONLY_IN_THE_FILE:
        value = getattr(options, key)
        if key in _DURATIONS:
            text = ", ".join(map(tr.span, value)) if isinstance(value, tuple) else tr.span(value)
        elif isinstance(value, bool):
            text = tr(f"web_form.{typed(value)}")
        else:
            text = typed(written.get(key, value))
        found[key] = text or tr("web_form.not_set")
    return found


def typed(value: Any) -> str:
    """Return a stored value as someone would type it, without a URL's password."""
    if value is None:
        return ""
    if isinstance(value, list | tuple):
        return ", ".join(map(typed, value))
    return hide_url_passwords(as_text(value))
