"""The real OpenClaw's Gateway with a scripted model, in a scratch home and a network of its own."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.needs import need
from tests.openclaw.model import Model
from tests.openclaw.network import Network
from tests.world import wait_for

PORT = 18789  # inside the namespace, where it is always free
TOKEN = "test-gateway-token-0123456789"
TIMEOUT = 240  # a start takes 20 s on an idle machine


class Gateway:
    """Use the `openclaw` fixture, or `with Gateway(config, **variables)` for one with settings of its own.

    `config` replaces top-level keys of `openclaw.json`. With `path` as the PATH, `openclaw` is this
    installation's command, whoever runs it. To let OpenClaw reach a server of the test's, call
    `network.expose(port)`.
    """

    def __init__(self, config=None, **variables):
        self._config, self._variables = config or {}, variables

    def __enter__(self):
        program = need("openclaw")
        with ExitStack() as stack:
            scratch = tempfile.TemporaryDirectory(prefix="openclaw-", ignore_cleanup_errors=True)
            self.home = Path(stack.enter_context(scratch))
            self.workspace = self.home / ".openclaw/workspace"
            self.network = stack.enter_context(Network())
            self.model = Model(self.network.listen())
            stack.callback(self.model.close)
            self._write_launcher(program)
            stack.callback(self.stop)
            self._process = None
            self._start_afresh()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _start_afresh(self, tries=3):
        """Start with no state. A busy machine can miss a 5 s limit in OpenClaw's first start."""
        shutil.rmtree(self.home / ".openclaw", ignore_errors=True)
        self._write_config()
        try:
            self.start()
        except AssertionError:
            if tries == 1 or "lease heartbeat did not become ready" not in self.console:
                raise
            self.stop()
            self._start_afresh(tries - 1)

    def start(self):
        with open(self.home / "console.txt", "wb") as console:
            self._process = subprocess.Popen(
                [self.program, "gateway", "run"],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                cwd=self.home,
                start_new_session=True,
            )

        def ready():
            assert self._process.poll() is None, self.console
            return "[gateway] ready" in self.console

        wait_for(ready, TIMEOUT)

    def stop(self):
        if process := self._process:
            self._process = None
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    @property
    def console(self):
        return (self.home / "console.txt").read_text(errors="replace")

    def cli(self, *arguments):
        """Run `openclaw`. It blocks, so an async test calls it through `asyncio.to_thread`."""
        return subprocess.run(
            [self.program, *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT,
        )

    def json(self, *arguments):
        """What a command that must succeed prints with `--json`."""
        done = self.cli(*arguments, "--json")
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def call(self, method, **params):
        """The result of one of the Gateway's methods, such as `chat.send`."""
        return self.json("gateway", "call", method, "--params", json.dumps(params), "--timeout", 120_000)

    def _write_config(self):
        thinks = {"reasoning": True, "compat": {"supportsReasoningEffort": True}}
        models = [{"id": "plain", "name": "plain"}, {"id": "deep", "name": "deep", **thinks}]
        provider = {
            "baseUrl": self.model.url,
            "api": "openai-completions",
            "apiKey": "none",
            "models": models,
        }
        auth = {"mode": "token", "token": TOKEN}
        agent = {"model": {"primary": "scripted/plain"}, "skipBootstrap": True}
        config = {
            "gateway": {"mode": "local", "bind": "loopback", "port": PORT, "auth": auth},
            "update": {"checkOnStart": False},
            "telemetry": {"enabled": False},
            "discovery": {"mdns": {"mode": "off"}},
            "models": {"catalogRefresh": {"enabled": False}, "providers": {"scripted": provider}},
            "agents": {"defaults": agent},
            "cron": {
                "enabled": False
            },  # its housekeeping jobs and heartbeat would call the model in mid-test
            "memory": {"search": {"enabled": False}},  # it would ask a provider for embeddings
            "logging": {"file": str(self.home / "openclaw.log")},
        }
        self.workspace.mkdir(parents=True)
        (self.home / ".openclaw/openclaw.json").write_text(json.dumps(config | self._config))

    def _write_launcher(self, program):
        """Write an `openclaw` that enters the namespace, and passes on only one variable of its caller's."""
        self.program = self.home / "bin/openclaw"
        self.path = os.pathsep.join(
            [str(self.program.parent), os.path.dirname(sys.executable), os.environ["PATH"]]
        )
        (self.home / "tmp").mkdir()
        variables = {
            "HOME": self.home,
            "TMPDIR": self.home / "tmp",
            "PATH": self.path,
            "LANG": "C.UTF-8",
            "TZ": "Asia/Shanghai",
            "NO_COLOR": 1,
            "DO_NOT_TRACK": 1,
            "OPENCLAW_DISABLE_BONJOUR": 1,
            "OPENCLAW_NO_AUTO_UPDATE": 1,
        }
        assignments = [f"{name}={value}" for name, value in (variables | self._variables).items()]
        before = shlex.join([*self.network.enter, "env", "-i", *assignments])
        command = f'{before} OPENCLAW_NO_RESPAWN="$OPENCLAW_NO_RESPAWN" {shlex.quote(program)}'
        self.program.parent.mkdir()
        self.program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        self.program.chmod(0o755)
