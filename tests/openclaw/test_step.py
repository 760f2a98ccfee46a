"""The `openclaw` step, the example and our SKILL.md, with the real OpenClaw."""

import os
import re
import shutil

import pytest

from tests.openclaw.model import HANG, Error, Tool
from tests.openclaw.running import run_to_end
from tests.world import ROOT, wait_for

pytestmark = [pytest.mark.alone, pytest.mark.timeout(600)]


def run(service, *pairs):
    """Run one turn of the built-in skill, and return the task."""
    service.json("add", "turn", "manual", "openclaw", "retries=0", *pairs)
    return run_to_end(service, "turn")


def test_the_example_publishes_what_the_agent_wrote(openclaw, service):
    shutil.copytree(ROOT / "examples/meeting_notes", service.home, dirs_exist_ok=True)
    transcript = service.home / "inbox/planning.txt"
    os.utime(transcript, (0, 0))  # or it would be waited for
    installed = openclaw.cli("skills", "install", service.home / "skills/meeting-notes")
    assert installed.returncode == 0, installed.stderr

    def write(call):
        folder = re.search(r"into this folder: (.*)", call.said("user"))[1]
        return Tool("write", {"path": f"{folder}/planning.md", "content": "- 更新帮助页\n"})

    openclaw.model.script(Tool("read", {"path": str(transcript)}), write, "DONE 1")
    service.json("add", "notes", "0 19 * * 1-5", "meeting_notes", "language=中文")
    task = run_to_end(service, "notes")

    assert task["status"] == "succeeded", task
    assert (service.home / "actions/planning.md").read_text(encoding="utf-8") == "- 更新帮助页\n"
    last = openclaw.model.calls[-1]
    assert "Write planning.md in 中文" in last.said("user")
    assert transcript.read_text(encoding="utf-8").splitlines()[0] in last.said("tool")
    first = openclaw.model.calls[0].said("user")
    assert re.search(r"referenced skills.*\n.*meeting.notes", first), first


def test_a_mistyped_skill_calls_no_model(openclaw, service):
    assert run(service, "skill=skill-creater")["status"] == "failed"
    assert "skill-creator" in service.cli("task", "T1").stdout
    assert not openclaw.model.calls


def test_a_cancel_ends_the_turn_in_the_gateway(openclaw, service):
    openclaw.model.script(HANG)
    service.start()
    service.json("add", "turn", "manual", "openclaw", "message=Think")
    service.json("run", "turn")
    [call] = wait_for(lambda: openclaw.model.calls, 200)
    service.json("cancel", "T1")
    assert service.ended("T1", 100)["status"] == "cancelled"
    assert call.dropped.wait(60)
    assert openclaw.model.calls == [call]


def test_a_timeout_ends_the_turn_and_is_not_retried(openclaw, service):
    openclaw.model.script(HANG)
    service.json(
        "add", "turn", "manual", "openclaw", "message=Think", "timeout=30s", "retries=2", "backoff=0s"
    )
    assert run_to_end(service, "turn")["status"] == "failed"
    [call] = openclaw.model.calls
    assert call.dropped.wait(60)
    assert re.search("timed out|timeout", service.cli("task", "T1").stdout)


def test_an_agent_with_nothing_to_say_succeeds_with_no_output(openclaw, service):
    openclaw.model.script("NO_REPLY")
    service.declare("""
        [skills.check]
        steps = [
          { openclaw = "skill-creator", message = "Say NO_REPLY unless the shop is down" },
          { run = ["sh", "-c", "cat > reply.txt"], stdin = "{stdout}" },
        ]
    """)
    service.json("add", "check", "manual", "check", "retries=0")
    assert run_to_end(service, "check")["status"] == "succeeded"
    assert (service.home / "reply.txt").read_text() == ""
    assert "reply HEARTBEAT_OK instead" in openclaw.model.calls[0].said("user")


def test_a_failure_s_reason_is_its_cause_without_openclaw_s_hints(openclaw, service):
    openclaw.model.script(Error(400, "bad request"))
    assert run(service, "message=Hello")["status"] == "failed"
    shown = service.cli("task", "T1").stdout
    assert "status 1. LLM request failed: provider rejected the request" in shown
    assert "[openclaw]" not in shown


def test_the_agent_reads_our_skill_and_drives_cronbeat(openclaw, service):
    folder = service.home / "skill/cronbeat"
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "SKILL.md", folder)
    installed = openclaw.cli("skills", "install", folder)
    assert installed.returncode == 0, installed.stderr

    def read_the_skill(call):
        listed = re.search(r"<name>cronbeat</name>.*?<location>(.*?)</location>", call.said("system"), re.S)
        return Tool("read", {"path": listed[1]})

    def add_the_job(call):
        command = re.search(r"cronbeat add .*", call.said("tool"))[0]
        variables = f"CRONBEAT_HOME={service.home} PYTHONPATH={ROOT}"
        return Tool("exec", {"command": f"{variables} {command}", "yieldMs": 100_000})

    openclaw.model.script(read_the_skill, add_the_job, "Added")
    openclaw.json(
        "agent", "--agent", "main", "--session-key", "skill", "--message", "/cronbeat add a stand-up"
    )
    printed = openclaw.model.calls[-1].said("tool")[-1000:]
    assert [job["name"] for job in service.json("list")] == ["standup"], printed
