"""`memory`, `nice` and `expect` under a real supervisor, and kills by the kernel."""

import os
import signal
import sys
from types import SimpleNamespace

import psutil
import pytest

from scheduler.config import read_catalog
from scheduler.config.model import Step
from scheduler.executor.failure import exit_failure
from scheduler.executor.output import OutputCapture
from scheduler.executor.supervisor import memory, run_attempt
from scheduler.reasons import Refusal
from tests.scheduler.engine import is_dead
from tests.scheduler.executor.driver import argv, reason_text, sh

MB = 1 << 20
linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def python(code, **more):
    return argv(sys.executable, "-S", "-c", code, **more)


def options(home, **written):
    return read_catalog("", home=home, tz="UTC").options("remind", written)


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("memory", "1.5G", 1536 * MB),
        ("memory", "２００ ＭＢ", 200 * MB),
        ("min_free", "1TiB", (1 << 40, "bytes")),
        ("min_free", "7.5％", (7.5, "%")),
        ("min_free", "none", None),
        ("nice", True, 10),
        ("nice", "1", 1),
        ("nice", "否", 0),
    ],
)
def test_values_as_people_write_them(tmp_path, key, typed, value):
    assert getattr(options(tmp_path, **{key: typed}), key) == value


@pytest.mark.parametrize(
    "written", [{"memory": 512}, {"memory": "0MB"}, {"min_free": "101%"}, {"min_free": 5}, {"nice": -5}]
)
def test_values_that_are_unclear_are_refused(tmp_path, written):
    with pytest.raises(Refusal):
        options(tmp_path, **written)


@pytest.mark.slow
def test_processes_that_are_over_the_limit_only_together_are_all_stopped(steps):
    code = (
        "import os, time; os.fork(); os.fork(); print(os.getpid(), file=open('pids', 'a'), flush=True);"
        "held = b'x' * (30 << 20); time.sleep(60)"
    )
    end = steps.run(python(code, name="hog"), options={"memory": 80 * MB})
    assert "hog kept using" in reason_text(end) and "limit of 80 MB" in reason_text(end)
    assert end["reason"]["used"] > 120 * MB
    assert all(map(is_dead, steps.pids(4)))


@pytest.mark.slow
@linux
def test_a_peak_and_shared_pages_do_not_count(steps):
    code = (
        "import os, time; peak = b'x' * (150 << 20); time.sleep(1.2); del peak;"
        "shared = b'x' * (50 << 20); os.fork(); os.fork(); time.sleep(3.4)"
    )
    assert steps.run(python(code), options={"memory": 100 * MB})["outcome"] == "done"


@pytest.mark.slow
def test_a_warm_python_child_is_stopped_in_a_call_and_replaced_when_it_leaks(steps):
    (steps.home / "work.py").write_text(
        "import os, time\nkept = []\n"
        "def leak(item, ctx):\n    kept.append(b'x' * (40 << 20))\n    return str(os.getpid())\n"
        "def hog(item, ctx):\n    kept.append(b'x' * (100 << 20))\n    time.sleep(60)\n"
    )
    limit = {"memory": 70 * MB}
    pids = [steps.run(Step("python", "work:leak"), options=limit)["stdout"] for _ in range(3)]
    assert pids[0] == pids[1] != pids[2] and is_dead(int(pids[0]))
    assert steps.run(Step("python", "work:hog"), options=limit)["reason"]["code"] == "guard.over_memory"
    assert is_dead(int(pids[2]))


def test_nice_applies_from_the_start_and_does_not_stick(steps):
    (steps.home / "work.py").write_text("import os\ndef nice(item, ctx):\n    return str(os.nice(0))\n")
    usual = os.nice(0)
    for step in (python("import os; print(os.nice(0))"), Step("python", "work:nice")):
        seen = [int(steps.run(step, options={"nice": nice})["stdout"]) for nice in (0, 7, 0)]
        assert seen == [usual, min(usual + 7, 19), usual]
    missing = steps.run(argv("no-such-program"), options={"nice": 7})
    assert missing["reason"]["code"] == "step.no_program"


@linux
def test_nice_lowers_the_disk_priority(steps):
    steps.start(steps.spec(sh("echo $$ > pids; sleep 60"), options={"nice": 10}))
    assert tuple(psutil.Process(steps.pids(1)[0]).ionice()) == (psutil.IOPRIO_CLASS_BE, 7)


@pytest.mark.parametrize(
    ("cgroup", "counter"),
    [
        ("0::/app", "sys/fs/cgroup/app/memory.events"),
        ("4:memory:/app\n0::/", "sys/fs/cgroup/memory/app/memory.oom_control"),
        ("0::/elsewhere", "proc/vmstat"),
    ],
)
def test_only_a_count_that_has_just_risen_is_evidence(tmp_path, monkeypatch, cgroup, counter):
    def write(path, text):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{text}\n")

    clock = [100]
    monkeypatch.setattr(memory, "monotonic", lambda: clock[0])
    write("proc/self/cgroup", cgroup)
    write("proc/vmstat", "oom_kill 40")
    write(counter, "oom_kill_disable 0\noom_kill 3")
    kills = memory.OomKills(str(tmp_path))
    kills.begin_attempt()
    assert not kills.just_happened()
    write(counter, "oom_kill 4")
    assert kills.just_happened()
    clock[0] += 60
    assert not kills.just_happened()
    write(counter, "oom_kill 5")  # between two attempts
    clock[0] += 2
    kills.begin_attempt()
    assert not kills.just_happened()


@pytest.mark.parametrize(("status", "is_named"), [(-signal.SIGKILL, True), (137, True), (1, False)])
def test_a_kill_as_the_count_rises_is_named_as_lack_of_memory(tmp_path, status, is_named):
    counter = tmp_path / "proc/vmstat"
    counter.parent.mkdir()
    counter.write_text("oom_kill 0\n")
    kills = memory.OomKills(str(tmp_path))
    kills.begin_attempt()
    counter.write_text("oom_kill 1\n")
    attempt = SimpleNamespace(
        output=OutputCapture(100, []),
        spec={"secrets": []},
        step_index=0,
        children=SimpleNamespace(oom_kills=kills),
    )
    end = run_attempt._failed_report(attempt, exit_failure(status, "work"))
    assert ("work was killed by the kernel because memory ran out" in reason_text(end)) == is_named


def test_a_disk_that_never_answers_fails_the_attempt_and_frees_the_supervisor(steps):
    guarded = {"min_free": (1, "bytes"), "heartbeat_timeout": 1}
    supervisor = int(steps.run(sh("echo $PPID"), options=guarded)["stdout"])
    [io_child] = psutil.Process(supervisor).children()
    io_child.suspend()
    assert "(measure disk) was stuck" in reason_text(steps.run(sh("true"), options=guarded))
    assert steps.run(sh("true"), options=guarded)["outcome"] == "done"


def test_the_disk_of_a_folder_that_is_yet_to_be_made_is_measured(steps):
    end = steps.run(sh("touch ran"), output=str(steps.home / "a/b"), options={"min_free": (100, "%")})
    assert (end["outcome"], end["space"]["path"]) == ("no space", str(steps.home / "a/b"))
    assert not (steps.home / "ran").exists()


def test_a_kill_by_someone_else_is_not_blamed_on_the_kernel(steps):
    assert steps.run(sh("kill -9 $$"))["reason"]["code"] == "step.killed"
    assert steps.run(sh("exit 137"))["reason"]["code"] == "step.exit"


@pytest.mark.parametrize(
    "make",
    [
        lambda extra: sh("echo 'rows: 12'; echo 'rows: 0' >&2", extra=extra),
        lambda extra: sh(r"seq 50000; printf 'rows: 12\r\n'; seq 50000", extra=extra),  # past the log's cap
        lambda extra: Step("python", "work:count", extra=extra),
        lambda extra: Step("say", "rows: 12", extra=extra),
        lambda extra: Step("ask", "rows: 12", extra=extra),
    ],
)
def test_expect_on_each_kind_of_step(steps, make):
    (steps.home / "work.py").write_text(
        "def count(item, ctx):\n    print('rows: 0')\n    return 'rows: 12'\n"
    )
    assert steps.run(make({"expect": r"(?m)^rows: 12$"}))["outcome"] == "done"
    end = steps.run(make({"expect": "rows: 0"}))
    assert "does not match the expected pattern rows: 0" in reason_text(end)
    assert not steps.seen("say")


def test_expect_sees_only_its_own_step_and_leaves_the_output_for_the_next(steps):
    assert steps.run(sh("echo a"), sh("true", extra={"expect": "a"}))["outcome"] == "failed"
    assert steps.run(sh("echo a", extra={"expect": "a"}), argv("echo", "{stdout}b"))["stdout"] == "a\nab\n"


@pytest.mark.slow
def test_a_pattern_that_takes_for_ever_is_given_up(steps):
    end = steps.run(argv("echo", "a" * 50 + "!", extra={"expect": "^(a+)+$"}))
    assert end["reason"]["code"] == "skill.pattern_too_slow"
