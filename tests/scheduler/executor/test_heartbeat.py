"""Slow is not stuck. A step that must survive runs until the test has seen enough beats."""

import os
import signal
import sys
import time

import pytest

from tests.scheduler.engine import is_dead
from tests.scheduler.executor.driver import argv, reason_text, sh

SILENT_WORK = argv(sys.executable, "-c", "import os\nwhile not os.path.exists('enough'): pass")
BEATING = sh('until [ -e enough ]; do echo "at $KEY" >> "$CRONBEAT_HEARTBEAT"; sleep 0.02; done')
BOTH_FORMS = pytest.mark.parametrize("steps", [False, True], indirect=True, ids=["best", "portable"])


def outlives_its_heartbeat_timeout(steps):
    for _ in range(6):
        steps.until("beat")
    (steps.home / "enough").touch()
    return steps.until("end")["outcome"] == "done"


@BOTH_FORMS
def test_silent_work_deep_in_the_tree_is_left_alone(steps):
    below_a_shell = argv("sh", "-c", '"$@"; true', "sh", *SILENT_WORK.value)
    steps.start(steps.spec(below_a_shell, options={"heartbeat_timeout": 0.3}))
    assert outlives_its_heartbeat_timeout(steps)


@BOTH_FORMS
def test_a_hung_step_is_reported_stuck_and_killed(steps):
    end = steps.run(sh("echo $$ > pids; echo waiting >&2; exec sleep 60"), options={"heartbeat_timeout": 0.2})
    assert reason_text(end).endswith("for 0.2 s, so it was stopped. waiting")
    assert steps.seen("stuck")[0]["heartbeat"] == end["heartbeat"] <= time.time() - 0.2
    assert is_dead(*steps.pids(1))


def test_in_explicit_mode_neither_work_nor_output_counts(steps):
    end = steps.run(
        sh("while :; do echo x; done"), options={"heartbeat": "explicit", "heartbeat_timeout": 0.2}
    )
    assert "must touch $CRONBEAT_HEARTBEAT" in reason_text(end)


def test_in_explicit_mode_a_beat_counts_and_shows_progress(steps):
    options = {"heartbeat": "explicit", "heartbeat_timeout": 0.6}
    steps.start(steps.spec(BEATING, options=options, env={"KEY": "${K}"}, environ={"K": "secret"}))
    assert outlives_its_heartbeat_timeout(steps)
    assert [beat["progress"] for beat in steps.seen("beat") if "progress" in beat] == ["at ***"]

    steps.start(steps.spec(sh('touch "$CRONBEAT_HEARTBEAT"; sleep 60'), options={"heartbeat_interval": 0.05}))
    assert not any("progress" in steps.until("beat") for _ in range(3))


def test_in_process_mode_being_alive_is_enough(steps):
    steps.start(
        steps.spec(sh("echo hi; sleep 60"), options={"heartbeat": "process", "heartbeat_timeout": 0.1})
    )
    assert steps.until("beat", having="output")["output"] == "hi\n"
    assert not any("output" in steps.until("beat") for _ in range(8))


def test_only_busy_work_gets_overtime_and_only_once(steps):
    options = {"timeout": 0.4, "overtime": 0.2}
    assert "timed out after 0.6 s" in reason_text(steps.run(SILENT_WORK, options=options))
    assert len(steps.seen("overtime")) == 1
    assert "timed out after 0.4 s" in reason_text(steps.run(argv("sleep", "60"), options=options))
    assert not steps.seen("overtime")


def test_a_stuck_optional_step_fails_nothing(steps):
    end = steps.run(argv("sleep", "60", optional=True), options={"heartbeat_timeout": 0.1})
    assert (end["outcome"], steps.seen("stuck")) == ("done", [])
    assert "failed: stuck" in end["output"]


def test_time_in_which_the_supervisor_did_not_run_is_not_held_against_the_step(steps):
    options = {"heartbeat_timeout": 0.9, "heartbeat_interval": 0.05, "timeout": 1, "overtime": 0}
    steps.start(steps.spec(argv("sleep", "60"), options=options))
    steps.until("beat")
    os.kill(steps.supervisor.pid, signal.SIGSTOP)
    time.sleep(1.1)
    os.kill(steps.supervisor.pid, signal.SIGCONT)
    for _ in range(4):
        steps.until("beat")
    assert not steps.seen("stuck")
