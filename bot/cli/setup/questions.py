"""Asks for a setting, or for a yes or no, in the terminal, and checks that the answer can be saved."""

import os
import unicodedata

import typer

from bot.locales import Translator
from bot.settings import VARIABLES, Settings
from scheduler import fields as f
from scheduler.reasons import Refusal

_YES = ("y", "yes", "是", "是的", "好", "好的", "要", "确定", "确认")
_NO = ("", "n", "no", "否", "不", "不是", "不要", "不用", "取消")


def check_value(key: str, value: str) -> None:
    """Refuse a value that the variable cannot have."""
    f.readers(Settings)[VARIABLES[key]](value)


def check_can_save(settings: Settings, overridden: list[str]) -> None:
    """Refuse if `.env` cannot be written, or if there are keys that the environment would override."""
    file = settings.env_file
    if overridden:
        raise Refusal("connect.in_environment", keys=overridden, file=str(file))
    if not os.access(file if file.exists() else file.parent, os.W_OK):
        raise Refusal("connect.unwritable", file=str(file))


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


def confirm(tr: Translator, question: str) -> bool:
    """Ask until the answer is a yes or a no, in English or Chinese. Enter alone means no."""
    while True:
        typed = typer.prompt(f"{question} [y/N]", "", show_default=False)
        word = unicodedata.normalize("NFKC", typed).casefold().strip().rstrip(".。")
        if word in _YES or word in _NO:
            return word in _YES
        print(tr("setup.yes_or_no"))
