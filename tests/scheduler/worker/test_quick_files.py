"""Quick items on a local disk: the next item's supervisor publishes their files, and no thread does."""

import os
import signal
import time
from collections import Counter

import psutil
import pytest

from scheduler.executor.io_child.disk import is_local
from scheduler.executor.service import handle
from scheduler.executor.service.handle import SupervisorHandle
from scheduler.executor.wire import frame
from scheduler.lifecycle.cancel import cancel
from scheduler.lifecycle.retry import retry
from scheduler.lifecycle.stage_context import StageContext
from scheduler.worker import background, loop, pool, publishing
from scheduler.worker.commit_batch import CommitBatch
from scheduler.worker.fair_choice import Capacity
from storage import fingerprints
from storage.db import database
from tests.scheduler.engine import items_of
from tests.world import wait_for

FILES = {f"{number:02}": f"content {number}" for number in range(12)}
COPY = 'cp "$CRONBEAT_ITEM" "$CRONBEAT_OUT/$name"'
WAIT_AT_05 = "[ $name != 05 ] || { echo $PPID > waiting; until [ -e go ]; do sleep 0.02; done; }"


def skill(*lines):
    script = "; ".join(["name=${CRONBEAT_ITEM#*/inbox/}", "echo $name >> trace", *lines])
    return f"""
        source = {{ dir = "inbox", glob = "**/*", settle = "0" }}
        output = "out"
        steps = [{{ run = '{script}' }}]
    """


@pytest.fixture(autouse=True)
def by_threads(monkeypatch):
    """The items that threads have published. The disk counts as local, and every item as quick."""
    build_spec, publish, seen = StageContext.build_spec, publishing.publish, []

    def counted(publication, db):
        seen.append(os.path.basename(publication.attempt.claim.value))
        return publish(publication, db)

    monkeypatch.setattr(StageContext, "build_spec", lambda *given: build_spec(*given) | {"is_local": True})
    monkeypatch.setattr(loop, "_TIME_ALONE", 60)
    monkeypatch.setattr(pool, "_QUICK_FILES", 60)
    monkeypatch.setattr(publishing, "publish", counted)
    return seen


def waiting_supervisor(engine):
    return int(wait_for(lambda: engine.lines("waiting"))[0])


def test_each_item_finds_an_empty_folder_and_the_files_of_all_before_it(engine, by_threads):
    engine.receive(FILES)
    looks = 'ls -A "$CRONBEAT_OUT" >> found; ls out | wc -l >> counts'
    task = engine.run(engine.job(skill(looks, COPY), concurrency=1))
    assert (task.status, task.done, task.anomalies) == ("succeeded", 12, 0)
    assert (engine.lines("found"), engine.lines("counts")) == ([], [str(count) for count in range(12)])
    assert sorted(os.listdir(engine.home / "out")) == list(FILES)
    assert engine.published() == FILES
    assert task.bytes_out == sum(map(len, FILES.values()))
    assert len(by_threads) < 6


def test_threads_publish_the_items_that_are_not_quick(engine, by_threads, monkeypatch):
    monkeypatch.setattr(pool, "_QUICK_FILES", 0.01)
    engine.receive(FILES)
    engine.run(engine.job(skill("sleep 0.02", COPY)))
    assert (sorted(by_threads), engine.published()) == (list(FILES), FILES)


def test_an_items_own_time_leaves_out_the_next_ones_steps(engine):
    """The forecast learns from these times."""
    engine.receive(FILES)
    task = engine.run(engine.job(skill("sleep 0.03", COPY), concurrency=1))
    seconds = sum(item.finished_at - item.started_at for item in items_of(task))
    assert seconds == pytest.approx(task.work_seconds, abs=0.001)
    assert seconds < task.finished_at - task.started_at


def test_no_more_steps_run_at_once_than_the_concurrency_allows(engine):
    engine.receive({str(number): str(number) for number in range(60)})
    job = engine.job(skill("echo + >> turns", COPY, "echo - >> turns"), concurrency=2)
    assert engine.run(job).done == 60
    turns = engine.lines("turns")
    assert max(turns[:at].count("+") - turns[:at].count("-") for at in range(len(turns))) <= 2


def test_subfolders_are_made_and_none_is_left_for_the_next_item(engine):
    engine.receive({f"{name}/file": text for name, text in FILES.items()})
    nested = 'mkdir "$CRONBEAT_OUT/deep" && cp "$CRONBEAT_ITEM" "$CRONBEAT_OUT/deep/file"'
    assert engine.run(engine.job(skill(nested), concurrency=1, retries=0)).status == "succeeded"
    assert engine.published() == {f"{name}/deep/file": text for name, text in FILES.items()}
    assert sorted(os.listdir(engine.home / "out")) == list(FILES)


def test_a_name_that_a_stranger_or_another_item_has_is_not_taken(engine):
    engine.receive(FILES)
    (engine.home / "out").mkdir()
    (engine.home / "out/04").write_text("a stranger's")
    engine.run(engine.job(skill("[ $name != 09 ] || name=08", COPY), concurrency=1))
    expected = FILES | {"04": "a stranger's", "04-2": FILES["04"], "08-2": FILES["09"]}
    del expected["09"]
    assert engine.published() == expected


def test_changed_items_replace_their_own_files_and_keep_their_numbers(engine, by_threads):
    engine.receive(FILES)
    job = engine.job(skill("[ $name != 09 ] || name=08", COPY), concurrency=1)
    engine.run(job)
    engine.receive({name: "new " + text for name, text in FILES.items()})
    by_threads.clear()
    engine.run(job)
    assert engine.published() == {name.replace("09", "08-2"): "new " + text for name, text in FILES.items()}
    assert len(by_threads) < 6


def test_a_slow_item_does_not_hold_up_the_one_before_even_if_its_file_is_taken_away(engine):
    engine.receive(FILES)
    task = engine.start(engine.job(skill(WAIT_AT_05, COPY), concurrency=1))
    waiting_supervisor(engine)
    (engine.home / "out/04").unlink()
    engine.when(task, lambda task: task.done == 5)
    (engine.home / "go").touch()
    assert (engine.ended(task).anomalies, engine.lines()) == (0, list(FILES))


def test_an_item_is_done_without_waiting_for_the_next_ones_heartbeat(engine, monkeypatch):
    build_spec = StageContext.build_spec
    monkeypatch.setattr(StageContext, "build_spec", lambda *given: build_spec(*given) | {"tick": 3600})
    engine.receive(FILES)
    task = engine.start(engine.job(skill(WAIT_AT_05, COPY), concurrency=1))
    supervisor = waiting_supervisor(engine)
    engine.when(task, lambda task: task.done == 5)
    (engine.home / "out/04").unlink()
    os.kill(supervisor, signal.SIGKILL)
    (engine.home / "go").touch()
    assert engine.ended(task).status == "succeeded"
    assert engine.lines().count("04") == 1


def test_an_item_does_not_run_again_if_the_next_ones_supervisor_is_killed(engine):
    engine.receive(FILES)
    kill_once = "[ $name != 05 ] || [ -e killed ] || { : > killed; kill -9 $PPID; exit 1; }"
    task = engine.start(engine.job(skill(kill_once, COPY), concurrency=1))
    assert engine.ended(task).status == "succeeded"
    assert Counter(engine.lines()) == Counter([*FILES, "05"])
    assert engine.published() == FILES


def test_an_item_is_published_if_the_next_one_cannot_start(engine, monkeypatch):
    real = SupervisorHandle.start

    def start(self, spec, request, *more):
        if "previous" in request:
            monkeypatch.setattr(SupervisorHandle, "start", real)
            self.kill()
        real(self, spec, request, *more)

    monkeypatch.setattr(SupervisorHandle, "start", start)
    engine.receive(FILES)
    task = engine.run(engine.job(skill(COPY), concurrency=1))
    assert (task.status, task.anomalies, sorted(engine.lines())) == ("succeeded", 1, list(FILES))
    assert engine.published() == FILES


def test_an_item_is_published_if_the_next_one_fails(engine):
    engine.receive(FILES)
    task = engine.run(engine.job(skill(COPY, "[ $name != 05 ]"), concurrency=1, retries=0))
    assert (task.done, task.failed) == (11, 1)
    assert sorted(os.listdir(engine.home / "out")) == [name for name in FILES if name != "05"]


@pytest.mark.parametrize("how", ["stopped", "killed"])
def test_a_duplicate_that_ends_late_leaves_the_files_of_its_next_attempt_alone(engine, monkeypatch, how):
    """Its claim is undone, so its next attempt has the same number, and the same staging folder."""
    sync_renamed, to_stop = publishing.sync_renamed, []
    monkeypatch.setattr(handle, "_in_background", lambda work, daemon: work())
    monkeypatch.setattr(SupervisorHandle, "stop", lambda self: to_stop.append(self))
    monkeypatch.setattr(
        publishing, "sync_renamed", lambda *given: wait_for(lambda: to_stop) and sync_renamed(*given)
    )
    files = FILES | {"05": FILES["04"]}
    engine.receive(files)
    second = 'mkdir -p "$CRONBEAT_OUT"; cp "$CRONBEAT_ITEM" "$CRONBEAT_OUT/$name.bak"'
    task = engine.start(engine.job(skill(COPY, WAIT_AT_05, second), concurrency=1, dedupe=False))
    waiting_supervisor(engine)
    for supervisor in to_stop:
        if how == "killed":
            os.kill(supervisor.pid, signal.SIGKILL)
        else:  # past the handle, which only the worker's thread may use
            os.write(supervisor._wire.writes, frame(("stop",)))
    wait_for(lambda: len(engine.workers[0]._running) == 1)
    (engine.home / "go").touch()
    assert (engine.ended(task).status, sorted(engine.lines())) == ("succeeded", list(files))
    assert engine.published() == files | {f"{name}.bak": text for name, text in files.items()}
    assert len(os.listdir(engine.home / "out")) == 2 * len(files)


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_no_folder_is_left_by_an_attempt_that_ends_before_its_steps(engine, monkeypatch, how):
    stop, end = SupervisorHandle.stop, getattr(SupervisorHandle, how)

    def end_first(self):
        monkeypatch.setattr(SupervisorHandle, "stop", stop)
        end(self)

    monkeypatch.setattr(SupervisorHandle, "stop", end_first)
    engine.receive(FILES | {"05": FILES["04"]})
    task = engine.run(engine.job(skill(COPY), concurrency=1))
    assert (task.done, task.skipped) == (11, 1)
    wait_for(lambda: sorted(os.listdir(engine.home / "out")) == [name for name in FILES if name != "05"])


def test_items_from_before_and_after_a_retry_keep_their_own_parameters_in_one_commit(engine):
    engine.receive({"bad": "one", "slow": "two"})
    script = "[ $name$1 != badlow ] || exit 1; echo $name >> waiting; sleep 60"
    job = engine.job(
        f"""
        source = {{ dir = "inbox", settle = "0" }}
        params = {{ quality = "low" }}
        steps = [{{ run = ["sh", "-c", 'name=$(basename "$CRONBEAT_ITEM"); {script}', "-", "{{quality}}"] }}]
        """,
        retries=0,
        concurrency=2,
    )
    task = engine.when(engine.start(job), lambda task: task.failed and engine.lines("waiting"))
    engine.do(retry, task, params={"quality": "high"})
    wait_for(lambda: len(engine.lines("waiting")) == 2)
    attempts = list(engine.workers[0]._running)
    with database.transaction():
        batch = CommitBatch(Capacity("another", 2), engine.catalog, time.time())
        batch.complete_and_claim_next([(each, {"kind": "end", "outcome": "done"}) for each in attempts], [])
    stored = [fingerprints.get(each.claim.fingerprint, job.id).skill_digest for each in attempts]
    assert stored == [each.context.skill_digest for each in attempts]
    assert len(set(stored)) == 2


@pytest.mark.parametrize("how", ["cancel", "restart"])
def test_what_was_finished_before_a_stop_stays_done(engine, how):
    engine.receive(FILES)
    task = engine.start(engine.job(skill(WAIT_AT_05, COPY), concurrency=1))
    waiting_supervisor(engine)
    if how == "cancel":
        engine.do(cancel, task)
        engine.ended(task)
    else:
        engine.workers.pop().stop(0)
    assert [item.status for item in items_of(task)].count("done") == 5
    (engine.home / "go").touch()
    if how == "cancel":
        engine.do(retry, task)
    else:
        engine.work()
    assert engine.ended(task).status == "succeeded"
    assert Counter(engine.lines()) == Counter([*FILES, "05"])
    assert sorted(os.listdir(engine.home / "out")) == list(FILES)


@pytest.mark.slow
def test_a_silent_supervisor_is_spared_while_it_waits_for_the_disk_but_not_for_ever(engine, monkeypatch):
    looks = []
    monkeypatch.setattr(SupervisorHandle, "is_at_work", lambda self: looks.append(self) or True)
    engine.work(lease=2)
    engine.receive(FILES)
    task = engine.start(
        engine.job(skill(WAIT_AT_05, COPY), concurrency=1, heartbeat="process", heartbeat_timeout="3s")
    )
    supervisor = psutil.Process(waiting_supervisor(engine))
    supervisor.suspend()
    wait_for(lambda: len(looks) >= 2)
    assert (supervisor.status(), task.reload().anomalies) == (psutil.STATUS_STOPPED, 0)
    monkeypatch.setattr(background, "SHORTEST_TIMEOUT", 0)
    engine.when(task, lambda task: task.anomalies == 1)


def test_a_folder_on_no_block_device_is_not_local():
    assert not is_local("/proc/not/yet/made")
