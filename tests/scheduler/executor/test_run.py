import os
import time
from pathlib import Path

import psutil
import pytest

from scheduler.config.model import Skill, Source, Step, TaskSnapshot
from scheduler.config.options import Options
from scheduler.executor.service.specs import only_says, says
from tests.scheduler.executor.driver import argv, reason_text, sh

SECRET = {"env": {"KEY": "Bearer ${MY_KEY}"}, "environ": {"MY_KEY": "s3cr3t/value", "OTHER": "hidden"}}


def test_an_item_stays_one_argument_and_a_shell_line_is_never_filled(steps):
    item = "/in/-a 视频 '$(touch pwned)' {job}.tar.gz"
    end = steps.run(
        argv("printf", "%s|", "{item}", "{stem}", "{job}{task}{batch}", "{date}", "{crf}{fast}", "{out}"),
        sh('echo "{item} $CRONBEAT_ITEM"'),
        params={"crf": 20, "fast": True},
        request={"item": item},
    )
    stem = "-a 视频 '$(touch pwned)' {job}.tar"
    assert end["stdout"] == f"{item}|{stem}|nightlyT421|2027-03-01|20true||{{item}} {item}\n"
    assert not (steps.home / "pwned").exists()


def test_the_environment_has_the_attempt_and_only_what_is_inherited_or_named(steps):
    end = steps.run(argv("env"), params={"my-size": 3}, request={"item": "x", "attempt": 2}, **SECRET)
    env = dict(line.split("=", 1) for line in end["stdout"].splitlines())
    assert Path(env.pop("CRONBEAT_HEARTBEAT")).is_file()
    assert Path(env.pop("CRONBEAT_WORK")).is_dir()
    assert env.pop("CRONBEAT_HOST_ID")
    assert env == {
        "PATH": "/usr/bin:/bin",
        "INHERITED": "yes",
        "KEY": "Bearer ***",
        "CRONBEAT_JOB": "nightly",
        "CRONBEAT_TASK": "T42",
        "CRONBEAT_SCHEDULED_AT": "2027-03-01T02:00:00+08:00",
        "CRONBEAT_PARAM_MY_SIZE": "3",
        "CRONBEAT_ITEM": "x",
        "CRONBEAT_OUT": "",
        "CRONBEAT_BATCH": "1",
        "CRONBEAT_ATTEMPT": "2",
        "CRONBEAT_KEY": "k1",
    }
    assert "INHERITED" not in steps.run(argv("env"), inherit_env=False)["stdout"]


def test_a_step_reads_no_input_unless_given_some_and_has_ordinary_signals(steps):
    end = steps.run(
        argv("cat"), sh("yes | head -1"), sh("cat; echo $0", extra={"stdin": "一\n", "shell": "bash"})
    )
    assert end["output"] == "y\n一\nbash\n"


def test_stdout_goes_on_to_the_next_step_and_into_a_notice(steps):
    end = steps.run(
        sh('echo "$KEY"; echo noise >&2'),
        Step("say", "got {stdout}"),
        argv("test", "{stdout}", "=", "Bearer s3cr3t/value"),
        Step("say", "{stdout}"),
        **SECRET,
    )
    assert end["outcome"] == "done"
    assert [report["text"] for report in steps.seen("say")] == ["got Bearer ***"]


def test_a_stage_of_notices_is_worded_without_a_supervisor(steps):
    notice = Step("say", "{job}: {done} done in {out}")
    skill = Skill("s", "/", after=(notice,), steps=(notice, sh("true")))
    wordable = [
        only_says(TaskSnapshot(skill, {}, Options()), stage) for stage in ("before", "steps", "after")
    ]
    assert wordable == [False, False, True]
    spec = steps.spec(notice, stage="after", output="/edited", context={"counts": {"done": 7}})
    assert says(spec, {"item": "", "batch": 0, "attempt": 1, "key": "k"}) == ["nightly: 7 done in /edited"]


@pytest.mark.parametrize(
    ("step", "code", "text"),
    [
        (sh("seq 9 >&2; echo late; exit 3"), "step.exit", "sh exited with status 3. 5\n6\n7\n8\n9"),
        (sh("echo only stdout; false"), "step.exit", "status 1. only stdout"),
        (sh("kill -USR1 $$"), "step.signal", "SIGUSR1"),
        (sh("kill -9 $$"), "step.killed", "memory"),
        (argv("ffmepg"), "step.no_program", "ffmepg was not found"),
        (argv("./plain"), "step.not_executable", "chmod +x"),
        (argv("./windows"), "step.bad_script", "Windows line ending"),
        (argv("echo", "a\0b"), "step.bad_argument", "NUL"),
        (argv("echo", "x" * 3_000_000), "step.too_long", "longer than the system allows"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("step.") else "",
)
def test_each_failure_has_its_own_reason_and_ends_the_attempt(steps, step, code, text):
    (steps.home / "plain").write_text("#!/bin/sh\n")
    (steps.home / "windows").write_bytes(b"#!/bin/sh\r\necho hi\r\n")
    (steps.home / "windows").chmod(0o755)
    end = steps.run(step, sh("touch next"))
    assert end["reason"]["code"] == code
    assert text in reason_text(end)
    assert end.get("status") == end["reason"].get("status")
    assert not (steps.home / "next").exists()


def test_a_missing_variable_or_working_directory_is_named(steps):
    end = steps.run(sh("true"), env={"KEY": "${MY_KEY}"})
    assert end["final"]
    assert "${MY_KEY}, which is not set" in reason_text(end)
    assert "/no/such cannot be entered" in reason_text(steps.run(sh("true"), cwd="/no/such"))


def test_secrets_are_masked_when_split_across_reads_and_at_the_cut(steps):
    line = """printf s3cr3 >&2; sleep 0.05; printf 't/value s3cr3t%%2Fvalue\\n' >&2
        yes s3cr3t/value | head -3000 | tr -d '\\n'; echo "$KEY" >&2; exit 1"""
    end = steps.run(sh(line), output_cap=1001, **SECRET)
    assert "left out" in end["output"]
    assert not set("3/%") & set(end["output"].split("[")[0] + end["output"].split("]")[1])
    assert end["reason"]["tail"] == "*** ***\nBearer ***"


def test_a_flood_of_any_bytes_is_capped_in_flat_memory(steps):
    end = steps.run(sh("echo head; printf '\\377'; head -c 100000000 /dev/zero; echo tail"))
    assert end["output"].startswith("head\n\ufffd")
    assert end["output"].endswith("tail\n")
    assert len(end["output"]) <= 65536
    assert "\0" not in end["output"]
    assert psutil.Process(steps.supervisor.pid).memory_info().rss < 50e6


def test_a_payload_is_a_private_file_for_as_long_as_the_attempt(steps):
    end = steps.run(
        argv("cat", "{payload}"), sh('echo; ls -l "$CRONBEAT_PAYLOAD"'), context={"payload": b'{"a": 1}'}
    )
    body, listed = end["stdout"].splitlines()
    assert (body, listed[:10]) == ('{"a": 1}', "-rw-------")
    assert not os.path.exists(listed.split()[-1])


def test_optional_steps_fail_nothing_and_are_skipped_when_degraded(steps):
    spec = steps.spec(sh("echo extra; exit 4", optional=True), sh("echo main"))
    end = steps.finish(spec, degrade_at=time.time() + 600)
    assert (end["outcome"], "degraded" in end) == ("done", False)
    assert end["output"] == "extra\n[cronbeat: the optional step sh failed: exit 4]\nmain\n"
    for late in ({"degraded": True}, {"degrade_at": time.time() - 1}):
        end = steps.finish(spec, **late)
        assert (end["stdout"], end["degraded"]) == ("main\n", True)


def test_an_exact_start_is_held_and_the_timeout_counts_from_it(steps):
    start_at = time.time() + 0.3
    spec = steps.spec(sh("sleep 60"), options={"timeout": 0.1, "overtime": 0})
    assert steps.finish(spec, start_at=start_at)["reason"]["code"] == "step.timeout"
    assert time.time() >= start_at + 0.1


def test_output_is_read_in_the_encoding_that_the_option_names(steps):
    (steps.home / "gbk").write_bytes("磁盘已满".encode("gbk"))
    split_in_a_character = sh("(head -c 3 gbk; sleep 0.05; tail -c +4 gbk) >&2; exit 1")
    assert reason_text(steps.run(split_in_a_character, options={"output_encoding": "gbk"})).endswith(
        "磁盘已满"
    )
    assert "set the option output_encoding" in steps.run(split_in_a_character)["output"]

    steps.run(sh("cat gbk"), Step("say", "{stdout}"), options={"output_encoding": "gbk"})
    assert [report["text"] for report in steps.seen("say")] == ["磁盘已满"]
    _, items = steps.listing(Source(command="cat gbk; echo"), options={"output_encoding": "gbk"})
    assert list(items) == ["磁盘已满"]


def test_stdin_can_be_the_previous_step_s_output_but_never_a_part_of_it(steps):
    copy = argv("tee", "copy", extra={"stdin": "{stdout}"})
    steps.run(sh(r"printf 'a\377\n\n'"), Step("say", "between"), copy)
    assert (steps.home / "copy").read_bytes() == b"a\xff\n\n"
    steps.run(sh("echo half; exit 1", optional=True), copy)
    assert (steps.home / "copy").read_bytes() == b""
    assert "more than 200 bytes" in reason_text(steps.run(sh("seq 1000"), copy, output_cap=200))
    assert steps.run(copy, builtin=True)["stdout"] == "{stdout}"


def test_a_step_runs_the_program_that_the_step_before_has_installed_in_mid_batch(steps, tmp_path):
    for folder, word in (("system", "old"), ("download", "new")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "tool").write_text(f"#!/bin/sh\necho {word}\n")
        (tmp_path / folder / "tool").chmod(0o755)
    install = sh('[ "$CRONBEAT_ITEM" != 4 ] || mv download own')
    spec = steps.spec(install, argv("tool"), path=f"{tmp_path}/own:{tmp_path}/system:/usr/bin:/bin")
    printed = [steps.finish(spec, item=item)["stdout"].strip() for item in "12345"]
    assert printed == ["old", "old", "old", "new", "new"]
