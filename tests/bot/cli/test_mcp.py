"""The real `cronbeat mcp`, with the official SDK's client."""

import json
import signal
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.world import PROGRAM, ROOT, TOKEN, until

SKILLS = """
[skills.greet]
params = { who = "world" }
steps = [{ run = ["echo", "hello {who}"] }]
[jobs.daily]
schedule = "0 3 * * *"
skill = "greet"
"""
READING = {
    *("alerts", "approve", "digest", "explain", "help", "list", "logs", "plan", "show", "skills"),
    *("status", "task", "tasks", "whoami", "why"),
}
# Before a new verb joins these, make sure that it prints no secret.
WRITING = {
    *("ack", "add", "backfill", "cancel", "doctor", "edit", "ignore", "mute", "normal", "pause", "reject"),
    *("remove", "rename", "resume", "retry", "run", "skip", "snooze", "try", "undo", "watch"),
}


@asynccontextmanager
async def connected(service, *flags, **how):
    program = StdioServerParameters(
        command=PROGRAM[0], args=[*PROGRAM[1:], "mcp", *flags], env=service.environ()
    )
    with open(service.home / "console.txt", "a") as console:
        async with Client(stdio_client(program, console), **how) as client:
            yield client


async def call(client, verb, *arguments):
    result = await client.call_tool(verb, {"arguments": arguments})
    assert not result.is_error, result.content
    assert result.content[0].text == result.structured_content["text"]
    return result.structured_content


async def refusal(client, verb, *arguments, **given):
    result = await client.call_tool(verb, given or {"arguments": arguments})
    assert result.is_error, result.content
    return result.content[0].text


async def test_without_write_it_reads_and_changes_nothing(service):
    service.declare(SKILLS)
    before = service.json("list")
    async with connected(service, mode="legacy") as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools.keys() == READING
        assert all(tool.annotations.read_only_hint for tool in tools.values())
        assert tools["show"].description.startswith("show NAME")
        assert (await call(client, "list"))["data"] == before
        assert len((await call(client, "explain", "每天9点", "count=2"))["data"]["next"]) == 2
        await call(client, "approve")

        for command in ("pause daily", "run daily", "approve T1", "alerts test", "alerts off", "doctor"):
            assert "cronbeat mcp --write" in await refusal(client, *command.split())
        assert "daily" in await refusal(client, "show", "dayly")
        assert "list of strings" in await refusal(client, "show", name="daily")
        assert "20000" in (await refusal(client, "show", "x" * 20_001)).replace(",", "")
        assert (service.json("list"), service.json("tasks")) == (before, [])

        service.declare(SKILLS.replace("0 3", "0 4"))
        assert (await call(client, "show", "daily"))["data"]["schedule"] == "0 4 * * *"
    assert service.console == ""


@pytest.mark.slow
async def test_with_write_its_changes_are_run_recorded_and_can_be_undone(service):
    service.start(SKILLS)
    async with connected(service, "--write") as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools.keys() == READING | WRITING
        only_read = {name for name, tool in tools.items() if tool.annotations.read_only_hint}
        assert only_read == READING - {"alerts", "approve"} | {"doctor"}

        await call(client, "add", "问候", "every day at 9", "greet", "who=a b=c $(id)")
        task = (await call(client, "run", "问候"))["data"]["id"]
        await until(lambda: service.get(f"/api/tasks/{task}")["finished_at"])
        assert "hello a b=c $(id)" in (await call(client, "logs", task))["text"]

        assert (await call(client, "edit", "问候", "who=you"))["data"]["params"] == {"who": "you"}
        changes = [line for line in service.cli("show", "问候").stdout.splitlines() if "mcp:" in line]
        assert len(changes) == 3
        assert (await call(client, "undo"))["data"]["params"] == {"who": "a b=c $(id)"}
        assert "CRONBEAT_ALLOW_SHELL" in await refusal(client, "add", "x", "manual", "shell", "command=id")


@pytest.mark.slow
async def test_no_tool_tells_a_secret(service):
    service.declare(SKILLS)
    service.json("add", "dump", "manual", "shell", "command=true --password=hunter2hunter2")
    service.json("add", "careless", "manual", "greet", f"who={TOKEN}")
    assert service.json("run", "dump", "--wait")["status"] == "succeeded"
    secrets = [TOKEN, "hunter2hunter2", service.json("hook", "daily")["secret"]]
    async with connected(service, "--write") as client:
        for verb in ("hook", "login", "pair", "allow", "deny"):
            assert "never offered" in await refusal(client, verb, "daily")
        for spelling in ("HOOK", "/hook", "配对", "cronbeat", ""):
            assert "There is no command" in await refusal(client, spelling, "pair")

        said = [await call(client, "watch", "nas", "every hour"), await call(client, "doctor")]
        for verb in [*sorted(READING), "pause", "resume", "remove", "undo"]:
            for arguments in ([], ["dump"], ["careless"], ["daily"], ["nas"], ["T1"]):
                said.append((await client.call_tool(verb, {"arguments": arguments})).model_dump())
        secrets.append(service.json("watch", "other", "every hour")["ping_url"].rpartition("/")[0])

    everything = json.dumps(said)
    assert "dump" in everything
    assert [secret for secret in secrets if secret in everything] == []


def test_standard_output_has_only_the_protocol_and_ctrl_c_ends_it(service):
    service.declare("[skills.broken")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "skills"}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*PROGRAM, "mcp"], env=service.environ(), text=True, **pipes) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            if "id" in message:
                answer = json.loads(server.stdout.readline())
                assert answer["id"] == message["id"]
        server.send_signal(signal.SIGINT)

        assert server.wait(30) == -signal.SIGINT
        assert server.stdout.read() == ""
    assert answer["result"]["isError"]
    assert "cronbeat.toml" in answer["result"]["content"][0]["text"]


def test_without_the_extra_the_program_loads_and_says_what_to_install(service):
    code = "import sys; sys.modules['mcp'] = None; from bot.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "mcp"], env=service.environ(), cwd=ROOT, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert "pip install '.[mcp]'" in done.stderr
