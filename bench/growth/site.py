"""A home with its own database, in which a case gives commands and plays the worker's part."""

import time
from contextlib import contextmanager

from bench.harness import scratch
from bot import settings
from bot.commands import Call, Caller, parser
from bot.commands.registry import find
from bot.declared import Declarations
from storage import people
from storage.db import database
from storage.migrations import open_database
from tests.scheduler.lifecycle.simulation import Simulation
from tests.world import TOKEN

DAY = 86400
OWNER = Caller("cli:owner", "admin")
CHAT = "feishu:ops"
ADMIN = Caller("feishu:boss", chat=CHAT, direct=False)
MEMBER = Caller("feishu:ann", chat="feishu:team", direct=False)

SKILLS = """
[resources]
gpu = 1

[skills.report]
params = { client = "none" }
steps = [{ run = "true" }]

[skills.copy]
params = { client = "none" }
source = { dir = "inbox", settle = "0" }
output = "out"
retries = 0
steps = [{ run = ["cp", "{item}", "{out}"] }]

[skills.resume]
source = { command = "true" }
backoff = "1s"
steps = [{ run = "true", checkpoint = true }, { run = "true" }]

[skills.render]
source = { command = "true" }
steps = [{ run = "true" }, { run = "true", uses = "gpu" }]

[skills.encode]
steps = [{ run = "true", uses = "gpu" }]

[skills.single]
concurrency = 1
steps = [{ run = "true" }]

[skills.review]
source = { command = "true" }
steps = [{ ask = "Publish {name}?" }, { run = "true" }]

[skills.result]
source = { dir = "inbox", settle = "0" }
output = "out"
steps = [{ run = ["cp", "{item}", "{out}/result.txt"] }]

[skills.post]
source = { dir = "inbox", settle = "0" }
steps = [{ send = "{item}" }]
"""


class Site(Simulation):
    def __init__(self, home):
        (home / "inbox").mkdir()
        (home / "cronbeat.toml").write_text(SKILLS)
        self.environ = {
            "CRONBEAT_HOME": str(home),
            "CRONBEAT_API_TOKEN": TOKEN,
            "CRONBEAT_ADMINS": ADMIN.sender,
            "CRONBEAT_LANG": "en",
            "TZ": "Asia/Shanghai",
        }
        self.settings = settings.load(self.environ)
        self.open()
        super().__init__(home)
        self.now = time.time()
        self.declarations = Declarations(self.settings)
        self.declarations.refresh(self.now, serving=True)
        self.catalog = self.declarations.catalog
        with database.transaction():
            people.grant(MEMBER.chat, "member", OWNER.sender, self.now)

    def open(self):
        """Make this site's database the process's. Waiting for the disk is no CPU time, so it is left out."""
        open_database(self.settings.database, backups=self.settings.home / "backups")
        database.db.pragma("synchronous", "off", permanent=True)

    def say(self, text, by=OWNER):
        reply = Call(self.settings, self.declarations, by, find(parser.from_text(text)), self.now).answer()
        assert not reply.refused, f"{text[:100]}: {reply.text}"
        return reply

    def start_batch(self, job, count):
        """Start a task whose source lists so many items, and return it before any of them has run."""
        self.listed = [f"clip-{number}.mp4" for number in range(count)]
        task = self.start(job)
        [source] = self.commit().to_start
        self.end(source, claim=False)
        return task

    def receive(self, count):
        """Put so many files into the inbox, each with its own content, and return their paths."""
        paths = [self.home / "inbox" / f"{number}.txt" for number in range(count)]
        for path in paths:
            path.write_text(path.name)
        return paths


@contextmanager
def new_site():
    with scratch() as home:
        try:
            yield Site(home)
        finally:
            database.disconnect()
