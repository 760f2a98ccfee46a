"""Asks for a setting in the terminal."""

import unicodedata

import typer

from bot.locales import Translator
from bot.settings import VARIABLES, Settings
from scheduler import fields as f
from scheduler.reasons import Refusal


def check_value(key: str, value: str) -> None:
    """Refuse a value that the variable cannot have."""
    f.readers(Settings)[VARIABLES[key]](value)


def ask(tr: Translator, key: str, question: str, default: str | None, keywords: tuple[str, ...] = ()) -> str:
    """Ask until the answer is a valid value or a keyword. Without a default, it may not be empty."""
    while True:
        typed = typer.prompt(question, default, hide_input="SECRET" in key, show_default=bool(default))
        answer = str(typed).strip()
        word = unicodedata.normalize("NFKC", answer).casefold().strip('"“”')
        if word in keywords:
            return word
        try:
            if answer or default is None:
                check_value(key, answer)
        except Refusal as refusal:
            print(tr.of(refusal.reason))
        else:
            return answer
