"""Fingerprints, duplicates, and publishing."""

import os

import pytest

from scheduler.lifecycle.ignore import ignore
from scheduler.lifecycle.retry import retry
from scheduler.worker import cleanup, publishing
from storage.db.table import update_row
from storage.models import FileFingerprint
from tests.scheduler.rig import items_of, outbox

COPY = """
    params = { quality = 1 }
    source = { dir = "inbox", glob = "**/*", settle = "0" }
    output = "out"
    steps = [
      { run = 'basename "$CRONBEAT_ITEM" >> trace; ! grep -q corrupt "$CRONBEAT_ITEM"' },
      { run = ["cp", "{item}", "{out}/{stem}.txt"] },
    ]
"""


def test_a_copy_is_skipped_and_a_second_night_redoes_only_what_changed(rig):
    job = rig.job(COPY)
    rig.receive({"a.in": "same", "a2.in": "same", "sub/b.in": "other"})
    first = rig.run(job)
    assert (first.status, first.done, first.skipped) == ("succeeded", 2, 1)
    assert sorted(rig.published().values()) == ["other", "same"]

    second = rig.run(job)
    assert (second.total, second.skipped, items_of(second)) == (3, 3, [])

    rig.receive({"sub/b.in": "changed"})
    assert (rig.run(job).done, rig.published()["sub/b.txt"], len(rig.published())) == (1, "changed", 2)


def test_an_unchanged_file_is_not_read_again(rig):
    job = rig.job(COPY)
    rig.receive({"a.in": "one"})
    rig.run(job)
    FileFingerprint.update(fingerprint="remembered").execute()
    assert items_of(rig.run(job))[0].fingerprint == "remembered"


def test_jobs_share_what_they_processed_only_with_the_same_parameters(rig):
    job = rig.job(COPY)
    rig.receive({"a.in": "one"})
    rig.run(job)
    assert rig.run(rig.add("same")).skipped == 1
    assert rig.run(rig.add("finer", params={"quality": 2})).done == 1
    assert rig.published() == {"a.txt": "one", "a-2.txt": "one"}


def test_dedupe_off_redoes_all_in_place_and_mark_done_runs_nothing(rig):
    job = rig.job(COPY)
    rig.receive({"a.in": "one"})
    assert (rig.run(job, mark_done=True).status, rig.lines(), rig.run(job).skipped) == ("succeeded", [], 1)
    rig.run(job, dedupe=False)
    rig.run(job, dedupe=False)
    assert (rig.lines(), rig.published()) == (["a.in", "a.in"], {"a.txt": "one"})


def test_a_clashing_name_gets_a_suffix_and_a_strangers_file_is_never_replaced(rig):
    job = rig.job(COPY, concurrency=1)
    (rig.home / "out").mkdir()
    (rig.home / "out/a.txt").write_text("the owner's")
    rig.receive({"a.avi": "one", "a.mov": "two"})
    rig.run(job)
    rig.receive({"a.mov": "two, again"})
    rig.run(job)
    assert rig.published() == {"a.txt": "the owner's", "a-2.txt": "one", "a-3.txt": "two, again"}


def test_a_copy_is_not_skipped_when_its_duplicate_fails(rig):
    rig.receive({"a.in": "corrupt", "b.in": "corrupt"})
    task = rig.run(rig.job(COPY, retries=0))
    assert (task.failed, task.skipped, rig.published()) == (2, 0, {})
    assert [item.attempt for item in items_of(task)] == [1, 1]


def test_two_jobs_never_work_on_the_same_content_at_once(rig):
    job = rig.job("""
        params = { quality = 1 }
        source = { dir = "inbox", settle = "0" }
        steps = [{ run = "mkdir lock && until [ -e go ]; do sleep 0.02; done && rmdir lock" }]
    """)
    rig.receive({"a.in": "one"})
    first = rig.start(job)
    rig.when(first, lambda _: (rig.home / "lock").exists())
    second = rig.start(rig.add("finer", params={"quality": 2}))
    rig.when(second, lambda task: task.waiting_why == "twin")
    (rig.home / "go").touch()
    assert [(rig.ended(task).done, task.reload().anomalies) for task in (first, second)] == [(1, 0), (1, 0)]


def test_a_file_that_fails_in_two_tasks_beside_good_ones_is_set_aside(rig):
    job = rig.job(COPY, retries=0)
    rig.receive({"bad.in": "corrupt", "one.in": "1"})
    assert rig.run(job).failed == 1
    assert rig.run(job).failed == 1  # nothing succeeded beside it, so this does not count against it
    rig.receive({"two.in": "2"})
    third = rig.run(job)
    assert [row.data["known"] for row in outbox("failed")] == [False, True, True]
    assert [row.data["reason"]["code"] for row in outbox("notice")] == ["reason.set_aside"]
    assert (rig.run(job).status, rig.lines().count("bad.in")) == ("succeeded", 3)

    rig.do(retry, third)
    assert (rig.ended(third).failed, rig.lines().count("bad.in")) == (1, 4)
    rig.do(ignore, third)
    assert rig.run(job).skipped == 3
    rig.receive({"bad.in": "mended"})
    assert rig.run(job).done == 1


def test_limit_counts_new_content(rig):
    job = rig.job(COPY, limit=2)
    rig.receive({"1.in": "a", "2.in": "a", "3.in": "b", "4.in": "c", "5.in": "d", "6.in": "e"})
    assert [rig.run(job).done for _ in range(4)] == [2, 2, 1, 0]


def test_odd_names_and_vanishing_files_harm_no_other_item(rig):
    job = rig.job(COPY.replace("basename", "rm -f inbox/z.in; echo x || basename"), concurrency=1)
    names = [os.fsdecode(b"\xc4\xe3\xba\xc3"), "two\nlines", "-rf", 'it\'s "so" 好']
    rig.receive({f"{name}.in": str(n) for n, name in enumerate(names)} | {"z.in": "gone"})
    (rig.home / "inbox/loop").symlink_to("loop")
    task = rig.run(job)
    assert (task.status, task.done, task.skipped) == ("succeeded", 4, 1)
    assert rig.published() == {f"{name}.txt": str(n) for n, name in enumerate(names)}


def test_a_missing_folder_is_an_anomaly(rig):
    (rig.home / "inbox").rmdir()
    task = rig.run(rig.job(COPY, retries=0))
    assert (task.status, task.anomalies) == ("failed", 1)


def test_a_folder_that_left_its_mount_is_an_anomaly_until_told_otherwise(rig):
    job = rig.job(COPY, retries=0)
    update_row(job, mounts={str(rig.home / "inbox"): str(rig.home / "inbox")})
    assert rig.run(job).status == "failed"
    assert [rig.run(job, forget_mounts=True).status, rig.run(job).status] == ["succeeded"] * 2


@pytest.mark.parametrize("moved_first", [False, True])
def test_a_failure_between_the_commit_and_the_rename_does_not_run_the_item_again(
    rig, monkeypatch, moved_first
):
    real = publishing.rename

    def break_once(kept):
        monkeypatch.setattr(publishing, "rename", real)
        cleanup.sweep(rig.catalog, before=float("inf"))
        if moved_first:
            real(kept)
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(publishing, "rename", break_once)
    rig.receive({"a.in": "one"})
    task = rig.run(rig.job(COPY, backoff="0"))
    assert (task.status, rig.lines(), rig.published()) == ("succeeded", ["a.in"], {"a.txt": "one"})
    assert os.listdir(rig.home / "out") == ["a.txt"]
    assert rig.run(rig.add("again")).skipped == 1


def test_leftovers_go_but_a_strangers_staging_only_when_old(rig):
    rig.receive({"a.in": "one"})
    task = rig.run(rig.job(COPY))
    ours, strange = f".cronbeat-{task.dispatch_id}-{items_of(task)[0].id}-1", ".cronbeat-abc-1-1"
    for name in (ours, strange):
        (rig.home / "out" / name).mkdir()
    cleanup.sweep(rig.catalog, before=0)
    assert sorted(os.listdir(rig.home / "out")) == [strange, "a.txt"]
    cleanup.sweep(rig.catalog, before=float("inf"))
    assert os.listdir(rig.home / "out") == ["a.txt"]


def test_a_broken_file_does_not_use_up_the_limit_for_ever(rig):
    job = rig.job(COPY, limit=1, retries=0)
    rig.receive({"1.in": "corrupt", "2.in": "b", "3.in": "c"})
    for _ in range(4):
        rig.run(job)
    assert rig.lines() == ["1.in", "2.in", "3.in", "1.in"]


def test_steps_that_rewrite_their_items_give_one_notice(rig):
    source = 'source = { dir = "inbox", settle = "0" }'
    job = rig.job(f"""{source}\nsteps = [{{ run = 'echo pass >> "$CRONBEAT_ITEM"' }}]""")
    rig.receive({"a": "1", "b": "2", "c": "3"})
    assert rig.run(job).done == 3
    [notice] = outbox("notice")
    assert notice.data["reason"]["code"] == "step.item_changed"


def test_limit_moves_on_through_items_that_hold_a_secret(rig):
    rig.work(environ={"SHOP": "s3cret"})
    skill = """
        env = { KEY = "${SHOP}" }
        source = { command = 'echo "a?$KEY"; echo "b?$KEY"' }
        steps = [{ run = 'echo "$CRONBEAT_ITEM" >> trace' }]
    """
    job = rig.job(skill, dedupe=True, limit=1)
    stored = [item.value for _ in range(2) for item in items_of(rig.run(job))]
    assert stored == ["a?***{SHOP}", "b?***{SHOP}"]
    assert rig.lines() == ["a?s3cret", "b?s3cret"]
