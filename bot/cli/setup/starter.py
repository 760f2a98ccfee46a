"""`cronbeat init`: a starter home, and the settings that most people need."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bot import envfile
from bot.cli.setup.connecting import CONNECTORS, ChatSetup, Connector
from bot.cli.setup.questions import ask, confirm
from bot.cli.setup.service import has_systemd, install
from bot.settings import VARIABLES, Settings, lang_of, load
from scheduler.config import FILE
from scheduler.reasons import Refusal

# Each row is asked for as a whole: an empty first answer skips the rest of it.
_QUESTIONS = (
    {"TZ": "setup.ask_zone"},
    {"CRONBEAT_LANG": "setup.ask_lang"},
    *(connector.questions for connector in CONNECTORS if connector.questions),
    {"CRONBEAT_ALERT_URLS": "setup.ask_alert_urls"},
)
_SCAN = ("scan", "扫码")  # typed in place of a bot's ID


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
    answers, to_scan = _interview(settings) if asking else ({}, [])
    if answers:
        envfile.append(settings.env_file, answers)  # all at once, so Ctrl-C leaves no half of a pair
        settings = load()
    tr = settings.translator()
    wrote = write_starter(settings.home)
    if as_json:
        print(json.dumps({"home": str(settings.home), "wrote_starter": wrote}))
        return
    print(tr("setup.wrote" if wrote else "setup.kept", file=str(settings.home / FILE)))
    for connector in to_scan:
        try:
            ChatSetup(connector, asking=True).run()
        except Refusal as refusal:
            print(tr.of(refusal.reason))
    if asking and shutil.which("openclaw") and not settings.bridge_token:
        print(tr("bridge.offer"))
    if asking and has_systemd() and confirm(tr, tr("setup.ask_service")):
        install()
    elif asking:
        print(tr("setup.next", file=str(settings.env_file)))


def _interview(settings: Settings) -> tuple[dict[str, str], list[Connector]]:
    """Return the values that were typed, and the chats whose bot is to be created by a scan."""
    tr = settings.translator()
    print(tr("setup.welcome", home=str(settings.home)))
    connectors = {connector.id_variable: connector for connector in CONNECTORS}
    answers: dict[str, str] = {}
    to_scan = []
    for row in _QUESTIONS:
        first, *others = row
        if settings.environ.get(first):
            print(tr("setup.already", key=first))
            continue
        if first in connectors:
            answer = ask(tr, first, tr("setup.ask_or_scan", question=tr(row[first])), "", _SCAN)
        else:
            answer = ask(tr, first, tr(row[first]), getattr(settings, VARIABLES[first]) or "")
        if answer in _SCAN:
            to_scan.append(connectors[first])
        elif answer:
            answers |= {first: answer} | {key: ask(tr, key, tr(row[key]), None) for key in others}
            tr = replace(tr, lang=lang_of({"CRONBEAT_LANG": tr.lang} | answers))
    for connector in CONNECTORS:
        if (
            connector.offer
            and not settings.environ.get(connector.id_variable)
            and confirm(tr, tr(connector.offer))
        ):
            to_scan.append(connector)
    return answers, to_scan
