"""Holds tests/fakes/openclaw to the real program: whatever it prints, the real one prints too."""

import json
import subprocess
import sys
from uuid import uuid4

import pytest

from tests.openclaw.gateway import Gateway
from tests.openclaw.model import HANG, Error, Tool
from tests.world import ROOT

pytestmark = [pytest.mark.alone, pytest.mark.timeout(600)]


def stand_in(folder, *arguments):
    program = [sys.executable, ROOT / "tests/fakes/openclaw", *arguments]
    return subprocess.run(program, cwd=folder, capture_output=True, encoding="utf-8", timeout=30)


def cut_to(real, fake):
    """The real JSON without the keys that the stand-in leaves out."""
    if isinstance(real, dict) and isinstance(fake, dict):
        return {key: cut_to(real[key], fake[key]) for key in fake if key in real}
    if isinstance(real, list) and isinstance(fake, list) and len(real) == len(fake):
        return [cut_to(*pair) for pair in zip(real, fake, strict=True)]
    return real


def assert_same_turn(openclaw, folder, word, *flags):
    (folder / "message").write_text(f"fake:{word}")
    arguments = ["agent", "--agent", "main", "--session-key", uuid4().hex, "--json", *flags]
    arguments += ["--message-file", str(folder / "message")]
    real, fake = openclaw.cli(*arguments), stand_in(folder, *arguments)
    printed = json.loads(fake.stdout)
    printed.pop("runId", None)
    stdout, stderr = (text.replace(str(openclaw.home), "~") for text in (real.stdout, real.stderr))
    assert (cut_to(json.loads(stdout), printed), real.returncode) == (printed, fake.returncode)
    assert stderr == fake.stderr


@pytest.mark.parametrize(
    ("word", "script", "flags"),
    [
        ("hello", ["hello"], []),
        ("hello", ["hello"], ["--model", "scripted/plain", "--thinking", "high"]),
        ("heartbeat", ["HEARTBEAT_OK"], []),
        ("no-reply", ["NO_REPLY"], []),
        ("bold-no-reply", ["**no_reply**."], []),
        ("text-then-no-reply", ["All is well.\nNO_REPLY"], []),
        ("tool-then-no-reply", [Tool("write", {"path": "checked.txt", "content": "x"}), "NO_REPLY"], []),
        ("incomplete", [""], []),
        ("timeout", [HANG], ["--timeout", "5"]),
        ("rejected", [Error(400, "bad request")], []),
    ],
)
def test_a_turn(openclaw, tmp_path, word, script, flags):
    openclaw.model.script(*script)
    assert_same_turn(openclaw, tmp_path, word, *flags)


class NeverStarted(Gateway):
    def start(self):
        pass


def test_a_gateway_that_is_down(tmp_path):
    with NeverStarted() as openclaw:
        assert_same_turn(openclaw, tmp_path, "unreachable")


def test_the_list_of_skills(openclaw, tmp_path):
    fake = json.loads(stand_in(tmp_path, "skills", "list", "--json").stdout)["skills"]
    for name, needs in (("meeting-notes", []), ("needs-a-key", ["A_KEY"])):
        metadata = json.dumps({"openclaw": {"requires": {"env": needs}}})
        file = openclaw.home / f".agents/skills/{name}/SKILL.md"
        file.parent.mkdir(parents=True)
        file.write_text(f"---\nname: {name}\ndescription: A test\nmetadata: {metadata}\n---\nDo nothing.\n")
    real = {skill["name"]: skill for skill in openclaw.json("skills", "list", "--agent", "main")["skills"]}
    assert [cut_to(real[skill["name"]], skill) for skill in fake] == fake
