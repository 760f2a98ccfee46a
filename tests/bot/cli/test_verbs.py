"""The real program, with no service."""

import json
import os
import pty
import signal

import pytest

from tests.scheduler.engine import is_dead
from tests.world import wait_for

SKILLS = """
[skills.s]
params = { code = 0, nap = 0 }
backoff = ["0"]
steps = [{ run = 'echo $$ > pid; sleep $CRONBEAT_PARAM_NAP; echo oops >&2; exit $CRONBEAT_PARAM_CODE' }]
[jobs.j]
schedule = "manual"
skill = "s"
"""


def test_run_wait_does_the_work_itself_alerts_included(service):
    service.declare(SKILLS)
    good, bad = (service.cli("run", "j", f"code={code}", "--wait", "--json") for code in (0, 3))

    assert (good.returncode, json.loads(good.stdout)["status"]) == (0, "succeeded")
    assert (bad.returncode, json.loads(bad.stdout)["anomalies"]) == (1, 4)
    assert "j T2: 4 anomalies" in bad.stderr
    assert "status 3. oops" in bad.stderr


def test_ctrl_c_cancels_what_run_wait_was_running(service):
    service.declare(SKILLS)
    waiting = service.spawn("run", "j", "nap=60", "--wait")
    step = wait_for(lambda: (service.home / "pid").exists() and (service.home / "pid").read_text())

    waiting.send_signal(signal.SIGINT)

    assert waiting.wait(30) == 130
    assert is_dead(step)
    assert service.json("task", "T1")["status"] == "cancelled"


@pytest.mark.parametrize(
    "arguments",
    [
        ("lst",),
        ("list", "--all"),
        ("explain", "0 9 * * *", "--tz", "Mars"),
        ("serve", "--port", "1"),
        ("db",),
    ],
)
def test_a_refusal_is_one_json_value_and_status_2(service, arguments):
    done = service.cli("--json", *arguments)
    assert (done.returncode, list(json.loads(done.stdout)), done.stderr) == (2, ["error"], "")


def test_flags_values_with_spaces_and_the_chat(service):
    flags = ("--tz=UTC", "--after", "2030-01-01T00:00:00Z", "--count", "1")
    assert service.json("explain", "0 9 * * 1", *flags)["next"] == ["2030-01-07T09:00:00+00:00"]
    job = service.json("add", "a", "manual", "shell", "command=ls", "--all", "'b c'")
    assert job["params"] == {"command": "ls --all 'b c'"}

    chat = service.cli("chat", stdin="暂停a\n\nlist\n")

    assert chat.stdout.startswith("已暂停 a")
    assert "1 job" in chat.stdout


def test_a_broken_file_stops_what_needs_skills_but_not_pause(service):
    service.declare(SKILLS)
    service.json("list")
    service.declare(SKILLS.replace("backoff", "backof"))

    refused = service.cli("run", "j")

    assert refused.returncode == 2
    assert "Did you mean backoff?" in refused.stderr
    assert service.json("pause", "j")["paused"]
    assert "Did you mean backoff?" in service.cli("list", "--json").stderr


def test_version_and_completion_of_verbs_and_names(service):
    def complete(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
        return service.cli(_CRONBEAT_COMPLETE="complete_bash", **words).stdout.split()

    service.json("add", "nightly", "manual", "digest")
    assert service.cli("--version").stdout.startswith("cronbeat 0.")
    assert complete("cronbeat pa") == ["pair", "pause"]
    assert complete("cronbeat pause ni") == ["nightly"]


def test_serve_chats_in_a_terminal_and_ends_at_ctrl_d(service):
    service.cli("init", "--yes")
    ours, theirs = pty.openpty()
    serving, heard = service.spawn("serve", terminal=theirs, CRONBEAT_PORT="0"), bytearray()

    def shows(text):
        heard.extend(os.read(ours, 4096))
        return text.encode() in heard

    wait_for(lambda: shows("run demo"))
    os.write(ours, "添加 喝水 手动 remind text=该喝水了\n运行 喝水\n".encode())
    wait_for(lambda: shows("该喝水了\x1b[0m"))
    os.write(ours, b"\x04")
    assert serving.wait(30) == 0
