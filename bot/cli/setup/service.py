"""`cronbeat service install`: a systemd unit, so that a reboot needs no one."""

import json
import math
import os
import pwd
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from bot.settings import OURS, Settings, home_of, load
from scheduler.reasons import Refusal

NAME = "cronbeat.service"
_CARRIED = ("PATH", "LANG")  # so that steps find the programs that they found in this shell
_STOP_MARGIN = (
    80  # seconds after the drain: the longest default `kill_grace`, and time to hand the items back
)
_UNIT = """\
[Unit]
Description=cronbeat: scheduled work that must finish
{needs}# Keep trying: a database or a share may come up late.
StartLimitIntervalSec=0

[Service]
{environment}ExecStart={program} serve
Restart=always
RestartSec=5
# SIGTERM goes to the service alone, which drains and then stops its steps itself.
KillMode=mixed
TimeoutStopSec={stop}
# A step that runs out of memory costs one attempt, not the service.
OOMPolicy=continue

[Install]
WantedBy={target}
"""


def has_systemd() -> bool:
    return shutil.which("systemctl") is not None


def _quoted(text: str) -> str:
    """Quote a text so that systemd reads it as one word."""
    return '"' + re.sub(r'["\\\x00-\x1f]', lambda c: f"\\x{ord(c[0]):02x}", text).replace("%", "%%") + '"'


def unit_text(program: Path, environment: Mapping[str, str], *, drain: float, run_as: str | None) -> str:
    """Return the text of a system unit that runs as `run_as`, or with None of a user's own unit."""
    network = "Wants=network-online.target\nAfter=network-online.target remote-fs.target time-sync.target\n"
    lines = [f"User={run_as}"] if run_as else []
    lines += [f"Environment={_quoted(f'{key}={value}')}" for key, value in environment.items()]
    return _UNIT.format(
        needs=network if run_as else "",
        environment="".join(f"{line}\n" for line in lines),
        program=_quoted(str(program)),
        stop=math.ceil(drain) + _STOP_MARGIN,
        target="multi-user.target" if run_as else "default.target",
    )


def install(
    system: Annotated[
        bool | None, typer.Option("--system/--user", help="Default: system for root, else user.")
    ] = None,
    only_print: Annotated[bool, typer.Option("--print", help="Print the unit, and change nothing.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace a unit that differs.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Write a systemd unit, start it, and have it start at boot."""
    root = os.geteuid() == 0
    system = root if system is None else system
    # Under sudo the service is still meant for whoever typed it, with their home.
    sudo = os.environ.get("SUDO_USER") if root and system else None
    account = pwd.getpwnam(sudo) if sudo else pwd.getpwuid(os.geteuid())
    home = home_of({"CRONBEAT_HOME": f"{account.pw_dir}/.cronbeat", **os.environ} if sudo else os.environ)
    settings = load({**os.environ, "CRONBEAT_HOME": str(home)}) if home.is_dir() else Settings(home)
    carried = {"CRONBEAT_HOME": str(home)} | {key: os.environ[key] for key in _CARRIED if key in os.environ}
    program = Path(sysconfig.get_path("scripts"), "cronbeat")
    program = program if program.exists() else Path(sys.argv[0]).absolute()
    text = unit_text(program, carried, drain=settings.drain, run_as=account.pw_name if system else None)
    if only_print:
        print(json.dumps({"unit": text}) if as_json else text.rstrip())
        return
    if not has_systemd():
        raise Refusal("setup.no_systemd")
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    path = (Path("/etc/systemd/system") if system else config / "systemd/user") / NAME
    systemctl = ["systemctl"] if system else ["systemctl", "--user"]
    _run_or_refuse(
        *systemctl, "daemon-reload"
    )  # first, so that nothing is written where systemd does not answer
    changed = _write(path, text, force=force)
    for verb in (["daemon-reload"], ["enable", NAME], ["restart" if changed else "start", NAME]):
        _run_or_refuse(*systemctl, *verb)

    tr = settings.translator()
    warnings = []
    if not system and _error_of_running("loginctl", "enable-linger", account.pw_name):
        warnings.append(tr("setup.no_linger", user=account.pw_name))
    if left := sorted(key for key in os.environ.keys() - carried if key.startswith(OURS) or key == "TZ"):
        warnings.append(tr("setup.not_carried", keys=left, file=str(home / ".env")))
    done = tr("setup.installed", file=str(path), systemctl=" ".join(systemctl))
    print(json.dumps({"file": str(path), "warnings": warnings}) if as_json else "\n".join([done, *warnings]))


def _write(path: Path, text: str, *, force: bool) -> bool:
    """Write the unit, and tell whether that changed it. One that differs is replaced only by force."""
    raw = os.fsencode(text)
    try:
        if path.exists() and path.read_bytes() == raw:
            return False
        if path.exists() and not force:
            raise Refusal("setup.unit_differs", file=str(path))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(raw)
    except OSError as error:
        raise Refusal("setup.unit_unwritable", file=str(path), why=error.strerror) from None
    return True


def _error_of_running(*argv: str) -> str | None:
    """Run a program, and return why it failed, or None if it did not."""
    try:
        done = subprocess.run(argv, capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        return str(error)
    return (done.stderr.strip() or str(done.returncode)) if done.returncode else None


def _run_or_refuse(*argv: str) -> None:
    if why := _error_of_running(*argv):
        raise Refusal("setup.systemctl_failed", command=" ".join(argv), why=why)
