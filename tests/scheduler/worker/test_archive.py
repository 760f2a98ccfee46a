"""`exclude` and `archive` on a `dir` source."""

import errno
import os
import tempfile
import time

import pytest

from bot.locales import Translator
from scheduler.config import Source
from scheduler.executor.fingerprint import fingerprint
from scheduler.executor.source_files import SourceFiles, matches
from scheduler.lifecycle import approvals
from scheduler.lifecycle.cancel import cancel
from scheduler.lifecycle.retry import retry
from scheduler.reasons import Refusal
from scheduler.worker import archiving
from storage import approvals as questions
from storage import jobs as stored_jobs
from storage.db import database
from tests.scheduler.rig import Rig, items_of
from tests.world import wait_for

NOTE = 'basename "$CRONBEAT_ITEM" >> trace'
COPY = f'{NOTE}; cp "$CRONBEAT_ITEM" "$CRONBEAT_OUT"'


def skill(run=COPY, archive="kept", output='output = "out"', more=""):
    return f"""
        source = {{ dir = "inbox", glob = "**/*", settle = "0", archive = "{archive}" }}
        {output}
        backoff = ["0"]
        steps = [{{ run = '{run}' }} {more}]
    """


def files(rig, folder):
    top = rig.home / folder
    return {str(path.relative_to(top)): path.read_text() for path in top.rglob("*") if path.is_file()}


@pytest.fixture
def rig(database, tmp_path):
    made = Rig(tmp_path / "home")
    yield made
    made.close()


@pytest.fixture(params=["links", "another file system", "no links"])
def disk(request, monkeypatch):
    """The archive's disk, as `os.link` shows it."""
    link = os.link

    def limited(file, target):
        if request.param == "no links":
            raise OSError(errno.EPERM, "no links")
        if request.param == "another file system" and "/inbox/" in file:
            raise OSError(errno.EXDEV, "another file system")
        link(file, target)

    monkeypatch.setattr(os, "link", limited)


TREE = ["a.mp4", "a_proxy.mp4", "drafts/b.mp4", "drafts/old/c.mp4", "day/drafts/d.mp4", "day/e_PROXY.mp4"]


@pytest.mark.parametrize(
    ("exclude", "left_out", "unread"),
    [
        ("drafts/**", {"b", "c"}, {"drafts", "drafts/old"}),
        ("drafts/", {"b", "c", "d"}, {"drafts", "drafts/old", "day/drafts"}),
        ("**/drafts/**/*", {"b", "c", "d"}, {"drafts", "drafts/old", "day/drafts"}),
        ("*_proxy.mp4", {"a_proxy", "e_PROXY"}, set()),
        ("./*_proxy.mp4", {"a_proxy"}, set()),
        ("{a.mp4,drafts/old}", {"a", "c"}, {"drafts/old"}),
        ("drafts/**/c.*", {"c"}, set()),
    ],
)
def test_a_scan_and_a_trigger_leave_out_the_same_files(rig, exclude, left_out, unread):
    rig.receive(dict.fromkeys(TREE, ""))
    source = Source(str(rig.home / "inbox"), "**/*.mp4", exclude=(exclude,))
    expected = {f"{source.dir}/{name}" for name in TREE if os.path.basename(name)[:-4] not in left_out}
    source_files = SourceFiles.of(source, None)
    assert {path for path, _ in source_files.walk()} == expected
    assert {matches(source, None, name) for name in TREE} - {None} == expected
    assert {"", "day", "day/drafts", "drafts", "drafts/old"} - set(source_files.folders()) == unread


def test_a_task_leaves_out_what_is_excluded(rig):
    rig.receive({"a": "1", "my drafts/b": "2"})
    source = 'source = { dir = "inbox", glob = "**/*", settle = "0", exclude = "my drafts" }'
    assert rig.run(rig.job(f"{source}\nsteps = [{{ run = '{NOTE}' }}]")).total == 1


@pytest.mark.parametrize(
    ("source", "key", "way_out"),
    [
        ('dir = "in", archive = "./in/"', "source.archive", "a folder of its own"),
        ('dir = "in/new", archive = "in"', "source.archive", "a folder of its own"),
        ('dir = "in", archive = "out"', "source.archive", "a folder of its own"),
        ('dir = "in", archive = "old/{date}"', "source.archive", "laceholder"),
        ('dir = "in", archive = true', "source.archive", "text"),
        ('command = "ls", archive = "old"', "source.archive", "use dir"),
        ('command = "ls", exclude = ["x"]', "source.exclude", "use dir"),
        ('dir = "in", exclude = ["/in/drafts"]', "source.exclude", "inside the folder"),
        ('dir = "in", exclude = ["!keep"]', "source.exclude", "narrow glob"),
        ('dir = "in", exclude = ["**"]', "source.exclude", "drafts/**"),
        ('dir = "in", exclude = "*.tmp, *.bak"', "source.exclude", "as a list"),
        ('dir = "in", excludes = ["x"]', "excludes", "exclude"),
    ],
)
def test_a_mistake_gets_its_key_and_the_way_out(rig, source, key, way_out):
    with pytest.raises(Refusal) as refused:
        rig.declare(f"[skills.s]\nsource = {{ {source} }}\noutput = 'out'\nsteps = [{{ run = 'true' }}]")
    text = Translator("en", "UTC", 0).of(refused.value.reason)
    assert key in text
    assert way_out in text


def test_originals_keep_their_subfolders_and_overwrite_nothing(rig, disk):
    job = rig.job(skill())
    for text in ("one", "two", "six"):
        rig.receive({"day/a.txt": text})
        os.utime(rig.home / "inbox/day/a.txt", (1000, 1000))
        assert rig.run(job).done == 1
    assert files(rig, "kept") == {"day/a.txt": "one", "day/a-2.txt": "two", "day/a-3.txt": "six"}
    assert (rig.home / "kept/day/a.txt").stat().st_mtime == 1000
    assert files(rig, "inbox") == {}
    assert os.listdir(rig.home / "kept") == ["day"]


def test_an_archive_inside_the_source_is_never_listed(rig):
    rig.receive({"a": "1"})
    job = rig.job(skill(NOTE, archive="inbox/done", output=""), dedupe=False)
    assert [rig.run(job).total, rig.run(job).total] == [1, 0]
    assert files(rig, "inbox") == {"done/a": "1"}
    assert matches(rig.catalog.skill("s").source, None, "done/a") is None


def test_only_the_original_of_a_confirmed_and_unchanged_item_moves(rig):
    rig.receive({"a": "same", "copy": "same", "bad": "bad", "edited": "1", "touched": "2"})
    act = 'case $(basename "$CRONBEAT_ITEM") in bad) test -e fixed;; edited) echo 2 >> "$CRONBEAT_ITEM";;'
    act += ' touched) touch "$CRONBEAT_ITEM";; esac'
    task = rig.run(rig.job(skill(f"{COPY}; {act}"), retries=0, concurrency=1))
    assert files(rig, "kept").keys() == {"a", "touched"}
    assert files(rig, "inbox").keys() == {"copy", "bad", "edited"}
    (rig.home / "fixed").touch()
    rig.do(retry, task)
    assert rig.ended(task).status == "succeeded"
    assert files(rig, "kept")["bad"] == "bad"


def test_mark_done_archives_nothing(rig):
    rig.receive({"a": "1"})
    assert rig.run(rig.job(skill()), mark_done=True).done == 1
    assert files(rig, "inbox") == {"a": "1"}


def test_an_original_stays_until_its_dropped_optional_steps_are_made_up_for(rig):
    rig.receive({"a": "1"})
    task = rig.run(
        rig.job(skill(f"{COPY}; sleep 0.1", more=", { run = 'true', optional = true }")), window="0.05s"
    )
    assert task.done == 1
    assert files(rig, "inbox") == {"a": "1"}
    rig.do(retry, task, options={"window": "1h"})
    assert rig.ended(task).done == 1
    assert files(rig, "kept") == {"a": "1"}


def test_an_original_moves_when_approved_and_stays_when_rejected_or_cancelled(rig):
    rig.receive({"a": "1", "b": "2", "c": "3"})
    task = rig.start(rig.job(skill(more=', { ask = "Publish?" }')))
    wait_for(lambda: len(questions.waiting(task.id)) == 3)
    a, b, _ = sorted(questions.waiting(task.id), key=lambda question: question.item)
    assert files(rig, "kept") == {}
    rig.declare(f"[skills.s]\n{skill(archive='elsewhere')}")  # a task keeps the version that it began with
    with database.transaction():
        approvals.decide(task.reload(), [a], "feishu:editor", time.time(), approve=True)
        approvals.decide(task.reload(), [b], "feishu:editor", time.time(), approve=False)
    rig.when(task, lambda task: task.done)
    rig.do(cancel, task)
    rig.ended(task)
    assert (files(rig, "kept"), files(rig, "inbox")) == ({"a": "1"}, {"b": "2", "c": "3"})


def test_of_a_link_the_content_is_archived(rig, disk):
    (rig.home / "inbox/real").mkdir()
    (rig.home / "inbox/real/.target").write_text("clip")
    (rig.home / "inbox/a").symlink_to("real/.target")
    assert rig.run(rig.job(skill())).done == 1
    assert (files(rig, "kept"), files(rig, "inbox")) == ({"a": "clip"}, {"real/.target": "clip"})


def test_an_archive_that_turns_out_to_be_the_source_loses_nothing(rig):
    rig.receive({"a": "1"})
    (rig.home / "kept").symlink_to("inbox")
    assert rig.run(rig.job(skill(), retries=0)).reason["code"] == "arrival.not_archived"
    assert files(rig, "inbox") == {"a": "1"}


@pytest.mark.parametrize("output", ["", 'output = "out"'])
def test_a_failed_move_is_retried_without_the_steps(rig, output):
    rig.receive({"a": "1"})
    (rig.home / "kept").write_text("in the way")
    task = rig.run(rig.job(skill(COPY if output else NOTE, output=output), retries=1))
    assert (task.status, task.reason["code"]) == ("failed", "arrival.not_archived")
    assert files(rig, "inbox") == {"a": "1"}
    (rig.home / "kept").unlink()
    rig.do(retry, task)
    assert rig.ended(task).status == "succeeded"
    assert rig.lines() == ["a"]
    assert files(rig, "kept") == {"a": "1"}


def test_nothing_is_archived_before_it_is_published_or_under_a_bare_mount_point(rig):
    rig.receive({"day/a": "1"})
    (rig.home / "out").mkdir()
    (rig.home / "out/day").write_text("in the way")
    job = rig.job(skill(), retries=0)
    assert rig.run(job).reason["code"] == "reason.publish"
    (rig.home / "out/day").unlink()
    with database.transaction():
        stored_jobs.set_mounts(job, {str(rig.home / "kept"): str(rig.home)})
    assert rig.run(job).reason["code"] == "step.unmounted"
    assert files(rig, "inbox") == {"day/a": "1"}
    assert not (rig.home / "kept").exists()


class Killed(BaseException):
    """Ends a move as `kill -9` would, since nothing in it handles this."""


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_move_that_is_cut_short_or_raced_at_any_call_loses_nothing(
    tmp_path, monkeypatch, disk, is_replaced
):
    def move_with_a_fault_at(call_number):
        home = tmp_path / str(call_number)
        path, calls = home / "inbox/a", []
        path.parent.mkdir(parents=True)
        path.write_text("clip")
        original = archiving.Original(
            source=str(path.parent), archive=str(home / "kept"), relative="a", stamp="", sha256=""
        )
        original["stamp"], original["sha256"] = fingerprint(str(path))
        move = archiving._Move(original, "key", str(home / ".staging"), lambda: None)

        def faulty(function):
            def call(*arguments):
                calls.append(function)
                if len(calls) == call_number and not is_replaced:
                    raise Killed
                if len(calls) == call_number:
                    (home / "next").write_text("next clip")
                    (home / "next").replace(path)
                return function(*arguments)

            return call

        with monkeypatch.context() as patch:
            for name in ("link", "rename", "unlink", "fsync"):
                patch.setattr(os, name, faulty(getattr(os, name)))
            try:
                move.finish()
            except Killed:
                assert "clip" in [each.read_text() for each in (path, home / "kept/a") if each.exists()]
        move.finish()
        found = [
            {each.name: each.read_text() for each in (home / top).iterdir()} for top in ("inbox", "kept")
        ]
        return len(calls) >= call_number and found

    outcomes = list(iter(map(move_with_a_fault_at, range(1, 50)).__next__, False))
    assert len(outcomes) >= 3
    for inbox, kept in outcomes:
        if is_replaced:
            assert inbox == {"a": "next clip"}
            assert kept in ({}, {"a": "clip"})
        else:
            assert (inbox, kept) == ({}, {"a": "clip"})


def test_it_works_across_real_file_systems(rig, tmp_path):
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == tmp_path.stat().st_dev:
        pytest.skip("no second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as archive:
        rig.receive({"day/a": "clip"})
        task = rig.run(rig.job(skill(archive=archive)))
        assert items_of(task)[0].status == "done"
        assert (files(rig, archive), files(rig, "inbox")) == ({"day/a": "clip"}, {})
