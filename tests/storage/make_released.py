"""Keeps a database of today's format, with every kind of record, and what the commands said of it.

python -m tests.storage.make_released

Until a format is released, delete its two files and run this again after each change to a model.
"""

import asyncio
import json
import os
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from storage.db import database
from storage.discarded_folders import DiscardedFolder
from storage.migrations import MIGRATIONS, TABLES, open_database
from storage.models import Worker
from storage.outbox.models import Card
from tests.fakes.feishu import CONTACT_SCOPES, FakeFeishu
from tests.postgres import free_port
from tests.world import Service, until

FOLDER = Path(__file__).with_name("released")
HOME = "/srv/cronbeat"
SKILLS = """
[skills.copy]
params = { note = "" }
source = { dir = "inbox", settle = "0" }
output = "out"
backoff = ["10ms"]
steps = [{ run = 'grep good "$CRONBEAT_ITEM" && cp "$CRONBEAT_ITEM" "$CRONBEAT_OUT" || ! echo 坏了 >&2' }]
after = [{ say = "{done} done" }]

[skills.gate]
accept = '\\w+'
steps = [{ run = 'test "$CRONBEAT_ITEM" = first || test -e open || exec sleep 600' }]

[resources]
gpu = 1

[skills.studio]
source = { dir = "clips", settle = "0" }
output = "published"
steps = [
  { name = "cut", run = ["cp", "{item}", "{out}/{name}"], checkpoint = true, uses = "gpu" },
  { ask = "Publish {name}?", show = "{out}/{name}", wait = "3650d" },
  { send = "{out}/{name}" },
]

[skills.report]
output = "reports"
steps = [{ run = 'echo fine > "$CRONBEAT_OUT/$$.txt"' }]

[jobs.declared]
schedule = "manual"
skill = "gate"
"""
FILES = {"视频 1.txt": "good 1", "copy.txt": "good 1", "two.txt": "good 2", "bad.txt": "bad"}
SAID = [
    "add 备份 0 2 29 2 * copy note=你好 tz=Asia/Kolkata",
    "add later after 备份 remind text=ok on=any",
    "add going manual remind text=bye",
    "rename going gone",
    "add summary 0 9 29 2 * digest",
    "add tidy manual report keep=1",
    "watch elsewhere 0 3 29 2 * grace=5m",
    "remove gone",
    "edit 备份 notify=always",
    "pause elsewhere",
    "allow here",
    "alerts here",
    "run 备份",
]
ASKED = ["list", "task T1", "task T2", "alerts", "allow", "hook declared", "task T5", "approve"]


def fill_home(service):
    service.declare(SKILLS)
    (service.home / "inbox").mkdir()
    for name, text in FILES.items():
        (service.home / "inbox" / name).write_text(text)
    (service.home / "clips").mkdir()
    for name in ("a.txt", "b.txt"):
        (service.home / "clips" / name).write_text(name)


def replace_everywhere(path, old, new):
    with closing(sqlite3.connect(path, isolation_level=None)) as stored:
        query = "SELECT m.name, c.name, c.type FROM sqlite_master m, pragma_table_info(m.name) c"
        for table, column, kind in stored.execute(f"{query} WHERE c.type IN ('TEXT', 'BLOB')").fetchall():
            change = f'CAST(replace("{column}", ?1, ?2) AS {kind})'
            stored.execute(
                f'UPDATE "{table}" SET "{column}" = {change} WHERE instr("{column}", ?1)', (old, new)
            )
        stored.execute("VACUUM")


async def command(service, *words):
    """Run a command in a thread, so that the fake chat goes on answering meanwhile."""
    return await asyncio.to_thread(service.json, *words)


async def live(service):
    """An evening's use, which ends in a crash."""
    async with FakeFeishu() as chat:
        chat.scopes |= CONTACT_SCOPES
        env = {
            "CRONBEAT_ADMINS": f"feishu:{chat.admin}",
            "CRONBEAT_ALERT_URLS": f"http://127.0.0.1:{free_port()}",
        }
        await asyncio.to_thread(service.start, **chat.env, **env)
        for text in SAID:
            await chat.say(text)
        await until(lambda: [task["job"] for task in service.get("/api/tasks") if task["finished_at"]][1:])
        await until(lambda: command(service, "alerts"))
        await chat.say("ack T1")
        await until(lambda: any(each.text.startswith("ok") for each in chat.posted))
        await chat.say("snooze 1d")
        await command(service, "hook", "declared")
        service.get("/hooks/declared", {"items": ["first", "second"]})
        service.get("/hooks/declared", {"event": "a third party's payload"})
        await until(lambda: service.get("/api/tasks/T3")["items"]["done"])
        await use_a_pipeline(service, chat)
        for job in ("tidy", "tidy", "summary"):
            await command(service, "run", job, "--wait")
        await until(lambda: len(list((service.home / "reports").glob("*.txt"))) == 1)
        for verb in ("pair", "login"):
            await command(service, verb)
        await chat.say("please delete tidy")  # which leaves a question open
        service.kill()


async def use_a_pipeline(service, chat):
    """Leave the task T5 with one item approved and sent, and one that waits behind its checkpoint."""
    await chat.say("add studio on new files studio")
    await until(lambda: len(service.json("approve")) == 2)
    await chat.say("approve T5 1")
    await until(lambda: service.get("/api/tasks/T5")["items"]["done"])


def main():
    path = FOLDER / f"format-{len(MIGRATIONS) + 1}.db"
    assert not path.exists(), "a released format is never made again"
    with tempfile.TemporaryDirectory() as home:
        fill_home(service := Service(home))
        try:
            asyncio.run(live(service))
        except AssertionError:
            print(service.console)
            raise
        finally:
            service.close()
        service.env |= {"CRONBEAT_ADMINS": "", "CRONBEAT_PORT": ""}
        answers = {text: service.json(*text.split()) for text in ASKED}
        open_database(os.path.join(home, "cronbeat.db"), backups=service.home)
        Card.create(task_id=3, chat="feishu:oc_group", due_at=time.time())  # it takes five minutes
        DiscardedFolder.create(path=f"{home}/work/old")  # the service deletes one at once
        Worker.update(machine="server").execute()
        empty = [table._meta.table_name for table in TABLES if not table.select().exists()]
        assert not empty, f"the evening must also leave a row in {empty}"
        database.execute("VACUUM INTO ?", (str(path),))
    replace_everywhere(path, home, HOME)
    text = json.dumps(answers, ensure_ascii=False, indent=1).replace(home, HOME)
    path.with_suffix(".json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
