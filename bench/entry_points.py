"""How quickly webhooks and commands are answered, and what the service costs while nothing happens."""

import asyncio
import hashlib
import hmac
import json
import os
import re
import socket
import sqlite3
import statistics
import subprocess
import sys
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path

import psutil

from bench.harness import PEERS, Line, interleaved, megabytes, program, scratch, seconds_of, service
from bench.items import NOOP, PYTHON
from tests.postgres import free_port
from tests.world import wait_for

BODY = json.dumps({"ref": "refs/heads/main", "padding": "x" * 460})
DOZENS = "\n".join(
    f'[jobs.j{n}]\nschedule = "{n} 3 1 1 *"\nskill = "remind"\nparams = {{ text = "hi" }}' for n in range(40)
)
# The first task keeps the job busy, so that the rest queue: this measures the route, not the steps.
HOOKED = """
    [skills.busy]
    steps = [{ run = ["sleep", "600"] }]
    [jobs.hooked]
    schedule = "manual"
    skill = "busy"
    backlog = 100000000
"""


def request_rate(url, secret, seconds=3, id_header="X-GitHub-Delivery"):
    """Send webhooks signed as GitHub signs them, and return how many were answered a second and in all."""
    signature = hmac.new(secret.encode(), BODY.encode(), hashlib.sha256).hexdigest()
    with scratch() as folder:
        (folder / "hook.lua").write_text(f"""
            local n = 0
            request = function()
              n = n + 1
              return wrk.format("POST", nil, {{
                ["Content-Type"] = "application/json", ["X-GitHub-Event"] = "push",
                ["{id_header}"] = "{uuid.uuid4().hex}-" .. n,
                ["X-Hub-Signature-256"] = "sha256={signature}"
              }}, '{BODY}')
            end
        """)
        command = [program("wrk"), "-t1", "-c32", f"-d{seconds}s", "-s", folder / "hook.lua", url]
        report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec:\s+(\S+)", report)[1]), int(
        re.search(r"(\d+) requests in", report)[1]
    )


def webhooks(runs):
    def ours(**more):
        with service(HOOKED, CRONBEAT_HOOK_RATE="100000000") as running:
            secret = running.json("hook", "hooked")["secret"]
            rate, answered = request_rate(f"{running.url}/hooks/hooked", secret, **more)
            running.kill()
            with closing(sqlite3.connect(running.home / "cronbeat.db")) as stored:
                assert stored.execute("SELECT count(*) FROM task").fetchone()[0] >= answered
            return rate

    def huey():
        with scratch() as folder:
            rate, answered = peer_rate("on_aiohttp_huey.py", folder)
            with closing(sqlite3.connect(folder / "huey.db")) as stored:
                assert stored.execute("SELECT count(*) FROM task").fetchone()[0] >= answered
            return rate

    us, queued, without_ids, bare = interleaved(
        runs, ours, huey, lambda: ours(id_header="X-Unknown"), lambda: peer_rate("on_aiohttp.py")[0]
    )
    text = f"{us:,.0f}/s, aiohttp with huey {queued:,.0f}: {us / queued:.2f}x (goal 2x)"
    yield Line(text, us >= 2 * queued)
    yield Line(f"with no delivery IDs to remember, {without_ids:,.0f}/s: {without_ids / queued:.2f}x")
    yield Line(f"an empty handler {bare:,.0f}/s: {us / bare:.2f}x (goal 0.22x)", us >= 0.22 * bare)


def peer_rate(script, folder=None):
    """Start a peer's server in a folder, and return its `request_rate`."""
    port, secret = free_port(), "whsec_" + "x" * 44

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen([sys.executable, PEERS / script, str(port), secret], cwd=folder) as server:
        try:
            wait_for(listens)
            return request_rate(f"http://127.0.0.1:{port}/hooks/hooked", secret)
        finally:
            server.kill()


def cold_list(runs):
    with service(DOZENS) as running:
        env = os.environ | running.env
        us, imports = interleaved(
            3 * runs,
            lambda: seconds_of(Path(sys.executable).with_name("cronbeat"), "list", env=env),
            lambda: seconds_of(sys.executable, "-c", "import peewee, typer, rich"),
        )
    text = f"{us * 1000:.0f} ms, the imports {imports * 1000:.0f} ms: {us / imports:.2f}x (goal 3x or less)"
    yield Line(text, us <= 3 * imports)


def idle(runs):
    with service(DOZENS) as running:
        process = psutil.Process(running.process.pid)
        time.sleep(3)
        before = sum(process.cpu_times()[:2])
        time.sleep(seconds := 12 * runs)
        share, resident = (sum(process.cpu_times()[:2]) - before) / seconds, megabytes(running)
    yield Line(f"{resident:.0f} MB resident (goal 80)", resident <= 80)
    yield Line(f"{share:.2%} of a core over {seconds} s (goal 0.5%)", share < 0.005)


def with_feishu(_runs):
    from tests.fakes.feishu import FakeFeishu

    def measure(env):
        with service(DOZENS, **env) as running:
            wait_for(lambda: fake.connections, 60)
            time.sleep(2)
            return megabytes(running)

    async def beside_the_fake():
        await fake.start()
        try:
            return await asyncio.to_thread(measure, fake.env)
        finally:
            await fake.close()

    fake = FakeFeishu()
    yield Line(f"{asyncio.run(beside_the_fake()):.0f} MB resident with the long connection up")


def long_history(runs, count=1_000_000):
    with service(DOZENS + PYTHON, NOOP) as running:
        now = time.time()
        rows = (
            (1 + n % 40, "failed" if n % 97 == 0 else "succeeded", now - 2 * (count - n))
            for n in range(count)
        )
        running.kill(15)
        with closing(sqlite3.connect(running.home / "cronbeat.db")) as stored, stored:
            stored.executemany(
                'INSERT INTO task (job_id, status, "trigger", dispatch_id, scheduled_at, created_at,'
                " started_at, finished_at, total, done)"
                " VALUES (?1, ?2, 'clock', 'old', ?3, ?3, ?3, ?3 + 1, 1, 1)",
                rows,
            )
        running.start()
        task = running.get("/hooks/many", {"params": {"count": 500_000}})["id"]
        wait_for(lambda: running.get(f"/api/tasks/{task}")["items"]["done"] > 1000, 120)

        for verb in ("list", "status"):
            times = []
            for _ in range(10 * runs):
                began = time.perf_counter()
                running.get("/chat", {"text": verb})
                times.append(1000 * (time.perf_counter() - began))
                time.sleep(0.05)
            middle = statistics.median(times)
            yield Line(f"{verb}: {middle:.0f} ms, at worst {max(times):.0f} (goal 100)", middle <= 100)
        assert running.get(f"/api/tasks/{task}")["status"] == "running"
