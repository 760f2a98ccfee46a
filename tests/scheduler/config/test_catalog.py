import json
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduler.config import (
    MONITOR,
    Declared,
    Source,
    Step,
    check_name,
    dump_snapshot,
    load_snapshot,
    read_catalog,
)
from scheduler.config.steps import unfilled
from scheduler.reasons import Refusal
from tests.refusals import refusal

FILE = """
[defaults]
retries = 5
alert_urls = "bark://host/s3cret"

[calendar]
workdays = [2027-02-06, "2027-02-20"]

[skills.cut]
cwd = "work"
source = { dir = "inbox", glob = "**/*.mp4", settle = "30s" }
output = "/srv/edited"
interpreter = "venv/bin/python"
steps = [
  { run = ["ffmpeg", "-i", "{item}", "-crf", "{crf}", "-threads", 2] },
  { python = "tools:check", optional = true },
  { http = "https://example.com/{stem}", method = "post", json = { n = 1, who = ["{job}"] } },
]
after = [{ say = "{done} edited" }]
concurrency = 2
timeout = "2h"

[skills.cut.params]
crf = 23
speed = 1.5
loud = false
limit = "no limit"
mode = { default = "fast", choices = ["fast", "slow"] }
ticket = { default = "AB-1", pattern = '[A-Z]+-\\d+' }

[jobs.nightly]
schedule = "0 2 * * *"
skill = "CUT"
params = { crf = 20 }
window = "3h"
"""


def read(text=FILE):
    return read_catalog(text, home=Path("/home"), tz="Asia/Shanghai")


def test_a_file_with_everything():
    catalog = read()
    skill = catalog.skill("Cut")
    assert (skill.cwd, skill.output, skill.concurrency) == ("/home/work", "/srv/edited", 2)
    assert skill.source == Source("/home/work/inbox", "**/*.mp4", 30)
    assert skill.steps == (
        Step("run", ("ffmpeg", "-i", "{item}", "-crf", "{crf}", "-threads", "2")),
        Step("python", "tools:check", True, {"interpreter": "venv/bin/python"}),
        Step(
            "http",
            "https://example.com/{stem}",
            False,
            {"method": "POST", "json": {"n": 1, "who": ["{job}"]}},
        ),
    )
    assert [name for name in skill.params if not skill.restricts(name)] == ["limit"]
    assert catalog.jobs == {"nightly": Declared("nightly", "0 2 * * *", "cut", {"crf": 20}, {"window": "3h"})}
    assert catalog.calendar.workdays == {date(2027, 2, 6), date(2027, 2, 20)}


def test_the_most_specific_option_wins_and_some_defaults_follow_others():
    catalog = read()
    cut = catalog.options("cut")
    assert (cut.retries, cut.timeout, cut.overtime, cut.dedupe, cut.tz) == (5, 7200, 0, True, "Asia/Shanghai")
    assert catalog.options("cut", {"timeout": "1h"}, {"timeout": "1m"}).timeout == 60
    assert catalog.options("cut", {"concurrency": "none"}).concurrency is None
    gone = catalog.options("gone")
    assert (gone.retries, gone.overtime, gone.dedupe) == (5, 7200, False)
    skippable = read("").options("remind", {"policy": "skippable"})
    assert (skippable.retries, skippable.backoff) == (2, (0,))
    assert catalog.options("digest").notify == "never"


def test_typed_pairs_become_parameters_before_options():
    pairs = {"CRF": "２０", "speed": "2", "loud": "yes", "mode": "SLOW", "limit": "3", "Window": "2小时"}
    assert read().split("cut", pairs) == (
        {"crf": 20, "speed": 2.0, "loud": True, "mode": "slow", "limit": "3"},
        {"window": "2小时"},
    )


@pytest.mark.parametrize(
    ("skill", "pairs", "says"),
    [
        ("cut", {"crf": "20; rm"}, "crf: “20; rm” should be a whole number"),
        ("cut", {"speed": "nan"}, "should be a number"),
        ("cut", {"mode": "quick"}, "one of: fast, slow"),
        ("cut", {"ticket": "AB-1\n"}, "does not fit the pattern"),
        ("cut", {"limit": "a\0b"}, "should be text"),
        ("cut", {"limit": "x" * 16_001}, "longer than 16000"),
        ("cut", {"cfr": "1"}, "Did you mean crf?"),
        ("cut", {"retrys": "1"}, "Did you mean retries?"),
        ("cut", {"timeout": "5"}, "timeout: “5” is not a usable length of time"),
        ("cut", {"alert_urls": "bark://h/k"}, "only in cronbeat.toml"),
        ("cut", {"hook_filter": "ref=main,push"}, "“push” should be PATH=GLOB"),
        ("monitor", {"grace": "soon"}, "grace: “soon” is not"),
        ("shell", {"env": "PATH"}, "A=1"),
    ],
)
def test_bad_pairs(skill, pairs, says):
    assert says in refusal(read().split, skill, pairs)


def test_a_snapshot_needs_its_skill_and_parameters():
    catalog = read()
    assert "Did you mean remind?" in refusal(catalog.snapshot, "remnd", {})
    assert "needs the parameter “text”" in refusal(catalog.snapshot, "remind", {})
    assert "no parameter “txt”. Did you mean text?" in refusal(catalog.snapshot, "remind", {"txt": "a"})


def test_a_stored_snapshot_comes_back_whole_but_for_its_secrets():
    snapshot = read().snapshot("cut", {"crf": "18"}, {"no_retry": "2,3"})
    stored = dump_snapshot(snapshot)
    assert "s3cret" not in stored
    assert load_snapshot(stored) == read(FILE.replace("alert_urls", "#")).snapshot(
        "cut", {"crf": 18}, {"no_retry": [2, 3]}
    )

    other_release = json.loads(stored)
    other_release["options"]["new"] = other_release["skill"]["new"] = other_release["skill"]["steps"][0][
        "new"
    ] = 1
    del other_release["options"]["hold"]
    assert load_snapshot(json.dumps(other_release)) == load_snapshot(stored)


def test_a_skill_of_ones_own_replaces_a_built_in_one():
    catalog = read("[skills.Digest]\nsteps = [{ run = 'true' }]")
    assert not catalog.skill("digest").builtin
    assert catalog.options("digest").notify == "failure"


def one(step):
    return f"[skills.a]\nparams = {{ x = '' }}\nsteps = [{{ say = 'hi' }}, {step}]\n"


GOOD = one("{ run = 'true' }")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("[skill.a]", "cronbeat.toml: “skill” is not a known key. Did you mean skills?"),
        ("[skills]\nsteps = []", "such as [skills.my_name]"),
        ("[defaults]\nmark_done = true", "only for one run"),
        ("[defaults]\ntimeout = 30", "defaults.timeout: “30” is not"),
        ("[calendar]\nholidays = ['10/1']", "calendar.holidays: “10/1” should be a date"),
        ("[calendar]\nholidays = [2027-01-04]\nworkdays = [2027-01-04]", "both"),
        ("[skills.a]", "skills.a: The skill has no steps"),
        ("[skills.a]\nparams = { item = 1 }", "cannot name a parameter"),
        ("[skills.a]\nparams = { x = [1] }", "skills.a.params.x: [1] should be text"),
        ("[skills.shell]", "cannot be replaced"),
        (GOOD + "[skills.A]", "only in letter case"),
        (GOOD + "ouput = 'x'", "Did you mean output?"),
        (GOOD + "heartbeat_timout = '1m'", "Did you mean heartbeat_timeout?"),
        (GOOD + 'output = "D:\\new"', "Windows path"),
        (GOOD + "output = 'out/{date}'", "not filled in a folder's path"),
        (GOOD + "source = { dir = 'in', command = 'ls' }", "either dir"),
        (GOOD + "source = { dir = 'in', glob = '../*' }", "inside the folder"),
        (GOOD + "source = { dir = 'in' }\noutput = 'in/'", "no file would ever be taken"),
        (GOOD + "source = { command = ['sh', '-c', 'ls {x}'] }", "source.command: {x} would be pasted"),
        (GOOD.replace("x = ''", "x = { default = 'c', choices = ['a'] }"), "params.x: “c” should be one of"),
        (one("'true'"), "skills.a.steps[2]: A step is a table"),
        (one("{ rum = 'true' }"), "Did you mean run?"),
        (one("{ run = 'true', say = 'x' }"), "exactly one of"),
        (one("{ run = [] }"), "steps[2].run: This is empty"),
        (one("{ run = ['cat'], shell = 'bash' }"), "one string"),
        (one("{ run = 'true', optinal = true }"), "Did you mean optional?"),
        (one("{ run = ['cp', '{itme}'] }"), "{itme} is not a placeholder or a parameter. Did you mean item?"),
        (one("{ say = '{done}' }"), "Use it in “after”"),
        (one("{ python = 'tools.py' }"), "module:function"),
        (one("{ http = 'example.com/x' }"), "whole address"),
        (one("{ http = 'https://{x}.example.com/' }"), "part of the host"),
        (one("{ http = 'https://example.com{x}' }"), "part of the host"),
        (one("{ http = 'https://example.com', json = { a = ['{y}'] } }"), "steps[2].json: {y} is not"),
        (one("{ run = ['sh', '-c', 'echo {x}'] }"), '"$CRONBEAT_PARAM_X"'),
        (
            one("{ run = ['env', '/bin/bash', '-o', 'pipefail', '-lc', '-e', 'cat {item}'] }"),
            "$CRONBEAT_ITEM",
        ),
        (one("{ run = ['sh', '-c', 'cat {payload}'] }"), '"$CRONBEAT_PAYLOAD"'),
        (one("{ run = ['sh', '-c', 'echo {date-1d}'] }"), '"$CRONBEAT_SCHEDULED_AT"'),
        (one("{ run = ['sh', '-c', 'echo {stdout}'] }"), """'tool "$1"', "sh", "{stdout}"]"""),
        (
            "[skills.s]\nparams = { name = 'a' }\nsteps = [{ run = ['sh', '-c', 'echo {name}'] }]",
            '"$CRONBEAT_PARAM_NAME"',
        ),
        ("[jobs.all]", "cannot name a job"),
        ("[jobs.a]\nskill = 'remind'", "jobs.a: “schedule” is missing"),
        ("[jobs.a]\nschedule = 'manual'\nskill = 'remnd'", "jobs.a.skill: There is no skill"),
        ("[jobs.a]\nschedule = 'manual'\nskill = 'remind'", "jobs.a.params: The skill remind needs"),
        ("[jobs.a]\nschedule = 'manual'\nskill = 'remind'\ntext = 'hi'", "params = { text = "),
        ("[jobs.a]\nschedule = '0 25 * * *'\nskill = 'digest'", "jobs.a.schedule: "),
    ],
)
def test_a_mistake_is_named_with_its_key(text, says):
    assert says in refusal(read, text)


@pytest.mark.parametrize(
    "step",
    [
        """{ run = ['sh', '-c', 'cp "$1" "${HOME}"', 'sh', '{item}'] }""",
        "{ run = ['bash', 'script.sh', '-c', '{item}'] }",
        "{ run = ['awk', '{{print}}', '{x}'] }",
        """{ run = "jq '.[] | {name}' | xargs -I{} echo {} ${x}" }""",
        "{ http = '${HOOK}', headers = { Authorization = 'Bearer ${TOKEN}' } }",
    ],
)
def test_safe_steps_that_look_like_unsafe_ones(step):
    assert len(read(one(step)).skill("a").steps) == 2


@pytest.mark.parametrize("name", ["备份", "db.dump-2", "रात", "t", "a1b", "2am"])
def test_good_names(name):
    assert check_name(name) == name


@pytest.mark.parametrize("name", ["", "..", "-x", "a b", "a/b", "ALL", "Ｔ４２", "a7", "42", "x" * 65])
def test_bad_names(name):
    assert "cannot" in refusal(check_name, name)


VALUES = [
    "1",
    "-1",
    "nan",
    "true",
    "''",
    "'{'",
    "[]",
    "[[1]]",
    "[{}]",
    "{}",
    "{ a = {} }",
    "2027-01-01",
    "07:00:00",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from([n for n, line in enumerate(FILE.split("\n")) if "=" in line]), st.sampled_from(VALUES)
)
def test_any_value_anywhere_is_refused_or_can_be_stored(n, value):
    lines = FILE.split("\n")
    lines[n] = f"{lines[n].partition('=')[0]}= {value}{' },' if lines[n].endswith('},') else ''}"
    try:
        snapshot = read("\n".join(lines)).snapshot("cut", {})
    except Refusal:
        return
    assert load_snapshot(dump_snapshot(snapshot)).skill == snapshot.skill


def test_a_skill_s_name_may_be_typed_in_full_width_letters(tmp_path):
    text = '[jobs.daily]\nschedule = "manual"\nskill = "Ｄｉｇｅｓｔ"'
    assert read_catalog(text, home=tmp_path, tz="UTC").jobs["daily"].skill == "digest"


def test_out_as_a_folder_needs_an_output(tmp_path):
    text = '[skills.s]\nsteps = [{ run = ["cp", "{item}", "{out}/{name}"] }]'
    assert "no output" in refusal(read_catalog, text, home=tmp_path, tz="UTC")


def test_a_monitor_is_no_skill_but_its_grace_and_options_are_read_like_one_s():
    catalog = read('[jobs.db]\nschedule = "0 2 * * *"\nskill = "monitor"\nparams = { grace = "1h" }')
    assert MONITOR not in catalog.skills
    assert catalog.jobs["db"].skill == MONITOR
    assert catalog.snapshot("Monitor", {}).params == {"grace": "10m", "early": "30s"}
    assert catalog.split(MONITOR, {"grace": "5m", "urgent": "no"}) == ({"grace": "5m"}, {"urgent": "no"})
    assert catalog.options(MONITOR).catchup == "none"


def test_a_placeholder_in_stdin_is_pointed_out_unless_it_is_the_previous_output():
    steps = '[{ run = ["wc"], stdin = "{stdout}" }, { run = "cat", stdin = "to {item}, {nobody}" }]'
    warnings = list(unfilled(read(f"[skills.s]\nsteps = {steps}").skill("s")))
    assert warnings == [{"code": "skill.stdin_not_filled", "skill": "s", "name": "item"}]


def test_a_declared_check_may_name_its_parameters_in_chinese():
    catalog = read('[jobs.a]\nschedule = "manual"\nskill = "网站检查"\nparams = { "网址" = "http://a" }')
    assert (catalog.jobs["a"].skill, catalog.jobs["a"].params) == ("check_site", {"url": "http://a"})
