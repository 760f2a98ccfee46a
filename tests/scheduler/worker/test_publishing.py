"""An item is done only when its files have reached their names, and a name is free when its file is gone."""

import os
import shutil
import threading

import pytest

from scheduler.lifecycle.cancel import cancel
from scheduler.lifecycle.ignore import ignore
from scheduler.lifecycle.retry import retry
from scheduler.worker import background, listing, publishing
from tests.scheduler.rig import outbox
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


def test_an_item_runs_again_if_the_output_folder_is_moved_before_its_rename(rig, monkeypatch):
    before_next_rename(monkeypatch, lambda _: (rig.home / "out").rename(rig.home / "moved"))
    rig.receive({"a.in": "one"})
    task = rig.run(rig.job(COPY, retries=0))
    assert (task.status, task.anomalies) == ("succeeded", 1)
    assert rig.lines() == ["a.in", "a.in"]
    assert rig.published() == {"a.txt": "one"}


def test_a_retry_runs_the_steps_again_if_the_staged_files_were_deleted(rig, monkeypatch):
    before_next_rename(monkeypatch, fail)
    rig.receive({"a.in": "one"})
    task = rig.run(rig.job(COPY, retries=0))
    assert task.status == "failed"
    shutil.rmtree(rig.home / "out")
    rig.do(retry, task)
    assert rig.ended(task).status == "succeeded"
    assert rig.published() == {"a.txt": "one"}


def test_last_nights_file_is_not_taken_for_a_lost_new_one(rig, monkeypatch):
    job = rig.job(COPY)
    rig.receive({"a.in": "old"})
    rig.run(job)
    rig.receive({"a.in": "newer"})
    before_next_rename(monkeypatch, lambda stored: shutil.rmtree(stored["from"]))
    assert rig.run(job).status == "succeeded"
    assert rig.published() == {"a.txt": "newer"}


def test_a_name_comes_free_when_its_file_is_deleted(rig):
    job = rig.job(REPORT.replace("NAME", "report.csv"))
    rig.receive({"1": "monday", "2": "tuesday"})
    rig.run(job)
    assert rig.published().keys() == {"report.csv", "report-2.csv"}
    shutil.rmtree(rig.home / "out")
    rig.receive({"3": "wednesday"})
    rig.run(job)
    assert rig.published() == {"report.csv": "wednesday"}


def test_an_item_replaces_its_own_numbered_file_rather_than_take_a_freed_name(rig):
    job = rig.job(REPORT.replace("NAME", "report.csv"), concurrency=1)
    rig.receive({"1": "monday", "2": "tuesday"})
    rig.run(job)
    (rig.home / "out/report.csv").unlink()
    rig.receive({"2": "corrected"})
    rig.run(job)
    assert rig.published() == {"report-2.csv": "corrected"}


@pytest.mark.parametrize("name", ["x" * 251 + ".csv", "报" * 85])
def test_items_that_clash_on_a_name_of_255_bytes_each_get_one(rig, name):
    files = {str(number): f"content {number}" for number in range(12)}
    rig.receive(files)
    task = rig.run(rig.job(REPORT.replace("NAME", name), retries=0))
    assert task.status == "succeeded"
    assert sorted(rig.published().values()) == sorted(files.values())
    assert max(len(os.fsencode(each)) for each in rig.published()) == 255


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


@pytest.mark.parametrize(("module", "function"), [(publishing, "rename"), (listing, "fingerprint")])
def test_file_work_that_hangs_times_out_and_other_work_goes_on(rig, monkeypatch, hang, module, function):
    rig.receive({"a.in": "one"})
    job = rig.job(COPY, retries=0, limit=5, heartbeat_timeout="1s", heartbeat="process")
    with monkeypatch.context() as patch:
        patch.setattr(background, "SHORTEST_TIMEOUT", 0)
        patch.setattr(module, function, hang)
        task = rig.run(job)
    assert (task.status, task.reason["code"]) == ("failed", "reason.files_hang")
    rig.do(retry, task)
    assert rig.ended(task).status == "succeeded"


def test_cancel_does_not_wait_for_file_work_that_hangs(rig, monkeypatch, hang):
    monkeypatch.setattr(background, "_STOP_TIMEOUT", 0)
    monkeypatch.setattr(publishing, "rename", hang)
    rig.receive({"a.in": "one"})
    task = rig.start(rig.job(COPY))
    assert hang.entered.wait(30)
    rig.do(cancel, task)
    assert rig.ended(task).status == "cancelled"


def test_files_that_were_set_aside_are_counted_apart_from_processed_ones(rig):
    job = rig.job(COPY, retries=0, notify="always")
    rig.receive({"good.in": "one", "bad.in": "corrupt"})
    rig.do(ignore, rig.run(job))
    task = rig.run(job)
    assert (task.status, task.skipped, task.set_aside) == ("succeeded", 2, 1)
    assert outbox("ended")[-1].data["set_aside"] == 1
