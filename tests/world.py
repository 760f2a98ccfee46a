"""Two ways to have a whole cronbeat in a test: inside the test's process, or as the real program."""

import asyncio
import inspect
import json
import os
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import AsyncExitStack
from pathlib import Path

from tests.postgres import free_port

ROOT = Path(__file__).parents[1]
TOKEN = "test-admin-token-0123456789"
PROGRAM = [sys.executable, "-c", "from bot.cli import main; main()"]
TIMEOUT = 30


def wait_for(condition, timeout=TIMEOUT):
    """Block until the condition is true, and return its value."""
    end = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < end, f"waited in vain for {inspect.getsource(condition).strip()}"
        time.sleep(0.02)
    return value


async def until(condition, timeout=TIMEOUT):
    """Like `wait_for`, without blocking the event loop. The condition may be a coroutine function."""
    end = time.monotonic() + timeout
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < end, f"waited in vain for {inspect.getsource(condition).strip()}"
        await asyncio.sleep(0.02)


class Home:
    """A scratch home, and the variables that lead cronbeat to it."""

    def __init__(self, home):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        self.env = {
            "CRONBEAT_HOME": str(home),
            "CRONBEAT_API_TOKEN": TOKEN,
            "CRONBEAT_LANG": "en",
            "CRONBEAT_DRAIN": "0",
            "TZ": "Asia/Shanghai",
        }

    def declare(self, toml):
        (self.home / "cronbeat.toml.new").write_text(toml, encoding="utf-8")
        (self.home / "cronbeat.toml.new").replace(self.home / "cronbeat.toml")

    def log_lines(self):
        files = sorted((self.home / "logs").glob("*.jsonl"))
        return [json.loads(line) for file in files for line in file.read_bytes().split(b"\n")[:-1]]


class World(Home):
    """The service, inside the test's process.

    Call `await world.start(toml, **settings)`, then `say`, `data`, `ended`, or `http` as an admin.
    """

    _stack = None

    async def start(self, toml=None, **env):
        import aiohttp

        from bot import app, settings
        from bot.logs import logging_to
        from storage.db import database
        from storage.migrations import open_database

        if toml is not None:
            self.declare(toml)
        self.env |= env
        self.settings = settings.load({**os.environ, "CRONBEAT_PORT": "0", **self.env})
        self._stack = stack = AsyncExitStack()
        open_database(self.settings.database, backups=self.home / "backups", lease=self.settings.lease)
        stack.callback(database.disconnect)
        stack.enter_context(logging_to(self.settings))
        self.runtime = await stack.enter_async_context(app.serving(self.settings))
        self.url = f"http://127.0.0.1:{self.runtime.settings.port}"
        admin = {"Authorization": f"Bearer {TOKEN}"}
        self.http = await stack.enter_async_context(aiohttp.ClientSession(self.url, headers=admin))
        return self

    async def stop(self):
        if self._stack:
            stack, self._stack = self._stack, None
            await stack.aclose()

    async def reply(self, text):
        from bot.channels.base import Incoming

        return await self.runtime.handle(Incoming(text, "terminal:owner", trusted=True))

    async def say(self, text):
        """An admin's command, and the text of its answer."""
        return (await self.reply(text)).text

    async def data(self, text):
        """An admin's command that must not be refused, and the JSON of its answer."""
        reply = await self.reply(text)
        assert not reply.refused, reply.text
        return reply.data

    async def ended(self, task_id):
        async def finished():
            task = await self.data(f"task {task_id}")
            return task["finished_at"] and task

        return await until(finished)


class Service(Home):
    """The real program, in processes of its own.

    Call `service.start(toml, **settings)`, then `cli`, `json`, `get` or `kill`. `cli` needs no `start`.
    """

    def __init__(self, home):
        super().__init__(home)
        self.process = None
        self._started = []

    def cli(self, *arguments, stdin="", **env):
        """Run a command. With variables of its own it starts cold, since Python reads some only then."""
        if not env:
            from tests import forked

            return forked.run(arguments, self.environ(), stdin)
        return subprocess.run(
            [*PROGRAM, *arguments],
            input=stdin,
            env=self.environ(*arguments, **env),
            capture_output=True,
            encoding="utf-8",
            timeout=100,
        )

    def json(self, *arguments, **env):
        done = self.cli(*arguments, "--json", **env)
        assert done.returncode in (0, 1), done.stdout + done.stderr
        return json.loads(done.stdout)

    def spawn(self, *arguments, terminal=None, **env):
        """Another process of the program. Its output goes to `console`, unless it has a terminal."""
        with open(self.home / "console.txt", "ab") as console:
            streams = {"stdin": subprocess.DEVNULL, "stdout": console, "stderr": console}
            streams = dict.fromkeys(streams, terminal) if terminal else streams
            self._started.append(
                subprocess.Popen([*PROGRAM, *arguments], env=self.environ(*arguments, **env), **streams)
            )
        return self._started[-1]

    def start(self, toml=None, *, healthy=True, **env):
        """Start `serve`, and wait until /healthz answers: with 200, unless `healthy` is False."""
        if toml is not None:
            self.declare(toml)
        self.env = {"CRONBEAT_PORT": str(free_port())} | self.env | env
        self.url = f"http://127.0.0.1:{self.env['CRONBEAT_PORT']}"
        self.process = self.spawn("serve")

        def answers():
            assert self.process.poll() is None, self.console
            try:
                return self.get("/healthz")
            except OSError as error:
                return not healthy and isinstance(error, urllib.error.HTTPError)

        wait_for(answers)
        return self

    def wait_for_status(self, problem):
        """Wait until `status` names a problem with these words or, given None, no problem."""

        def agrees():
            problems = self.json("status")["problems"]
            return problem in " ".join(problems) if problem else not problems

        wait_for(agrees)

    def get(self, path, body=None):
        """The JSON that a route gives the admin. With a body it is a POST."""
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        request = urllib.request.Request(
            self.url + path, (body is not None and json.dumps(body).encode()) or None, headers
        )
        with urllib.request.urlopen(request, timeout=TIMEOUT) as response:
            return json.load(response)

    def ended(self, task_id, timeout=TIMEOUT):
        return wait_for(lambda: (task := self.get(f"/api/tasks/{task_id}"))["finished_at"] and task, timeout)

    def kill(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        return self.process.wait(TIMEOUT)

    @property
    def console(self):
        return (self.home / "console.txt").read_text(errors="replace")

    def close(self):
        for process in self._started:
            process.kill()
            process.wait()

    def environ(self, *arguments, **env):
        env, paths = self.env | env, [ROOT]
        if not any(text.startswith("postgres") for text in [*arguments, *env.values()]):
            paths.append(ROOT / "tests/fakes/no_postgres")
        return {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths)), **env}
