"""Keeps a database of today's format, with every kind of record, and what the commands said of it.

python -m tests.storage.make_released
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
from storage.migrations import MIGRATIONS, open_database
from storage.models import Worker
from storage.outbox.models import Card
from tests.fakes.feishu import FakeFeishu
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

[jobs.declared]
schedule = "manual"
skill = "gate"
"""
FILES = {"视频 1.txt": "good 1", "copy.txt": "good 1", "two.txt": "good 2", "bad.txt": "bad"}
SAID = [
    "add 备份 0 2 29 2 * copy note=你好 tz=Asia/Kolkata",
    "add later after 备份 remind text=ok on=any",
    "add gone manual remind text=bye",
    "watch elsewhere 0 3 29 2 * grace=5m",
    "remove gone",
    "edit 备份 notify=always",
    "pause elsewhere",
    "allow here",
    "alerts here",
    "run 备份",
]
ASKED = ["list", "task T1", "task T2", "alerts", "allow", "hook declared"]


def fill_home(service):
    service.declare(SKILLS)
    (service.home / "inbox").mkdir()
    for name, text in FILES.items():
        (service.home / "inbox" / name).write_text(text)


def replace_everywhere(path, old, new):
    with closing(sqlite3.connect(path, isolation_level=None)) as stored:
        query = "SELECT m.name, c.name, c.type FROM sqlite_master m, pragma_table_info(m.name) c"
        for table, column, kind in stored.execute(f"{query} WHERE c.type IN ('TEXT', 'BLOB')").fetchall():
            change = f'CAST(replace("{column}", ?1, ?2) AS {kind})'
            stored.execute(
                f'UPDATE "{table}" SET "{column}" = {change} WHERE instr("{column}", ?1)', (old, new)
            )
        stored.execute("VACUUM")


async def live(service):
    """An evening's use, which ends in a crash."""
    async with FakeFeishu() as chat:
        env = {
            "CRONBEAT_ADMINS": f"feishu:{chat.admin}",
            "CRONBEAT_ALERT_URLS": f"http://127.0.0.1:{free_port()}",
        }
        await asyncio.to_thread(service.start, **chat.env, **env)
        for text in SAID:
            await chat.say(text)
        await until(lambda: [task["job"] for task in service.get("/api/tasks") if task["finished_at"]][1:])
        await until(lambda: service.json("alerts"))
        await chat.say("ack T1")
        service.json("hook", "declared")
        service.get("/hooks/declared", {"items": ["first", "second"]})
        service.get("/hooks/declared", {"event": "a third party's payload"})
        await until(lambda: service.get("/api/tasks/T3")["items"]["done"])
        service.kill()


def main():
    path = FOLDER / f"format-{len(MIGRATIONS) + 1}.db"
    assert not path.exists(), "a released format is never made again"
    with tempfile.TemporaryDirectory() as home:
        fill_home(service := Service(home))
        try:
            asyncio.run(live(service))
        finally:
            service.close()
        service.env |= {"CRONBEAT_ADMINS": "", "CRONBEAT_PORT": ""}
        answers = {text: service.json(*text.split()) for text in ASKED}
        open_database(os.path.join(home, "cronbeat.db"), backups=service.home)
        Card.create(task_id=3, chat="feishu:oc_group", due_at=time.time())  # it takes five minutes
        Worker.update(machine="server").execute()
        database.execute("VACUUM INTO ?", (str(path),))
    replace_everywhere(path, home, HOME)
    text = json.dumps(answers, ensure_ascii=False, indent=1).replace(home, HOME)
    path.with_suffix(".json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
