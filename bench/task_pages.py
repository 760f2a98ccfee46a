"""How long the dashboard's pages of a task take to answer when it has many items."""

import sqlite3
import time
from contextlib import closing

from bench.dashboard import at_two_sizes, milliseconds
from bench.harness import service
from tests.world import wait_for

SKILLS = """
[skills.ended]
source = { command = "echo first" }
output = "published"
steps = [{ run = ["touch", "{out}/first"] }]

[skills.asking]
source = { command = "echo first" }
steps = [{ ask = "Go on?" }, { run = ["true"] }]

[skills.running]
params = { count = 1 }
source = { command = ["seq", "{count}"] }
steps = [{ run = '[ $CRONBEAT_ITEM -lt 20 ] || sleep 600' }]
"""
PAGES = (
    "/tasks/T1",
    "/tasks/T1?show=all&page=5000&results=8000",
    "/tasks/T1?show=all&q=clip-99",
    "/tasks/T1/items/50",
    "/tasks/T1/logs?page=9000",
    "/tasks/T2",
    "/approvals?page=8000",
    "/tasks/T3",
    "/alerts",
    "/system",
)
# T1's items each left a log, and then a result or, for one in ten, a failure. T2's all wait for approval.
_FILL = """
CREATE TEMP TABLE numbers AS
    WITH RECURSIVE up(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM up WHERE n < {count}) SELECT n FROM up;
INSERT INTO item (task_id, stage, number, batch, value, status, attempt, failure_number, reason)
    SELECT 1, 'steps', n, n / 50 + 1, CAST('/media/inbox/clip-' || n || '.mp4' AS BLOB),
        iif(n % 10, 'done', 'failed'), 1, iif(n % 10, NULL, n / 10), iif(n % 10, NULL, '{reason}')
    FROM numbers;
INSERT INTO attempt (task_id, item_id, number, started_at, finished_at, reason, output)
    SELECT 1, id, 1, {now}, {now}, reason, CAST(hex(randomblob(250)) AS BLOB)
    FROM item WHERE task_id = 1 AND number > 1;
INSERT INTO output (path, owner, item_id, job_id, task_id, due_at, identity)
    SELECT CAST('{home}/published/' || number AS BLOB), number, id, 1, 1,
        (SELECT scheduled_at FROM task WHERE id = 1), ''
    FROM item WHERE task_id = 1 AND number > 1 AND status = 'done';
UPDATE task SET status = 'failed', total = {count}, failed = {count} / 10, done = {count} - {count} / 10,
    last_failure_number = {count} / 10 WHERE id = 1;

INSERT INTO item (task_id, stage, number, batch, value, status, waiting_why, not_before)
    SELECT 2, 'steps', n, n / 50 + 1, CAST(n AS BLOB), 'pending', 'approval', {now} + 86400 + n FROM numbers;
INSERT INTO approval (job_id, task_id, item_id, number, item, text, who, state, asked_at, expires_at)
    SELECT 2, 2, id, number, value, CAST('Go on?' AS BLOB), '[]', 'waiting', {now}, not_before
    FROM item WHERE task_id = 2 AND number > 1;
UPDATE task SET total = {count} WHERE id = 2;
"""
_REASON = '{"code": "step.exit", "step": "sh", "status": 1, "tail": ""}'


def start(running, skill, params=""):
    for command in (f"add {skill}-job manual {skill} {params}", f"run {skill}-job"):
        running.get("/chat", {"text": command})


def with_items(count, runs):
    """The time for each page, with three tasks of so many items: one ended, one asking, and one running."""
    with service(SKILLS) as running:
        for skill in ("ended", "asking"):
            start(running, skill)
        running.ended("T1")
        wait_for(lambda: running.get("/api/tasks/T2")["waiting"])
        running.kill(15)
        with closing(sqlite3.connect(running.home / "cronbeat.db")) as stored:
            stored.executescript(
                _FILL.format(count=count, now=time.time(), home=running.home, reason=_REASON)
            )
        running.start()
        start(running, "running", f"count={count}")
        wait_for(lambda: running.get("/api/tasks/T3")["items"]["done"] == 19, timeout=120)
        return {path: milliseconds(running, path, runs) for path in PAGES}


def task_pages(runs):
    return at_two_sizes(with_items, 100, 100_000, "items", runs)
