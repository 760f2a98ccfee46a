import io
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bot.cli.setup import init, install, starter, write_starter
from bot.cli.setup.service import unit_text
from bot.settings import Settings, load
from scheduler.config import read_catalog
from tests.needs import need
from tests.refusals import refusal


def test_init_never_overwrites(tmp_path):
    init(yes=True)
    (file := tmp_path / "home/cronbeat.toml").write_text("# mine")
    init(yes=True)
    assert file.read_text() == "# mine"


def test_the_starter_s_commented_skill_works_once_uncommented(tmp_path):
    write_starter(tmp_path)
    head, mark, tail = (tmp_path / "cronbeat.toml").read_text(encoding="utf-8").partition("# [skills.")
    catalog = read_catalog(head + re.sub(r"(?m)^# ", "", mark + tail), home=tmp_path, tz="UTC")
    assert catalog.snapshot("compress", {"crf": "26"}).params == {"crf": 26}
    assert catalog.jobs["demo"].schedule == "manual"


@pytest.mark.filterwarnings("ignore::getpass.GetPassWarning")
def test_init_asks_until_an_answer_is_good_and_skips_what_is_set(monkeypatch, capsys):
    typed = io.StringIO("Beijing\nAsia/Shanghai\nzh\ncli_a\ns3cret\nbark://host/key\n\n")
    typed.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", typed)
    monkeypatch.setattr("getpass.getpass", input)  # it would read the real terminal
    monkeypatch.setattr(starter, "has_systemd", lambda: False)
    monkeypatch.delenv("TZ", raising=False)
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("WECOM_BOT_ID", "a")
    monkeypatch.setenv("WECOM_BOT_SECRET", "b")
    init()
    settings, printed = load(), capsys.readouterr().out
    assert (settings.tz, settings.lang, settings.feishu_app_secret) == ("Asia/Shanghai", "zh", "s3cret")
    assert settings.alert_urls == ("bark://host/key",)
    assert "Did you mean Asia/Shanghai?" in printed
    assert "WECOM_BOT_ID 已经设置过了" in printed


@pytest.fixture
def systemd(tmp_path, monkeypatch):
    """Stand-ins that only note how they were called. `loginctl` refuses, as it does over plain SSH."""
    for program, status in {"systemctl": 0, "loginctl": 1}.items():
        (tmp_path / program).write_text(f'#!/bin/sh\necho "$*" >> "{tmp_path}/calls"\nexit {status}\n')
        (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("LC_ALL", "C")
    return tmp_path / "systemd/user/cronbeat.service"


def test_a_user_s_unit_is_written_started_and_not_replaced_unasked(systemd, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CRONBEAT_API_TOKEN", "s3cret")
    (load().home / ".env").write_text("CRONBEAT_DRAIN=2m")
    install(system=False)
    unit, printed = systemd.read_text(), capsys.readouterr().out
    assert f'Environment="CRONBEAT_HOME={tmp_path}/home"' in unit
    assert "TimeoutStopSec=200" in unit
    assert "s3cret" not in unit + printed
    assert "CRONBEAT_API_TOKEN" in printed
    assert "sudo loginctl enable-linger" in printed
    assert (
        "--user enable cronbeat.service\n--user restart cronbeat.service" in (tmp_path / "calls").read_text()
    )

    systemd.write_text("# mine")
    assert "--force" in refusal(install, system=False)
    install(system=False, force=True)
    assert systemd.read_text() == unit


def test_where_systemd_does_not_answer_nothing_is_written(systemd, tmp_path):
    (tmp_path / "systemctl").write_text("#!/bin/sh\necho 'no bus' >&2\nexit 1\n")
    assert "no bus" in refusal(install, system=False)
    assert not systemd.exists()


def test_the_shipped_unit_is_the_installer_s():
    shipped = (Path(__file__).parents[3] / "deploy/cronbeat.service").read_text().partition("\n")[2]
    program, environment = Path("/opt/cronbeat/bin/cronbeat"), {"CRONBEAT_HOME": "/var/lib/cronbeat"}
    assert shipped == unit_text(program, environment, drain=Settings.drain, run_as="cronbeat")


def test_systemd_reads_awkward_paths_back(tmp_path):
    program, home = tmp_path / "a b%c$d 中", '/h o"m\\e/100%/$x'
    program.symlink_to(sys.executable)
    (unit := tmp_path / "cronbeat.service").write_text(
        unit_text(program, {"CRONBEAT_HOME": home}, drain=10, run_as="root"), encoding="utf-8"
    )
    argv = [need("systemd-analyze"), "verify", unit]
    done = subprocess.run(argv, env={"SYSTEMD_LOG_LEVEL": "debug"}, capture_output=True, encoding="utf-8")
    assert done.returncode == 0
    assert f"Environment: CRONBEAT_HOME={home}\n" in done.stdout
