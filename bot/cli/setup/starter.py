"""`cronbeat init`: a starter home, and the settings that most people need."""

import json
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bot import envfile
from bot.cli.setup.service import has_systemd, install
from bot.locales import Translator
from bot.settings import VARIABLES, Settings, lang_of, load
from scheduler import fields as f
from scheduler.config import FILE
from scheduler.reasons import Refusal

# Each row is asked for as a whole: an empty first answer skips the rest of it.
_QUESTIONS = (
    {"TZ": "setup.ask_zone"},
    {"CRONBEAT_LANG": "setup.ask_lang"},
    {"FEISHU_APP_ID": "setup.ask_feishu_id", "FEISHU_APP_SECRET": "setup.ask_feishu_secret"},
    {"WECOM_BOT_ID": "setup.ask_wecom_id", "WECOM_BOT_SECRET": "setup.ask_wecom_secret"},
    {"CRONBEAT_ALERT_URLS": "setup.ask_alert_urls"},
)


def write_starter(home: Path) -> bool:
    """Write the starter `cronbeat.toml`, and tell whether it did: one that exists is left alone."""
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / FILE).touch(mode=0o600, exist_ok=False)
        (home / FILE).write_bytes(Path(__file__).with_name("starter.toml").read_bytes())
    except FileExistsError:
        return False
    except OSError as error:
        raise Refusal("setting.home", home=str(home), why=error.strerror) from None
    return True


def init(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Ask nothing, and print JSON.")] = False,
) -> None:
    """Write a starter home, and walk through the settings. Nothing that exists is overwritten."""
    settings = load()
    asking = not (yes or as_json) and sys.stdin.isatty()
    if asking and (answers := _interview(settings)):
        envfile.append(settings.home / ".env", answers)  # all at once, so Ctrl-C leaves no half of a pair
        settings = load()
    tr, wrote = Translator(settings.lang, settings.tz, time.time()), write_starter(settings.home)
    if as_json:
        print(json.dumps({"home": str(settings.home), "wrote_starter": wrote}))
        return
    print(tr("setup.wrote" if wrote else "setup.kept", file=str(settings.home / FILE)))
    if asking and has_systemd() and typer.confirm(tr("setup.ask_service")):
        install()
    elif asking:
        print(tr("setup.next", file=str(settings.home / ".env")))


def _interview(settings: Settings) -> dict[str, str]:
    tr = Translator(settings.lang, settings.tz, time.time())
    print(tr("setup.welcome", home=str(settings.home)))
    answers: dict[str, str] = {}
    for row in _QUESTIONS:
        first, *others = row
        if settings.environ.get(first):
            print(tr("setup.already", key=first))
        elif answer := _ask(tr, first, row[first], default=getattr(settings, VARIABLES[first]) or ""):
            answers |= {first: answer} | {key: _ask(tr, key, row[key], default=None) for key in others}
            tr = replace(tr, lang=lang_of({"CRONBEAT_LANG": tr.lang} | answers))
    return answers


def _ask(tr: Translator, key: str, code: str, default: str | None) -> str:
    """Ask for a value until the answer is valid. Without a default, it may not be empty."""
    while True:
        answer = typer.prompt(tr(code), default, hide_input="SECRET" in key, show_default=bool(default))
        try:
            if answer.strip() or default is None:
                f.readers(Settings)[VARIABLES[key]](answer.strip())
        except Refusal as refusal:
            print(tr.of(refusal.reason))
        else:
            return str(answer).strip()
