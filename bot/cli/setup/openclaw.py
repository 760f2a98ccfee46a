"""`cronbeat connect openclaw`: installs our plugin in OpenClaw, gives both sides a token, and checks them."""

import asyncio
import json
import os
import shutil
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from secrets import token_urlsafe
from typing import Any

from bot import envfile
from bot.channels import bridge
from bot.channels.bridge.channel import Bridge
from bot.cli.home import open_home
from bot.cli.setup.questions import check_can_save, confirm
from bot.links import base_url
from bot.locales import printable
from bot.settings import Settings
from scheduler.reasons import Reason, Refusal
from scheduler.worker import leases
from storage import people
from storage.db import database

PLUGIN = Path(bridge.__file__).parent / "plugin"
DEFAULT_PORT = 18789
COMMAND_TIMEOUT = 300
RELOAD_WAIT = 45  # seconds for a running Gateway, or a running service, to take in its new settings


class OpenClawSetup:
    """One run of `connect openclaw`. Running it again updates the plugin, and keeps the token."""

    def __init__(self, *, asking: bool) -> None:
        self._asking, self._settings = asking, open_home()
        self._file = self._settings.env_file
        self._tr = self._settings.translator()

    def run(self, *, renew: bool) -> dict[str, Any]:
        """Install, save and check, and return what `--json` prints. `renew` replaces the token and URL."""
        old, own_url = self._settings, _own_url(self._settings)
        self._check_can_start(renew)
        if not (renew or old.bridge_token):
            self._confirm_taking_over(own_url)
        token, url = ("", "") if renew else (old.bridge_token, old.bridge_url)
        new = replace(
            old, bridge_token=token or f"cbb_{token_urlsafe(32)}", bridge_url=url or self._route_url()
        )
        self._install(own_url, new.bridge_token)
        # The Gateway goes first, so that a running service never finds its new token refused.
        fault = _wait_until_accepted(new, round_trip=False)
        self._save(new)
        is_up = database.read(leases.service_is_up)
        if is_up and not fault:
            fault = _wait_until_accepted(new, round_trip=True)

        if fault:
            print(self._tr("bridge.fault", why=fault))
        else:
            print(self._tr("bridge.works" if is_up else "bridge.next"))
        pairing = self._offer_pairing()
        return {
            "channel": Bridge.name,
            "id": new.bridge_url,
            "problem": self._tr.of(fault) if fault else None,
            "notes": [],
            "admin": None,
            "pairing_code": pairing,
        }

    def _offer_pairing(self) -> str:
        """Say how to become an admin, and return the code."""
        with database.transaction():
            pairing = people.new_pairing_code(time.time())
        print(self._tr("bridge.pair", pairing=pairing, life=people.CODE_LIFE))
        return pairing

    def _check_can_start(self, renew: bool) -> None:
        """Refuse before OpenClaw is changed, if the token could not be saved or would have no effect."""
        if not shutil.which("openclaw"):
            raise Refusal("bridge.no_openclaw")
        environ = self._settings.process_environ
        keys = [key for key in _values(self._settings) if key in environ and (renew or not environ[key])]
        check_can_save(self._settings, keys)

    def _confirm_taking_over(self, own_url: str) -> None:
        """Ask before the plugin is taken away from another installation of cronbeat."""
        other = self._config("plugins.entries.cronbeat.config.url")
        if other in (None, own_url):
            return
        if not (self._asking and confirm(self._tr, self._tr("bridge.ask_take_over", url=other))):
            raise Refusal("bridge.kept", url=other)

    def _route_url(self) -> str:
        port = os.environ.get("OPENCLAW_GATEWAY_PORT") or self._config("gateway.port") or DEFAULT_PORT
        if not str(port).isdecimal():
            raise Refusal("bridge.no_gateway_port", port=str(port)[:100])
        return f"http://127.0.0.1:{port}/cronbeat"

    def _install(self, own_url: str, token: str) -> None:
        """Have OpenClaw copy the plugin, and configure it. The token goes by a pipe, unseen by `ps`."""
        print(self._tr("bridge.installing"), flush=True)
        entry = {"enabled": True, "config": {"url": own_url, "token": token}}
        patch = json.dumps({"plugins": {"entries": {"cronbeat": entry}}})
        for arguments, stdin in (
            (["plugins", "install", str(PLUGIN), "--force", "--accept-capabilities"], ""),
            (["config", "patch", "--stdin"], patch),
        ):
            done = self._openclaw(arguments, stdin)
            if done.returncode:
                output = printable((done.stdout + done.stderr).replace(token, "***")).strip()[-1000:]
                raise Refusal("bridge.command_failed", command=" ".join(arguments[:2]), output=output)

    def _save(self, new: Settings) -> None:
        old = _values(self._settings)
        if changed := {key: value for key, value in _values(new).items() if value != old[key]}:
            envfile.append(self._file, changed)
            print(self._tr("connect.saved", file=str(self._file)), flush=True)

    def _config(self, path: str) -> Any:
        """Return a text or a number among OpenClaw's settings, or None if it is not set."""
        done = self._openclaw(["config", "get", path, "--json"])
        if done.returncode:
            return None
        for line in done.stdout.splitlines():  # its plugins may log to standard output too
            with suppress(ValueError):
                return json.loads(line)
        raise Refusal("bridge.command_failed", command="config get", output=printable(done.stdout)[-1000:])

    def _openclaw(self, arguments: list[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                ["openclaw", *arguments],
                input=stdin,
                env=self._settings.step_environ,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=COMMAND_TIMEOUT,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Refusal(
                "bridge.command_failed", command=" ".join(arguments[:2]), output=str(error)
            ) from None


def _values(settings: Settings) -> dict[str, str]:
    return {"CRONBEAT_BRIDGE_TOKEN": settings.bridge_token, "CRONBEAT_BRIDGE_URL": settings.bridge_url}


def _own_url(settings: Settings) -> str:
    """Return where a program on this machine reaches the service."""
    if not settings.port:
        raise Refusal("bridge.no_port")
    return base_url(replace(settings, public_url=""))


def _wait_until_accepted(settings: Settings, *, round_trip: bool) -> Reason | None:
    """Wait until the plugin takes the token, or return why not. A stopped Gateway is not waited for."""
    end = time.monotonic() + RELOAD_WAIT
    while why := asyncio.run(Bridge(settings).check(connected=round_trip)):
        if why.get("error") == "ClientConnectorError" or time.monotonic() >= end:
            break
        time.sleep(0.5)
    return why
