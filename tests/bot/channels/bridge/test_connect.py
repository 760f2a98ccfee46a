"""How `connect openclaw` ends when something is amiss. `test_gateway.py` runs it with the real OpenClaw."""

import json
import sys

import pytest

from bot import envfile
from tests.postgres import free_port

STAND_IN = """#!{python}
import json, pathlib, sys
folder, arguments = pathlib.Path(__file__).parent, sys.argv[1:]
with open(folder / "calls", "a") as calls:
    print(json.dumps([arguments, sys.stdin.read()]), file=calls)
known = json.loads((folder / "known").read_text())
print("[plugins] notes: ready")
if arguments[:2] == ["config", "get"]:
    sys.exit(print(json.dumps(known[arguments[2]])) if arguments[2] in known else 1)
sys.exit(known.get(" ".join(arguments[:2])))
"""


@pytest.fixture
def connect(service, tmp_path):
    """Runs the command with a stand-in for `openclaw`, whose Gateway is stopped."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "openclaw").write_text(STAND_IN.format(python=sys.executable))
    (folder / "openclaw").chmod(0o755)

    def connect(*flags, known=None):
        (folder / "known").write_text(json.dumps({"gateway.port": connect.port} | (known or {})))
        (folder / "calls").write_text("")
        done = service.cli("connect", "openclaw", *flags)
        connect.calls = [json.loads(line) for line in (folder / "calls").read_text().splitlines()]
        return done.returncode, done.stdout + done.stderr

    connect.port = free_port()
    service.env["PATH"] = str(folder)
    return connect


def saved(service):
    return {key: entry.value for key, entry in envfile.read(service.home / ".env").items()}


def test_a_stopped_gateway_is_named_and_a_second_run_keeps_the_token(service, connect):
    status, printed = connect()
    first = saved(service)
    assert status == 1 and "Gateway does not answer" in printed and "/cb pair" in printed
    assert first["CRONBEAT_BRIDGE_URL"] == f"http://127.0.0.1:{connect.port}/cronbeat"
    token = first["CRONBEAT_BRIDGE_TOKEN"]
    assert token not in printed + str([arguments for arguments, _ in connect.calls])

    connect()
    assert saved(service) == first and token in connect.calls[-1][1]
    connect("--replace")
    assert saved(service)["CRONBEAT_BRIDGE_TOKEN"] != token


def test_the_plugin_is_not_taken_from_another_cronbeat_without_asking(service, connect):
    status, printed = connect(known={"plugins.entries.cronbeat.config.url": "http://127.0.0.1:9"})
    assert status and "--replace" in printed
    assert len(connect.calls) == 1 and not saved(service)


@pytest.mark.parametrize("command", ["plugins install", "config patch"])
def test_a_failure_of_openclaw_is_shown_and_saves_nothing(service, connect, command):
    status, printed = connect(known={command: "Config is invalid"})
    assert status and command in printed and "Config is invalid" in printed
    assert not saved(service)


def test_without_openclaw_it_says_so(service, tmp_path):
    service.env["PATH"] = str(tmp_path)
    done = service.cli("connect", "openclaw")
    assert done.returncode and "not on the PATH" in done.stderr and not saved(service)
