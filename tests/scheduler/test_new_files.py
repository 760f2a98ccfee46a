"""The trigger `on new files`, with real folders, real watches and a real worker."""

import os
import shutil
import threading
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from scheduler import jobs
from scheduler.lifecycle import approvals
from scheduler.lifecycle.cancel import cancel
from scheduler.lifecycle.ignore import ignore
from scheduler.lifecycle.retry import retry
from scheduler.reasons import Refusal
from scheduler.triggers.new_files import changes, offers, trigger, watcher
from scheduler.triggers.new_files.trigger import NewFiles
from storage import approvals as questions
from storage import arrivals, tasks
from storage import jobs as stored_jobs
from storage.db import database
from storage.models import Task
from storage.states import ArrivalState
from tests.scheduler.engine import Engine, items_of, outbox, tasks_of
from tests.world import wait_for

NOTE = 'basename "$CRONBEAT_ITEM" >> trace'
HOLD = f"{NOTE}; until [ -e go ]; do sleep 0.02; done"
FAIL_ON_BAD = f'{NOTE}; test -e fixed || ! grep -q bad "$CRONBEAT_ITEM"'


def skill(run=NOTE, source="", more="", folder="inbox", settle="0"):
    return f"""
        source = {{ dir = "{folder}", glob = "**/*", settle = "{settle}" {source} }}
        retries = 0
        steps = [{{ run = '{run}' }} {more}]
    """


class Watching(Engine):
    """A engine with the trigger, for a job that is called `job`."""

    def __init__(self, home):
        super().__init__(home)
        self.inbox, self.triggers = home / "inbox", []

    def begin(self, body=None, **options):
        self.watched = self.job(body or skill(), schedule="on new files", **options)
        self.watch()
        self.looked()
        return self.watched

    def watch(self):
        self.triggers.append(NewFiles(lambda: self.catalog))
        self.triggers[-1].start()

    def stop_watching(self):
        while self.triggers:
            self.triggers.pop().stop()

    def watcher(self):
        return wait_for(lambda: self.triggers[-1]._watchers.get(self.watched.id))

    def looked(self):
        wait_for(lambda: self.watcher().has_looked or self.watcher().problem)

    def task(self, number):
        return wait_for(lambda: tasks_of(self.watched)[number - 1 :])[0]

    def after(self, number):
        return self.ended(self.task(number))

    def history(self):
        """The files of each task, once the watcher has had a full look with nothing to do."""
        current = self.watcher()
        wait_for(lambda: not current._unsettled)
        current._next_look = current._next_check = 0
        wait_for(lambda: current._next_look and not current._unsettled)
        current._next_check = 0
        wait_for(lambda: current._next_check and not current._has_new)
        return [[os.path.basename(item.value) for item in items_of(task)] for task in tasks_of(self.watched)]

    def waiting(self, count):
        wait_for(lambda: arrivals.count(self.watched.id, ArrivalState.NEW) == count)

    def close(self):
        self.stop_watching()
        super().close()


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(watcher, "POLL_INTERVAL", 0.05)
    monkeypatch.setattr(watcher, "_POLL_FACTOR", 0)
    monkeypatch.setattr(watcher, "_GATHER", 0.05)
    monkeypatch.setattr(watcher, "TICK", 0.02)
    monkeypatch.setattr(changes, "TICK", 0.04)
    monkeypatch.setattr(trigger, "ALERT_AFTER", 0)


@pytest.fixture
def engine(database, tmp_path):
    made = Watching(tmp_path / "home")
    yield made
    made.close()


@pytest.fixture
def rig_on_each_database(any_database, tmp_path):
    made = Watching(tmp_path / "home")
    yield made
    made.close()


def told():
    return [row.data["reason"]["code"] for row in outbox("service", "notice")]


def test_only_new_content_makes_a_task_or_starts_a_follower(engine):
    engine.begin(skill(source=', exclude = ["drafts"]'))
    follower = engine.add("next", "after job", "remind", {"text": "hello"})
    assert engine.history() == [] and engine.watcher().polling is None
    engine.receive({"a": "clip"})
    assert (engine.after(1).status, engine.task(1).trigger) == ("succeeded", "new_files")
    engine.receive({"copy": "clip", ".hidden": "1", "b.part": "2", "drafts/c": "3"})
    (engine.inbox / "a").touch()
    assert engine.history() == [["a"]] and len(tasks_of(follower)) == 1
    engine.receive({"a": "another clip"})
    engine.after(2)
    assert engine.history() == [["a"], ["a"]]


def test_a_large_copy_makes_no_task_either(engine, monkeypatch):
    monkeypatch.setattr(offers, "_QUICK_TO_HASH", 0)
    engine.receive({"a": "clip"})
    engine.begin()
    engine.after(1)
    engine.receive({"copy": "clip"})
    assert engine.history() == [["a"]]


@pytest.mark.slow
@pytest.mark.parametrize("on_a_share", [False, True])
def test_a_file_that_is_still_being_written_is_waited_for(engine, monkeypatch, on_a_share):
    if on_a_share:
        monkeypatch.setattr(changes, "_LOCAL", ())
    engine.begin(skill('cat "$CRONBEAT_ITEM" >> trace', settle="1s"))
    for digit in "12345":
        with open(engine.inbox / "a", "a") as file:
            file.write(digit)
        if on_a_share:  # whose clock is behind
            os.utime(engine.inbox / "a", (1, 1))
        last_write = time.time()
        time.sleep(0.25)
    assert engine.after(1).created_at >= last_write + 0.95
    assert engine.lines() == ["12345"]
    if on_a_share:
        assert arrivals.status_of(engine.watched.id).polling["code"] == "arrival.on_a_share"


def test_the_kernel_tells_of_new_subfolders_finished_downloads_and_odd_names(engine, tmp_path):
    engine.begin()
    engine.receive({"day/one/a": "1", "film.aria2": "", "film": "2"})
    engine.after(1)
    (tmp_path / "ready/deep").mkdir(parents=True)
    (tmp_path / "ready/deep/b").write_text("3")
    (tmp_path / "ready").rename(engine.inbox / "ready")
    engine.after(2)
    engine.receive({"ready/deep/c": "4"})
    engine.after(3)
    (engine.inbox / "film.aria2").unlink()
    engine.after(4)
    engine.receive({os.fsdecode(b"\xb9\xfe"): "5"})
    engine.after(5)
    assert engine.history() == [["a"], ["b"], ["c"], ["film"], [os.fsdecode(b"\xb9\xfe")]]


def test_it_polls_once_there_are_too_many_folders(engine, monkeypatch):
    monkeypatch.setattr(changes, "MOST_FOLDERS", 2)
    engine.begin()
    engine.receive({"one/two/a": "1"})
    assert engine.after(1).done == 1
    assert engine.watcher().polling["code"] == "arrival.too_many_folders"


def test_the_watches_come_back_soon_after_folders_have_stopped_changing(engine, monkeypatch):
    monkeypatch.setattr(watcher, "_POLL_FACTOR", 1e9)
    monkeypatch.setattr(changes, "_ROUNDS", 0)
    engine.begin()
    assert engine.watcher().polling["code"] == "arrival.folders_change"
    monkeypatch.setattr(changes, "_ROUNDS", 5)
    wait_for(lambda: engine.watcher().polling is None)


def test_it_polls_when_the_watches_run_out(engine, monkeypatch):
    def refuse(*_, **__):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr("watchfiles.main.RustNotify", refuse)
    engine.begin()
    engine.receive({"a": "1"})
    assert engine.after(1).done == 1
    assert wait_for(lambda: arrivals.status_of(engine.watched.id).polling)["code"] == "arrival.no_watches"


@pytest.mark.slow
@pytest.mark.parametrize("overlap", ["skip", "replace"])
def test_arrivals_during_a_task_make_exactly_one_more(engine, overlap):
    engine.receive({"a": "1"})
    engine.begin(skill(HOLD), overlap=overlap)
    wait_for(engine.lines)
    for count, name in enumerate("bcd", 1):
        engine.receive({name: name})
        engine.waiting(count)
    (engine.inbox / "d").unlink()
    (engine.home / "go").touch()
    assert [engine.after(number).status for number in (1, 2)] == ["succeeded"] * 2
    assert engine.history() == [["a"], ["b", "c"]]


def test_with_overlap_allowed_a_new_file_does_not_wait(engine):
    engine.receive({"a": "1"})
    engine.begin(skill(HOLD), overlap="allow")
    wait_for(engine.lines)
    engine.receive({"b": "2"})
    wait_for(lambda: engine.lines() == ["a", "b"])
    assert engine.history() == [["a"], ["b"]]


def test_a_failed_file_starts_no_task_but_joins_the_next_until_it_is_set_aside(rig_on_each_database):
    engine = rig_on_each_database
    engine.receive({"bad": "bad"})
    engine.begin(skill(FAIL_ON_BAD))
    assert engine.after(1).status == "failed"
    engine.stop_watching()
    engine.watch()
    assert engine.history() == [["bad"]]
    engine.receive({"a": "1"})
    engine.do(ignore, engine.after(2))
    engine.receive({"b": "2"})
    engine.after(3)
    assert engine.history() == [["bad"], ["a", "bad"], ["b"]]


def test_retry_finishes_a_file_for_good(engine):
    engine.receive({"bad": "bad"})
    engine.begin(skill(FAIL_ON_BAD))
    failed = engine.after(1)
    (engine.home / "fixed").touch()
    engine.do(retry, failed)
    assert engine.ended(failed).status == "succeeded"
    engine.receive({"a": "1"})
    engine.after(2)
    assert engine.history() == [["bad"], ["a"]]


def test_a_task_that_fails_before_it_lists_is_not_repeated_and_loses_nothing(engine):
    engine.receive({"a": "1"})
    engine.begin(skill() + "before = [{ run = 'test -e fixed' }]")
    assert engine.after(1).status == "failed" and engine.history() == [[]]
    (engine.home / "fixed").touch()
    engine.receive({"b": "2"})
    assert engine.after(2).done == 2


def test_a_cancelled_task_stays_cancelled(engine):
    engine.receive({"a": "1", "b": "2"})
    engine.begin(skill(HOLD), concurrency=1)
    wait_for(engine.lines)
    engine.do(cancel, engine.task(1))
    assert engine.after(1).status == "cancelled" and len(engine.history()) == 1
    (engine.home / "go").touch()
    engine.receive({"c": "3"})
    assert engine.after(2).done == 3


def test_files_that_wait_for_people_or_were_rejected_are_left_alone(engine):
    engine.receive({"a": "1"})
    engine.begin(skill(more=', { ask = "Publish?" }'))
    first = engine.task(1)
    asked = wait_for(lambda: questions.waiting(first.id))
    (engine.inbox / "a").touch()
    assert engine.history() == [["a"]]
    engine.receive({"b": "2"})
    wait_for(lambda: questions.waiting(engine.task(2).id))
    engine.do(lambda task, _, now: approvals.decide(task, asked, "feishu:editor", now, approve=False), first)
    engine.ended(first)
    engine.receive({"c": "3"})
    wait_for(lambda: questions.waiting(engine.task(3).id))
    assert engine.history() == [["a"], ["b"], ["c"]]


def test_an_unanswered_file_is_left_for_the_next_task(engine):
    engine.receive({"a": "1"})
    engine.begin(skill(more=', { ask = "Publish?", wait = "0.1s" }'))
    assert engine.after(1).left == 1 and engine.history() == [["a"]]
    engine.receive({"b": "2"})
    assert engine.after(2).total == 2


@pytest.mark.slow
@pytest.mark.parametrize("dedupe", [True, False])
def test_files_beyond_the_limit_make_more_tasks(engine, dedupe):
    engine.receive({name: name for name in "abcde"})
    engine.begin(limit=2, dedupe=dedupe)
    engine.after(3)
    assert engine.history() == [["a", "b"], ["c", "d"], ["e"]]


def test_files_left_at_the_deadline_make_another_task(rig_on_each_database):
    engine = rig_on_each_database
    engine.receive({"a": "1", "b": "2"})
    engine.begin(skill(HOLD), concurrency=1, deadline="1h")
    wait_for(engine.lines)
    with database.transaction():
        Task.update(opened_at=time.time() - 7200).execute()
        tasks.wake(engine.task(1))
    engine.when(engine.task(1), lambda task: task.wake_at is None and task.ready_at is None)
    (engine.home / "go").touch()
    assert (engine.after(1).status, engine.after(2).status) == ("partial", "succeeded")
    assert engine.lines() == ["a", "b"]


def test_a_step_that_rewrites_its_item_does_not_loop(engine):
    engine.receive({"a": "1"})
    engine.begin(skill('echo more >> "$CRONBEAT_ITEM"'))
    engine.after(offers.MOST_REWRITES)
    assert len(engine.history()) == offers.MOST_REWRITES
    engine.receive({"a": "by hand"})
    engine.after(offers.MOST_REWRITES + 1)


def test_files_that_come_during_a_pause_or_downtime_are_taken_afterwards(engine):
    job = engine.begin()
    engine.do(jobs.pause, job)
    engine.receive({"a": "1"})
    engine.waiting(1)
    assert not tasks_of(job)
    engine.do(lambda job, _, now: jobs.resume(job, now), job)
    engine.after(1)
    engine.stop_watching()
    engine.receive({"b": "2"})
    (engine.inbox / "a").unlink()
    engine.watch()
    engine.after(2)
    assert engine.history() == [["a"], ["b"]] and arrivals.count(job.id) == 1


def test_files_that_come_in_a_window_to_avoid_wait_for_its_end(engine):
    hour = datetime.now(ZoneInfo("Asia/Shanghai")).hour
    engine.begin(avoid=f"daily from {hour:02}:00 to {(hour + 2) % 24:02}:00")
    engine.receive({"a": "1"})
    engine.when(engine.task(1), lambda task: task.waiting_until)
    engine.receive({"b": "2"})
    engine.waiting(1)
    assert len(tasks_of(engine.watched)) == 1 and engine.lines() == []


def test_what_a_run_command_has_taken_starts_no_task(engine):
    job = engine.begin(skill(FAIL_ON_BAD))
    engine.do(jobs.pause, job)
    engine.receive({"a": "1", "bad": "bad"})
    engine.waiting(2)
    engine.run(job)
    engine.do(lambda job, _, now: jobs.resume(job, now), job)
    engine.waiting(0)
    assert engine.history() == [["a", "bad"]]


@pytest.mark.slow
def test_the_folder_may_be_missing_or_replaced(engine):
    engine.inbox.rmdir()
    job = engine.begin()
    wait_for(lambda: told() == ["arrival.not_watching"])
    assert arrivals.status_of(job.id).problem["code"] == "step.no_source"
    engine.receive({"a": "1"})
    engine.after(1)
    wait_for(lambda: told() == ["arrival.not_watching", "arrival.watching_again"])
    engine.inbox.rename(engine.home / "old")
    shutil.copytree(engine.home / "old", engine.inbox)
    engine.receive({"b": "2"})
    engine.after(2)
    shutil.rmtree(engine.inbox)
    engine.receive({"c": "3"})
    engine.after(3)
    assert engine.history() == [["a"], ["b"], ["c"]]


def test_a_bare_mount_point_is_not_taken_for_an_empty_folder(engine):
    engine.receive({"a": "1"})
    job = engine.begin(dedupe=False)
    engine.after(1)
    with database.transaction():
        stored_jobs.set_mounts(job, {str(engine.inbox): str(engine.inbox)})
    (engine.inbox / "a").unlink()
    assert wait_for(lambda: arrivals.status_of(job.id).problem)["code"] == "step.unmounted"
    assert arrivals.count(job.id) == 1


def test_a_share_that_hangs_holds_up_no_other_job(engine, monkeypatch):
    released, scandir = threading.Event(), os.scandir

    def hang(path):
        if str(path).endswith("share"):
            released.wait()
        return scandir(path)

    (engine.home / "share").mkdir()
    monkeypatch.setattr(os, "scandir", hang)
    monkeypatch.setattr(trigger, "HUNG_AFTER", 0.5)
    engine.declare(f"[skills.far]\n{skill(folder='share')}")
    far = engine.add("far", "on new files", "far")
    try:
        engine.begin(f"{skill()}\n[skills.far]\n{skill(folder='share')}")
        engine.receive({"a": "1"})
        assert engine.after(1).done == 1
        assert wait_for(lambda: arrivals.status_of(far.id).problem)["code"] == "arrival.hangs"
    finally:
        released.set()


def test_two_services_make_one_task(rig_on_each_database, monkeypatch):
    engine, both_have_chosen, admit = rig_on_each_database, threading.Barrier(2), offers.Offer.admit
    results = []

    def admit_together(*arguments):
        both_have_chosen.wait(20)
        results.append(admit(*arguments))

    monkeypatch.setattr(offers.Offer, "admit", admit_together)
    engine.begin(overlap="allow")
    engine.watch()
    engine.work()
    engine.receive({"a": "1"})
    task = engine.after(1)
    wait_for(lambda: len(results) == 2)
    assert set(results) == {task.id, None} and engine.lines() == ["a"]


def test_an_edited_skill_is_followed(engine):
    job = engine.begin()
    engine.do(jobs.pause, job)
    engine.receive({"old": "1", "../other/new": "2"})
    engine.waiting(1)
    engine.declare(f"[skills.s]\n{skill(folder='other')}")
    engine.do(lambda job, _, now: jobs.resume(job, now), job)
    engine.after(1)
    assert engine.history() == [["new"]]
    engine.declare("[skills.s]\nsteps = [{ run = 'true' }]")
    wait_for(lambda: told() == ["arrival.not_watching"])
    assert arrivals.status_of(job.id).problem["code"] == "arrival.needs_folder"


def test_a_job_that_no_longer_fits_its_skill_fails_one_task(engine):
    engine.begin()
    engine.declare(f"[skills.s]\n{skill()}\nparams = {{ team = {{ pattern = '.+' }} }}")
    engine.receive({"a": "1"})
    assert engine.after(1).reason["code"] == "reason.unbound" and engine.history() == [[]]


def test_a_removed_job_is_no_longer_watched(engine):
    job = engine.begin()
    thread = engine.watcher()._thread
    engine.do(jobs.remove, job)
    wait_for(lambda: not thread.is_alive())


@pytest.mark.parametrize("source", ["", "source = { command = 'ls' }"])
def test_a_skill_with_no_folder_is_refused(engine, source):
    body = f"[skills.s]\n{source}\nsteps = [{{ run = 'true' }}]\n"
    engine.declare(body)
    with pytest.raises(Refusal, match=r"arrival\.needs_folder"):
        engine.add(schedule="有新文件时")
    with pytest.raises(Refusal, match=r"arrival\.needs_folder"):
        engine.do(jobs.edit, engine.add(), schedule="on new files")
    with pytest.raises(Refusal) as refused:
        engine.declare(f"{body}[jobs.j]\nschedule = 'on new files'\nskill = 's'")
    assert "jobs.j.schedule" in str(refused.value.reason) and "needs_folder" in str(refused.value.reason)
