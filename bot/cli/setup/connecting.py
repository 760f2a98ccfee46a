"""`cronbeat connect`: creates a chat's bot by a scanned code, saves its credentials, and checks them."""

import asyncio
import re
import signal
import sys
import threading
import time
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from bot import envfile
from bot.channel_registry import CHANNELS
from bot.channels.terminal import draw_qr_code
from bot.cli import print_json
from bot.cli.home import open_home
from bot.cli.setup.questions import ask, check_can_save, check_value, confirm
from bot.locales import printable
from bot.reply import Reply, Section
from bot.settings import Settings, load, variable
from scheduler.reasons import Reason, Refusal, make_reason
from scheduler.worker import leases
from storage import key_values, people
from storage.db import database

if TYPE_CHECKING:
    from bot.channels.registration import Code, Credentials, Flow

LINK_WAIT = 30  # seconds for a running service to connect


@dataclass(frozen=True)
class Connector:
    """A chat service that `connect` can set up. Its flow is `bot/channels/NAME/registration.py`."""

    name: str  # of its channel
    aliases: tuple[str, ...]
    label: str  # the locale code of its name
    questions: dict[str, str]  # the locale code that asks for each variable, if they can be typed
    documented: bool = True  # if not, people are told so, and a scan that fails falls back to typing
    warning: str | None = None  # the locale code of what people must know before they scan
    offer: str | None = None  # the locale code of `init`'s question, for one with no values to type

    @property
    def variables(self) -> list[str]:
        """The variables that turn its channel on: the ID, and then the secret."""
        spec = CHANNELS[self.name]
        return [variable(spec.id_setting), variable(spec.secret_setting)]

    @property
    def id_variable(self) -> str:
        return self.variables[0]

    def flow(self) -> "Flow":
        return cast("Flow", import_module(f"bot.channels.{self.name}.registration"))


CONNECTORS = (
    Connector(
        "feishu",
        ("飞书", "lark"),
        "connect.feishu",
        {"FEISHU_APP_ID": "setup.ask_feishu_id", "FEISHU_APP_SECRET": "setup.ask_feishu_secret"},
    ),
    Connector(
        "wecom",
        ("企业微信", "企微"),
        "connect.wecom",
        {"WECOM_BOT_ID": "setup.ask_wecom_id", "WECOM_BOT_SECRET": "setup.ask_wecom_secret"},
        documented=False,
    ),
    Connector(
        "wechat",
        ("微信", "个人微信", "weixin"),
        "wechat.name",
        {},
        warning="wechat.warning",
        offer="wechat.offer",
    ),
)
OPENCLAW = "openclaw"  # it has no code to scan, and a setup of its own
_NAMES = [*(connector.name for connector in CONNECTORS), OPENCLAW]


def connect(
    chat: Annotated[str, typer.Argument(help=" or ".join(_NAMES), show_default=False)] = "",
    typing: Annotated[
        bool, typer.Option("--type", help="Type the ID and secret of an existing bot.")
    ] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Replace the credentials that are set.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, and the code on stderr.")] = False,
) -> int:
    """Create a chat's bot by scanning a code, or install the plugin for OpenClaw's chats."""
    if not chat:
        raise Refusal("connect.which", names=_NAMES)
    connector = next((each for each in CONNECTORS if chat.casefold() in (each.name, *each.aliases)), None)
    if chat.casefold() == OPENCLAW and typing:
        raise Refusal("bridge.nothing_to_type")
    if not connector and chat.casefold() != OPENCLAW:
        raise Refusal("connect.unknown", name=chat[:100], names=_NAMES)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        asking = sys.stdin.isatty() and not as_json
        if connector:
            result = ChatSetup(connector, asking=asking).run(typing=typing, replace=replace)
        else:
            from bot.cli.setup.openclaw import OpenClawSetup

            result = OpenClawSetup(asking=asking).run(renew=replace)
    if as_json:
        print_json(result)
    return 1 if result["problem"] else 0


class ChatSetup:
    """One run of `connect`. It writes `.env` once, so a failure leaves that as it was or whole."""

    def __init__(self, connector: Connector, *, asking: bool) -> None:
        self._connector, self._asking = connector, asking
        self._settings = open_home()  # before the scan, so that a broken database cannot waste one
        self._file = self._settings.env_file
        self._tr = self._settings.translator()
        spec = CHANNELS[connector.name]
        self._optional_secrets = [variable(name) for name in spec.optional_secrets]

    def run(self, *, typing: bool = False, replace: bool = False) -> dict[str, Any]:
        """Get credentials, save and check them, and return what `--json` prints."""
        if typing and not self._connector.questions:
            raise Refusal("connect.scan_only", chat=make_reason(self._connector.label))
        self._check_can_save()
        old_id = self._id_in(self._settings)
        if old_id and not replace:
            self._confirm_replacing(old_id)
        credentials = self._ask_for_credentials() if typing else self._scan()
        current_id = self._id_in(load())
        if current_id not in ("", old_id) and not replace:  # someone set it while we waited
            self._confirm_replacing(current_id)
        saved_at = time.time()
        self._save(credentials.values)
        pairing = self._appoint_admin(credentials.person)
        result = self._verify(credentials.person, saved_at)
        if pairing:
            self._say("connect.pair", pairing=pairing, life=people.CODE_LIFE)
        return result | {"admin": credentials.person, "pairing_code": pairing}

    def _say(self, code: str, **data: Any) -> None:
        print(self._tr(code, chat=make_reason(self._connector.label), **data), flush=True)

    def _id_in(self, settings: Settings) -> str:
        return settings.environ.get(self._connector.id_variable, "").strip()

    def _check_can_save(self) -> None:
        """Refuse before a bot is created, if its credentials could not be saved or would have no effect."""
        environ = self._settings.process_environ
        keys = [key for key in self._connector.variables if key in environ]
        keys += [key for key in self._optional_secrets if environ.get(key)]
        check_can_save(self._settings, keys)

    def _confirm_replacing(self, old_id: str) -> None:
        if not (self._asking and confirm(self._tr, self._tr("connect.ask_replace", id=old_id))):
            raise Refusal("connect.kept", id=old_id)

    def _scan(self) -> "Credentials":
        connector = self._connector
        if not connector.documented:
            self._say("connect.undocumented", name=connector.name)
        if connector.warning:
            self._say(connector.warning)
            if self._asking and not confirm(self._tr, self._tr("connect.ask_go_on")):
                raise Refusal("connect.called_off")
        try:
            credentials = asyncio.run(connector.flow().register(self._settings, self))
            _check_values(credentials)
        except Refusal as refusal:
            if not connector.questions:
                raise Refusal("connect.scan_again", why=refusal.reason, name=connector.name) from None
            if connector.documented or not self._asking:
                raise Refusal("connect.not_saved", why=refusal.reason, name=connector.name) from None
            self._say("connect.type_instead", why=refusal.reason)
            return self._ask_for_credentials()
        return credentials

    def show(self, code: "Code") -> None:
        print(draw_qr_code(code.content, sys.stdout))
        self._say("connect.scan", life=code.life)
        print(printable(code.link), flush=True)

    def ask_digits(self, *, is_retry: bool) -> str:
        if not sys.stdin.isatty():
            raise Refusal("connect.digits_need_terminal")
        question = self._tr("connect.ask_digits_again" if is_retry else "connect.ask_digits")
        with _interrupted_at_once():
            while True:
                digits = "".join(unicodedata.normalize("NFKC", typer.prompt(question)).split())
                if re.fullmatch(r"[0-9]{1,20}", digits):
                    return digits
                self._say("connect.only_digits")

    def _ask_for_credentials(self) -> "Credentials":
        from bot.channels.registration import Credentials

        if not self._asking:
            raise Refusal("connect.no_terminal", keys=list(self._connector.questions), file=str(self._file))
        questions = self._connector.questions.items()
        return Credentials({key: ask(self._tr, key, self._tr(code), None) for key, code in questions})

    def _save(self, new_values: Mapping[str, str]) -> None:
        """Add the values to `.env`, and clear the other secrets of a bot that they replace."""
        values = dict(new_values)
        if values[self._connector.id_variable] != self._id_in(self._settings):
            values |= {key: "" for key in self._optional_secrets if self._settings.environ.get(key)}
        envfile.append(self._file, values)
        self._say("connect.saved", file=str(self._file))
        self._settings = load()
        if overridden := [key for key, value in values.items() if self._settings.environ[key] != value]:
            self._say("connect.in_environment", keys=overridden, file=str(self._file))

    def _appoint_admin(self, person: str | None) -> str | None:
        """Make the person who scanned an admin. If we do not know who did, return a pairing code."""
        with database.transaction():
            if not person:
                return people.new_pairing_code(time.time())
            people.grant(person, people.Access.ADMIN, person, time.time())
        self._say("connect.admin")
        return None

    def _verify(self, person: str | None, saved_at: float) -> dict[str, Any]:
        """Try the saved credentials, greet the person, and say what is left to do."""
        tr, is_up = self._tr, database.read(leases.service_is_up)
        text = tr("connect.hello_up" if is_up else "connect.hello_down")
        hello = Reply(tr("connect.hello"), [Section(text)], tone="good", lang=tr.lang)
        findings = asyncio.run(
            self._connector.flow().check(self._settings, person, hello, service_is_up=is_up)
        )
        notes, fault = [tr.of(note) for note in findings.notes], findings.fault
        for note in notes:
            print(note)
        if findings.greeted:
            self._say("connect.greeted")
        if is_up and not fault:
            fault = self._wait_for_link(saved_at)
        if fault:
            self._say("connect.fault", why=fault)
        else:
            self._say("connect.picked_up" if is_up else "connect.next")
        return {
            "channel": self._connector.name,
            "id": self._id_in(self._settings),
            "problem": tr.of(fault) if fault else None,
            "notes": notes,
        }

    def _wait_for_link(self, since: float) -> Reason | None:
        """Wait until the running service has connected, or return why it has not."""
        end, why = time.monotonic() + LINK_WAIT, make_reason("connect.not_picked_up")
        while time.monotonic() < end:
            link = database.read(lambda: key_values.get(f"link.{self._connector.name}"))
            if link and link["at"] >= since:
                if link["state"] == "up":
                    return None
                why = link["why"] or why
                if link["state"] == "refused":
                    break
            time.sleep(0.1)
        return why


@contextmanager
def _interrupted_at_once() -> Iterator[None]:
    """Let Ctrl-C end a prompt. Inside `asyncio.run` it would only take effect after the answer."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _check_values(credentials: "Credentials") -> None:
    """Refuse an answer that would leave `.env` with a value that stops every command."""
    try:
        for key, value in credentials.values.items():
            check_value(key, value)
    except Refusal:
        raise Refusal("connect.bad_credentials") from None
