"""Stop means stopped, and no supervisor can hold the worker up."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from scheduler.executor.service import handle
from scheduler.executor.service.handle import MAX_CACHED_SPECS, kill_leftovers
from scheduler.executor.supervisor.tree import ProcessState, ProcessTree
from tests.scheduler.engine import is_dead
from tests.scheduler.executor.driver import Driver, argv, eventually, sh
from tests.world import wait_for

BOTH_FORMS = pytest.mark.parametrize("steps", [False, True], indirect=True, ids=["best", "portable"])
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has subreapers")
DETACH = "import os; os.setsid(); print(os.getpid(), flush=True); os.execv('/bin/sleep', ['sleep', '60'])"
DAEMON = f"{shlex.join([sys.executable, '-S', '-c', DETACH])} >> pids"
# Four processes: a plain child, one in a session of its own, an orphan in one, and the shell.
FAMILY = (
    f'sleep 60 & echo $! >> pids; {DAEMON} & ({DAEMON} &); echo "$CRONBEAT_HEARTBEAT" > beat; echo $$ >> pids'
)


def start_family(steps, before="", **options):
    out = steps.home / "edited/.staging"
    spec = steps.spec(sh(f"{before}{FAMILY}; wait"), output=str(out.parent), options=options)
    steps.start(spec, out=str(out))
    pids = steps.pids(4)
    return pids, out, Path((steps.home / "beat").read_text().strip()).parent


@BOTH_FORMS
def test_stop_sends_sigterm_to_the_whole_tree_and_removes_the_staging_folder(steps):
    pids, out, _ = start_family(steps, "trap 'echo tidied; exit' TERM; ", kill_grace=600)
    steps.supervisor.stop()
    end = steps.until("end")
    assert (end["outcome"], end["output"]) == ("stopped", "tidied\n")
    assert all(map(is_dead, pids))
    assert not out.exists()
    assert steps.run(sh("echo again"))["stdout"] == "again\n"


@BOTH_FORMS
def test_what_ignores_sigterm_is_killed_after_the_grace_while_beats_go_on(steps):
    pids, *_ = start_family(steps, "trap '' TERM; ", kill_grace=0.3, heartbeat_interval=0.05)
    steps.supervisor.stop()
    assert steps.until("end")["outcome"] == "stopped"
    assert all(map(is_dead, pids))
    assert len(steps.seen("beat")) > 1


@BOTH_FORMS
def test_a_step_ends_with_its_main_process_and_its_leftovers_are_stopped(steps):
    end = steps.run(sh(f'{FAMILY}; until [ "$(wc -l < pids)" -ge 4 ]; do sleep 0.01; done'))
    assert end["outcome"] == "done"
    assert end["output"] == "[cronbeat: stopped 3 processes that the step left running]\n"
    assert all(map(is_dead, steps.pids(4)))


@linux
def test_an_orphan_cannot_hide_by_clearing_its_environment(steps):
    steps.run(sh(f"(env -i {DAEMON} &); until [ -s pids ]; do sleep 0.01; done"))
    assert is_dead(*steps.pids(1))


def test_an_unrenewed_lease_kills_the_tree_whatever_the_grace(steps):
    pids, out, _ = start_family(steps, "trap '' TERM; ", kill_grace=600)
    steps.supervisor.renew(0.2)
    assert steps.until("end")["outcome"] == "lost"
    assert all(map(is_dead, pids))
    assert not out.exists()
    assert steps.run(sh("true"))["outcome"] == "done"


def test_a_request_that_is_read_after_its_lease_ran_out_starts_nothing(tmp_path):
    steps = Driver(tmp_path, lease=0)
    assert steps.run(sh("touch ran"))["outcome"] == "lost"
    steps.supervisor.close()
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
@BOTH_FORMS
def test_when_the_worker_is_gone_everything_dies_and_is_cleaned_up(steps):
    pids, out, scratch = start_family(steps, "trap '' TERM; ", kill_grace=600)
    steps.supervisor.close()
    eventually(lambda: not psutil.pid_exists(steps.supervisor.pid))
    assert all(map(is_dead, pids))
    assert (out.exists(), scratch.exists()) == (False, False)


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_frozen_supervisor_loses_its_attempt_and_leaves_nothing(steps, signal_number):
    pids, out, scratch = start_family(steps)
    os.kill(steps.supervisor.pid, signal_number)
    if signal_number == signal.SIGSTOP:
        steps.supervisor.kill()
    assert steps.until("end") == {"kind": "end", "outcome": "lost"}
    assert not steps.supervisor.alive
    eventually(lambda: all(map(is_dead, pids)) and not out.exists() and not scratch.exists())
    for harmless in (
        steps.supervisor.stop,
        steps.supervisor.proceed,
        steps.supervisor.kill,
        steps.supervisor.close,
        steps.supervisor.close,
    ):
        harmless()
    assert steps.supervisor.read() == []


def test_a_sweep_kills_what_its_worker_left_and_nothing_of_another(steps, tmp_path_factory):
    other = Driver(tmp_path_factory.mktemp("other"))
    spared, *_ = start_family(other)
    pids, _, scratch = start_family(steps)
    os.kill(steps.supervisor.pid, signal.SIGKILL)
    eventually(lambda: is_dead(steps.supervisor.pid))
    assert kill_leftovers(steps.worker) >= 4
    eventually(lambda: all(map(is_dead, pids)))
    assert not scratch.exists()
    assert not any(map(is_dead, spared))
    other.supervisor.close()


def test_a_big_spec_does_not_block_on_a_frozen_supervisor_and_arrives_whole(steps):
    os.kill(steps.supervisor.pid, signal.SIGSTOP)
    steps.start(steps.spec(sh('wc -c < "$CRONBEAT_PAYLOAD"'), context={"payload": b"x" * 3_000_000}))
    for _ in range(5000):
        steps.supervisor.renew(120)
    assert steps.supervisor.read() == []
    os.kill(steps.supervisor.pid, signal.SIGCONT)
    assert int(steps.until("end")["stdout"]) == 3_000_000


def test_a_supervisor_serves_many_specs_without_leaking_files(steps):
    specs = [steps.spec(argv("echo", str(number))) for number in range(MAX_CACHED_SPECS + 2)]
    steps.finish(specs[0])
    files = psutil.Process(steps.supervisor.pid).num_fds()
    assert [int(steps.finish(spec)["stdout"]) for spec in [*specs, specs[0]]] == [*range(len(specs)), 0]
    assert psutil.Process(steps.supervisor.pid).num_fds() == files


def test_a_stop_that_crossed_the_end_does_not_hit_the_next_attempt(steps):
    steps.run(sh("true"))
    steps.supervisor.stop()
    assert steps.run(sh("true"))["outcome"] == "done"


def test_steps_are_out_of_reach_of_the_services_terminal(steps):
    end = steps.run(argv(sys.executable, "-S", "-c", "import os; print(os.getsid(0))"))
    assert int(end["stdout"]) == steps.supervisor.pid


def test_supervisor_and_io_child_need_only_the_standard_library():
    modules = "scheduler.executor.supervisor.main, scheduler.executor.io_child.main,"
    modules += " scheduler.executor.io_child.request"
    subprocess.run(
        [sys.executable, "-S", "-c", f"import {modules}"], cwd=Path(__file__).parents[3], check=True
    )


def test_a_dying_process_is_signalled_alone(monkeypatch):
    """Linux gives its group as -1, which as a group to signal would mean init."""
    targets = set()
    monkeypatch.setattr(os, "kill", lambda target, _: targets.add(target))
    members = {4001: ProcessState(-1, False, None), 4002: ProcessState(4000, False, None)}

    ProcessTree().signal(members, None, signal.SIGTERM)
    ProcessTree().signal(members, 4000, signal.SIGTERM)

    assert targets == {4001, 4002, -4000}


@linux
def test_falling_back_to_ps_on_linux_is_written_in_the_log(tmp_path, monkeypatch):
    refuse_prctl = (
        "import ctypes, sys, types; ctypes.CDLL = lambda _: types.SimpleNamespace(prctl=lambda *_: -1);"
        f"sys.path.insert(0, {str(Path(__file__).parents[3])!r});"
        "from scheduler.executor.supervisor.main import main; main(*sys.argv[1:])"
    )
    monkeypatch.setattr(handle, "command", lambda _, *rest: [sys.executable, "-S", "-c", refuse_prctl, *rest])
    steps = Driver(tmp_path)
    end = steps.run(sh("true"))
    steps.supervisor.close()
    assert end["outcome"] == "done"
    assert "watching processes with ps" in end["output"]
    assert "prctl is not allowed" in end["output"]


@pytest.mark.slow
def test_large_payloads_do_not_stay_in_an_idle_supervisor_or_its_handle(steps):
    size, count_bytes = 25 << 20, sh('wc -c < "$CRONBEAT_PAYLOAD"')
    steps.run(sh("true"))
    process = psutil.Process(steps.supervisor.pid)
    at_rest = process.memory_info().rss
    for _ in range(10):
        spec = steps.spec(count_bytes, context={"payload": b"x" * size})
        references = sys.getrefcount(spec)
        assert int(steps.finish(spec)["stdout"]) == size
        assert sys.getrefcount(spec) == references

    eventually(lambda: process.memory_info().rss - at_rest < size / 4)
    assert int(steps.finish(spec)["stdout"]) == size


def test_a_stop_reaches_an_attempt_whose_spec_is_being_sent_again(steps):
    dropped = steps.spec(sh("echo >> ran"), context={"payload": b"x" * 1_000_000})
    steps.finish(dropped)
    steps.run(sh("true"))
    steps.start(dropped)
    steps.supervisor.stop()
    assert steps.until("end")["outcome"] == "stopped"
    assert (steps.home / "ran").read_text() == "\n"


def test_a_stopped_supervisor_is_not_taken_for_one_at_work(steps):
    steps.run(sh("true"))
    process = psutil.Process(steps.supervisor.pid)
    process.suspend()
    wait_for(lambda: process.status() == psutil.STATUS_STOPPED)
    assert not steps.supervisor.is_at_work()
    process.resume()
