"""Which parameters count as code, and so are for admins only."""

import json
from pathlib import Path

import pytest

from scheduler.config import read_catalog


def in_code(*commands, params='t = ""', more=""):
    steps = ", ".join(f"{{ run = {json.dumps(command)} }}" for command in commands)
    text = f"[skills.s]\nparams = {{ {params} }}\nsteps = [{steps}]\n{more}"
    return read_catalog(text, home=Path("/home"), tz="UTC").skill("s").params_in_code


@pytest.mark.parametrize(
    "command",
    [
        ["flock", "lock", "-c", "echo {t}"],
        ["flock", "-w", "5", "lock", "--command={t}"],
        ["flock", "lock", "{t}"],
        ["python3", "-c", "print('{t}')"],
        ["/venv/bin/python3.11", "-W", "ignore", "-uc", "{t}"],
        ["python3", "-cprint({t})"],
        ["python3", "-m", "{t}"],
        ["python3", "{t}"],
        ["node", "-e", "{t}"],
        ["node", "--eval={t}"],
        ["perl", "-ne", "{t}"],
        ["perl", "-e", "1;", "-e", "{t}"],
        ["ruby", "-e", "{t}"],
        ["php", "-r", "{t}"],
        ["ssh", "-p", "22", "nas", "ls", "{t}"],
        ["ssh", "{t}", "uptime"],
        ["su", "-", "deploy", "-c", "{t}"],
        ["awk", "-F", ",", "/{t}/", "file"],
        ["awk", "x={t}"],
        ["sed", "-i", "s/a/{t}/", "file"],
        ["sqlite3", "db", "select {t}"],
        ["psql", "shop", "-c", "{t}"],
        ["pwsh", "-Command", "echo", "{t}"],
        ["sudo", "-u", "web", "env", "A=1", "timeout", "5", "{t}"],
        ["docker", "exec", "app", "python", "-c", "{t}"],
        ["env", "-S", "echo {t}"],
        ["sh", "{t}"],
        ["{t}", "--version"],
        ["unheard-of", "-c", "echo {t}"],
        'eval "$CRONBEAT_PARAM_T"',
        'cd /srv && ssh nas "ls ${CRONBEAT_PARAM_T}"',
        """python3 -c "print('$CRONBEAT_PARAM_T')" """,
        'bash -eo pipefail -c "echo $CRONBEAT_PARAM_T"',
        "if true; then $CRONBEAT_PARAM_T; fi",
    ],
    ids=str,
)
def test_free_text_inside_code_is_found_and_the_file_still_loads(command):
    assert in_code(command) == ("t",)


@pytest.mark.parametrize(
    "command",
    [
        ["echo", "{t}"],
        ["ffmpeg", "-i", "{item}", "-c", "{t}"],
        ["grep", "-e", "{t}", "file"],
        ["python3", "report.py", "-c", "{t}"],
        ["python3", "-c", "import sys; print(sys.argv[1])", "{t}"],
        ["python3", "-m", "report", "{t}"],
        ["sh", "-c", 'echo "$1"', "sh", "{t}"],
        ["awk", "-v", "who={t}", "$1 == who", "file"],
        ["sed", "-n", "1p", "{t}"],
        ["flock", "lock", "echo", "{t}"],
        ["sudo", "-u", "{t}", "env", "A={t}", "timeout", "5", "echo", "{t}"],
        ["psql", "{t}", "-c", "select 1"],
        'echo "$CRONBEAT_PARAM_T" | ssh nas cat',
        """sh -c 'echo "$CRONBEAT_PARAM_T"'""",
        'A="$CRONBEAT_PARAM_T" python3 report.py "$CRONBEAT_PARAM_T"',
        "awk '{t}' file",
    ],
    ids=str,
)
def test_free_text_that_stays_data_is_not(command):
    assert in_code(command) == ()


def test_a_restricted_parameter_is_the_owner_s_choice():
    params = "n = 1, c = { choices = ['a'] }, p = { pattern = '[a-z]+' }, Free = ''"
    assert in_code(["python3", "-c", "{n} {c} {p} {Free}"], params=params) == ("Free",)


def test_text_that_reaches_code_through_another_program_counts():
    assert in_code(["echo", "{t}"], ["python3", "-c", "{stdout}"]) == ("t",)
    assert in_code(["ssh", "nas", "{item}"], more="source = { command = ['echo', '{t}'] }") == ("t",)
    assert in_code(["true"], more="source = { command = ['ssh', 'nas', 'ls {t}'] }") == ("t",)
