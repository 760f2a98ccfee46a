"""Turns what a person entered in a `Form` into one exact command."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from bot.quoting import CODE_FENCE, in_quotes
from bot.reply import Form
from scheduler.reasons import Refusal


def layout(form: Form) -> list[dict[str, Any]]:
    """Return what `command` needs to know of the fields, as JSON.

    It travels in the submit button, so a form still works after a restart.
    """
    return [
        {"key": field.key, "label": field.label, "kind": field.kind, "required": field.required}
        for field in form.fields
    ]


def command(start: str, fields: Sequence[Mapping[str, Any]], values: Sequence[str]) -> str:
    """Build the command for a submitted form: `start`, the words in order, and then the pairs.

    A value that would be read as part of another field is refused, and an empty one is left out.
    """
    words, pairs = [start], []
    for field, entered in zip(fields, values, strict=True):
        value = " ".join(entered.splitlines()).strip()
        if not value:
            if field["required"]:
                raise Refusal("channel.form_missing", field=field["label"])
        elif field["kind"] == "pair":
            pairs.append(f"{field['key']}={_quoted(value, field['label'])}")
        else:
            _check_words(value, field)
            words.append(value)
    return " ".join(words + pairs)


def _check_words(value: str, field: Mapping[str, Any]) -> None:
    plain = unicodedata.normalize("NFKC", value)  # as the parser will see it
    if "=" in plain:
        raise Refusal("channel.form_sign", field=field["label"], sign="=")
    if field["kind"] == "word" and len(plain.split()) > 1:
        raise Refusal("channel.form_one_word", field=field["label"])


def _quoted(value: str, label: str) -> str:
    if quoted := in_quotes(value):
        return quoted
    raise Refusal("channel.form_sign", field=label, sign=CODE_FENCE if CODE_FENCE in value else "＂")
