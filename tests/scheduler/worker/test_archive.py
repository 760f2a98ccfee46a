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
from tests.scheduler.engine import Engine, items_of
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


def files(engine, folder):
    top = engine.home / folder
    return {str(path.relative_to(top)): path.read_text() for path in top.rglob("*") if path.is_file()}


@pytest.fixture
def engine(database, tmp_path):
    made = Engine(tmp_path / "home")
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
def test_a_scan_and_a_trigger_leave_out_the_same_files(engine, exclude, left_out, unread):
    engine.receive(dict.fromkeys(TREE, ""))
    source = Source(str(engine.home / "inbox"), "**/*.mp4", exclude=(exclude,))
    expected = {f"{source.dir}/{name}" for name in TREE if os.path.basename(name)[:-4] not in left_out}
    source_files = SourceFiles.of(source, None)
    assert {path for path, _ in source_files.walk()} == expected
    assert {matches(source, None, name) for name in TREE} - {None} == expected
    assert {"", "day", "day/drafts", "drafts", "drafts/old"} - set(source_files.folders()) == unread


def test_a_task_leaves_out_what_is_excluded(engine):
    engine.receive({"a": "1", "my drafts/b": "2"})
    source = 'source = { dir = "inbox", glob = "**/*", settle = "0", exclude = "my drafts" }'
    assert engine.run(engine.job(f"{source}\nsteps = [{{ run = '{NOTE}' }}]")).total == 1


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
def test_a_mistake_gets_its_key_and_the_way_out(engine, source, key, way_out):
    with pytest.raises(Refusal) as refused:
        engine.declare(f"[skills.s]\nsource = {{ {source} }}\noutput = 'out'\nsteps = [{{ run = 'true' }}]")
    text = Translator("en", "UTC", 0).of(refused.value.reason)
    assert key in text
    assert way_out in text


@pytest.mark.slow
def test_originals_keep_their_subfolders_and_overwrite_nothing(engine, disk):
    job = engine.job(skill())
    for text in ("one", "two", "six"):
        engine.receive({"day/a.txt": text})
        os.utime(engine.home / "inbox/day/a.txt", (1000, 1000))
        assert engine.run(job).done == 1
    assert files(engine, "kept") == {"day/a.txt": "one", "day/a-2.txt": "two", "day/a-3.txt": "six"}
    assert (engine.home / "kept/day/a.txt").stat().st_mtime == 1000
    assert files(engine, "inbox") == {}
    assert os.listdir(engine.home / "kept") == ["day"]


def test_an_archive_inside_the_source_is_never_listed(engine):
    engine.receive({"a": "1"})
    job = engine.job(skill(NOTE, archive="inbox/done", output=""), dedupe=False)
    assert [engine.run(job).total, engine.run(job).total] == [1, 0]
    assert files(engine, "inbox") == {"done/a": "1"}
    assert matches(engine.catalog.skill("s").source, None, "done/a") is None


def test_only_the_original_of_a_confirmed_and_unchanged_item_moves(engine):
    engine.receive({"a": "same", "copy": "same", "bad": "bad", "edited": "1", "touched": "2"})
    act = 'case $(basename "$CRONBEAT_ITEM") in bad) test -e fixed;; edited) echo 2 >> "$CRONBEAT_ITEM";;'
    act += ' touched) touch "$CRONBEAT_ITEM";; esac'
    task = engine.run(engine.job(skill(f"{COPY}; {act}"), retries=0, concurrency=1))
    assert files(engine, "kept").keys() == {"a", "touched"}
    assert files(engine, "inbox").keys() == {"copy", "bad", "edited"}
    (engine.home / "fixed").touch()
    engine.do(retry, task)
    assert engine.ended(task).status == "succeeded"
    assert files(engine, "kept")["bad"] == "bad"


def test_mark_done_archives_nothing(engine):
    engine.receive({"a": "1"})
    assert engine.run(engine.job(skill()), mark_done=True).done == 1
    assert files(engine, "inbox") == {"a": "1"}


def test_an_original_stays_until_its_dropped_optional_steps_are_made_up_for(engine):
    engine.receive({"a": "1"})
    task = engine.run(
        engine.job(skill(f"{COPY}; sleep 0.1", more=", { run = 'true', optional = true }")), window="0.05s"
    )
    assert task.done == 1
    assert files(engine, "inbox") == {"a": "1"}
    engine.do(retry, task, options={"window": "1h"})
    assert engine.ended(task).done == 1
    assert files(engine, "kept") == {"a": "1"}


def test_an_original_moves_when_approved_and_stays_when_rejected_or_cancelled(engine):
    engine.receive({"a": "1", "b": "2", "c": "3"})
    task = engine.start(engine.job(skill(more=', { ask = "Publish?" }')))
    wait_for(lambda: len(questions.waiting(task.id)) == 3)
    a, b, _ = sorted(questions.waiting(task.id), key=lambda question: question.item)
    assert files(engine, "kept") == {}
    engine.declare(f"[skills.s]\n{skill(archive='elsewhere')}")  # a task keeps the version that it began with
    with database.transaction():
        approvals.decide(task.reload(), [a], "feishu:editor", time.time(), approve=True)
        approvals.decide(task.reload(), [b], "feishu:editor", time.time(), approve=False)
    engine.when(task, lambda task: task.done)
    engine.do(cancel, task)
    engine.ended(task)
    assert (files(engine, "kept"), files(engine, "inbox")) == ({"a": "1"}, {"b": "2", "c": "3"})


def test_of_a_link_the_content_is_archived(engine, disk):
    (engine.home / "inbox/real").mkdir()
    (engine.home / "inbox/real/.target").write_text("clip")
    (engine.home / "inbox/a").symlink_to("real/.target")
    assert engine.run(engine.job(skill())).done == 1
    assert (files(engine, "kept"), files(engine, "inbox")) == ({"a": "clip"}, {"real/.target": "clip"})


def test_an_archive_that_turns_out_to_be_the_source_loses_nothing(engine):
    engine.receive({"a": "1"})
    (engine.home / "kept").symlink_to("inbox")
    assert engine.run(engine.job(skill(), retries=0)).reason["code"] == "arrival.not_archived"
    assert files(engine, "inbox") == {"a": "1"}


@pytest.mark.parametrize("output", ["", 'output = "out"'])
def test_a_failed_move_is_retried_without_the_steps(engine, output):
    engine.receive({"a": "1"})
    (engine.home / "kept").write_text("in the way")
    task = engine.run(engine.job(skill(COPY if output else NOTE, output=output), retries=1))
    assert (task.status, task.reason["code"]) == ("failed", "arrival.not_archived")
    assert files(engine, "inbox") == {"a": "1"}
    (engine.home / "kept").unlink()
    engine.do(retry, task)
    assert engine.ended(task).status == "succeeded"
    assert engine.lines() == ["a"]
    assert files(engine, "kept") == {"a": "1"}


def test_nothing_is_archived_before_it_is_published_or_under_a_bare_mount_point(engine):
    engine.receive({"day/a": "1"})
    (engine.home / "out").mkdir()
    (engine.home / "out/day").write_text("in the way")
    job = engine.job(skill(), retries=0)
    assert engine.run(job).reason["code"] == "reason.publish"
    (engine.home / "out/day").unlink()
    with database.transaction():
        stored_jobs.set_mounts(job, {str(engine.home / "kept"): str(engine.home)})
    assert engine.run(job).reason["code"] == "step.unmounted"
    assert files(engine, "inbox") == {"day/a": "1"}
    assert not (engine.home / "kept").exists()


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


def test_it_works_across_real_file_systems(engine, tmp_path):
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == tmp_path.stat().st_dev:
        pytest.skip("no second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as archive:
        engine.receive({"day/a": "clip"})
        task = engine.run(engine.job(skill(archive=archive)))
        assert items_of(task)[0].status == "done"
        assert (files(engine, archive), files(engine, "inbox")) == ({"day/a": "clip"}, {})
