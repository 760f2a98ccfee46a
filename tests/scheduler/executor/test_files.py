"""Sources, fingerprints and staging folders."""

import hashlib
import os
import signal
import sys
import time

import psutil
import pytest

from scheduler.config.model import Source
from scheduler.executor import spool
from scheduler.executor.failure import Failed
from scheduler.executor.fingerprint import HASH_CHUNK, fingerprint
from scheduler.executor.globs import Glob
from scheduler.executor.io_child.sources import scan
from scheduler.executor.source_files import matches
from tests.scheduler.engine import is_dead
from tests.scheduler.executor.driver import argv, eventually, reason_text, sh

TREE = ["b.mp4", "A.MP4", "c.txt", ".d.mp4", ".git/e.mp4", "x/f.mov", "x/y/g.mp4", "edited/h.mp4"]


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(os.fsencode(name))
        os.utime(folder / name, (0, 0))
    return str(folder)


def listed(steps, source, **how):
    end, items = steps.listing(source, **how)
    assert end["outcome"] == "done", end
    return [os.path.relpath(item, source.dir) for item in items]


def test_a_scan_and_a_triggers_check_agree_on_what_a_glob_matches(steps):
    inbox = make(steps.home / "in [1]", *TREE)
    for glob, expected in {
        "*": ["A.MP4", "b.mp4", "c.txt"],
        "**/*.mp4": ["A.MP4", "b.mp4", "x/y/g.mp4"],
        "X/**": ["x/f.mov", "x/y/g.mp4"],
        "*/*.{mp4,mov}": ["x/f.mov"],
        "./**/y/**/[f-g].mp?": ["x/y/g.mp4"],
    }.items():
        source, output = Source(inbox, glob), f"{inbox}/edited"
        assert listed(steps, source, output=output) == expected
        assert {name for name in TREE if matches(source, output, f"{inbox}/{name}")} == set(expected)


def test_a_triggers_item_cannot_lead_out_of_the_source(tmp_path):
    make(tmp_path, "real/a.mp4", "private.mp4")
    (tmp_path / "inbox").symlink_to("real")
    (tmp_path / "real/link.mp4").symlink_to("../private.mp4")
    source = Source(str(tmp_path / "inbox"))
    for path in ("a.mp4", f"{tmp_path}/real/a.mp4"):
        assert matches(source, None, path) == f"{tmp_path}/inbox/a.mp4"
    for path in ("../private.mp4", "link.mp4", "missing.mp4", "", "a\0.mp4", "\ud800"):
        assert matches(source, None, path) is None


def test_odd_names_and_odd_files_harm_no_other_item(steps):
    names = ["-rf", "new\nline", "视频 '1'", *(["gbk\udcb5\udcc4"] if sys.platform == "linux" else [])]
    inbox = steps.home / "in"
    make(inbox, *names, "edited/done")
    links = {"loop": ".", "self": "self", "broken": "nowhere", "result": "edited/done", "link": "-rf"}
    for name, target in links.items():
        (inbox / name).symlink_to(target)
    os.mkfifo(inbox / "pipe")
    assert listed(steps, Source(str(inbox), "**"), output=str(inbox / "edited")) == sorted([*names, "link"])
    for name in names:
        end = steps.run(argv("cmp", "{item}", "{item}"), request={"item": str(inbox / name)})
        assert end["outcome"] == "done"


def test_an_unreadable_subfolder_is_noted_and_left_out(tmp_path, monkeypatch, capsys):
    def scandir(path, real=os.scandir):  # permissions do not bind root
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    inbox = make(tmp_path / "in", "locked/a", "open/b")
    monkeypatch.setattr(os, "scandir", scandir)
    scan(str(tmp_path / "spool"), inbox, "**", 0, None)
    assert (tmp_path / "spool").read_text().count(inbox) == 1
    assert "locked: Permission denied" in capsys.readouterr().err


def test_a_fresh_file_is_waited_for_briefly_or_left_for_the_next_task(steps):
    inbox = make(steps.home / "in", "old", "fresh", "future")
    os.utime(f"{inbox}/fresh")
    os.utime(f"{inbox}/future", (0, time.time() + 86400))
    assert listed(steps, Source(inbox, settle=0.4)) == ["fresh", "future", "old"]
    end, items = steps.listing(Source(inbox, settle=3600))
    assert list(items) == [f"{inbox}/old"]
    assert "left 2 still changing" in end["output"]


def test_a_file_that_grows_during_the_wait_is_left_out(steps):
    inbox = make(steps.home / "in", "copying")
    with open(f"{inbox}/copying", "ab", buffering=0) as file:
        file.write(b"x")
        steps.start(steps.spec(stage="source", source=Source(inbox)), spool=str(steps.home / "spool"))
        eventually(
            lambda: file.write(b"x") and any(each["kind"] == "end" for each in steps.supervisor.read())
        )
    assert (steps.home / "spool").read_text() == ""


def test_a_missing_folder_or_mount_is_a_failure_not_an_empty_list(steps):
    assert "does not exist" in reason_text(steps.listing(Source(str(steps.home / "none")))[0])
    inbox, output = make(steps.home / "share/in", "a"), str(steps.home / "share/out")
    for folder in (inbox, output):
        how = {"output": output, "context": {"mounts": {folder: str(steps.home / "share")}}}
        assert "run nightly forget_mounts=true" in reason_text(steps.listing(Source(inbox), **how)[0])
    end = steps.run(sh("true"), request={"out": f"{output}/.staging"}, **how)
    assert end["reason"]["code"] == "step.unmounted"
    assert steps.run(sh("true"), stage="before", **how)["outcome"] == "done"  # it may be what mounts
    assert not os.path.exists(output)
    mounts = steps.listing(Source(inbox), options={"forget_mounts": True}, **how)[0]["mounts"]
    assert mounts.keys() == {inbox, output}
    assert all(map(os.path.ismount, mounts.values()))


def test_a_scan_that_hangs_is_killed_by_the_heartbeat(steps):
    source = Source(make(steps.home / "in", "a"))
    steps.listing(source)
    (io_child,) = psutil.Process(steps.supervisor.pid).children()
    io_child.send_signal(signal.SIGSTOP)
    assert steps.listing(source, options={"heartbeat_timeout": 0.2})[0]["reason"]["code"] == "step.stuck"
    assert is_dead(io_child.pid)
    assert listed(steps, source) == ["a"]


def test_a_command_lists_its_lines_uncapped(steps):
    command = r"printf '\357\273\277一\r\n\r\n  \n two \n'; seq 30000; echo noise >&2; printf last"
    end, items = steps.listing(Source(command=command))
    assert list(items) == ["一", " two ", *map(str, range(1, 30001)), "last"]
    assert (set(items.values()), end["output"]) == ({""}, "noise\n")
    assert steps.listing(Source(command="echo a; exit 2"))[0]["status"] == 2


def test_a_triggers_items_replace_the_source(steps):
    assert steps.listing(Source(command="exit 1"), context={"given": ["x", "y"]})[1] == {"x": "", "y": ""}
    inbox = make(steps.home / "in", "a", "b")
    given = steps.listing(Source(inbox), context={"given": [f"{inbox}/b"]})[1]
    assert given == {f"{inbox}/b": steps.listing(Source(inbox))[1][f"{inbox}/b"]}


def test_a_source_past_the_limits_fails_at_once(steps, monkeypatch):
    for endless in ("yes | tr -d '\\n'", f"echo {'长' * 2731}; sleep 60"):
        end, _ = steps.listing(Source(command=endless))
        assert end["final"]
        assert "Item 1 of the source is longer than 8,192 bytes" in reason_text(end)
    monkeypatch.setattr(spool, "MAX_ITEMS", 2)
    with spool.Spool(str(steps.home / "spool")) as items:
        items.add_lines(b"a\nb\n")
        with pytest.raises(Failed, match="too_many_items"):
            items.add("c")


def test_the_supervisor_reports_a_fingerprint_and_waits_for_the_answer(steps):
    inbox = make(steps.home / "in", "a")
    spec, item = steps.spec(sh("echo ran >> log"), source=Source(inbox)), f"{inbox}/a"

    def offered(known, answer):
        steps.start(spec, item=item, fingerprint=known)
        found = steps.until("fingerprint")
        answer()
        return found["stamp"], found["sha256"], steps.until("end")["outcome"]

    stamp, sha = fingerprint(item)
    assert sha == hashlib.sha256(b"a").hexdigest()
    assert offered([], steps.supervisor.stop) == (stamp, sha, "stopped")
    assert offered([stamp, "not read again"], steps.supervisor.proceed) == (stamp, "not read again", "done")
    assert offered(["stale", "old"], steps.supervisor.stop) == (stamp, sha, "stopped")
    assert (steps.home / "log").read_text() == "ran\n"
    assert fingerprint("order 7") == ("", hashlib.sha256(b"order 7").hexdigest())

    os.unlink(item)
    assert steps.finish(spec, item=item, fingerprint=[])["outcome"] == "gone"
    os.rmdir(inbox)
    assert steps.finish(spec, item=item)["reason"]["code"] == "step.no_source"


def test_only_a_successful_attempt_keeps_its_staging_folder(steps):
    out = steps.home / "edited/.staging"
    how = {"output": str(out.parent), "request": {"out": str(out)}}
    write = sh('cd "$CRONBEAT_OUT"; mkdir -p sub empty; echo 1 > a; echo 2 > sub/b')
    half_written = sh('echo 3 > "$CRONBEAT_OUT/thumbnail"; exit 1', optional=True)
    assert steps.run(write, half_written, **how)["files"] == ["a", "sub/b"]
    assert (out / "sub/b").read_text() == "2\n"
    assert "without writing a file to {out}" in reason_text(steps.run(sh("true"), **how))
    assert steps.run(write, sh("false"), **how)["outcome"] == "failed"
    assert steps.run(sh("false"), options={"mark_done": True}, **how)["outcome"] == "done"
    assert os.listdir(out.parent) == []
    assert (
        steps.run(argv("echo", "{out}"), stage="after", output=how["output"])["stdout"] == f"{out.parent}\n"
    )


def make_files(folder, *names, content="x"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def listed_names(steps, glob):
    _, items = steps.listing(Source(str(steps.home / "share"), glob, settle=0))
    return [os.path.relpath(item, steps.home / "share") for item in items]


def test_a_nas_s_own_folders_and_unfinished_downloads_are_not_items(steps):
    share = steps.home / "share"
    junk = ["#recycle/old.mp4", "@eaDir/a.mp4/preview.mp4", "$RECYCLE.BIN/b.mp4", "Thumbs.db", "~$plan.docx"]
    junk += ["c.mp4.crdownload", "d.mp4.part", "e.mp4.aria2", "f.mp4.download/f.mp4", "g.mp4.!qB"]
    make_files(share, "a.mp4", "party/@home.mp4", "e.mp4", *junk)
    make_files(share, "d.mp4", content="")

    assert listed_names(steps, "**/*") == ["a.mp4", "party/@home.mp4"]
    assert [name for name in junk if matches(Source(str(share), "**/*"), None, name)] == []


def test_a_glob_that_names_junk_gets_it(steps):
    make_files(steps.home / "share", "a.mp4", "#recycle/old.mp4", "#recycle/old.mp4.part", "d.part")
    assert listed_names(steps, "#recycle/*") == ["#recycle/old.mp4"]
    assert listed_names(steps, "**/*.{part,tmp}") == ["d.part"]


def test_a_glob_cannot_blow_up(steps):
    make_files(steps.home / "share", "a" * 200, "sub/b.mp4")
    end, _ = steps.listing(Source(str(steps.home / "share"), "{a,b}" * 40))
    assert "more than 10000 patterns" in reason_text(end)
    assert end["final"]
    assert listed_names(steps, "**/" * 3000 + "*.mp4") == ["sub/b.mp4"]
    assert listed_names(steps, "*a" * 50 + "b") == []
    assert len(Glob("{" + "," * 50_000).start()) == 1


def test_hashing_reports_progress_for_each_chunk(tmp_path):
    (tmp_path / "big").write_bytes(content := b"x" * (HASH_CHUNK * 2 + 1))
    calls = []
    _, sha256 = fingerprint("big", str(tmp_path), lambda: calls.append(1))
    assert sha256 == hashlib.sha256(content).hexdigest()
    assert len(calls) == 3


@pytest.mark.parametrize(
    ("line", "warns"),
    [
        ('echo more >> "$CRONBEAT_ITEM"', True),
        ('touch "$CRONBEAT_ITEM"', False),
        ('rm "$CRONBEAT_ITEM"', False),
    ],
)
def test_a_step_that_rewrites_its_own_item_is_pointed_out(steps, line, warns):
    make_files(steps.home, "in/a")
    spec = steps.spec(sh(line), source=Source(str(steps.home / "in")))
    steps.start(spec, item=str(steps.home / "in/a"), fingerprint=[])
    steps.until("fingerprint")
    steps.supervisor.proceed()
    end = steps.until("end")
    assert end["outcome"] == "done"
    assert ("changed while its steps ran" in end.get("output", "")) == warns
