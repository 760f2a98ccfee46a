"""Runs commands with no channel or service in front: as any caller, at any time."""

import time
from datetime import datetime

from bot.commands import Call, Caller, parser
from bot.commands.registry import find
from bot.declared import Declarations
from bot.settings import load
from storage import tasks
from tests.scheduler.engine import Engine

OWNER = Caller("cli:owner", "admin")
ADMIN = Caller("feishu:boss", chat="feishu:ops", direct=False)
MEMBER = Caller("feishu:ann", chat="feishu:ops", direct=False)
NEIGHBOUR = Caller("feishu:ann", chat="feishu:sales", direct=False)
STRANGER = Caller("feishu:nobody", chat="feishu:lobby", direct=False)
READER = Caller("http:token", "reader")

FRIDAY_NOON = datetime.fromisoformat("2026-03-06T12:00+08:00").timestamp()

SKILLS = """
[skills.copy]
params = { tag = "x", mode = { default = "fast", choices = ["fast", "slow"] } }
source = { dir = "inbox", settle = "0" }
output = "out"
retries = 0
steps = [{ run = 'grep bad "$CRONBEAT_ITEM" >&2 && exit 3; cp -v "$CRONBEAT_ITEM" "$CRONBEAT_OUT"' }]
"""


def commands_of(reply):
    return [button.command for section in reply.sections for button in section.buttons]


class Client(Engine):
    def __init__(self, home):
        self.now, self.environ = None, {"TZ": "Asia/Shanghai", "CRONBEAT_ADMINS": ADMIN.sender}
        super().__init__(home)
        self.declare(SKILLS)

    def declare(self, toml):
        (self.home / "cronbeat.toml").write_text(toml, encoding="utf-8")
        self.settings = load({"CRONBEAT_HOME": str(self.home), **self.environ})
        self.declarations = Declarations(self.settings)
        self.declarations.refresh(time.time(), serving=True)
        self.catalog = self.declarations.catalog

    def reply(self, text, by=OWNER):
        request = find(parser.from_text(text))
        return Call(self.settings, self.declarations, by, request, self.now or time.time()).answer()

    def ok(self, text, by=OWNER):
        reply = self.reply(text, by)
        assert not reply.refused, reply.text
        return reply

    def say(self, text, by=OWNER):
        return self.ok(text, by).text

    def data(self, text, by=OWNER):
        return self.ok(text, by).data

    def refusal(self, text, by=OWNER):
        reply = self.reply(text, by)
        assert reply.refused, reply.text
        return reply.text

    def task(self, label):
        return tasks.get(int(label[1:]))

    def finish(self, text, by=OWNER):
        """Give a command that starts a task, and return that task's JSON once it has ended."""
        if not self.workers:
            self.work()
        label = self.data(text, by)["id"]
        self.ended(self.task(label))
        return self.data(f"task {label}")
