"""An item is done only when its files have reached their names, and a name is free when its file is gone."""

import os
import shutil
import threading

import pytest

from scheduler.lifecycle.cancel import cancel
from scheduler.lifecycle.ignore import ignore
from scheduler.lifecycle.retry import retry
from scheduler.worker import background, listing, publishing
from tests.scheduler.engine import outbox
from tests.scheduler.worker.test_files import COPY

REPORT = """
    source = { dir = "inbox", settle = "0" }
    output = "out"
    steps = [{ run = ["cp", "{item}", "{out}/NAME"] }]
"""


def before_next_rename(monkeypatch, action):
    real = publishing.rename

    def once(stored):
        monkeypatch.setattr(publishing, "rename", real)
        action(stored)
        return real(stored)

    monkeypatch.setattr(publishing, "rename", once)


def fail(stored):
    raise OSError(5, "Input/output error")


def test_an_item_runs_again_if_the_output_folder_is_moved_before_its_rename(engine, monkeypatch):
    before_next_rename(monkeypatch, lambda _: (engine.home / "out").rename(engine.home / "moved"))
    engine.receive({"a.in": "one"})
    task = engine.run(engine.job(COPY, retries=0))
    assert (task.status, task.anomalies) == ("succeeded", 1)
    assert engine.lines() == ["a.in", "a.in"]
    assert engine.published() == {"a.txt": "one"}


def test_a_retry_runs_the_steps_again_if_the_staged_files_were_deleted(engine, monkeypatch):
    before_next_rename(monkeypatch, fail)
    engine.receive({"a.in": "one"})
    task = engine.run(engine.job(COPY, retries=0))
    assert task.status == "failed"
    shutil.rmtree(engine.home / "out")
    engine.do(retry, task)
    assert engine.ended(task).status == "succeeded"
    assert engine.published() == {"a.txt": "one"}


def test_last_nights_file_is_not_taken_for_a_lost_new_one(engine, monkeypatch):
    job = engine.job(COPY)
    engine.receive({"a.in": "old"})
    engine.run(job)
    engine.receive({"a.in": "newer"})
    before_next_rename(monkeypatch, lambda stored: shutil.rmtree(stored["from"]))
    assert engine.run(job).status == "succeeded"
    assert engine.published() == {"a.txt": "newer"}


def test_a_name_comes_free_when_its_file_is_deleted(engine):
    job = engine.job(REPORT.replace("NAME", "report.csv"))
    engine.receive({"1": "monday", "2": "tuesday"})
    engine.run(job)
    assert engine.published().keys() == {"report.csv", "report-2.csv"}
    shutil.rmtree(engine.home / "out")
    engine.receive({"3": "wednesday"})
    engine.run(job)
    assert engine.published() == {"report.csv": "wednesday"}


def test_an_item_replaces_its_own_numbered_file_rather_than_take_a_freed_name(engine):
    job = engine.job(REPORT.replace("NAME", "report.csv"), concurrency=1)
    engine.receive({"1": "monday", "2": "tuesday"})
    engine.run(job)
    (engine.home / "out/report.csv").unlink()
    engine.receive({"2": "corrected"})
    engine.run(job)
    assert engine.published() == {"report-2.csv": "corrected"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["x" * 251 + ".csv", "报" * 85])
def test_items_that_clash_on_a_name_of_255_bytes_each_get_one(engine, name):
    files = {str(number): f"content {number}" for number in range(12)}
    engine.receive(files)
    task = engine.run(engine.job(REPORT.replace("NAME", name), retries=0))
    assert task.status == "succeeded"
    assert sorted(engine.published().values()) == sorted(files.values())
    assert max(len(os.fsencode(each)) for each in engine.published()) == 255


@pytest.fixture
def hang():
    """A function that blocks, as a call on a dead share does, until the test is over."""
    over, entered = threading.Event(), threading.Event()

    def block(*_):
        entered.set()
        over.wait()
        raise OSError(5, "Input/output error")

    block.entered = entered
    yield block
    over.set()


@pytest.mark.slow
@pytest.mark.parametrize(("module", "function"), [(publishing, "rename"), (listing, "fingerprint")])
def test_file_work_that_hangs_times_out_and_other_work_goes_on(engine, monkeypatch, hang, module, function):
    engine.receive({"a.in": "one"})
    job = engine.job(COPY, retries=0, limit=5, heartbeat_timeout="1s", heartbeat="process")
    with monkeypatch.context() as patch:
        patch.setattr(background, "SHORTEST_TIMEOUT", 0)
        patch.setattr(module, function, hang)
        task = engine.run(job)
    assert (task.status, task.reason["code"]) == ("failed", "reason.files_hang")
    engine.do(retry, task)
    assert engine.ended(task).status == "succeeded"


def test_cancel_does_not_wait_for_file_work_that_hangs(engine, monkeypatch, hang):
    monkeypatch.setattr(background, "_STOP_TIMEOUT", 0)
    monkeypatch.setattr(publishing, "rename", hang)
    engine.receive({"a.in": "one"})
    task = engine.start(engine.job(COPY))
    assert hang.entered.wait(30)
    engine.do(cancel, task)
    assert engine.ended(task).status == "cancelled"


def test_files_that_were_set_aside_are_counted_apart_from_processed_ones(engine):
    job = engine.job(COPY, retries=0, notify="always")
    engine.receive({"good.in": "one", "bad.in": "corrupt"})
    engine.do(ignore, engine.run(job))
    task = engine.run(job)
    assert (task.status, task.skipped, task.set_aside) == ("succeeded", 2, 1)
    assert outbox("ended")[-1].data["set_aside"] == 1
