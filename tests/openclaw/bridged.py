"""The real Gateway with its own Telegram channel on our fake, and our plugin installed."""

import json
import socket
import subprocess

from bot import envfile
from tests.fakes import telegram
from tests.openclaw.gateway import TIMEOUT, TOKEN, Gateway
from tests.postgres import free_port
from tests.world import PROGRAM, Service, wait_for


class BridgedGateway(Gateway):
    """`chat` is the fake, and `chat.env` has the settings with which a service answers there."""

    def connect(self, home):
        """Run `connect openclaw` for a service in `home`, which is not started."""
        port = free_port()
        self.network.expose(port)
        self.owner = Service(home)
        self.owner.env |= {"CRONBEAT_PORT": str(port), "PATH": self.path}
        assert self.run_connect()["problem"] is None, self.console
        wait_for(lambda: self.chat.polls, TIMEOUT)

    def run_connect(self, *flags):
        """What `connect openclaw --json` prints. It runs OpenClaw several times, which is slow."""
        command = [*PROGRAM, "connect", "openclaw", "--json", *flags]
        done = subprocess.run(command, env=self.owner.environ(), capture_output=True, text=True)
        assert (self.owner.home / ".env").exists(), done.stdout + done.stderr
        saved = {key: entry.value for key, entry in envfile.read(self.owner.home / ".env").items()}
        self.chat.env = saved | {"CRONBEAT_PORT": self.owner.env["CRONBEAT_PORT"]}
        return json.loads(done.stdout)

    def __exit__(self, *_):
        self.stop()
        self.chat.shut_down()
        super().__exit__()

    def _write_config(self):
        self.chat = telegram.FakeTelegram(self.network.listen())
        door = socket.create_server(("127.0.0.1", 0))
        self.network.publish(door)
        auth = {"mode": "token", "token": TOKEN}
        channel = {
            "botToken": telegram.TOKEN,
            "apiRoot": self.chat.url,
            "dmPolicy": "open",
            "groupPolicy": "open",
            "allowFrom": ["*"],
            "groups": {"*": {"requireMention": False}},
            "joinIntro": False,
            "replyToMode": "all",  # so that a test can tell which message an answer belongs to
            "streaming": {"mode": "off"},
        }
        self._config |= {
            "gateway": {"mode": "local", "bind": "loopback", "port": door.getsockname()[1], "auth": auth},
            "channels": {"telegram": channel},
            "plugins": {"allow": ["telegram"]},  # it starts sooner, and `connect` must get ours on the list
        }
        super()._write_config()
